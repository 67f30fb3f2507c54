use hetacc::offload;

#[offload(create(a), present(b), async, fast_math)]
fn on_a_loop(a: &mut [f32], b: &[f32]) {
    for i in 0..a.len() {
        a[i] = b[i];
    }
}

#[offload]
fn region(a: &mut [f32]) {
    #[offload(data, copy(a))]
    while a[0] < 1.0 {
        #[offload]
        for i in 0..a.len() {
            a[i] += 0.1;
        }
    }
}

fn main() {}

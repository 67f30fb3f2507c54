use hetacc::offload;

#[offload(fast_math)]
fn on_a_loop(a: &mut [f32], b: &[f32]) {
    for i in 0..a.len() {
        a[i] = b[i];
    }
}

fn main() {}

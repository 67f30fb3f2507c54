use hetacc::offload;

#[offload]
struct Grid;

#[offload]
fn no_loop(a: &mut [f32]) {
    a[0] = 0.0;
}

#[offload]
fn on_a_while(a: &mut [f32]) {
    let mut i = 0;
    #[offload]
    while i < a.len() {
        a[i] = 0.0;
        i += 1;
    }
}

fn main() {}

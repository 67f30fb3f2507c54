use hetacc::offload;

#[offload]
fn not_mutable(c: &[f32]) {
    for i in 0..c.len() {
        c[i] = 0.0;
    }
}

fn main() {}

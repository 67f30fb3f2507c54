use hetacc::offload;

#[offload]
fn mismatched(a: &[f64], c: &mut [f32]) {
    for i in 0..c.len() {
        c[i] = a[i];
    }
}

#[offload]
fn unknown_method(c: &mut [f32]) {
    for i in 0..c.len() {
        c[i] = c[i].square();
    }
}

fn main() {}

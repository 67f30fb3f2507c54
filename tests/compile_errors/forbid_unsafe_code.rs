#![forbid(unsafe_code)]

use hetacc::offload;

#[offload(unsafe(independent))]
fn scatter(a: &[f32], index: &[usize], o: &mut [f32]) {
    for i in 0..a.len() {
        o[index[i]] = a[i];
    }
}

fn main() {}

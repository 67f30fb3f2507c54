use hetacc::offload;

#[offload(gang, copyin, collapse(0), independent, reduction(-: sum), reduction(+ sum), scan(*: sum))]
fn misspelt(a: &mut [f32]) {
    for i in 0..a.len() {
        a[i] = 0.0;
    }
}

fn main() {}

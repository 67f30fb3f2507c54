use hetacc::offload;

#[offload]
fn fast_math_inside(a: &mut [f32], b: &[f32]) {
    #[offload]
    for i in 0..a.len() {
        let mut sum = 0.0;
        #[offload(reduction(+: sum), fast_math)]
        for k in 0..b.len() {
            sum += a[i] * b[k];
        }
        a[i] = sum;
    }
}

fn main() {}

use half::{bf16, f16};
use hetacc::offload;

#[offload(fast_math)]
fn product<T: Copy + Into<f32>>(a: &[T], c: &mut [f32], n: usize) {
    for i in 0..n {
        for j in 0..n {
            let mut sum = 0.0;
            for k in 0..n {
                sum += a[i * n + k].into() * a[k * n + j].into();
            }
            c[i * n + j] = sum;
        }
    }
}

fn main() {
    product(&[f16::ONE], &mut [0.0], 1);
    product(&[bf16::ONE], &mut [0.0], 1);
}

//! The 16-bit floats of the crate `half`, whose conversions a loop has from hetacc.

use crate::harness::*;
use half::{bf16, f16};
use hetacc::offload;

/// The bits of a NaN are free.
fn bits(values: Vec<f32>) -> Vec<Option<u32>> {
    Vec::from_iter(values.iter().map(|x| (!x.is_nan()).then(|| x.to_bits())))
}

#[offload]
fn widen_all(out: &mut [f32]) {
    for (bits, pair) in out.chunks_mut(2).enumerate() {
        pair[0] = f16::from_bits(bits as u16).to_f32();
        pair[1] = bf16::from_bits(bits as u16).into();
    }
}

#[offload]
fn narrow(values: &[f32], out: &mut [f16]) {
    for i in 0..values.len() {
        out[i] = f16::from_f32(values[i]);
    }
}

#[test]
fn conversions_are_those_of_the_crate() {
    alike(false, || bits(filled(0.0, 2 << 16, widen_all)));
    // Each `f16`, the tie above it, and the neighbours of both.
    let ties = (0..=u16::MAX).flat_map(|bits| {
        let [low, high] = [bits, bits.wrapping_add(1)].map(|it| f16::from_bits(it).to_f32());
        [low, (low + high) / 2.0]
    });
    let values = ties.chain([65520.0, 65536.0, f32::MAX, f32::MIN_POSITIVE]);
    let values = Vec::from_iter(values.flat_map(|x| [x.next_down(), x, x.next_up()]));
    alike(false, || {
        let narrowed = filled(f16::ZERO, values.len(), |out| narrow(&values, out));
        bits(Vec::from_iter(narrowed.into_iter().map(f16::to_f32)))
    });
}

#[offload(fast_math)]
fn product(a: &[f16], b: &[f16], c: &mut [f32], [n, m, p]: [usize; 3]) {
    for i in 0..n {
        for k in 0..m {
            for j in 0..p {
                c[i * p + j] += 2.0 * a[i * m + k].to_f32() * b[k * p + j].to_f32();
            }
        }
    }
}

#[offload(fast_math)]
fn transposed_product(a: &[bf16], b: &[bf16], c: &mut [f32], [n, m, p]: [usize; 3]) {
    for i in 0..n {
        for j in 0..p {
            c[i * p + j] = (0..m)
                .map(|k| f32::from(a[k * n + i]) * f32::from(b[j * m + k]))
                .sum::<f32>()
                + 1.0;
        }
    }
}

#[test]
fn a_product_of_whole_numbers_is_exact_on_tensor_cores() {
    let whole = |len, seed| integers(len, seed).into_iter().map(|x| (x % 50) as f32);
    // Only some rows are aligned, and the blocks are enough for a large GPU.
    let shape @ [n, m, p] = [1028, 36, 1036];
    let [a, b] = [(n * m, 1), (m * p, 2)]
        .map(|(len, seed)| Vec::from_iter(whole(len, seed).map(f16::from_f32)));
    alike(false, || filled(3.0, n * p, |c| product(&a, &b, c, shape)));
    let [a, b] = [a, b].map(|it| Vec::from_iter(it.iter().map(|x| bf16::from_f32(x.to_f32()))));
    alike(false, || {
        filled(0.0, n * p, |c| transposed_product(&a, &b, c, shape))
    });
}

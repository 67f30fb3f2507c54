#![forbid(unsafe_code)]
#![deny(warnings)]

use hetacc::{Device, offload};

#[offload(copyin(keys), atomic(bins), reduction(+: sum), scan(+: kept), device(Device::EMULATED))]
fn everything_safe(keys: &[usize], bins: &mut [u32], odd: &mut [usize]) -> (usize, usize) {
    let (mut sum, mut kept) = (0, 0);
    for i in 0..keys.len() {
        bins[keys[i]] += 1;
        sum += keys[i];
    }
    for &key in keys {
        if key % 2 == 1 {
            odd[kept] = key;
            kept += 1;
        }
    }
    (sum, kept)
}

fn main() {
    let (mut bins, mut odd) = ([0; 4], [0; 3]);
    assert_eq!(everything_safe(&[3, 0, 3, 1], &mut bins, &mut odd), (7, 3));
    assert_eq!((bins, odd), ([1, 1, 0, 2], [3, 3, 1]));
}

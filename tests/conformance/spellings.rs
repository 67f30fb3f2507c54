//! Code whose meaning is not the one that its spelling suggests.

use crate::harness::*;
use hetacc::offload;
use std::ops::Deref;

const LEN: usize = 3000;

#[offload]
fn removed_assignment(x: &mut [usize]) {
    for value in x.iter_mut() {
        #[cfg(false)]
        {
            *value = 0;
        }
        *value += 1;
    }
}

#[test]
fn an_assignment_that_cfg_removes_saves_no_upload() {
    assert_eq!(same(|| filled(7, LEN, removed_assignment)), [8; LEN]);
}

#[offload(scan(+: sum))]
fn typed_by_a_later_write(out: &mut [u32]) -> u64 {
    let mut sum = 0;
    for i in 0..out.len() {
        let ones = !0;
        sum += (ones >> 28) as u64 & 255;
        out[i] = ones;
    }
    sum
}

#[test]
fn both_passes_of_a_scan_infer_the_same_types() {
    assert_eq!(
        same(|| typed_by_a_later_write(&mut [0; LEN])),
        15 * LEN as u64
    );
}

#[offload]
fn raw_twin(k: usize, out: &mut [usize]) -> usize {
    for i in 0..out.len() {
        let r#k = k + 1;
        out[i] = k;
    }
    let between = r#out[3];
    for i in 0..out.len() {
        out[i] += 1;
    }
    between
}

#[test]
fn a_raw_name_is_the_plain_one() {
    assert_eq!(same(|| raw_twin(1, &mut [0; LEN])), 2);
}

trait Weight {
    fn weight(self) -> usize;
}

impl Weight for u8 {
    fn weight(self) -> usize {
        1
    }
}

impl Weight for &u8 {
    fn weight(self) -> usize {
        2
    }
}

#[offload(reduction(+: sum))]
#[allow(clippy::into_iter_on_ref)]
fn part_of_an_owner(x: Vec<u8>) -> usize {
    let mut sum = 0;
    for item in x[..].into_iter() {
        sum += item.weight();
    }
    sum
}

#[test]
fn a_slice_of_a_vec_gives_references() {
    assert_eq!(same(|| part_of_an_owner(vec![0; LEN])), 2 * LEN);
}

macro_rules! lines_down {
    () => {
        line!()
    };
}

#[offload]
fn lines(out: &mut [u32]) {
    for i in 0..out.len() {
        out[i] = 100 + lines_down!() - line!();
    }
}

#[test]
fn a_macros_line_is_that_of_its_call() {
    assert_eq!(same(|| filled(0, LEN, lines)), [100; LEN]);
}

#[offload]
fn unexpanded(out: &mut [usize]) {
    #[cfg(true)]
    macro_rules! double {
        ($value:expr) => {
            2 * $value
        };
    }
    #[cfg(false)]
    macro_rules! double {
        ($value:expr) => {
            0
        };
    }
    #[offload]
    for i in 0..out.len() {
        let mut sum = 0;
        #[offload(reduction(+: sum))]
        for _ in 0..4 {
            sum += 1 + double!(sum);
        }
        out[i] = sum;
    }
}

#[test]
fn a_macro_that_depends_on_cfg_may_read_an_inner_total() {
    assert_eq!(same(|| filled(0, LEN, unexpanded)), [40; LEN]);
}

const WIDTH: usize = 2;

fn row<const WIDTH: usize>(at: usize) -> usize {
    at / WIDTH
}

fn third(at: usize) -> usize {
    at / 3
}

fn column(at: usize) -> usize {
    at % WIDTH
}

#[offload]
fn gather(x: &[usize], out: &mut [usize]) {
    use third as column;
    let at = |r: usize, c: usize| r * 2 + c;
    for i in 0..out.len() {
        out[i] = x[at(i / 2, at(0, i % 2))] + x[row::<5>(i)] + x[column(i)];
    }
}

#[test]
fn an_index_is_read_from_the_helper_that_is_called() {
    let x = Vec::from_iter(0..LEN);
    let found = same(|| filled(0, LEN, |out| gather(&x, out)));
    assert_eq!((found[31], column(31)), (31 + 6 + 10, 1));
}

struct Inner {
    peak: usize,
}

struct Wrapper {
    inner: Inner,
}

impl Deref for Wrapper {
    type Target = Inner;

    fn deref(&self) -> &Inner {
        &self.inner
    }
}

#[offload]
fn peak_then_fill(x: &[usize], out: &mut [usize]) {
    let mut wrapper = Wrapper {
        inner: Inner { peak: 0 },
    };
    #[offload(reduction(max: wrapper.inner.peak))]
    for i in 0..x.len() {
        wrapper.inner.peak = wrapper.inner.peak.max(x[i]);
    }
    #[offload]
    for i in 0..x.len() {
        out[i] = wrapper.peak;
    }
}

#[test]
fn a_total_with_a_second_name_is_not_read_early() {
    let found = same(|| filled(0, LEN, |out| peak_then_fill(&[7; LEN], out)));
    assert_eq!(found, [7; LEN]);
}

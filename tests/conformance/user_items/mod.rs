//! A loop uses the crate's own functions, traits and constants, and they keep their meaning.

mod physics;

use self::physics::fall as distance;
use self::units::*;
use crate::harness::*;
use hetacc::offload;
use std::ops::{Index, Mul, Neg};

mod units {
    pub(super) use self::imperial::feet;

    pub(super) const fn metres(x: f64) -> f64 {
        x * 1.5
    }

    /// The glob import loses to the function of this name beside the loop.
    pub(super) fn offset() -> f64 {
        1000.0
    }

    mod imperial {
        pub(crate) fn feet(x: f64) -> f64 {
            super::metres(x) / 0.3048 + super::offset()
        }
    }
}

fn offset() -> f64 {
    0.25
}

type Seconds = f64;
const START: Seconds = metres(2.0);

#[offload]
fn drop_all(times: &[Seconds], out: &mut [f64]) {
    use crate::user_items::physics::{DRAG, GRAVITY as G};
    assert!(physics::log_call("drop_all").contains_key("drop_all"));
    for i in 0..out.len() {
        let time: Seconds = times[i] + START;
        out[i] = feet(distance(time)) * DRAG[i % 3] + G + offset() + self::physics::fall(1.0);
    }
}

#[test]
fn items_come_through_modules_renames_and_globs() {
    let times = floats(100, 1);
    same(|| filled(0.0, 100, |out| drop_all(&times, out)));
}

trait Score {
    const BONUS: i32 = 1;

    fn base(&self) -> i32;

    fn score(&self) -> i32 {
        self.base() + Self::BONUS
    }
}

#[derive(Clone, Copy)]
struct Plain(i32);
#[derive(Clone, Copy)]
struct Overriding(i32);
#[derive(Clone, Copy)]
struct Inherent(i32);

impl Score for Plain {
    fn base(&self) -> i32 {
        self.0
    }
}

impl Score for Overriding {
    const BONUS: i32 = 20;

    fn base(&self) -> i32 {
        self.0
    }

    fn score(&self) -> i32 {
        2 * self.base() + Self::BONUS
    }
}

impl Score for Inherent {
    fn base(&self) -> i32 {
        self.0
    }
}

impl Inherent {
    fn score(&self) -> i32 {
        -self.0
    }

    fn describe(&self) -> String {
        format!("{} on {:?}", self.0, std::thread::current().id())
    }
}

fn through_a_bound(value: impl Score) -> i32 {
    value.score()
}

#[offload]
fn scores(out: &mut [[i32; 4]]) {
    for i in 0..out.len() {
        let n = i as i32;
        out[i] = [
            Plain(n).score(),
            Overriding(n).score(),
            Inherent(n).score(),
            through_a_bound(Inherent(n)),
        ];
    }
}

#[test]
fn defaults_overrides_and_inherent_methods_resolve_as_on_the_host() {
    assert_eq!(same(|| filled([0; 4], 6, scores))[5], [6, 30, -5, 6]);
    assert!(Inherent(5).describe().starts_with("5 on"));
}

#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
struct Dual {
    value: f64,
    slope: f64,
}

impl Mul for Dual {
    type Output = Dual;

    fn mul(self, other: Dual) -> Dual {
        let slope = self.value * other.slope + self.slope * other.value;
        Dual {
            value: self.value * other.value,
            slope,
        }
    }
}

impl Neg for Dual {
    type Output = Dual;

    fn neg(self) -> Dual {
        self * Dual {
            value: -1.0,
            ..Dual::default()
        }
    }
}

impl From<f64> for Dual {
    fn from(value: f64) -> Dual {
        Dual { value, slope: 1.0 }
    }
}

#[offload]
fn differentiate(x: &[f64], out: &mut [Dual]) {
    for i in 0..x.len() {
        let x: Dual = x[i].into();
        out[i] = if x < Dual::default() {
            -x * x
        } else {
            x * x * x
        };
    }
}

#[test]
fn operators_conversions_and_derives_work() {
    let x = floats(200, 1);
    same(|| filled(Dual::default(), 200, |out| differentiate(&x, out)));
}

/// It has an `Index` and a `len` that are not a slice's.
#[derive(Clone, Copy)]
struct Ring([i32; 4]);

impl Ring {
    fn len(&self) -> usize {
        10
    }
}

impl Index<usize> for Ring {
    type Output = i32;

    fn index(&self, at: usize) -> &i32 {
        &self.0[at % 4]
    }
}

#[offload]
fn unroll(ring: Ring, out: &mut [i32]) {
    for i in 0..ring.len() {
        out[i] = ring[i] + ring.len() as i32;
    }
}

#[test]
fn a_users_index_and_len_are_not_taken_for_a_slices() {
    let out = same(|| filled(0, 11, |out| unroll(Ring([1, 2, 3, 4]), out)));
    assert_eq!(out, [11, 12, 13, 14, 11, 12, 13, 14, 11, 12, 0]);
}

#[cfg(debug_assertions)]
fn profile() -> u8 {
    1
}

#[cfg(not(debug_assertions))]
fn profile() -> u8 {
    2
}

#[offload]
fn configuration(out: &mut [[u8; 5]]) {
    for i in 0..out.len() {
        out[i] = [
            profile(),
            cfg!(test).into(),
            cfg!(feature = "ndarray").into(),
            cfg!(target_arch = "nvptx64").into(),
            0,
        ];
        #[cfg(any(unix, windows))]
        {
            out[i][4] += 1;
        }
        #[cfg(not(test))]
        {
            out[i][4] += does_not_exist();
        }
    }
}

#[test]
fn cfg_has_the_hosts_values() {
    let expected = [profile(), 1, cfg!(feature = "ndarray").into(), 0, 1];
    assert_eq!(same(|| filled([9; 5], 1, configuration)), [expected]);
}

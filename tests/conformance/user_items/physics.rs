//! Helpers in a file of their own, beside code that only the host can run.

use std::collections::HashMap;
use std::sync::Mutex;

pub(crate) const GRAVITY: f64 = 9.81;
pub(crate) static DRAG: [f64; 3] = [0.1, 0.2, 0.4];

static CALLS: Mutex<Vec<String>> = Mutex::new(Vec::new());

pub(crate) fn fall(time: f64) -> f64 {
    0.5 * GRAVITY * private_square(time)
}

fn private_square(x: f64) -> f64 {
    super::units::metres(x) * x
}

pub(crate) fn log_call(name: &str) -> HashMap<String, usize> {
    let mut calls = CALLS.lock().unwrap();
    calls.push(name.to_owned());
    calls.iter().cloned().zip(0..).collect()
}

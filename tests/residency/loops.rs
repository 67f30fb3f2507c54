//! Loops that many tests share. Each takes slices, `Vec`s, `Array`s and views alike.

use hetacc::{View, ViewMut, offload};

/// `x[i] = i`, which needs no upload.
#[offload]
pub(crate) fn number<'a>(x: impl Into<ViewMut<'a, f64>>) {
    let mut x: ViewMut<'_, f64> = x.into();
    for i in 0..x.len() {
        x[i] = i as f64;
    }
}

#[offload]
pub(crate) fn increment<'a>(x: impl Into<ViewMut<'a, f64>>) {
    let mut x: ViewMut<'_, f64> = x.into();
    for value in x.iter_mut() {
        *value += 1.0;
    }
}

/// `y += a * x`
#[offload]
pub(crate) fn axpy<'a>(a: f64, x: impl Into<View<'a, f64>>, y: impl Into<ViewMut<'a, f64>>) {
    let (x, mut y): (View<'_, f64>, ViewMut<'_, f64>) = (x.into(), y.into());
    for i in 0..y.len() {
        y[i] += a * x[i];
    }
}

/// Reads all of `x`, and overwrites all of `y` but its ends.
#[offload]
pub(crate) fn smooth<'a>(x: impl Into<View<'a, f64>>, y: impl Into<ViewMut<'a, f64>>) {
    let (x, mut y): (View<'_, f64>, ViewMut<'_, f64>) = (x.into(), y.into());
    for i in 1..y.len().max(1) - 1 {
        y[i] = 0.25 * (x[i - 1] + x[i + 1]) + 0.5 * x[i];
    }
}

#[offload(reduction(+: sum))]
pub(crate) fn dot<'a>(a: impl Into<View<'a, f64>>, b: impl Into<View<'a, f64>>) -> f64 {
    let (a, b): (View<'_, f64>, View<'_, f64>) = (a.into(), b.into());
    let mut sum = 0.0;
    for (x, y) in a.iter().zip(b) {
        sum += x * y;
    }
    sum
}

#[offload(scan(+: total))]
pub(crate) fn running_sum<'a>(x: impl Into<View<'a, f64>>, y: impl Into<ViewMut<'a, f64>>) -> f64 {
    let (x, mut y): (View<'_, f64>, ViewMut<'_, f64>) = (x.into(), y.into());
    let mut total = 0.0;
    for i in 0..x.len() {
        total += x[i];
        y[i] = total;
    }
    total
}

/// Moves the positive values to the front of `y`, and counts them.
#[offload(scan(+: kept))]
pub(crate) fn positive<'a>(x: impl Into<View<'a, f64>>, y: impl Into<ViewMut<'a, f64>>) -> usize {
    let (x, mut y): (View<'_, f64>, ViewMut<'_, f64>) = (x.into(), y.into());
    let mut kept = 0;
    for i in 0..x.len() {
        if x[i] > 0.0 {
            y[kept] = x[i];
            kept += 1;
        }
    }
    kept
}

#[offload(atomic(bins))]
pub(crate) fn histogram<'a>(x: impl Into<View<'a, f64>>, bins: impl Into<ViewMut<'a, u64>>) {
    let (x, mut bins): (View<'_, f64>, ViewMut<'_, u64>) = (x.into(), bins.into());
    let count = bins.len();
    for value in x {
        bins[(value.abs() * 1000.0) as usize % count] += 1;
    }
}

/// Replaces each value by the table's entry at that position.
#[offload]
pub(crate) fn look_up<'a>(table: impl Into<View<'a, f64>>, x: impl Into<ViewMut<'a, f64>>) {
    let (table, mut x): (View<'_, f64>, ViewMut<'_, f64>) = (table.into(), x.into());
    for i in 0..x.len() {
        x[i] = table[x[i] as usize];
    }
}

/// As [`number`], but iterations from `bad` on panic.
#[offload]
pub(crate) fn number_until<'a>(bad: usize, x: impl Into<ViewMut<'a, f64>>) {
    let mut x: ViewMut<'_, f64> = x.into();
    for i in 0..x.len() {
        x[i] = checked(i, bad);
    }
}

/// As [`number_until`], but the host goes on.
#[offload(async)]
pub(crate) fn queue_number_until<'a>(bad: usize, x: impl Into<ViewMut<'a, f64>>) {
    let mut x: ViewMut<'_, f64> = x.into();
    for i in 0..x.len() {
        x[i] = checked(i, bad);
    }
}

/// It hides the panic from the analysis, which takes the loops above to overwrite everything.
pub(crate) fn checked(i: usize, bad: usize) -> f64 {
    assert!(i < bad, "iteration {i} is bad");
    i as f64
}

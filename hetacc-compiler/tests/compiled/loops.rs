//! Loops, outlined by hand. The tests call them, and also have rustc compile this file to bitcode.

use std::cell::Cell;
use std::hint::black_box;
use std::mem::ManuallyDrop;
use std::ops::{Index, IndexMut};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// Given a closure's address, it runs the closure's loop, or returns false.
pub(crate) type Run<'a> = &'a dyn Fn(*mut u8) -> bool;

/// # Safety
///
/// The closure is not used again.
unsafe fn entry<F: FnOnce()>(closure: *mut F) {
    // SAFETY: by the contract.
    unsafe { closure.read()() }
}

fn offload<F: FnOnce()>(run: Run<'_>, closure: F) {
    let mut closure = ManuallyDrop::new(closure);
    let closure = &raw mut *closure;
    if !run(closure.cast()) {
        // SAFETY: this is its one use.
        unsafe { black_box(entry::<F> as unsafe fn(*mut F))(closure) }
    }
}

macro_rules! marked {
    ($run:ident, for $item:pat in $header:expr => $body:block) => {{
        let items = IntoIterator::into_iter($header);
        offload($run, || for $item in items $body);
    }};
}

pub(crate) fn add(run: Run<'_>, a: &[f32], b: &[f32], c: &mut [f32]) {
    marked!(run, for i in 0..c.len() => {
        c[i] = a[i] + b[i];
    });
}

pub(crate) fn stencil(run: Run<'_>, from: &[f32], to: &mut [f32], rows: usize, columns: usize) {
    marked!(run, for r in 1..rows - 1 => {
        for c in 1..columns - 1 {
            let at = r * columns + c;
            to[at] = 0.25 * (from[at - columns] + from[at + columns] + from[at - 1] + from[at + 1]);
        }
    });
}

pub(crate) fn dot(run: Run<'_>, a: &[f32], b: &[f32]) -> f32 {
    let mut total = 0.0;
    marked!(run, for (x, y) in a.iter().zip(b) => {
        total += x * y;
    });
    total
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Grid {
    pub(crate) columns: usize,
    pub(crate) cells: Vec<f32>,
}

impl Index<(usize, usize)> for Grid {
    type Output = f32;

    fn index(&self, (r, c): (usize, usize)) -> &f32 {
        &self.cells[r * self.columns + c]
    }
}

impl IndexMut<(usize, usize)> for Grid {
    fn index_mut(&mut self, (r, c): (usize, usize)) -> &mut f32 {
        &mut self.cells[r * self.columns + c]
    }
}

pub(crate) fn grid_stencil(run: Run<'_>, from: &Grid, to: &mut Grid, rows: usize) {
    marked!(run, for r in 1..rows - 1 => {
        for c in 1..from.columns - 1 {
            to[(r, c)] = 0.25 * (from[(r - 1, c)] + from[(r + 1, c)] + from[(r, c - 1)] + from[(r, c + 1)]);
        }
    });
}

pub(crate) fn product(run: Run<'_>, a: &Grid, b: &Grid, c: &mut Grid, n: usize) {
    marked!(run, for i in 0..n => {
        for j in 0..n {
            c[(i, j)] = (0..n).map(|k| a[(i, k)] * b[(k, j)]).sum();
        }
    });
}

fn map<T: Copy>(run: Run<'_>, values: &mut [T], change: impl Fn(T) -> T) {
    marked!(run, for value in values.iter_mut().rev() => {
        *value = change(*value);
    });
}

pub(crate) fn scale(run: Run<'_>, values: &mut [f64], factor: f64) {
    map(run, values, |value| (value * factor).abs().sqrt() % 3.0);
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Particle {
    pub(crate) position: f32,
    pub(crate) pull: f32,
}

/// Each iteration writes one field, and reads another of all elements.
pub(crate) fn attract(run: Run<'_>, particles: &mut [Particle]) {
    marked!(run, for i in 0..particles.len() => {
        for j in 0..particles.len() {
            particles[i].pull += particles[j].position - particles[i].position;
        }
    });
}

#[allow(clippy::needless_range_loop, reason = "the indices are what is tested")]
pub(crate) fn nested(run: Run<'_>, cube: &mut [[[u32; 40]; 30]]) {
    marked!(run, for i in 0..cube.len() => {
        for j in 0..30 {
            for k in 0..40 {
                cube[i][j][k] ^= (i ^ j ^ k) as u32;
            }
        }
    });
}

pub(crate) fn rows(run: Run<'_>, cells: &mut [u32], columns: usize) {
    marked!(run, for (r, row) in cells.chunks_exact_mut(columns).enumerate() => {
        for (c, cell) in row.iter_mut().enumerate() {
            *cell = (r * 1000 + c) as u32;
        }
    });
}

pub(crate) fn gather(run: Run<'_>, from: &[f32], places: &[u32], to: &mut [f32]) {
    marked!(run, for i in 0..to.len() => {
        to[i] = from[places[i] as usize];
        assert!(to[i] < 1e6, "element {i} is too large");
    });
}

pub(crate) fn checksum(run: Run<'_>, values: &[u32], columns: usize) -> u32 {
    let mut bits = 5;
    marked!(run, for r in 0..values.len() / columns => {
        for c in 0..columns {
            if values[r * columns + c] % 3 == 1 {
                bits ^= values[r * columns + c];
            }
        }
    });
    bits
}

pub(crate) fn shift(run: Run<'_>, values: &mut [f32], by: usize) {
    marked!(run, for i in 0..values.len() - by => {
        values[i] = values[i + by];
    });
}

pub(crate) fn columns(run: Run<'_>, table: &mut [[u32; 70]; 9], weights: &[u32; 9]) {
    marked!(run, for c in 0..70 => {
        for r in 1..9 {
            table[r][c] ^= table[r - 1][c] & weights[r] | weights[0];
        }
    });
}

/// A write at an index from data, which stays in its iteration's row.
pub(crate) fn tally(run: Run<'_>, keys: &[u32], counts: &mut [[u32; 5]]) {
    marked!(run, for i in 0..counts.len() => {
        counts[i][keys[i] as usize] ^= 1;
    });
}

pub(crate) fn functions(run: Run<'_>, x: &[f32], results: &mut [[f32; 9]]) {
    marked!(run, for (&x, results) in x.iter().zip(results) => {
        // `max` ignores the NaN of a negative root, and that of infinity's remainder.
        let (root, remainder) = (x.sqrt().max(x), (1.0 / x % f32::INFINITY).max(x.powi(3)));
        let [a, b, c, d] = [x.round(), x.round_ties_even(), root, remainder];
        *results = [a, b, c, d, x.sin(), x.cos(), x.tanh(), x.hypot(2.0), f64::from(x).exp_m1() as f32];
    });
}

pub(crate) fn spare(run: Run<'_>, values: &mut Vec<u32>, n: usize) {
    marked!(run, for i in 0..n => {
        values.spare_capacity_mut()[i].write(i as u32);
    });
    // SAFETY: the loop has written them.
    unsafe { values.set_len(values.len() + n) }
}

pub(crate) fn lowest(run: Run<'_>, values: &[f32]) -> i32 {
    let mut lowest = 3;
    marked!(run, for &value in values => {
        lowest = lowest.min(value as i32);
    });
    lowest
}

pub(crate) fn largest_root(run: Run<'_>, values: &[f32]) -> f32 {
    let mut largest = f32::NAN;
    marked!(run, for value in values => {
        largest = value.sqrt().max(largest);
    });
    largest
}

#[cfg(target_arch = "x86_64")]
pub(crate) fn vectors(run: Run<'_>, from: &[[f32; 4]], to: &mut [[u32; 4]]) {
    use std::arch::x86_64::*;
    marked!(run, for (from, to) in from.iter().zip(to) => {
        // SAFETY: every x86-64 processor has these, and both arrays are one vector.
        unsafe {
            let (a, b) = (_mm_loadu_ps(from.as_ptr()), _mm_set_ps(f32::NAN, 3e9, -0.0, -7.5));
            let picked = _mm_xor_ps(_mm_max_ps(a, b), _mm_and_ps(_mm_cmpnlt_ps(a, b), _mm_min_ps(b, a)));
            let signs = _mm_set1_epi32(_mm_movemask_ps(_mm_cmpge_ps(a, b)));
            let whole = _mm_add_epi32(_mm_cvttps_epi32(_mm_mul_ps(a, b)), signs);
            _mm_storeu_si128(to.as_mut_ptr().cast(), _mm_xor_si128(_mm_castps_si128(picked), whole));
        }
        if is_x86_feature_detected!("avx512fp16") {
            to[0] = black_box(to[0]);
        }
    });
}

/// Each loop becomes a function of `x`, `y` and `n`.
macro_rules! headers {
    (|$x:ident, $y:ident, $n:ident| $($name:ident: for $item:pat in $header:expr => $body:block)*) => {$(
        #[allow(unused_variables, clippy::needless_range_loop)]
        pub(crate) fn $name(run: Run<'_>, $x: &mut [usize], $y: &[usize], $n: usize) {
            marked!(run, for $item in $header => $body);
        }
    )*};
}

headers! { |x, y, n|
    inclusive: for i in 1..=n => { x[i] = i }
    inclusive_reversed: for i in (0..=n).rev() => { x[i] = i }
    inclusive_signed: for i in -3..=n as i32 => { x[(i + 3) as usize] = i as usize }
    inclusive_inside: for i in 0..n => { for j in 0..=n { x[i * (n + 1) + j] = i ^ j } }
    triangle: for i in 0..n => { for j in 0..=i { x[i * n + j] = i ^ j } }
    steps: for i in (1..n).step_by(3) => { for j in (1..n).step_by(2) { x[i * n + j] = j } }
    taken: for (i, value) in x.iter_mut().enumerate().take(n) => { *value = i }
    chunks: for (i, chunk) in x.chunks_mut(n).enumerate() => { for value in chunk { *value ^= i } }
    zipped_chunks: for (to, from) in x.chunks_mut(n).zip(y.chunks(n + 1)) => { to[0] = from[from.len() - 1] }
    windows: for (i, window) in y.windows(n).enumerate() => { x[i] = window[0] ^ window[n - 1] }
    mirrored: for (to, from) in x.iter_mut().zip(y[n..].iter().rev()) => { *to = *from }
    searched: for i in 0..40 => { x[i] = (0..n).find(|&j| j * j > i).unwrap() }
    scanned: for i in 0..40 => { let mut j = 0; while y[..n][j] != i { j += 1 } x[i] = j }
    wide: for i in 0..n => { x[i] = ((((y[i] as i128) << 70) + 1) as f64).to_bits() as usize }
    truncated: for i in 0..n => { x[i] = (y[i] as f32 * 0.3).fract().to_bits() as usize }
    swapped: for i in 0..n / 2 => { x.swap(i, n - 1 - i) }
    copied: for i in 0..n => { x[i * n..][..n].copy_from_slice(&y[i..][..n]) }
}

thread_local!(static SEED: Cell<u32> = const { Cell::new(1) });
static CALLS: AtomicU32 = AtomicU32::new(0);

/// None of these may run in parallel.
pub(crate) mod refused {
    use super::*;

    pub(crate) fn thread_local(run: Run<'_>, values: &mut [u32]) {
        map(run, values, |_| SEED.get());
    }

    pub(crate) fn atomic_static(run: Run<'_>, values: &mut [u32]) {
        map(run, values, |_| CALLS.fetch_add(1, Relaxed));
    }

    pub(crate) fn shared_cell(run: Run<'_>, values: &mut [u32]) {
        let last = Cell::new(0);
        map(run, values, |value| last.replace(value));
    }

    pub(crate) fn printing(run: Run<'_>, values: &mut [u32]) {
        marked!(run, for value in values => {
            print!("");
            *value = std::process::id();
        });
    }

    pub(crate) fn effect_before_a_panic(run: Run<'_>, values: &mut [u32]) {
        fn fail() -> ! {
            CALLS.store(1, Relaxed);
            panic!()
        }
        map(
            run,
            values,
            |value| if value == 99 { fail() } else { value },
        );
    }

    pub(crate) fn address(run: Run<'_>, values: &mut [u32]) {
        marked!(run, for value in values => {
            *value = std::ptr::from_ref(value).addr() as u32;
        });
    }

    pub(crate) fn two_arrays_addresses(run: Run<'_>, values: &mut [u32]) {
        let (a, b) = (&[0_u8; 9][..], &[0_u8; 9][..]);
        marked!(run, for i in 0..values.len() => {
            values[i] = std::ptr::eq(&a[i], &b[i]).into();
        });
    }

    pub(crate) fn constant_address(run: Run<'_>, values: &mut [u32]) {
        static TABLE: [u8; 4] = [1; 4];
        map(run, values, |value| {
            std::ptr::from_ref(&TABLE[value as usize]).addr() as u32
        });
    }

    pub(crate) fn wide_integer(run: Run<'_>, values: &mut [u32]) {
        map(run, values, |value| {
            ((f64::from(value) * 1e25) as i128 >> 60) as u32
        });
    }

    pub(crate) fn check_before(run: Run<'_>, values: &mut [u32]) {
        offload(run, || values[2..].fill(1));
    }

    pub(crate) fn optional_reference(run: Run<'_>, values: &mut [u32]) {
        let offset = black_box(Some(&1));
        map(run, values, |value| {
            offset.map_or(value, |offset| value ^ offset)
        });
    }

    pub(crate) fn running_total(run: Run<'_>, values: &mut [u32]) {
        let mut total = 0;
        marked!(run, for value in values => {
            total ^= *value;
            *value = total;
        });
    }

    pub(crate) fn float_sum(run: Run<'_>, values: &mut [u32]) {
        let mut mean = 0.0;
        marked!(run, for value in values => {
            mean += f64::from(*value);
        });
        black_box(mean);
    }

    pub(crate) fn early_exit(run: Run<'_>, values: &mut [u32]) {
        marked!(run, for value in values => {
            if *value == 2 {
                break;
            }
            *value = 0;
        });
    }

    pub(crate) fn scratch_from_before(run: Run<'_>, values: &mut [u32]) {
        offload(run, || {
            let mut scratch = [0; 4];
            for value in values {
                let slot = *value as usize % 4;
                std::mem::swap(value, &mut scratch[slot]);
            }
        });
    }
}

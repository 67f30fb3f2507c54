//! Adjacent loops that run as one, and those that must not.

use crate::harness::*;
use hetacc::{Array, Device, View, ViewMut, offload};
use std::fmt::Debug;
use std::ops::{Add, Deref, DerefMut, Mul};

const N: usize = 1003;
const BYTES: usize = N * size_of::<f64>();

/// The case is right everywhere, and on a device its `loops` take so many `launches`.
#[track_caller]
fn takes<T: Debug>(loops: usize, launches: u64, case: impl Fn() -> T) {
    same(&case);
    counts(loops, launches, case);
}

#[track_caller]
fn counts<T>(loops: usize, launches: u64, case: impl Fn() -> T) {
    for device in devices_with_memory() {
        let (_, report) = run_on(&device, &case);
        let counted = (report.loops.len(), report.launches);
        assert_eq!(counted, (loops, launches), "\n{report}");
    }
}

/// What a function makes of `N` elements, given as many others.
fn on<T>(function: impl Fn(&[f64], &mut [f64]) -> T) -> impl Fn() -> (Vec<f64>, T) {
    move || {
        let mut out = floats(N, 2);
        let result = function(&floats(N, 1), &mut out);
        (out, result)
    }
}

#[offload]
fn chain(a: &[f64], c: &mut [f64]) {
    for i in 0..c.len() {
        c[i] = a[i] + 1.0;
    }
    for i in 0..c.len() {
        c[i] *= c[i];
    }
    for k in 0..c.len() {
        c[k] = a[k] + 0.3 * c[k];
    }
}

#[test]
fn three_loops_take_one_launch_and_keep_their_rows() {
    takes(3, 1, on(chain));
    for device in devices() {
        let (_, report) = run_on(&device, || [on(chain)(), on(chain)()]);
        let first = report.loops[0].line;
        let rows = report.loops.iter();
        let rows: Vec<_> = rows.map(|row| (row.line - first, row.calls)).collect();
        assert_eq!(rows, [(0, 2), (3, 2), (6, 2)]);
    }
    same(|| chain(&[], &mut []));
}

#[offload]
fn through_a_local(a: &[f64], c: &mut [f64]) {
    let mut squares = vec![0.0; a.len()];
    for i in 0..a.len() {
        squares[i] = a[i] * a[i];
    }
    for i in 0..c.len() {
        c[i] = squares[i] - a[i];
    }
}

#[offload]
fn in_pairs(a: &[f64], c: &mut [f64]) {
    for i in 0..c.len() / 2 {
        c[2 * i] = a[i];
        c[2 * i + 1] = -a[i];
    }
    for i in 0..c.len() / 2 {
        c[i + i] *= 3.0;
    }
}

#[test]
fn what_one_loop_writes_for_the_next_is_not_uploaded() {
    moves(BYTES, BYTES, on(chain));
    moves(BYTES, BYTES, on(through_a_local));
    counts(2, 1, on(through_a_local));
    moves(N / 2 * 8, N / 2 * 16, on(in_pairs));
}

#[test]
fn ranges_that_differ_in_this_call_run_apart() {
    let a = floats(N, 1);
    takes(2, 2, || filled(0.0, N - 1, |c| through_a_local(&a, c)));
}

#[offload(instances(T = f32, T = f64))]
fn scale_and_shift<T>(x: View<T>, mut y: ViewMut<T>, by: T)
where
    T: Copy + Add<Output = T> + Mul<Output = T>,
{
    for i in 0..y.len() {
        y[i] = x[i] * by;
    }
    for i in 0..y.len() {
        y[i] = y[i] + by;
    }
}

#[test]
fn generic_loops_on_arrays_fuse() {
    takes(2, 1, || {
        let (x, mut y) = (Array::from(singles(N, 1)), Array::from(vec![0.0; N]));
        scale_and_shift(x.view(..), y.view_mut(..), 0.3);
        y.into_vec()
    });
}

#[offload]
fn names_and_jumps(a: &[f64], c: &mut [f64]) {
    let (i, x) = (0.25, 4.0);
    let shifted = |value: f64| value + x;
    'own: for i in (0..c.len()).rev() {
        let x = shifted(a[i]);
        if x < 4.3 {
            continue 'own;
        }
        c[i] = x;
    }
    for j in (0..c.len()).rev() {
        if j % 3 == 0 {
            continue;
        }
        c[j] += i * x;
    }
    for x in (0..c.len()).rev() {
        c[x] = shifted(c[x]) * i;
    }
}

#[test]
fn each_loop_keeps_its_own_names_and_continues() {
    takes(3, 1, on(names_and_jumps));
}

#[offload]
fn unlike_numbers(c: &mut [f64]) {
    for i in 0..200 {
        c[i] = 1.0;
    }
    for i in 0..200 {
        let narrow: u8 = i;
        c[narrow as usize] += f64::from(narrow.wrapping_mul(7));
    }
}

#[test]
fn equal_headers_of_two_types_run_apart() {
    takes(2, 2, on(|_, c| unlike_numbers(c)));
}

/// With overflow checks, `*` and `+` could panic.
#[offload]
fn grids(a: &[f64], c: &mut [f64]) {
    for row in 0..17_usize {
        let first = row.wrapping_mul(59);
        for column in 0..59 {
            let at = first.wrapping_add(column);
            c[at] = a[at] * row as f64;
        }
    }
    for y in 0..17_usize {
        for x in 0..59 {
            c[y.wrapping_mul(59).wrapping_add(x)] -= a[x];
        }
    }
}

#[test]
fn nests_fuse_at_their_depth() {
    same_at_depth(2, on(grids));
    counts(2, 1, on(grids));
    moves(BYTES, BYTES, on(grids));
}

#[offload(reduction(+: sum, squares), reduction(max: peak))]
fn totals(a: &[f64], c: &mut [f64]) -> [f64; 3] {
    let (mut sum, mut squares, mut peak) = (0.1, 0.2, 0.0_f64);
    for i in 0..c.len() {
        sum += c[i];
    }
    for i in 0..c.len() {
        c[i] -= 0.3 * a[i];
    }
    for i in 0..c.len() {
        squares += c[i] * c[i];
        peak = peak.max(c[i]);
    }
    [sum, squares, peak]
}

#[offload(reduction(+: sum))]
fn sum_of(x: &[f64], mut sum: f64) -> f64 {
    for i in 0..x.len() {
        sum += x[i];
    }
    sum
}

#[test]
fn reductions_keep_their_bits() {
    let (c, [sum, squares, _]) = agreed(on(totals));
    let each_squared: Vec<_> = c.iter().map(|c| c * c).collect();
    let apart = agreed(|| [sum_of(&floats(N, 2), 0.1), sum_of(&each_squared, 0.2)]);
    assert_eq!([sum, squares], apart);
    counts(3, 1, on(totals));
}

#[offload(reduction(+: sum))]
fn share_of_total(a: &[f64], c: &mut [f64]) -> f64 {
    let mut sum = 0.0;
    for i in 0..c.len() {
        sum += a[i];
    }
    for i in 0..c.len() {
        sum += c[i];
    }
    for i in 0..c.len() {
        c[i] /= sum;
    }
    sum
}

#[test]
fn a_total_is_finished_before_another_loop_uses_it() {
    let (_, sum) = agreed(on(share_of_total));
    let apart = agreed(|| sum_of(&floats(N, 2), sum_of(&floats(N, 1), 0.0)));
    assert_eq!(sum, apart);
    counts(3, 3, on(share_of_total));
}

#[offload]
fn smooth(a: &[f64], c: &mut [f64]) -> Vec<f64> {
    let mut out = vec![0.0; c.len()];
    for i in 1..c.len() {
        c[i] += a[i];
    }
    for i in 1..c.len() {
        c[i] *= 0.5;
    }
    for i in 1..c.len() {
        out[i] = c[i] - c[i - 1];
    }
    out
}

#[offload]
fn shifted_by(c: &mut [f64], shift: usize, n: usize) -> Vec<f64> {
    let mut out = vec![0.0; n];
    for i in 0..n {
        c[i] *= 0.5;
    }
    for i in 0..n {
        out[i] = c[i.wrapping_add(shift)];
    }
    out
}

#[test]
fn a_loop_that_needs_other_iterations_waits_for_them() {
    takes(3, 2, on(smooth));
    takes(2, 2, on(|_, c| shifted_by(c, 5, 400)));
}

#[offload]
fn checked(a: &[f64], c: &mut [f64]) {
    for i in 0..c.len() {
        c[i] = a[i].clamp(0.0, 1.0);
    }
    for i in 0..c.len() {
        c[i] += f64::from(1000 / (i as i32 ^ 700));
    }
}

#[offload]
fn reads_too_far(a: &[f64], c: &mut [f64], later: &mut [f64]) {
    for i in 0..c.len() {
        c[i] = 1.0;
    }
    for i in 0..c.len() {
        c[i] += a[i];
    }
    for i in 0..c.len() {
        later[i] = 2.0;
    }
}

#[test]
fn a_panic_comes_after_earlier_loops_and_before_later_ones() {
    same_panic(on(checked));
    same_panic(|| reads_too_far(&[0.0; 5], &mut [0.0; N], &mut [0.0; N]));
    for device in devices() {
        let (mut c, mut later) = (vec![0.0; N], vec![0.0; N]);
        panic_on(&device, || reads_too_far(&[0.0; 5], &mut c, &mut later));
        assert_eq!((c, later), (vec![1.0; N], vec![0.0; N]));
        let mut c = vec![-1.0; N];
        panic_on(&device, || checked(&[0.5; N], &mut c));
        assert!(!c.contains(&-1.0));
    }
}

#[offload]
fn conditions(c: &mut [f64], large: bool) {
    #[offload(if(large))]
    for i in 0..c.len() {
        c[i] += 1.0;
    }
    #[offload(if(large))]
    for i in 0..c.len() {
        c[i] *= 3.0;
    }
    #[offload(device(Device::CPU))]
    for i in 0..c.len() {
        c[i] -= 0.1;
    }
}

#[test]
fn loops_fuse_only_on_one_device() {
    for (large, launches) in [(true, 1), (false, 0)] {
        let (result, report) =
            Device::EMULATED.run(|| hetacc::observe(on(|_, c| conditions(c, large))));
        let expected = floats(N, 2).into_iter().map(|c| (c + 1.0) * 3.0 - 0.1);
        assert!(result.0.into_iter().eq(expected));
        assert_eq!((report.loops.len(), report.launches), (3, launches));
        assert_eq!(report.loops[2].devices, ["cpu"]);
    }
}

/// Doubling and halving are exact, with or without `fast_math`.
#[offload]
fn partly_fast(c: &mut [f64]) {
    #[offload(fast_math)]
    for i in 0..c.len() {
        c[i] *= 4.0;
    }
    #[offload(fast_math)]
    for i in 0..c.len() {
        c[i] *= 0.5;
    }
    #[offload]
    for i in 0..c.len() {
        c[i] = c[i] * c[i] + 0.1;
    }
}

#[test]
fn fast_math_does_not_spread_to_a_neighbour() {
    takes(3, 2, on(|_, c| partly_fast(c)));
}

#[offload]
fn steps(a: &[f64], c: &mut [f64]) -> f64 {
    let mut seen = 0.0;
    for _ in 0..3 {
        #[offload(async)]
        for i in 0..c.len() {
            c[i] += a[i];
        }
        #[offload(async, present(a, c))]
        for i in 0..c.len() {
            c[i] *= a[i];
        }
        seen += c[7];
    }
    seen
}

#[test]
fn an_earlier_loop_can_make_an_array_present() {
    // The first step has to upload, so its loops run apart.
    takes(2, 2 + 1 + 1, on(steps));
    moves(2 * BYTES, BYTES + 2 * 8, on(steps));
}

#[offload]
fn borrowed_in_turn(a: &[f64], c: &mut [f64]) {
    let n = c.len();
    let first = &mut c[..];
    for i in 0..n {
        first[i] = a[i];
    }
    for i in 0..n {
        c[i] *= 2.0;
    }
}

struct Fields {
    u: Vec<f64>,
    v: Vec<f64>,
}

struct Guard(Fields);

impl Deref for Guard {
    type Target = Fields;

    fn deref(&self) -> &Fields {
        &self.0
    }
}

impl DerefMut for Guard {
    fn deref_mut(&mut self) -> &mut Fields {
        &mut self.0
    }
}

#[offload]
fn behind_a_guard(mut guard: Guard) -> [Vec<f64>; 2] {
    for i in 0..N {
        guard.u[i] += 1.0;
    }
    for i in 0..N {
        guard.v[i] *= 2.0;
    }
    [guard.0.u, guard.0.v]
}

impl Fields {
    fn new() -> Fields {
        let (u, v) = (floats(N, 1), floats(N, 2));
        Fields { u, v }
    }

    #[offload]
    fn advance(mut self) -> [Vec<f64>; 2] {
        let (u, v) = (&mut self.u, &mut self.v);
        for i in 0..N {
            u[i] += 1.0;
        }
        for i in 0..N {
            v[i] *= 2.0;
        }
        [self.u, self.v]
    }
}

#[test]
fn loops_fuse_only_if_their_borrows_can_overlap() {
    takes(2, 2, on(borrowed_in_turn));
    takes(2, 1, || behind_a_guard(Guard(Fields::new())));
    takes(2, 1, || Fields::new().advance());
}

#[offload]
fn large_captures(c: &mut [f64], one: Table, other: Table) {
    for i in 0..c.len() {
        c[i] += one.at(i);
    }
    for i in 0..c.len() {
        c[i] *= other.at(i);
    }
}

#[derive(Clone, Copy)]
struct Table([[f64; 16]; 16]);

impl Table {
    fn at(self, i: usize) -> f64 {
        let Table(rows) = self;
        rows[i / 16 % 16][i % 16]
    }
}

macro_rules! repeated {
    ($($step:literal)*) => {
        #[offload]
        fn many(c: &mut [f64]) {
            $(for i in 0..c.len() {
                c[i] = c[i] * 0.5 + $step;
            })*
        }
    };
}

repeated!(0.0 1.0 2.0 3.0 4.0 5.0 6.0 7.0 8.0 9.0);

#[test]
fn a_kernel_takes_only_so_much() {
    let tables = [2.0, 3.0].map(|value| Table([[value; 16]; 16]));
    // A value that is indexed goes as an array, and not among the parameters.
    takes(2, 1, on(|_, c| large_captures(c, tables[0], tables[1])));
    // A macro's loops are all on the line of its call.
    takes(1, 2, on(|_, c| many(c)));
}

#[derive(Clone, Copy, Debug, Default)]
struct Point {
    x: f64,
    y: f64,
}

impl Fields {
    fn weight(&self, i: usize) -> f64 {
        self.u.len() as f64 + i as f64
    }

    #[offload(device(*device))]
    fn points(&mut self, last: usize, device: &Device) -> Vec<Point> {
        let mut points = vec![Default::default(); last + 1];
        for i in (0..=last).step_by(3) {
            let (x, y) = (self.u[i], self.weight(i));
            points[i] = Point { x, y };
        }
        for i in (0..=last).step_by(3) {
            const HALF: f64 = 0.5;
            self.v[i] = points[i].x * HALF - points[i].y;
        }
        points
    }
}

#[test]
fn fields_helpers_and_inferred_types_fuse() {
    takes(2, 1, || {
        let mut fields = Fields::new();
        (fields.points(N - 1, &Device::current()), fields.v)
    });
}

#[offload(reduction(+: sum))]
fn sum_then_clear(x: &mut [u8]) -> u8 {
    let mut sum = 0;
    for i in 0..x.len() {
        sum += x[i];
    }
    for i in 0..x.len() {
        x[i] = 0;
    }
    sum
}

#[test]

fn a_total_that_overflows_stops_the_later_loops() {
    same(|| sum_then_clear(&mut [1; 200]));
    if !cfg!(debug_assertions) {
        return;
    }
    for device in devices() {
        let mut x = [1; N];
        panic_on(&device, || sum_then_clear(&mut x));
        assert_eq!(x, [1; N]);
    }
}

#[test]
fn a_large_group_is_cut_into_chunks_like_any_loop() {
    const LARGE: usize = 1 << 20;
    let a = floats(LARGE, 1);
    let expected = serial(|| filled(0.0, LARGE, |c| chain(&a, c)));
    for device in devices_with_memory() {
        let (c, report) = run_on(&device, || filled(0.0, LARGE, |c| chain(&a, c)));
        let moved = [report.bytes_to_device, report.bytes_to_host];
        assert!(c == expected && moved == [8 * LARGE as u64; 2], "{report}");
    }
}

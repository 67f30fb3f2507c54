//! A marked function hands its device copies to the marked ones that it calls, and to no others.

use crate::support::*;
use hetacc::offload;
use std::ops::{Deref, DerefMut};
use std::sync::Mutex;

#[offload]
pub(crate) fn add(x: &mut [f64], by: f64) {
    for value in x {
        *value += by;
    }
}

#[offload(reduction(+: sum))]
pub(crate) fn sum(x: &[f64]) -> f64 {
    let mut sum = 0.0;
    for value in x {
        sum += value;
    }
    sum
}

#[offload]
fn twice(x: &mut [f64]) {
    add(x, 1.0);
    add(x, 1.0);
}

#[offload]
fn recursively(x: &mut [f64], depth: usize) {
    if depth != 0 {
        twice(x);
        recursively(x, depth - 1);
    }
}

#[test]
fn an_array_crosses_once_through_any_depth_of_calls() {
    let found = moves(ALL, ALL, || filled(1.0, N, |x| recursively(x, 5)));
    assert_eq!(found, [11.0; N]);
}

struct Grid {
    width: usize,
    cells: Vec<f64>,
}

impl Grid {
    fn height(&self) -> usize {
        self.cells.len() / self.width
    }

    fn corner(&self) -> f64 {
        self.cells[0]
    }
}

struct Simulation {
    grid: Box<Grid>,
    pair: (Vec<f64>, Vec<f64>),
    time: f64,
}

impl Simulation {
    fn new() -> Simulation {
        let grid = Box::new(Grid {
            width: 10,
            cells: vec![1.0; N],
        });
        Simulation {
            grid,
            pair: (vec![1.0; N], vec![2.0; N]),
            time: 0.0,
        }
    }

    #[offload]
    fn step(&mut self) {
        for i in 0..self.grid.cells.len() {
            self.grid.cells[i] += self.pair.0[i];
            self.pair.1[i] *= 2.0;
        }
        self.time += 0.5;
    }

    #[offload]
    fn run(&mut self, steps: usize) -> [f64; 2] {
        for _ in 0..steps {
            self.step();
            add(&mut self.pair.0, self.time);
        }
        [self.grid.cells[1], self.pair.1[1]]
    }

    #[offload]
    fn taken_apart(&mut self) {
        let Self { pair, time, .. } = self;
        let (left, right) = (&mut pair.0, &pair.1);
        for _ in 0..3 {
            add(left, sum(right) + *time);
        }
    }
}

#[test]
fn fields_stay_through_methods_boxes_tuples_and_patterns() {
    assert_eq!(
        moves(3 * ALL, 3 * ALL, || Simulation::new().run(4)),
        [10.0, 32.0]
    );
    let taken_apart = || {
        let mut simulation = Simulation::new();
        simulation.taken_apart();
        simulation.pair.0[0]
    };
    assert_eq!(moves(2 * ALL, ALL, taken_apart), 6001.0);
}

#[offload]
fn asking(grid: &mut Grid) -> usize {
    let mut rows = 0;
    for _ in 0..3 {
        add(&mut grid.cells, 1.0);
        rows += grid.height();
    }
    rows
}

#[offload]
fn reading(grid: &mut Grid) -> f64 {
    let mut total = 0.0;
    for _ in 0..3 {
        add(&mut grid.cells, 1.0);
        total += grid.corner();
    }
    total
}

#[test]
fn an_unmarked_method_moves_nothing_for_a_size_and_gets_current_elements() {
    let grid = || Grid {
        width: 10,
        cells: vec![1.0; N],
    };
    assert_eq!(moves(ALL, ALL, || asking(&mut grid())), 300);
    assert_eq!(moves(ALL, 3 * ALL, || reading(&mut grid())), 9.0);
}

#[offload]
fn in_parts(x: &mut Vec<f64>) {
    add(x, 1.0);
    for _ in 0..3 {
        add(&mut x[..N / 2], 1.0);
        add(&mut x.as_mut_slice()[N / 4..], 1.0);
        add(&mut x[N / 2..], 1.0);
    }
}

#[test]
fn ranges_of_an_array_share_its_copy() {
    let found = same(|| {
        let mut x = vec![0.0; N];
        in_parts(&mut x);
        [x[0], x[N / 4], x[N - 1]]
    });
    assert_eq!(found, [4.0, 7.0, 7.0]);
}

#[inline(always)]
fn unmarked(first: &mut [f64], second: &mut [f64]) {
    second[0] += first[0];
    add(second, 1.0);
}

#[inline(always)]
fn crossed(first: &mut [f64], second: &mut [f64]) {
    both(second, first);
}

#[offload]
fn both(first: &mut [f64], second: &mut [f64]) {
    add(first, second[0]);
}

trait Stage {
    fn apply(&self, x: &mut [f64]);
}

struct Marked;
struct Unmarked;

impl Stage for Marked {
    #[offload]
    fn apply(&self, x: &mut [f64]) {
        add(x, 1.0);
    }
}

impl Stage for Unmarked {
    fn apply(&self, x: &mut [f64]) {
        x[0] *= 2.0;
    }
}

#[offload]
fn generically(stage: &impl Stage, x: &mut [f64]) {
    add(x, 1.0);
    stage.apply(x);
    add(x, 1.0);
}

#[offload]
fn through_everything(stages: &[&dyn Stage], pointer: fn(&mut [f64], &mut [f64])) -> [f64; 3] {
    let (mut a, mut b) = (vec![1.0; N], vec![2.0; N]);
    add(&mut a, 1.0);
    add(&mut b, 1.0);
    unmarked(&mut a, &mut b);
    add(&mut a, 1.0);
    crossed(&mut a, &mut b);
    add(&mut a, 1.0);
    pointer(&mut a, &mut b);
    for stage in stages {
        add(&mut a, 1.0);
        stage.apply(&mut a);
    }
    generically(&Marked, &mut a);
    generically(&Unmarked, &mut a);
    add(&mut b, 1.0);
    let elsewhere = std::thread::scope(|scope| scope.spawn(|| b[0]).join().unwrap());
    [a[0], b[1], elsewhere]
}

#[test]
fn unmarked_code_pointers_trait_objects_and_threads_get_current_values() {
    assert_eq!(
        same(|| through_everything(&[&Marked, &Unmarked], both)),
        [73.0, 8.0, 10.0]
    );
}

#[offload]
fn bumped(x: &mut [f64]) -> usize {
    add(x, 1.0);
    0
}

#[offload]
fn in_one_statement() -> String {
    let mut x = vec![1.0; N];
    let mut rows = [[0.0; 40]; 2];
    x.push(sum(&x));
    let first = (
        bumped(&mut x),
        x.first().copied(),
        bumped(&mut x),
        x[0],
        sum(&x),
    );
    rows[bumped(&mut x)][bumped(&mut x)] = x[1];
    format!("{first:?} {} {:?} {}", bumped(&mut x), x.last(), rows[0][0])
}

#[test]
fn a_use_beside_a_call_in_one_statement_sees_what_that_has_done() {
    assert_eq!(
        same(in_one_statement),
        "(0, Some(2.0), 0, 3.0, 4002.0) 0 Some(1005.0) 3"
    );
}

/// It gives its second array, so `wrapper.cells` is not what it seems.
struct Wrapper(Grid, Grid);

impl Deref for Wrapper {
    type Target = Grid;

    fn deref(&self) -> &Grid {
        assert_eq!(self.0.cells[0], self.0.cells[N - 1]);
        &self.1
    }
}

impl DerefMut for Wrapper {
    fn deref_mut(&mut self) -> &mut Grid {
        self.1.cells[0] += self.0.cells[0];
        &mut self.1
    }
}

#[offload]
fn through_a_deref(wrapper: &mut Wrapper) -> f64 {
    add(&mut wrapper.0.cells, 1.0);
    add(&mut wrapper.1.cells, 1.0);
    asking(wrapper);
    add(&mut wrapper.cells, 1.0);
    add(&mut wrapper.1.cells, 1.0);
    wrapper.cells[0]
}

#[test]
fn a_deref_of_the_users_sees_current_values() {
    let grid = || Grid {
        width: 10,
        cells: vec![1.0; N],
    };
    assert_eq!(same(|| through_a_deref(&mut Wrapper(grid(), grid()))), 11.0);
}

#[offload]
fn retarget<'a>(view: &mut &'a mut [f64], other: &'a mut [f64]) {
    add(view, 1.0);
    *view = other;
    add(view, 1.0);
}

#[offload]
fn retargeted() -> [f64; 2] {
    let (mut a, mut b) = (vec![1.0; N], vec![5.0; N]);
    let mut view = &mut a[..];
    retarget(&mut view, &mut b);
    add(view, 1.0);
    [b[0], a[0]]
}

#[offload]
fn fixed() -> f64 {
    let mut pair = ([1.0; N], 0);
    add(&mut pair.0, 1.0);
    let moved = Box::new(pair);
    moved.0[7]
}

fn second(x: &[f64]) -> f64 {
    x[1]
}

#[offload]
fn on_the_stack() -> f64 {
    let mut all = [1.0; N];
    let part: &mut [f64] = &mut all;
    add(part, 1.0);
    second(part)
}

#[test]
fn a_callee_may_point_a_borrow_elsewhere_or_take_a_fixed_array_as_a_slice() {
    assert_eq!(same(retargeted), [7.0, 2.0]);
    assert_eq!(same(fixed), 2.0);
    assert_eq!(same(on_the_stack), 2.0);
}

struct Logged<'l>(Vec<f64>, &'l Mutex<Vec<f64>>);

impl Drop for Logged<'_> {
    fn drop(&mut self) {
        self.1.lock().unwrap().push(self.0[0]);
    }
}

#[offload]
fn failing(x: &mut [f64], fails: bool) -> Result<(), String> {
    add(x, 1.0);
    assert!(!fails, "it has failed at {}", x.len());
    Err(String::from("it has given up"))
}

#[offload]
fn leaving(x: &mut [f64], log: &Mutex<Vec<f64>>, fails: bool) -> Result<(), String> {
    let mut logged = Logged(vec![0.0; N], log);
    for _ in 0..3 {
        add(&mut logged.0, 4.0);
        failing(x, fails)?;
    }
    Ok(())
}

#[test]
fn a_panic_or_an_error_in_a_callee_leaves_current_values_for_callers_and_destructors() {
    for fails in [false, true] {
        let found = same(|| {
            let (mut x, log) = (vec![1.0; N], Mutex::default());
            let outcome = attempt(|| leaving(&mut x, &log, fails));
            (outcome.is_err(), x[0], log.into_inner().unwrap())
        });
        assert_eq!(found, (fails, 2.0, vec![4.0]));
    }
}

#[offload]
async fn awaiting(x: &mut [f64]) -> f64 {
    add(x, 1.0);
    std::future::ready(()).await;
    twice(x);
    x[0]
}

#[offload]
fn around_a_future() -> f64 {
    let mut x = vec![1.0; N];
    add(&mut x, 1.0);
    block_on(awaiting(&mut x)) + sum(&x)
}

#[test]
fn an_await_gets_current_values() {
    assert_eq!(same(around_a_future), 5005.0);
}

#[offload]
fn needing(x: &mut [f64], scratch: &mut [f64]) {
    #[offload(present(x))]
    for i in 0..x.len() {
        scratch[i] = x[i];
    }
    add(x, sum(scratch));
}

#[offload]
fn declaring(x: &mut [f64], scratch: &mut [f64]) {
    #[offload(data, copy(x), create(scratch))]
    for _ in 0..2 {
        needing(x, scratch);
    }
}

#[test]
fn a_regions_clauses_hold_in_its_callees() {
    let found = moves(ALL, ALL, || {
        filled(1.0, N, |x| declaring(x, &mut [0.0; N]))[0]
    });
    assert_eq!(found, 1001.0 * 1001.0);
}

#[offload]
fn with_a_pointer(x: &mut [f64]) -> f64 {
    let first = x.as_mut_ptr();
    // SAFETY: it is the only borrow of all elements.
    let all = unsafe { std::slice::from_raw_parts_mut(first, N) };
    add(all, 1.0);
    add(all, 1.0);
    // SAFETY: that borrow has ended.
    unsafe { *first }
}

#[offload]
fn with_a_pointer_in_a_region(x: &[f64], y: &mut [f64]) -> f64 {
    let mut seen = 0.0;
    #[offload(data, copy(y))]
    {
        let first = y.as_ptr().expose_provenance();
        #[offload]
        for i in 0..N {
            y[i] = x[i];
        }
        // SAFETY: the element is there, and nothing writes it meanwhile.
        seen += unsafe { *std::ptr::with_exposed_provenance::<f64>(first) };
    }
    seen
}

#[test]
fn a_raw_pointer_sees_current_values() {
    assert_eq!(same(|| with_a_pointer(&mut [1.0; N])), 3.0);
    assert_eq!(
        same(|| with_a_pointer_in_a_region(&[4.0; N], &mut [0.0; N])),
        4.0
    );
}

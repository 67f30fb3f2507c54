//! A value takes its device copies along, and a fresh one is made on the device.

use crate::callers::{add, sum};
use crate::support::*;
use hetacc::{Array, offload};
use ndarray::{ArcArray2, Array2, ArrayView2, ArrayViewMut2, Zip, s};
use std::cell::RefCell;
use std::mem;

#[offload]
fn doubled(x: &[f64]) -> Vec<f64> {
    x.iter().map(|value| 2.0 * value).collect()
}

#[offload]
fn shifted(x: &[f64]) -> Result<Vec<f64>, String> {
    let mut next = vec![0.0; x.len()];
    for i in 0..x.len() {
        next[i] = x[i] + 1.0;
    }
    Ok(next)
}

#[offload]
fn consuming(mut x: Vec<f64>, by: f64) -> (Vec<f64>, f64) {
    add(&mut x, by);
    let total = sum(&x);
    (x, total)
}

#[offload]
fn through_results(mut x: Vec<f64>) -> Result<Vec<f64>, String> {
    for _ in 0..3 {
        x = doubled(&x);
        let next = shifted(&x)?;
        let (kept, _total) = consuming(next, 1.0);
        x = if kept.len() == N {
            kept
        } else {
            shifted(&kept).unwrap()
        };
    }
    Ok(x)
}

#[test]
fn arguments_results_and_collected_vecs_keep_their_copies() {
    assert_eq!(
        moves(ALL, ALL, || through_results(vec![1.0; N]).unwrap()),
        [22.0; N]
    );
}

struct State {
    now: Vec<f64>,
    old: Vec<f64>,
}

struct Named(Vec<f64>);

impl State {
    #[offload]
    fn new(n: usize) -> State {
        let now = vec![1.5; n];
        State {
            old: now.clone(),
            now,
        }
    }

    #[offload]
    fn step(&mut self) {
        let next = doubled(&self.now);
        self.old = mem::replace(&mut self.now, next);
        let mut old = mem::take(&mut self.old);
        add(&mut old, 1.0);
        self.old = old;
        mem::swap(&mut self.now, &mut self.old);
    }

    #[offload]
    fn finish(self) -> Named {
        Named(self.now)
    }
}

#[offload]
fn in_structs() -> f64 {
    let mut state = Box::new(State::new(N));
    for _ in 0..4 {
        state.step();
    }
    let named = state.finish();
    sum(&named.0)
}

#[test]
fn a_fresh_vec_is_never_copied_whatever_structs_it_passes_through() {
    assert_eq!(moves(0, 0, in_structs), 5500.0);
}

#[offload]
fn cloned(x: &[f64]) -> [f64; 2] {
    let mut first = x.to_vec();
    add(&mut first, sum(x));
    let mut second = first.clone();
    add(&mut second, 1.0);
    [first[3], second[3]]
}

#[offload]
fn written_first() -> f64 {
    let mut x = vec![2.0; N];
    x[5] = 1.0;
    let mut y = vec![2.0; N];
    y.iter_mut()
        .for_each(|value| *value = std::hint::black_box(3.0));
    sum(&x) + sum(&y)
}

#[test]
fn a_clone_is_made_on_the_device_and_the_hosts_writes_to_a_fresh_vec_count() {
    assert_eq!(moves(ALL, 2 * ONE, || cloned(&[1.0; N])), [1001.0, 1002.0]);
    assert_eq!(same(written_first), 4999.0);
}

#[test]
fn an_array_is_made_on_the_device_too() {
    let run = || {
        dot(&Array::from_elem(N, 2.0), &Array::from_elem(N, 3.0))
            + dot(&Array::zeros(N), &Array::zeros(N))
    };
    assert_eq!(same(run), 6000.0);
    with_memory(|| assert_eq!(traffic(run), (0, 0)));
}

thread_local! {
    static DROPPED: RefCell<Vec<f64>> = const { RefCell::new(Vec::new()) };
}

struct Noisy(Vec<f64>);

impl Drop for Noisy {
    #[inline(always)]
    fn drop(&mut self) {
        DROPPED.with_borrow_mut(|all| all.push(self.0[0]));
    }
}

#[offload]
fn noisy(value: f64) -> Noisy {
    let mut x = vec![0.0; N];
    add(&mut x, value);
    Noisy(x)
}

#[offload]
fn swallow(_first: Noisy, mut second: Noisy, by: f64) {
    add(&mut second.0, by);
}

#[offload]
fn dropping(by: Option<f64>) -> Option<(Noisy, f64)> {
    let mut one = noisy(1.0);
    add(&mut one.0, 1.0);
    one = noisy(3.0);
    let _ = noisy(4.0);
    let other = noisy(5.0);
    swallow(noisy(6.0), noisy(7.0), 1.0);
    swallow(other, noisy(9.0), by?);
    Some((one, by.filter(|by| *by < 0.0)?))
}

#[test]
fn a_destructor_gets_current_values_wherever_its_value_ends() {
    let dropped = |by| {
        assert!(dropping(by).is_none());
        DROPPED.take()
    };
    assert_eq!(same(|| dropped(None)), [2.0, 4.0, 8.0, 6.0, 9.0, 5.0, 3.0]);
    assert_eq!(
        same(|| dropped(Some(1.0))),
        [2.0, 4.0, 8.0, 6.0, 10.0, 5.0, 3.0]
    );
}

#[offload]
fn diffuse(now: &Array2<f64>, next: &mut Array2<f64>) {
    for i in 1..now.nrows() - 1 {
        for j in 1..now.ncols() - 1 {
            next[[i, j]] = 0.5 * (now[[i - 1, j]] + now[[i, j + 1]]);
        }
    }
}

#[offload]
fn blend(from: ArrayView2<'_, f64>, mut to: ArrayViewMut2<'_, f64>) {
    Zip::from(&mut to)
        .and(&from)
        .for_each(|to, from| *to = 0.5 * (*to + from));
}

#[offload]
fn heat(start: &Array2<f64>) -> f64 {
    let mut now = Array2::zeros(start.raw_dim());
    let mut next = Array2::from_elem((start.nrows(), start.shape()[1]), 1.0);
    for _ in 0..5 {
        blend(start.view(), now.view_mut());
        diffuse(&now, &mut next);
        add(next.as_slice_mut().unwrap(), now.len() as f64);
        mem::swap(&mut now, &mut next);
    }
    now[[3, 4]]
}

#[offload]
fn strided(grid: &mut Array2<f64>) -> f64 {
    let other = Array2::from_elem((20, 20), 4.0);
    for _ in 0..2 {
        add(grid.as_slice_mut().unwrap(), 1.0);
        blend(other.t(), grid.slice_mut(s![..20, ..20]));
        grid[[0, 0]] += 1.0;
    }
    grid[(0, 0)] + grid.sum()
}

#[test]
fn an_ndarray_stays_through_calls_and_views() {
    let start = Array2::from_shape_vec((25, 40), ramp(0, N)).unwrap();

    moves(ALL, ONE, || heat(&start));
    same(|| strided(&mut start.clone()));
}

#[offload]
fn shared(grid: &mut ArcArray2<f64>) -> f64 {
    let mut seen = 0.0;
    for _ in 0..3 {
        seen += sum(grid.as_slice().unwrap());
        let old = grid.clone();
        add(grid.as_slice_mut().unwrap(), old[[0, 0]]);
    }
    seen + grid[[1, 1]]
}

#[test]
fn an_array_that_is_copied_on_write_is_current_by_then() {
    assert_eq!(same(|| shared(&mut ArcArray2::ones((25, 40)))), 7008.0);
}

macro_rules! touch {
    ($x:ident) => {
        assert_eq!($x.len(), N);
    };
}

#[offload]
fn after_a_macro() -> f64 {
    let mut x = vec![1.0; N];
    let mut total = 0.0;
    for _ in 0..2 {
        total += sum(&x);
        x = vec![2.0; N];
        touch!(x);
        #[offload]
        for i in 0..N {
            x[i] = i as f64;
        }
    }
    total
}

#[derive(Clone, Copy)]
struct Particle {
    place: f64,
    speed: f64,
}

struct Borrowing<'a> {
    owned: Vec<f64>,
    scale: (&'a f64,),
}

/// A clone of it is no `Vec`, although it has one for a parameter.
#[derive(Clone)]
struct Picture<C>(C);

#[offload]
fn cloned_picture(picture: &Picture<Vec<f64>>) -> f64 {
    let mut copy = picture.clone();
    add(&mut copy.0, 1.0);
    sum(&copy.0)
}

/// It compiles only if the added code takes no borrow and ends no temporary.
#[offload]
fn with_delicate_borrows(all: &mut [Particle]) -> f64 {
    for _ in 0..2 {
        #[offload]
        for particle in all.iter_mut() {
            particle.place += particle.speed;
        }
        mem::swap(&mut all[0].place, &mut all[1].speed);
    }
    let mut both = Borrowing {
        owned: doubled(&[1.0; N]),
        scale: (&all[0].place.abs(),),
    };
    add(&mut both.owned, *both.scale.0);
    both.owned[0]
}

#[test]
fn what_hides_a_link_or_forbids_a_borrow_leaves_the_values_right() {
    assert_eq!(same(after_a_macro), 500500.0);
    assert_eq!(same(|| cloned_picture(&Picture(vec![1.0; N]))), 2000.0);
    assert_eq!(
        same(|| with_delicate_borrows(
            &mut [Particle {
                place: 1.0,
                speed: 2.0
            }; N]
        )),
        5.0
    );
}

struct Builder {
    values: Vec<f64>,
    extra: Option<Vec<f64>>,
}

impl Builder {
    #[offload]
    fn new() -> Builder {
        Builder {
            values: vec![1.0; N],
            extra: Some(vec![2.0; N]),
        }
    }

    #[offload]
    fn raised(mut self) -> Builder {
        add(&mut self.values, 1.0);
        if let Some(extra) = &mut self.extra {
            add(extra, sum(&self.values));
        }
        self
    }

    #[offload]
    fn total(&self) -> f64 {
        let Some(extra) = &self.extra else {
            return 0.0;
        };
        sum(&doubled(&doubled(extra)))
    }
}

#[offload]
fn stepped(mut x: Vec<f64>) -> Vec<f64> {
    add(&mut x, 1.0);
    x
}

#[offload]
fn in_a_for(mut x: Vec<f64>) -> Vec<f64> {
    for _ in 0..100 {
        x = stepped(x);
    }
    x
}

#[offload]
fn built() -> f64 {
    let builder = Builder::new().raised().raised();
    let Ok(mut x) = shifted(&builder.values) else {
        return 0.0;
    };
    x = in_a_for(x);
    let total = sum(&x) + builder.total();
    drop(x);
    total
}

#[offload]
fn on_a_borrowed_receiver() -> f64 {
    let mut pair = [doubled(&[1.0; N]), doubled(&[2.0; N])];
    for turn in 0..4 {
        add(&mut pair[turn % 2], 1.0);
    }
    Builder::new().raised().total() + pair[1][0]
}

#[test]
fn builders_temporaries_and_options_keep_their_copies() {
    assert_eq!(moves(0, 0, built), 104_000.0 + 4000.0 * 5002.0);
    assert_eq!(same(on_a_borrowed_receiver), 4000.0 * 2002.0 + 6.0);
}

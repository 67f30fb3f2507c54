//! An array that is moved, shadowed or reached through another value takes its elements along.

use crate::support::*;
use hetacc::offload;
use std::cell::{Cell, RefCell};
use std::ops::{Deref, DerefMut};
use std::rc::Rc;
use std::sync::Mutex;

#[offload]
fn moved_and_shadowed(mut a: Vec<f64>) -> [Vec<f64>; 3] {
    #[offload]
    for i in 0..a.len() {
        a[i] += 1.0;
    }
    let inner = {
        let mut a = vec![10.0; 2];
        #[offload]
        for i in 0..a.len() {
            a[i] += 2.0;
        }
        a
    };
    let first = a;
    let mut a = vec![20.0; 2];
    #[offload]
    for i in 0..a.len() {
        a[i] += first[i];
    }
    [first, inner, a]
}

#[test]
fn moves_shadows_and_returns_keep_each_array_apart() {
    assert_eq!(
        same(|| moved_and_shadowed(vec![0.0; 2])),
        [[1.0; 2], [12.0; 2], [21.0; 2]]
    );
}

#[offload]
fn fresh_in_each_round(sums: &mut [f64]) -> Vec<Vec<f64>> {
    let mut kept = Vec::new();
    for round in 0..4 {
        // The allocator is likely to hand out the last round's address.
        let mut local = vec![f64::from(round); sums.len()];
        #[offload]
        for i in 0..sums.len() {
            local[i] *= 10.0;
            sums[i] += local[i];
        }
        if round == 2 {
            kept.push(local);
        }
    }
    kept
}

#[test]
fn a_new_array_at_an_old_address_is_a_new_array() {
    let found = moves(10 * ONE, 4 * ONE, || {
        let mut sums = [0.0; 2];
        (fresh_in_each_round(&mut sums).concat(), sums)
    });
    assert_eq!(found, (vec![20.0; 2], [60.0; 2]));
}

struct Model<'a> {
    heat: Vec<f64>,
    rate: Vec<f64>,
    steps: usize,
    last_words: &'a Cell<f64>,
}

impl<'a> Model<'a> {
    fn new(last_words: &'a Cell<f64>) -> Self {
        Model {
            heat: vec![0.0; N],
            rate: vec![1.0; N],
            steps: 0,
            last_words,
        }
    }

    fn hottest(&self) -> f64 {
        self.heat.iter().fold(0.0, |most, &heat| heat.max(most))
    }

    fn speed_up(&mut self) {
        self.rate[0] += self.heat[0];
    }

    #[offload]
    fn run(&mut self, feeds_back: bool) -> f64 {
        while self.steps < 3 {
            #[offload]
            for i in 0..self.heat.len() {
                self.heat[i] += self.rate[i];
            }
            self.steps += 1;
            if feeds_back {
                self.speed_up();
            }
        }
        self.hottest()
    }
}

impl Drop for Model<'_> {
    fn drop(&mut self) {
        self.last_words.set(self.heat[0]);
    }
}

#[test]
fn another_field_moves_nothing_and_a_method_sees_and_changes_every_field() {
    let cell = Cell::new(0.0);
    assert_eq!(moves(2 * ALL, ALL, || Model::new(&cell).run(false)), 3.0);
    assert_eq!(same(|| Model::new(&cell).run(true)), 8.0);
}

#[offload]
fn dropped_at_the_end(last_words: &Cell<f64>) {
    let mut model = Model::new(last_words);
    for i in 0..model.heat.len() {
        model.heat[i] = 5.0;
    }
    for i in 0..model.heat.len() {
        model.heat[i] += 1.0;
    }
}

#[test]
fn the_destructor_of_a_local_struct_sees_what_loops_wrote() {
    everywhere(|| {
        let last_words = Cell::new(OLD);
        dropped_at_the_end(&last_words);
        assert_eq!(last_words.get(), 6.0);
    });
}

struct Grid {
    cells: Vec<f64>,
}

#[offload]
fn behind_guards(locked: &Mutex<Grid>, counted: Rc<Grid>, cell: &RefCell<Vec<f64>>) {
    let (mut guard, mut borrowed) = (locked.lock().unwrap(), cell.borrow_mut());
    for _ in 0..2 {
        #[offload]
        for i in 0..N {
            guard.cells[i] += counted.cells[i];
        }
        borrowed[0] += guard.cells[0];
    }
}

#[test]
fn a_field_behind_a_deref_stays_too() {
    let found = moves(2 * ALL, 2 * ALL, || {
        let grid = || Grid {
            cells: vec![1.0; N],
        };
        let (locked, cell) = (Mutex::new(grid()), RefCell::new(vec![0.0]));
        behind_guards(&locked, Rc::new(grid()), &cell);
        (locked.into_inner().unwrap().cells[N - 1], cell.take())
    });
    assert_eq!(found, (3.0, vec![5.0]));
}

/// Which grid it leads to depends on a field.
struct Pages {
    shown: Box<Grid>,
    hidden: Box<Grid>,
}

impl Deref for Pages {
    type Target = Grid;

    fn deref(&self) -> &Grid {
        &self.shown
    }
}

impl DerefMut for Pages {
    fn deref_mut(&mut self) -> &mut Grid {
        &mut self.shown
    }
}

#[offload]
fn turn_pages(pages: &mut Pages) {
    for _ in 0..3 {
        #[offload]
        for i in 0..2 {
            pages.cells[i] += 1.0;
        }
        pages.shown.cells[0] *= 2.0;
        std::mem::swap(&mut pages.shown, &mut pages.hidden);
    }
}

#[test]
fn a_users_deref_may_lead_elsewhere_each_time() {
    let grids = same(|| {
        let [shown, hidden] = [0.0, 10.0].map(|start| {
            Box::new(Grid {
                cells: vec![start; 2],
            })
        });
        let mut pages = Pages { shown, hidden };
        turn_pages(&mut pages);
        [pages.hidden.cells, pages.shown.cells]
    });
    assert_eq!(grids, [[6.0, 2.0], [22.0, 11.0]]);
}

#[offload]
fn in_a_closure(a: &mut [f64]) -> Vec<f64> {
    #[offload]
    for i in 0..a.len() {
        a[i] = i as f64;
    }
    let step = |by: f64| {
        #[offload]
        for i in 0..a.len() {
            a[i] += by;
        }
        a[1]
    };
    let seen = [10.0, 100.0].map(step).to_vec();
    #[offload]
    for i in 0..a.len() {
        a[i] *= 2.0;
    }
    seen
}

#[test]
fn a_marked_loop_in_a_closure_fits_between_the_functions_own() {
    let found = same(|| {
        let mut a = [OLD; 2];
        (in_a_closure(&mut a), a)
    });
    assert_eq!(found, (vec![11.0, 111.0], [220.0, 222.0]));
}

#[offload(instances(T = u16))]
fn there_and_back<T: Copy + Send + Sync>(a: &mut [T], spare: T) {
    let (n, mut b) = (a.len(), vec![spare; a.len()]);
    for i in 0..n {
        b[i] = a[n - 1 - i];
    }
    for i in 0..n {
        a[i] = b[i];
    }
}

#[test]
fn a_generic_function_shares_its_copies_too() {
    assert_eq!(
        moves(6, 6, || written(&[1u16, 2, 3], |a| there_and_back(a, 0))),
        [3, 2, 1]
    );
}

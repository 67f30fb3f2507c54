//! How a task names the outputs that it needs, and how it gets them.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

/// A task of a [`Graph`](super::Graph), whose output is a `T`.
///
/// The output is dropped once this is, and the tasks that read it have run.
pub struct Task<T> {
    graph: u64,
    number: usize,
    pub(super) output: Arc<OnceLock<T>>,
}

impl<T> Task<T> {
    /// Its output, once the graph has run it.
    pub fn into_output(self) -> Option<T> {
        Arc::into_inner(self.output)?.into_inner()
    }
}

impl<T> fmt::Debug for Task<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Task").field(&self.number).finish()
    }
}

/// What a task depends on, and so what its closure is given.
///
/// | Inputs | The closure gets |
/// | --- | --- |
/// | `()` | `()` |
/// | `&Task<T>` | `&T` |
/// | `Task<T>` | `T`, once all that read it have run |
/// | A tuple of up to eight, or a `Vec`, of any of these | The same of their values |
pub trait Inputs {
    #[doc(hidden)]
    type Held: Held;

    #[doc(hidden)]
    fn hold(self, wiring: &Wiring, edges: &mut Edges) -> Option<Self::Held>;
}

/// What the closure of a task with these [`Inputs`] is given.
pub type Values<'v, I> = <<I as Inputs>::Held as Lend<'v>>::Values;

/// `Outlives` lets a bound for all `'v` range over only those that `Self` outlives.
pub trait Lend<'v, Outlives = &'v Self> {
    type Values;
}

pub trait Held: for<'v> Lend<'v> + Send {
    /// Is called once, after the tasks that it depends on.
    fn lend(&mut self) -> <Self as Lend<'_>>::Values;
}

/// The tasks whose outputs a new one reads, and those whose outputs it takes.
#[derive(Default)]
pub struct Edges {
    read: Vec<usize>,
    taken: Vec<usize>,
}

/// Which task depends on which.
pub struct Wiring {
    graph: u64,
    /// For each task, those that come before it.
    pub(super) before: Vec<Vec<usize>>,
    readers: Vec<Vec<usize>>,
}

impl Default for Wiring {
    fn default() -> Wiring {
        static MADE: AtomicU64 = AtomicU64::new(0);
        Wiring {
            graph: MADE.fetch_add(1, Relaxed),
            before: Vec::new(),
            readers: Vec::new(),
        }
    }
}

impl Wiring {
    pub(super) fn number_of<T>(&self, task: &Task<T>) -> Option<usize> {
        (task.graph == self.graph).then_some(task.number)
    }

    /// `None` if an input is another graph's.
    pub(super) fn add<I: Inputs, T>(&mut self, inputs: I) -> Option<(Task<T>, I::Held)> {
        let number = self.before.len();
        let mut edges = Edges::default();
        let held = inputs.hold(self, &mut edges)?;
        let readers = edges.taken.iter().flat_map(|&taken| &self.readers[taken]);
        let mut before = Vec::from_iter(
            edges
                .read
                .iter()
                .chain(&edges.taken)
                .chain(readers)
                .copied(),
        );
        before.sort_unstable();
        before.dedup();
        (edges.read.iter()).for_each(|&read| self.readers[read].push(number));
        self.before.push(before);
        self.readers.push(Vec::new());
        let graph = self.graph;
        let output = Arc::default();
        Some((
            Task {
                graph,
                number,
                output,
            },
            held,
        ))
    }
}

pub struct Read<T>(Arc<OnceLock<T>>);

impl<T: Send + Sync> Inputs for &Task<T> {
    type Held = Read<T>;

    fn hold(self, wiring: &Wiring, edges: &mut Edges) -> Option<Read<T>> {
        edges.read.push(wiring.number_of(self)?);
        Some(Read(Arc::clone(&self.output)))
    }
}

impl<'v, T> Lend<'v> for Read<T> {
    type Values = &'v T;
}

impl<T: Send + Sync> Held for Read<T> {
    fn lend(&mut self) -> &T {
        self.0.get().expect("its task has run")
    }
}

pub struct Taken<T>(Option<Task<T>>);

impl<T: Send + Sync> Inputs for Task<T> {
    type Held = Taken<T>;

    fn hold(self, wiring: &Wiring, edges: &mut Edges) -> Option<Taken<T>> {
        edges.taken.push(wiring.number_of(&self)?);
        Some(Taken(Some(self)))
    }
}

impl<T> Lend<'_> for Taken<T> {
    type Values = T;
}

impl<T: Send + Sync> Held for Taken<T> {
    fn lend(&mut self) -> T {
        let output = self.0.take().and_then(Task::into_output);
        output.expect("its task and all its readers have run")
    }
}

impl<I: Inputs> Inputs for Vec<I> {
    type Held = Vec<I::Held>;

    fn hold(self, wiring: &Wiring, edges: &mut Edges) -> Option<Self::Held> {
        self.into_iter()
            .map(|input| input.hold(wiring, edges))
            .collect()
    }
}

impl<'v, H: Held> Lend<'v> for Vec<H> {
    type Values = Vec<<H as Lend<'v>>::Values>;
}

impl<H: Held> Held for Vec<H> {
    fn lend(&mut self) -> <Self as Lend<'_>>::Values {
        self.iter_mut().map(H::lend).collect()
    }
}

macro_rules! tuples {
    ($(($($type:ident $at:tt),*))*) => {$(
        #[allow(unused_variables, reason = "the empty tuple has no edges")]
        impl<$($type: Inputs),*> Inputs for ($($type,)*) {
            type Held = ($($type::Held,)*);

            fn hold(self, wiring: &Wiring, edges: &mut Edges) -> Option<Self::Held> {
                Some(($(self.$at.hold(wiring, edges)?,)*))
            }
        }

        impl<'v, $($type: Held),*> Lend<'v> for ($($type,)*) {
            type Values = ($(<$type as Lend<'v>>::Values,)*);
        }

        #[allow(clippy::unused_unit, reason = "that is the empty tuple")]
        impl<$($type: Held),*> Held for ($($type,)*) {
            fn lend(&mut self) -> <Self as Lend<'_>>::Values {
                ($(self.$at.lend(),)*)
            }
        }
    )*};
}

tuples! {
    ()
    (A 0)
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7)
}

//! Tasks that each start once those that they depend on allow it. These are host tasks, and not a CUDA graph.

mod inputs;
mod report;
mod run;
mod schedule;

pub use inputs::{Inputs, Task, Values};
pub use report::{GraphReport, TaskReport};

use super::error::Cause;
use super::{Error, Side};
use inputs::{Held, Wiring};
use std::convert::Infallible;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

/// What a task counts as until it has an estimate.
const UNKNOWN: Duration = Duration::from_millis(1);

type Work<'a> = Box<dyn FnOnce() -> Result<(), Cause> + Send + 'a>;

struct Node {
    name: String,
    side: Side,
    estimate: Duration,
}

/// Tasks for the CPU and for devices, with typed dependencies.
///
/// A task can depend only on those that were added before it, so there is no way to write a cycle.
/// Independent tasks run together, and those on the longest path to the end start first. A task
/// for a device starts as soon as its inputs are queued, and waits for them there.
///
/// ```
/// use hetacc::flow::{Graph, Side};
///
/// # hetacc::Device::EMULATED.run(|| {
/// let mut graph = Graph::new();
/// let load = graph.task("load", Side::Cpu, (), |()| vec![3, 1, 2]);
/// let sum = graph.task("sum", Side::Either, &load, |x| x.iter().sum::<i32>());
/// let write = graph.task("write", Side::Cpu, (load, sum), |(mut x, sum)| {
///     x.push(sum);
///     x
/// });
/// let report = graph.run()?;
/// assert_eq!(write.into_output(), Some(vec![3, 1, 2, 6]));
/// assert_eq!(report.critical_path, [0, 1, 2]);
/// # Ok::<(), hetacc::flow::Error>(()) }).unwrap();
/// ```
#[derive(Default)]
#[must_use = "a graph does nothing until `run`"]
pub struct Graph<'a> {
    nodes: Vec<Node>,
    works: Vec<Work<'a>>,
    wiring: Wiring,
    cpu_tasks: Option<usize>,
}

impl<'a> Graph<'a> {
    /// A graph with no tasks.
    pub fn new() -> Self {
        Graph::default()
    }

    /// Adds a task, which is called with the outputs of its [`Inputs`].
    ///
    /// # Panics
    ///
    /// If one of those is a task of another graph.
    #[track_caller]
    pub fn task<I: Inputs<Held: 'a>, T: Send + Sync + 'a>(
        &mut self,
        name: impl Into<String>,
        side: Side,
        inputs: I,
        work: impl for<'v> FnOnce(Values<'v, I>) -> T + Send + 'a,
    ) -> Task<T> {
        self.try_task(name, side, inputs, |values| {
            Ok::<T, Infallible>(work(values))
        })
    }

    /// Adds a task that may fail.
    ///
    /// # Panics
    ///
    /// If one of its inputs is a task of another graph.
    #[track_caller]
    pub fn try_task<I: Inputs<Held: 'a>, T: Send + Sync + 'a, E: Into<Cause>>(
        &mut self,
        name: impl Into<String>,
        side: Side,
        inputs: I,
        work: impl for<'v> FnOnce(Values<'v, I>) -> Result<T, E> + Send + 'a,
    ) -> Task<T> {
        let name = name.into();
        let Some((task, mut held)) = self.wiring.add(inputs) else {
            panic!("hetacc: task `{name}` depends on a task of another graph");
        };
        let slot = Arc::clone(&task.output);
        self.nodes.push(Node {
            name,
            side,
            estimate: UNKNOWN,
        });
        self.works.push(Box::new(move || {
            let output = work(held.lend()).map_err(Into::into)?;
            slot.get_or_init(|| output);
            Ok(())
        }));
        task
    }

    /// Says how long a task is likely to take, by which the longest path is found. Without this, it
    /// counts as a millisecond.
    ///
    /// # Panics
    ///
    /// If it is a task of another graph.
    #[track_caller]
    pub fn estimate<T>(&mut self, task: &Task<T>, time: Duration) {
        let number = self.wiring.number_of(task);
        self.nodes[number.expect("hetacc: that is a task of another graph")].estimate = time;
    }

    /// Lets at most so many tasks run on the CPU at once, and at least one. By default it is the
    /// number of `rayon`'s threads, or two if that is more.
    pub fn set_cpu_tasks(&mut self, count: usize) {
        self.cpu_tasks = Some(count.max(1));
    }

    /// Runs all tasks, and waits for their end.
    ///
    /// # Errors
    ///
    /// With the first error of a task. No task starts after that, and those under way have ended.
    ///
    /// # Panics
    ///
    /// In the same way after a panic, with the task's name.
    #[track_caller]
    pub fn run(self) -> Result<GraphReport, Error> {
        let cpu_tasks = self
            .cpu_tasks
            .unwrap_or_else(|| rayon_core::current_num_threads().max(2));
        match run::run(&self.nodes, &self.wiring.before, self.works, cpu_tasks) {
            Ok(tasks) => Ok(GraphReport::new(tasks, &self.wiring.before)),
            Err(fault) => Err(fault.raise()),
        }
    }
}

impl fmt::Debug for Graph<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = Vec::from_iter(self.nodes.iter().map(|node| &node.name));
        formatter.debug_tuple("Graph").field(&names).finish()
    }
}

//! Stages that each have a thread, with a bounded queue between any two.

mod ledger;
mod report;
mod stage;

pub use report::{PipelineReport, StageReport};

use super::error::{Cause, Fault};
use super::work::{Setting, receive};
use super::{Error, Side};
use stage::{Batch, Run};
use std::convert::Infallible;
use std::sync::mpsc::{Receiver, channel, sync_channel};
use std::time::Instant;
use std::{fmt, thread};

/// So that a stage that is late once does not hold up its neighbours.
const CAPACITY: usize = 2;
/// A channel allocates all its places at once.
const MOST_CAPACITY: usize = 1 << 16;
/// What errors call the two ends.
const SOURCE: &str = "source";
const CONSUMER: &str = "consumer";

type Worker<'a> = Box<dyn FnOnce(&Run) + Send + 'a>;

/// Typed stages over an iterator of batches, which all work at once, each on another batch.
///
/// An [`Array`](crate::Array) in a batch stays on the device until a stage uses it on the host. A
/// stage for a device goes on to the next batch while the last is still queued, so one's copies
/// overlap the other's kernels.
///
/// ```
/// use hetacc::flow::{Pipeline, Side};
/// use hetacc::{Array, offload};
///
/// #[offload]
/// fn square(x: &mut Array<f64>) {
///     for value in x.iter_mut() {
///         *value *= *value;
///     }
/// }
///
/// # hetacc::Device::EMULATED.run(|| {
/// let mut sums = Vec::new();
/// Pipeline::new(["1", "2", "3"])
///     .try_stage("load", Side::Cpu, |text| text.parse::<f64>())
///     .stage("compute", Side::Device, |value| {
///         let mut x = Array::from(vec![value; 1000]);
///         square(&mut x);
///         x
///     })
///     .for_each(|x| sums.push(x.iter().sum::<f64>()))?;
/// assert_eq!(sums, [1000.0, 4000.0, 9000.0]);
/// # Ok::<(), hetacc::flow::Error>(()) }).unwrap();
/// ```
#[must_use = "a pipeline does nothing until `for_each`"]
pub struct Pipeline<'a, T> {
    capacity: usize,
    source: Worker<'a>,
    stages: Vec<(String, Side)>,
    workers: Vec<Worker<'a>>,
    output: Receiver<Batch<T>>,
}

impl<'a, T: Send + 'a> Pipeline<'a, T> {
    /// A pipeline with no stages yet, in which at most two batches wait before each stage.
    pub fn new(batches: impl IntoIterator<Item = T, IntoIter: Send + 'a>) -> Self {
        Pipeline::with_capacity(batches, CAPACITY)
    }

    /// The same with at most `capacity` batches waiting. With 0, a stage hands each straight on.
    /// More than 65,536 count as that many.
    pub fn with_capacity(
        batches: impl IntoIterator<Item = T, IntoIter: Send + 'a>,
        capacity: usize,
    ) -> Self {
        let capacity = capacity.min(MOST_CAPACITY);
        let batches = batches.into_iter();
        let (sender, output) = sync_channel(capacity);
        Pipeline {
            capacity,
            source: Box::new(move |run| run.feed(batches, &sender)),
            stages: Vec::new(),
            workers: Vec::new(),
            output,
        }
    }

    /// Adds a stage, which is called for each batch in order.
    pub fn stage<U: Send + 'a>(
        self,
        name: impl Into<String>,
        side: Side,
        mut work: impl FnMut(T) -> U + Send + 'a,
    ) -> Pipeline<'a, U> {
        self.try_stage(name, side, move |batch| Ok::<U, Infallible>(work(batch)))
    }

    /// Adds a stage that may fail.
    pub fn try_stage<U: Send + 'a, E: Into<Cause>>(
        mut self,
        name: impl Into<String>,
        side: Side,
        mut work: impl FnMut(T) -> Result<U, E> + Send + 'a,
    ) -> Pipeline<'a, U> {
        let stage = self.stages.len();
        let input = self.output;
        let (sender, output) = sync_channel(self.capacity);
        self.stages.push((name.into(), side));
        self.workers.push(Box::new(move |run| {
            run.serve(stage, input, sender, |batch| {
                work(batch).map_err(Into::into)
            });
        }));
        Pipeline {
            capacity: self.capacity,
            source: self.source,
            stages: self.stages,
            workers: self.workers,
            output,
        }
    }

    /// Runs it, and calls `consume` on this thread with each result, in order.
    ///
    /// # Errors
    ///
    /// With the error of the earliest batch that has one. All before it have been consumed, and
    /// none after it. Earlier stages may have seen a few more. A call of the iterator that is under way
    /// is waited for.
    ///
    /// # Panics
    ///
    /// In the same way after a panic, with the stage's name and the batch's number. The two ends
    /// are called `source` and `consumer`. A payload that is no text is passed on as it is.
    #[track_caller]
    pub fn for_each(self, mut consume: impl FnMut(T)) -> Result<PipelineReport, Error> {
        self.try_for_each(|value| {
            consume(value);
            Ok::<(), Infallible>(())
        })
    }

    /// The same with a consumer that may fail.
    ///
    /// # Errors
    ///
    /// As for [`for_each`](Pipeline::for_each).
    ///
    /// # Panics
    ///
    /// The same.
    #[track_caller]
    pub fn try_for_each<E: Into<Cause>>(
        self,
        mut consume: impl FnMut(T) -> Result<(), E>,
    ) -> Result<PipelineReport, Error> {
        let Pipeline {
            source,
            stages,
            workers,
            output,
            ..
        } = self;
        let run = &Run::new(Setting::of_caller(), stages);
        let start = Instant::now();
        let mut batches = 0;
        // Each closure owns the ends of its queues, so whichever stops makes its neighbours stop.
        thread::scope(|scope| {
            let names = run.stages.iter().map(|(name, _)| name.as_str());
            let (is_alive, all_ended) = channel::<()>();
            for (name, worker) in names.zip(workers).chain([(SOURCE, source)]) {
                let is_alive = is_alive.clone();
                run.setting.spawn(scope, name, || (worker(run), is_alive).0);
            }
            while let Some(value) = receive(&output).and_then(|batch| run.collect(batch))
                && run
                    .attempt(CONSUMER, batches, || consume(value).map_err(Into::into))
                    .is_some()
            {
                batches += 1;
            }
            drop((output, is_alive));
            receive(&all_ended);
        });
        match run.take_fault() {
            Some(fault) => Err(Fault::raise(fault)),
            None => Ok(PipelineReport {
                batches,
                time: start.elapsed(),
                stages: run.reports(),
            }),
        }
    }
}

impl<T> fmt::Debug for Pipeline<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_tuple("Pipeline")
            .field(&self.stages)
            .finish()
    }
}

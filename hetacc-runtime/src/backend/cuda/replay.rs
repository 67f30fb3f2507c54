//! Replays a time loop's brief launches as a CUDA graph, since a launch takes longer than such a kernel runs.
//!
//! After a long streak of them, a stream holds them back in a batch. If the batch repeats a cycle of kernels, it becomes one
//! launch of a graph, in which only the parameters that have changed are set.
//!
//! Invariant: all that is held is submitted, in order, before anything else happens in the stream.

use super::driver::{self, Entered, Function, Graph, KernelLaunch};

/// A graph takes as long to make as about so many launches, so no shorter streak gets one.
const STREAK: usize = 64;
/// No more are held. Most short cycles divide it.
const BATCH: usize = 48;
/// For the time loops that take turns in one stream.
const MOST_GRAPHS: usize = 4;

/// One stream's.
#[derive(Default)]
pub(super) struct Replay {
    /// The brief launches since it did anything else.
    streak: usize,
    held: Vec<KernelLaunch>,
    /// Each with the launches that it has now. The latest is last.
    graphs: Vec<(Graph, Vec<KernelLaunch>)>,
    /// Why a launch that was held could not be made. Its caller has gone on, so nothing may succeed after that.
    loss: Option<driver::Error>,
}

impl Replay {
    /// Counts a brief launch, and says whether to [`hold`](Self::hold) it.
    pub(super) fn wants(&mut self) -> bool {
        self.streak += 1;
        self.streak > STREAK
    }

    /// Says whether the batch is full.
    ///
    /// # Safety
    ///
    /// The launch could be made now, and its memory stays valid until the stream's later work starts.
    pub(super) unsafe fn hold(&mut self, launch: KernelLaunch) -> bool {
        self.held.push(launch);
        self.held.len() >= BATCH
    }

    /// Has all that follows fail.
    pub(super) fn lose(&mut self, error: &driver::Error) {
        self.loss.get_or_insert(error.clone());
    }

    /// Ends the streak.
    pub(super) fn flush(
        &mut self,
        _: &Entered,
        stream: driver::Stream,
    ) -> Result<(), driver::Error> {
        self.streak = 0;
        if self.loss.is_none() {
            // SAFETY: by the contract of `hold`.
            let launched = self
                .held
                .drain(..)
                .try_for_each(|launch| unsafe { launch.launch(stream) });
            self.loss = launched.err();
        }
        self.loss.clone().map_or(Ok(()), Err)
    }

    /// Submits the whole cycles of a full batch. Where it has none, or the driver has no room for a graph, it is flushed.
    pub(super) fn submit(
        &mut self,
        entered: &Entered,
        stream: driver::Stream,
    ) -> Result<(), driver::Error> {
        let len = whole_cycles(&kernels(&self.held)).filter(|_| self.loss.is_none());
        let replayed = len.and_then(|len| {
            let graph = self.graph(entered, len).ok()?;
            // SAFETY: the graph has just those launches, which may be made by the contract of `hold`.
            unsafe { graph.launch(stream) }.ok()?;
            Some((graph, self.held.drain(..len).collect()))
        });
        let Some(replayed) = replayed else {
            return self.flush(entered, stream);
        };
        if self.graphs.len() == MOST_GRAPHS {
            self.graphs.remove(0);
        }
        self.graphs.push(replayed);
        Ok(())
    }

    /// That of the first launches that are held.
    fn graph(&mut self, entered: &Entered, len: usize) -> Result<Graph, driver::Error> {
        let batch = &self.held[..len];
        let Some(found) = self
            .graphs
            .iter()
            .position(|(_, known)| kernels(known) == kernels(batch))
        else {
            return Graph::new(entered, batch);
        };
        let (graph, known) = self.graphs.remove(found);
        for (node, launch) in batch
            .iter()
            .enumerate()
            .filter(|(node, it)| known[*node] != **it)
        {
            graph.set(node, launch)?;
        }
        Ok(graph)
    }
}

fn kernels(launches: &[KernelLaunch]) -> Vec<Function> {
    launches.iter().map(|it| it.function).collect()
}

/// The length of the shortest cycle that all items repeat, if they have it twice.
pub(super) fn period<T: PartialEq>(items: &[T]) -> Option<usize> {
    let len = items.len();
    (1..=len / 2).find(|&period| items[period..] == items[..len - period])
}

/// The length of the most pairs of cycles at the start. Arrays that swap are back after a pair.
fn whole_cycles<T: PartialEq>(items: &[T]) -> Option<usize> {
    Some(items.len() - items.len() % (2 * period(items)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_ends_where_it_began() {
        assert_eq!(whole_cycles(b"aaaaaaa"), Some(6));
        assert_eq!(whole_cycles(b"abaabaabaabaaba"), Some(12));
        assert_eq!(whole_cycles(b"abcabc"), Some(6));
        assert_eq!(whole_cycles(b"abcabd"), None);
    }
}

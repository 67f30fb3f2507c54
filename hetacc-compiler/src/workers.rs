//! Shares a crate's loops out among threads. Each needs an LLVM context of its own.

use crate::Error;
use std::num::NonZero;
use std::thread;

/// Starting a worker costs about as much as this many loops.
const LEAST_SHARE: usize = 3;
/// LLVM's passes recurse as deep as the code is nested.
const STACK_BYTES: usize = 256 << 20;

/// The results for all items, in their order. `work` gives those of one thread's share.
pub(crate) fn in_shares<T: Sync, R: Send>(
    items: &[T],
    work: impl Fn(&[&T]) -> Result<Vec<R>, Error> + Sync,
) -> Result<Vec<R>, Error> {
    let cores = thread::available_parallelism().map_or(1, NonZero::get);
    let workers = cores.min(items.len().div_ceil(LEAST_SHARE));
    let shares = thread::scope(|scope| {
        let start = |worker| {
            // Neighbours tend to be alike, so this gives each worker some of the large ones.
            let share = Vec::from_iter(items.iter().skip(worker).step_by(workers));
            let builder = thread::Builder::new().stack_size(STACK_BYTES);
            let work = &work;
            builder.spawn_scoped(scope, move || work(&share))
        };
        let threads = Vec::from_iter((0..workers).map(start));
        let results = threads.into_iter().map(|thread| {
            let thread = thread.map_err(|error| Error::Toolchain(error.to_string()))?;
            thread
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        });
        results
            .map(|share| share.map(Vec::into_iter))
            .collect::<Result<Vec<_>, _>>()
    });
    let mut shares = shares?;
    Ok((0..items.len())
        .filter_map(|item| shares[item % workers].next())
        .collect())
}

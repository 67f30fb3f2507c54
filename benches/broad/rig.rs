//! What a workload runs on, and at which size.

use crate::options::Options;
use crate::peers::Peers;
use hetacc::{Device, Queue};
use std::path::Path;
use std::time::{Duration, Instant};

pub(crate) struct Rig {
    pub(crate) device: Device,
    /// `None` where the peer is `rayon`.
    pub(crate) peers: Option<Peers>,
    pub(crate) on_cpu: bool,
    pub(crate) rehearsal: bool,
    pub(crate) every_order: bool,
    fast_math: bool,
}

impl Rig {
    pub(crate) fn new(workload: &str, libraries: &Path, options: &Options) -> Rig {
        Rig {
            device: options.device(),
            peers: (options.has_cuda_peers()).then(|| Peers::load(libraries, workload)),
            on_cpu: options.cpu,
            rehearsal: options.rehearse,
            every_order: options.every_order || options.rehearse,
            fast_math: workload.ends_with("/fast"),
        }
    }

    /// Picks a size. The CUDA peers need only take the first.
    pub(crate) fn size<T>(&self, on_gpu: T, on_cpu: T, rehearsed: T) -> T {
        match (self.rehearsal, self.on_cpu) {
            (true, _) => rehearsed,
            (false, true) => on_cpu,
            (false, false) => on_gpu,
        }
    }

    /// The tolerance of a workload whose sides agree in every bit, unless they have fast math.
    pub(crate) fn exact_or(&self, tolerance: f64) -> f64 {
        if self.fast_math { tolerance } else { 0.0 }
    }

    /// The time of so many calls. As in `baseline.cuh`, it is between two events on a GPU, and
    /// several calls follow an untimed one, so that the device is busy when the first event comes.
    pub(crate) fn time(&self, calls: u32, mut work: impl FnMut()) -> Duration {
        if calls > 1 {
            work();
        }
        if self.on_cpu {
            let start = Instant::now();
            (0..calls).for_each(|_| work());
            return start.elapsed();
        }
        let queue = Queue::current();
        let start = queue.event();
        (0..calls).for_each(|_| work());
        queue.event().duration_since(&start)
    }
}

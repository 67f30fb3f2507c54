//! How fast a device's link to the host is, as measured.

use super::{Accelerator, Block, Transfer};
use crate::backend::{Failure, Route};
use std::alloc::Layout;
use std::time::Instant;

/// A copy that takes only its latency, one that one thread stages, and one that all do.
const SIZES: [usize; 3] = [64, 1 << 20, 32 << 20];
/// The first of each pins buffers and wakes threads.
const TRIES: usize = 3;

/// The seconds that a copy of each of the [`SIZES`] takes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Figures {
    pub(crate) up: Timings,
    pub(crate) down: Timings,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Timings([f64; 3]);

impl Figures {
    /// Those of a fast link, for a device that has not been started.
    pub(crate) const HOPED: Figures = Figures {
        up: Timings([8e-6, 80e-6, 700e-6]),
        down: Timings([8e-6, 80e-6, 700e-6]),
    };
}

impl Timings {
    /// The seconds from queueing a little work to seeing its end.
    pub(crate) fn latency(self) -> f64 {
        self.0[0]
    }

    /// The bytes a second of a large copy.
    pub(crate) fn speed(self) -> f64 {
        SIZES[2] as f64 / self.0[2]
    }

    /// The seconds that so many bytes add to that.
    pub(crate) fn of(self, bytes: usize) -> f64 {
        let [small, large] = [1, 2].map(|at| (self.0[at] - self.latency()).max(0.0));
        let [bytes, few, many] = [bytes, SIZES[1], SIZES[2]].map(|bytes| bytes as f64);
        match bytes {
            _ if bytes <= few => small * bytes / few,
            _ if bytes <= many => small + (large - small) * (bytes - few) / (many - few),
            _ => large * bytes / many,
        }
    }
}

impl Accelerator {
    /// The first call measures them. A device that has no room for that gets the hoped ones.
    pub(crate) fn figures(&'static self) -> Figures {
        *(self.figures).get_or_init(|| self.measure().unwrap_or(Figures::HOPED))
    }

    /// The bytes a second of a copy from another device.
    pub(crate) fn speed_from(&'static self, source: &'static Accelerator) -> Result<f64, Failure> {
        let bytes = SIZES[2];
        let [here, there] = [self.lend_lane()?, source.lend_lane()?];
        let [to, from] = [*here, *there].map(|lane| Block::new(lane, Layout::new::<u8>(), bytes));
        let to = to?;
        let from = from?;
        let is_direct = self.link_from(source).is_some();
        let mut best = f64::INFINITY;
        for _ in 0..TRIES {
            there.wait()?;
            let start = Instant::now();
            // SAFETY: both have that many bytes, and nothing else uses them until the wait.
            let queued = unsafe {
                match is_direct {
                    true => (here.stream).pull(to.first, source.hardware, from.first, bytes),
                    false => here.relay(to.first, *there, from.first, bytes),
                }
            };
            here.wait().and(queued)?;
            best = best.min(start.elapsed().as_secs_f64());
        }
        Ok(bytes as f64 / best)
    }

    pub(crate) fn measure(&'static self) -> Result<Figures, Failure> {
        let lane = self.lend_lane()?;
        let mut host = vec![1_u8; SIZES[2]];
        let block = Block::new(*lane, Layout::new::<u8>(), host.len())?;
        let mut measure = |route| {
            let mut best = [f64::INFINITY; 3];
            for (bytes, best) in SIZES.into_iter().zip(&mut best) {
                for _ in 0..TRIES {
                    let start = Instant::now();
                    let transfer = Transfer {
                        host: host.as_mut_ptr(),
                        device: block.first,
                        bytes,
                        is_pinned: false,
                    };
                    // SAFETY: both sides have that many bytes, and nothing else uses them.
                    unsafe { lane.copy(route, std::iter::once(transfer)) }?;
                    lane.wait()?;
                    *best = best.min(start.elapsed().as_secs_f64());
                }
            }
            Ok::<_, Failure>(Timings(best))
        };
        Ok(Figures {
            up: measure(Route::Up)?,
            down: measure(Route::Down)?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copys_time_lies_between_the_measured_ones() {
        let timings = Timings([1.0, 3.0, 34.0]);
        let times = [0, 1 << 19, 1 << 20, 2 << 20, 64 << 20].map(|bytes| timings.of(bytes));
        assert_eq!(times, [0.0, 1.0, 2.0, 3.0, 66.0]);
    }
}

//! How fast a device's link to the host is, as measured.

use super::transfer::Trial;
use super::{Context, peers};
use crate::backend::{Direction, Failure};
use std::time::Instant;

/// A copy that takes only its latency, one that one thread stages, and one that all do.
const SIZES: [usize; 3] = [64, 1 << 20, 32 << 20];
/// The first of each pins buffers and wakes threads.
const TRIES: usize = 3;

/// The seconds that a copy of each of the [`SIZES`] takes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LinkSpeed {
    pub(crate) up: CopyTimes,
    pub(crate) down: CopyTimes,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct CopyTimes([f64; 3]);

impl LinkSpeed {
    /// Those of a fast link, for a device that has not been started.
    pub(crate) const HOPED: LinkSpeed = LinkSpeed {
        up: CopyTimes([8e-6, 80e-6, 700e-6]),
        down: CopyTimes([8e-6, 80e-6, 700e-6]),
    };
}

impl CopyTimes {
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

/// The first call measures them. A device that has no room for that gets the hoped ones.
pub(crate) fn measured(device: &'static Context) -> LinkSpeed {
    *(device.link_speed).get_or_init(|| measure(device).unwrap_or(LinkSpeed::HOPED))
}

/// The bytes a second of a copy from another device.
pub(crate) fn between(device: &'static Context, source: &'static Context) -> Result<f64, Failure> {
    let bytes = SIZES[2];
    let mut to = Trial::new(device, bytes)?;
    let from = Trial::new(source, bytes)?;
    let link = peers::link(device, source);
    let mut best = f64::INFINITY;
    for _ in 0..TRIES {
        let start = Instant::now();
        to.copy_from(&from, link)?;
        best = best.min(start.elapsed().as_secs_f64());
    }
    Ok(bytes as f64 / best)
}

pub(crate) fn measure(device: &'static Context) -> Result<LinkSpeed, Failure> {
    let mut host = vec![1_u8; SIZES[2]];
    let mut trial = Trial::new(device, host.len())?;
    let mut measure = |direction| {
        let mut best = [f64::INFINITY; 3];
        for (bytes, best) in SIZES.into_iter().zip(&mut best) {
            for _ in 0..TRIES {
                let start = Instant::now();
                trial.stage(direction, &mut host[..bytes])?;
                *best = best.min(start.elapsed().as_secs_f64());
            }
        }
        Ok::<_, Failure>(CopyTimes(best))
    };
    Ok(LinkSpeed {
        up: measure(Direction::Up)?,
        down: measure(Direction::Down)?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copys_time_lies_between_the_measured_ones() {
        let timings = CopyTimes([1.0, 3.0, 34.0]);
        let times = [0, 1 << 19, 1 << 20, 2 << 20, 64 << 20].map(|bytes| timings.of(bytes));
        assert_eq!(times, [0.0, 1.0, 2.0, 3.0, 66.0]);
    }
}

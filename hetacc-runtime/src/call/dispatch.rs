//! A loop that may run in parallel, and what becomes of it where it cannot run as asked.

use super::auto::Probe;
use super::totals::Totals;
use super::{Accumulate, Refusal, Request, Serial};
use crate::backend::Failure;
use crate::call::fallback::{Instead, fall_back};
use crate::device::Venue;
use crate::report;

impl<'a> Request<'a> {
    pub(super) fn carry_out(
        self,
        target: Venue,
        accumulate: &mut Accumulate<'_>,
    ) -> Result<Option<Totals>, Serial> {
        let marked = self.marked;
        let counts = &self.verdict.footprint.counts;
        if !counts.contains(&0) {
            let _span = self.span();
            return self.run_at(target, None, accumulate).map(Some);
        }
        let tally = self.tally(target.name());
        if counts[0] == 0 {
            report::called(marked, &[tally]);
            return Ok(None);
        }
        // Statements between the loops of a nest run even when an inner loop is empty.
        let mut nothing = Serial::new(marked, None);
        nothing.ran_as = (tally.device, tally.depth);
        Err(nothing)
    }

    pub(super) fn run_at(
        self,
        target: Venue,
        probe: Option<&mut Probe>,
        accumulate: &mut Accumulate<'_>,
    ) -> Result<Totals, Serial> {
        let ran = match target {
            Venue::Host => self.on_host(accumulate),
            Venue::One(_) | Venue::Several(..) => self.on_devices(target, probe, accumulate),
            Venue::Auto(unit) => return self.weigh(unit, accumulate),
        };
        let marked = self.marked;
        let cause = match ran {
            Ok(totals) => return Ok(totals),
            Err(Refusal::Device((_, Failure::Full | Failure::Unable(_))) | Refusal::Absent(..))
                if marked.is_fused() =>
            {
                return Err(Serial::new(marked, None));
            }
            Err(Refusal::Device((device, Failure::Full))) => {
                format!("{} has no memory left", device.name)
            }
            Err(Refusal::Device((device, Failure::Unable(cause)))) => {
                format!("{} {cause}", device.name)
            }
            Err(Refusal::Device((device, failure))) => {
                panic!(
                    "hetacc: {} failed in {marked}: {failure}",
                    failure.culprit(device.name)
                )
            }
            Err(Refusal::Absent(array, cause)) => {
                let array = self.compiled.array_names[array];
                panic!("hetacc: `{array}` is not `present` for {marked}: {cause}")
            }
            Err(Refusal::Repeat) => return Err(Serial::new(marked, None)),
            Err(Refusal::TooManyIterations) => {
                let cause = format!("{marked} has too many iterations");
                return Err(Serial::new(marked, Some(cause)));
            }
            Err(Refusal::MeasurePanicked) => {
                let cause = format!("{marked} panicked on {} alone", target.name());
                return Err(Serial::new(marked, Some(cause)));
            }
        };
        if !self.is_chosen {
            fall_back(marked, &cause, Instead::Threads);
        }
        self.run_at(Venue::Host, None, accumulate)
    }
}

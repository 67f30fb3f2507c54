//! A device's uses of a store.

use super::Locked;
use crate::accelerator::Lane;
use crate::backend::Failure;
use crate::support::source::Site;
use hetacc_footprint::Ranges;
use std::ops::Range;

/// What a device lacks of the elements that it needs.
#[derive(Default)]
pub(crate) struct Missing {
    /// What the host has. The lane may upload it next.
    pub(crate) to_upload: Ranges,
    /// Whether any are on their way from other devices.
    pub(crate) has_exchanged: bool,
}

impl Locked<'_> {
    pub(crate) fn missing(
        &mut self,
        lane: &'static Lane,
        needed: impl Iterator<Item = Range<usize>>,
        site: Site,
    ) -> Result<Missing, Failure> {
        let lacking = self.lacking(lane.device, needed);
        if lacking.is_empty() {
            return Ok(Missing::default());
        }
        self.exchange(lane.device, &lacking)?;
        let before = lacking.len();
        let lacking = self.lacking(lane.device, lacking.iter());
        self.fetch(&lacking, site)?;
        for elements in lacking.iter() {
            self.order(lane, elements.clone(), true)?;
            self.order_copy(lane, elements, false)?;
        }
        // What a device's memory holds at first need not be a valid value, and the host's is.
        let unspecified = lacking.intersection(&self.scratch);
        for elements in unspecified.iter() {
            self.land(elements.clone(), false)?;
            self.fill_from_host(lane, elements)?;
        }
        Ok(Missing {
            to_upload: lacking.difference(&unspecified),
            has_exchanged: lacking.len() != before,
        })
    }

    /// Readies the lane to copy from these elements of the host's, or to them.
    pub(super) fn order_copy(
        &mut self,
        lane: &'static Lane,
        elements: Range<usize>,
        writes: bool,
    ) -> Result<(), Failure> {
        match self.host(lane.device).is_pinned {
            true => {
                (self.in_flight.before(elements, writes)).try_for_each(|mark| lane.follow(mark))
            }
            // It is a thread of the host's that stages them.
            false => self.land(elements, writes),
        }
    }

    /// Those of `written` that hold nothing until a loop has written them. The host gets their old
    /// values, which they keep if it panics.
    pub(crate) fn at_risk(
        &mut self,
        lane: &Lane,
        written: impl Iterator<Item = Range<usize>>,
        site: Site,
    ) -> Result<Ranges, Failure> {
        let elements = self.lacking(lane.device, written);
        self.fetch(&elements, site).map(|()| elements)
    }
}

#[cfg(test)]
mod tests {
    use crate::accelerator::Unit;
    use crate::array::{Array, View};
    use crate::support::source::Site;

    #[test]
    fn a_loan_keeps_its_array_from_being_evicted() {
        let device = Unit::Emulated(0).start().unwrap();
        let site = Site::caller();
        let lane = device.expect(device.lend_lane());
        let array = Array::from([1_u8; 100]);
        let part = View::from(&array).part().expect("an `Array` has a store");
        let stays = || {
            let mut locked = part.store.lock();
            device.expect(locked.evict(device, site));
            locked.position(device).is_some()
        };
        let addresses = [(); 2].map(|()| device.expect(part.lend(*lane, false, site)));
        assert_eq!(addresses[0], addresses[1]);
        for _ in addresses {
            assert!(stays());
            part.end_loan(*lane, false);
        }
        assert!(!stays());
    }
}

//! What a device's use of an array needs: it gets the elements that it lacks, from other devices or from
//! the host.

use super::{Locked, download, exchange, transfers};
use crate::backend::Failure;
use crate::context::Stream;
use crate::support::source::SourceLine;
use hetacc_footprint::Ranges;
use std::ops::Range;

/// What a device lacks of the elements that it needs.
#[derive(Default)]
pub(crate) struct Missing {
    /// What the host has. The stream may upload it next.
    pub(crate) to_upload: Ranges,
    /// Whether any are on their way from other devices.
    pub(crate) has_exchanged: bool,
}

pub(crate) fn missing(
    locked: &mut Locked<'_>,
    stream: &'static Stream,
    needed: impl Iterator<Item = Range<usize>>,
    site: SourceLine,
) -> Result<Missing, Failure> {
    let lacking = locked.lacking(stream.device, needed);
    if lacking.is_empty() {
        return Ok(Missing::default());
    }
    exchange::fetch(locked, stream.device, &lacking)?;
    let before = lacking.len();
    let lacking = locked.lacking(stream.device, lacking.iter());
    download::fetch(locked, &lacking, site)?;
    for elements in lacking.iter() {
        locked.order(stream, elements.clone(), true)?;
        transfers::order_copy(locked, stream, elements, false)?;
    }
    // What a device's memory holds at first need not be a valid value, and the host's is.
    let unspecified = lacking.intersection(&locked.scratch);
    for elements in unspecified.iter() {
        locked.wait_for_copies(elements.clone(), false)?;
        transfers::fill_from_host(locked, stream, elements)?;
    }
    let uniform = lacking
        .intersection(&locked.uniform)
        .difference(&unspecified);
    for elements in uniform.iter() {
        transfers::replicate(locked, stream, elements)?;
    }
    Ok(Missing {
        to_upload: lacking.difference(&unspecified).difference(&uniform),
        has_exchanged: lacking.len() != before,
    })
}

/// Those of `written` that hold nothing until a loop has written them. The host gets their old
/// values, which they keep if it panics.
pub(crate) fn at_risk(
    locked: &mut Locked<'_>,
    stream: &Stream,
    written: impl Iterator<Item = Range<usize>>,
    site: SourceLine,
) -> Result<Ranges, Failure> {
    let elements = locked.lacking(stream.device, written);
    download::fetch(locked, &elements, site).map(|()| elements)
}

#[cfg(test)]
mod tests {
    use crate::array::{Array, View};
    use crate::context::DeviceId;
    use crate::support::source::SourceLine;

    #[test]
    fn a_loan_keeps_its_array_from_being_evicted() {
        let device = DeviceId::Emulated(0).start().unwrap();
        let site = SourceLine::caller();
        let stream = device.expect(device.pooled_stream());
        let array = Array::from([1_u8; 100]);
        let subarray = View::from(&array)
            .subarray()
            .expect("an `Array` has a coherence");
        let stays = || {
            let mut locked = subarray.coherence.lock();
            device.expect(crate::coherence::download::evict(&mut locked, device, site));
            locked.position(device).is_some()
        };
        let addresses = [(); 2].map(|()| device.expect(subarray.lend(*stream, false, site)));
        assert_eq!(addresses[0], addresses[1]);
        for _ in addresses {
            assert!(stays());
            subarray.end_loan(*stream, false);
        }
        assert!(!stays());
    }
}

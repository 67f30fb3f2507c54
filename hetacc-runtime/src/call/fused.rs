//! A loop that stands for several adjacent ones.
//!
//! It runs only where nothing can tell it from them. Otherwise it declines, with nothing changed
//! or reported, and the caller runs those loops, which have their own panics and fallbacks.

use super::{Call, Serial, Target};
use crate::capture::HostArray;
use crate::device::Device;
use crate::marked::Kernels;
use crate::plan::Verdict;
use std::borrow::Cow;
use std::sync::Arc;

impl Call<'_> {
    pub(super) fn admit_fused(
        &self,
        device: Device,
        arrays: &[HostArray<'_>],
    ) -> Result<(Cow<'static, Arc<Verdict>>, Target), Serial> {
        let admitted = || {
            let Kernels::Built(instance) = self.marked.description.kernels else {
                return None;
            };
            let verdict = self.marked.verdict(self.inputs, arrays.len()).ok()?;
            let (footprint, counts) = (&verdict.footprint, &verdict.footprint.counts);
            let are_alike = footprint.outputs.iter().all(|&margin| margin >= 0);
            if !are_alike
                || !footprint.in_bounds
                || footprint.depth < counts.len()
                || counts.contains(&0)
            {
                return None;
            }
            let target = Target::at(device.venue().ok()?, instance, (&verdict, arrays));
            Some((verdict, target))
        };
        admitted().ok_or_else(|| Serial::new(self.marked, None))
    }
}

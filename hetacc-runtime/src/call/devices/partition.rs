//! Which of several devices runs which iterations of a call.

use super::Request;
use crate::accelerator::{Accelerator, Block};
use crate::device::{Group, Options, apportion};
use crate::plan::{self, Cut, Cuts, Rim, Share, Split};
use crate::store::{HostArray, Part};
use hetacc_footprint::{Extent, Ranges};
use hetacc_kernels::grid::Grid;
use std::sync::Arc;

/// A share leaves one part in so many of its device's memory for totals and alignment.
const MARGIN: usize = 32;

pub(super) enum Division {
    /// One device runs all.
    Whole(&'static Accelerator),
    Shares(Arc<Split>),
    /// Whichever device is idle takes the next chunk. Each has a copy of these `atomic` arrays.
    Dealt(Arc<Cut>, Vec<usize>),
}

impl Request<'_> {
    /// The loop in many chunks, if none may write what another touches.
    pub(super) fn deal(self, group: &Group, options: Options, grid: Grid) -> Option<Division> {
        let count = usize::from(options.chunks) * group.workers.len();
        if options.chunks == 1 || grid.slabs() == 1 || self.is_vouched_for() {
            return None;
        }
        let cut = self.verdict.cut(grid, self.stretch, count);
        let merged =
            Vec::from_iter((0..self.arrays.len()).filter(|&array| !cut.keeps_writes_apart(array)));
        let can_merge = merged.iter().all(|&array| self.gathered(array).is_some());
        can_merge.then_some(Division::Dealt(cut, merged))
    }

    /// The loop in a share for each device, or else why one device is to run it.
    pub(super) fn share_out(
        self,
        group: &Group,
        options: Options,
        grid: Grid,
    ) -> Result<Division, String> {
        if self.is_vouched_for() {
            return Err(String::from(
                "`unsafe(independent)` does not say which device writes what",
            ));
        } else if let Some(owner) = self.owner(group) {
            return Ok(Division::Whole(owner));
        }
        let count = grid.count(0);
        let granule = plan::granule(&grid, group.workers.len());
        let weights = group.weights(self.purpose());
        let most = self.most_granules(group, granule);
        let counts = apportion(count.div_ceil(granule), &weights, &most);
        let ends = counts.iter().scan(0_u64, |end, own| {
            *end += own;
            Some(end.saturating_mul(granule).min(count))
        });
        let cuts = Cuts {
            ends: ends.collect(),
            slab: 1 << grid.side_bits(0),
            halo: options.halo.into(),
        };
        let split = self
            .verdict
            .split(cuts, |array| self.gathered(array).is_some());
        match split.tangled {
            Some(array) => Err(format!(
                "the elements of `{}` that one device would write may lie among another's",
                self.compiled.array_names[array]
            )),
            None => Ok(Division::Shares(split)),
        }
    }

    /// What its devices' speeds are kept under.
    pub(super) fn purpose(self) -> usize {
        match self.residents().next() {
            Some(_) => 0,
            None => std::ptr::from_ref(self.state).addr(),
        }
    }

    /// The device that alone has the small part of a split array that the loop uses, as one that sets
    /// a boundary does. Shares of such a loop would make each device hold far more than its own.
    fn owner(self, group: &Group) -> Option<&'static Accelerator> {
        let spans = &self.stretch.spans;
        let each = self.arrays.iter().zip(spans);
        let bytes: usize = each
            .map(|(own, span)| own.element.size() * span.len())
            .sum();
        let (array, part) = (self.residents()).find(|(_, part)| 2 * bytes < part.store.bytes())?;
        let locked = part.store.lock();
        let touched = self.stretch.extents[array].touched();
        let has_all = |device: &&Accelerator| {
            let lacking = locked.lacking(device, part.at_each(&touched));
            // Borders that no loop has touched yet are the host's.
            2 * lacking.len() < touched.len()
                && locked.stale_among(&lacking).is_empty()
                && locked.reaches_beyond(device)
        };
        group.workers.iter().flatten().copied().find(has_all)
    }

    /// How many granules each worker has room for.
    fn most_granules(self, group: &Group, granule: u64) -> Vec<u64> {
        let bytes = |spans: &mut dyn Iterator<Item = usize>| -> usize {
            let each = self.arrays.iter().zip(spans);
            each.map(|(array, len)| Block::bytes(array.element, len))
                .sum()
        };
        let all = bytes(&mut self.stretch.spans.iter().map(|span| span.len()));
        let count = self.stretch.outer.end;
        let most = |device: &Accelerator| {
            let room = device.room() - device.room() / MARGIN;
            if all <= room {
                return u64::MAX;
            }
            // One in the middle has halos on both sides, and tables count whole.
            let middle = self.verdict.middle(granule);
            let one = bytes(&mut middle.spans.iter().map(|span| span.len()));
            let each = (all - one).div_ceil(count.div_ceil(granule).max(2) as usize - 1);
            room.checked_sub(one)
                .map_or(0, |left| 1 + (left / each.max(1)) as u64)
        };
        group
            .workers
            .iter()
            .map(|worker| worker.map_or(u64::MAX, most))
            .collect()
    }

    /// How many of its neighbours' iterations each share repeats: as many as all have the elements
    /// for. Where not even their own iterations have them, halos are exchanged, and so the most.
    pub(super) fn rim_width(self, group: &Group, split: &Split) -> usize {
        let widest = split
            .shares
            .iter()
            .map(|share| share.rims.len())
            .max()
            .unwrap_or(0);
        let stays = |(own, extent): (&HostArray<'_>, &Extent)| {
            extent.written.is_empty() || own.store.is_some() && !own.comes_home
        };
        if widest == 0
            || group.has_cpu()
            || !self.arrays.iter().zip(&self.stretch.extents).all(stays)
        {
            return 0;
        }
        let is_served = |share: &Share, width| {
            let device = group.workers[share.worker];
            let reach = rim(share, width).map_or(&share.own, |rim| &rim.reach);
            let lacking = |array: usize, part: &Part<'_>| -> Option<Ranges> {
                let locked = part.store.lock();
                let lacking = locked.lacking(device?, part.at_each(&reach.needed[array]));
                Some(locked.stale_among(&lacking))
            };
            self.residents()
                .all(|(array, part)| lacking(array, &part).is_none_or(|own| own.is_empty()))
        };
        let widths = Vec::from_iter(0..=widest);
        let served = widths
            .partition_point(|&width| split.shares.iter().all(|share| is_served(share, width)));
        served.checked_sub(1).unwrap_or(widest)
    }
}

/// The share's widest rim of at most `width` iterations.
pub(super) fn rim(share: &Share, width: usize) -> Option<&Rim> {
    share.rims.iter().take(width).next_back()
}

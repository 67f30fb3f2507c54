//! Domain decomposition: splits the outermost loop into a share for each device.
//!
//! A share's *interior* needs no halo, so it can run while halos are exchanged. With a wide halo, a device
//! repeats some of its neighbours' iterations instead of fetching their results: redundant halo
//! computation.
//!
//! Invariant: no two shares write one element, unless each has a copy that is merged.

use super::iterations::{IterationRange, include, overlap};
use hetacc_footprint::{Extent, Ranges};
use hetacc_kernels::grid::{Grid, padded_bits};
use smallvec::SmallVec;
use std::ops::Range;

/// Each device's share has at most so many granules.
const GRANULES: u64 = 512;

/// What a range of the outermost counter does to each array.
type Extents<'a> = &'a dyn Fn(Range<u64>) -> Vec<Extent>;

/// What shares are a multiple range: whole slabs, and as many as a reduction's has, so that loops of
/// any kind over the same arrays are cut at the same places.
pub(crate) fn granule(grid: &Grid, workers: usize) -> u64 {
    let common = padded_bits(grid.count(0).div_ceil(GRANULES * workers as u64));
    1 << common.max(grid.side_bits(0))
}

#[derive(Clone, PartialEq)]
pub(crate) struct Boundaries {
    /// Where each worker's share ends.
    pub(crate) ends: SmallVec<[u64; 8]>,
    /// The iterations of a slab.
    pub(crate) slab: u64,
    pub(crate) halo: u64,
}

pub(crate) struct Split {
    pub(super) boundaries: Boundaries,
    /// Those that have iterations, in order.
    pub(crate) shares: Vec<Share>,
    /// The `atomic` arrays of which each share updates a copy.
    pub(crate) merged: Vec<usize>,
    /// Another array in which shares may write the same elements. Then the loop cannot be split.
    pub(crate) tangled: Option<usize>,
    /// Whether the elements that one share may write lie among those that another reads.
    pub(crate) is_interleaved: bool,
}

pub(crate) struct Share {
    pub(crate) worker: usize,
    pub(crate) range: IterationRange,
    /// If it has halos, its slabs that need none.
    pub(crate) interior: Option<IterationRange>,
    /// It with 1, 2 and more of its neighbours' iterations on each side.
    pub(crate) redundant_halos: Vec<RedundantHalo>,
}

/// Iterations that a device repeats, so that it has their results without a copy.
pub(crate) struct RedundantHalo {
    /// The share with those iterations.
    pub(crate) reach: IterationRange,
    /// For each array, what they write.
    pub(crate) redundant_writes: Vec<Ranges>,
}

impl Split {
    pub(super) fn new(
        boundaries: Boundaries,
        can_merge: impl Fn(usize) -> bool,
        extents: Extents<'_>,
    ) -> Split {
        let starts = [0].into_iter().chain(boundaries.ends.iter().copied());
        let ranges = starts.zip(&boundaries.ends).map(|(start, &end)| start..end);
        let share = |(worker, outer)| Share {
            worker,
            range: with_exact_edges(outer, boundaries.halo, extents),
            interior: None,
            redundant_halos: Vec::new(),
        };
        let mut shares: Vec<_> = ranges
            .enumerate()
            .filter(|(_, range)| !range.is_empty())
            .map(share)
            .collect();
        let arrays = 0..shares[0].range.extents.len();
        let of_all = |array: usize| shares.iter().map(move |share| &share.range.extents[array]);
        let clashes = |&array: &usize| {
            !overlap(of_all(array).map(|extent| extent.written.clone())).is_empty()
        };
        let (merged, tangled): (Vec<_>, Vec<_>) = arrays
            .clone()
            .filter(clashes)
            .partition(|&array| can_merge(array));
        let shared: Vec<_> = arrays
            .clone()
            .map(|array| overlap(of_all(array).map(Extent::touched)))
            .collect();
        let is_interleaved = arrays
            .filter(|array| !merged.contains(array))
            .any(|array| of_all(array).any(|extent| meet(&extent.written, &shared[array])));
        let count = boundaries.ends[boundaries.ends.len() - 1];
        if merged.is_empty() && tangled.is_empty() {
            for share in &mut shares {
                share.interior = interior(&share.range, &shared, count, boundaries.slab, extents);
                share.redundant_halos =
                    redundant_halos(&share.range, count, boundaries.halo, extents);
            }
        }
        Split {
            boundaries,
            shares,
            merged,
            tangled: tangled.first().copied(),
            is_interleaved,
        }
    }
}

fn meet(some: &Ranges, others: &Ranges) -> bool {
    some.iter().any(|each| others.meets(each))
}

/// An extent has each access's elements from its lowest to its highest. So the first and last
/// iterations are taken one by one: a row that wraps around is then just that row, and the borders
/// between a halo's rows do not count as written.
fn with_exact_edges(outer: Range<u64>, width: u64, extents: Extents<'_>) -> IterationRange {
    let start = outer.end.min(outer.start + width);
    let middle = start..outer.end.saturating_sub(width).max(start);
    let mut all = extents(middle.clone());
    for counter in (outer.start..middle.start).chain(middle.end..outer.end) {
        include(&mut all, &extents(counter..counter + 1));
    }
    IterationRange::new(outer, all)
}

/// The share without some slabs at its ends, so that it touches none of the `shared` elements, apart
/// from tables.
fn interior(
    assigned: &IterationRange,
    shared: &[Ranges],
    count: u64,
    slab: u64,
    extents: Extents<'_>,
) -> Option<IterationRange> {
    let Range { start, end } = assigned.outer;
    let is_shared = |(extent, shared): (&Extent, &Ranges)| meet(&extent.touched(), shared);
    if !assigned.extents.iter().zip(shared).any(is_shared) {
        return None;
    }
    let trims = (0..)
        .map(|power| slab << power)
        .take_while(|trim| 4 * trim <= end - start);
    let candidates = trims.flat_map(|trim| {
        let first = start + trim;
        let last = end.next_multiple_of(slab) - trim;
        // The loop's own ends have halos only where it wraps around.
        [
            if start == 0 { 0 } else { first }..if end == count { end } else { last },
            first..last,
        ]
    });
    let mut candidates =
        candidates.map(|outer| IterationRange::new(outer.clone(), assigned.narrow(extents(outer))));
    candidates.find(|middle| {
        let is_table = |array: usize| {
            middle.spans[array] == assigned.spans[array]
                && shared[array].covers(assigned.spans[array].clone())
        };
        let mut arrays = middle.extents.iter().zip(shared).enumerate();
        arrays.all(|(array, pair)| is_table(array) || !is_shared(pair))
    })
}

fn redundant_halos(
    assigned: &IterationRange,
    count: u64,
    halo: u64,
    extents: Extents<'_>,
) -> Vec<RedundantHalo> {
    let mut outer = assigned.outer.clone();
    let mut repeated = vec![Extent::default(); assigned.extents.len()];
    let widen = |_| {
        let wider = outer.start.saturating_sub(1)..count.min(outer.end + 1);
        include(&mut repeated, &extents(wider.start..outer.start));
        include(&mut repeated, &extents(outer.end..wider.end));
        outer = wider;
        // What the device is to keep must not be written by any iteration that it does not run.
        let mut others = extents(0..outer.start);
        include(&mut others, &extents(outer.end..count));
        let mut pairs = repeated.iter().zip(&others);
        pairs
            .all(|(extent, other)| !meet(&extent.written, &other.written))
            .then(|| {
                let mut reach = assigned.extents.clone();
                include(&mut reach, &repeated);
                RedundantHalo {
                    reach: IterationRange::new(outer.clone(), reach),
                    redundant_writes: repeated
                        .iter()
                        .map(|extent| extent.written.clone())
                        .collect(),
                }
            })
    };
    (1..halo).map_while(widen).collect()
}

#[cfg(test)]
mod tests {
    use super::super::chunks::tests::extents as stencil;
    use super::*;

    fn split(
        ends: &[u64],
        halo: u64,
        can_merge: bool,
        extents: fn(Range<u64>) -> Vec<Extent>,
    ) -> Split {
        let boundaries = Boundaries {
            ends: ends.into(),
            slab: 8,
            halo,
        };
        let arrays = extents(0..1).len();
        Split::new(boundaries, |_| can_merge, &|outer| match outer.is_empty() {
            true => vec![Extent::default(); arrays],
            false => extents(outer),
        })
    }

    #[test]
    fn a_stencils_interior_leaves_out_the_slabs_beside_its_neighbours() {
        let plan = split(&[64, 64, 128, 190], 1, false, stencil);
        let shares = plan.shares.iter();
        let found =
            shares.map(|share| (share.worker, share.interior.as_ref().unwrap().outer.clone()));
        assert_eq!(
            Vec::from_iter(found),
            [(0, 0..56), (2, 72..120), (3, 136..190)]
        );
        assert_eq!((plan.tangled, plan.is_interleaved), (None, false));
    }

    #[test]
    fn redundant_halos_grow_by_one_iteration_within_the_loop() {
        let plan = split(&[64, 66], 4, false, stencil);
        let reach = |share: &Share| {
            Vec::from_iter(
                share
                    .redundant_halos
                    .iter()
                    .map(|redundant_halo| redundant_halo.reach.outer.clone()),
            )
        };
        assert_eq!(reach(&plan.shares[0]), [0..65, 0..66, 0..66]);
        assert_eq!(reach(&plan.shares[1]), [63..66, 62..66, 61..66]);
        let widest = &plan.shares[1].redundant_halos[2];
        assert_eq!(
            (&widest.redundant_writes[1], &widest.reach.needed[0]),
            (&(62..65).into(), &(61..68).into())
        );
    }

    #[test]
    fn writes_that_may_meet_are_merged_or_keep_the_loop_whole() {
        let scatter = |_| {
            vec![Extent {
                read: (0..9).into(),
                written: (0..9).into(),
                replaced: Ranges::new(),
            }]
        };
        let [merged, tangled] =
            [true, false].map(|can_merge| split(&[8, 16], 1, can_merge, scatter));
        assert_eq!(
            (merged.merged, merged.tangled, merged.is_interleaved),
            (vec![0], None, false)
        );
        assert_eq!(tangled.tangled, Some(0));
    }

    #[test]
    fn a_share_that_reads_among_anothers_writes_is_interleaved() {
        let red = |outer: Range<u64>| {
            let start = 2 * outer.start as usize;
            let end = 2 * outer.end as usize;
            let written = Ranges::from(start + 3..end + 2);
            vec![Extent {
                read: (start..end + 5).into(),
                written,
                replaced: Ranges::new(),
            }]
        };
        let plan = split(&[8, 16], 1, false, red);
        assert_eq!((plan.tangled, plan.is_interleaved), (None, true));
    }
}

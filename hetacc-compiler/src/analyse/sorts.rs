//! Checks that a loop which stands for a sort has an iteration that only answers a question about two elements.
//!
//! A sort's driver calls it any number of times, in any order. Its one write, which never happens, shows the subject.

use super::Analysis;
use crate::captures::Captures;
use crate::directive::Sort;
use crate::refusal::Cause;
use hetacc_kernels::sort::ELEMENT_WORDS;

/// A sort, with the array that is its subject.
#[derive(Clone, Copy)]
pub(crate) struct Sorted {
    pub(crate) sort: Sort,
    pub(crate) array: usize,
}

pub(super) fn find(analysis: &Analysis, captures: &Captures, sort: Sort) -> Result<Sorted, Cause> {
    let written =
        Vec::from_iter((0..captures.arrays.len()).filter(|&array| analysis.changes(array)));
    let only_answers = analysis.reductions.is_empty()
        && analysis.scratch.is_empty()
        && analysis.unbounded.is_empty()
        && analysis.pivots.is_none();
    let (&[array], true) = (&written[..], only_answers) else {
        return Err(Cause::Unsortable(
            "has a key or a comparison that has effects, or may never end".to_owned(),
        ));
    };
    let subject = &captures.arrays[array];
    if subject.has_cells || !captures.objects.is_empty() {
        Err(Cause::Unsortable(
            "has elements with cells, or follows pointers in elements".to_owned(),
        ))
    } else if subject.element_bytes > 8 * ELEMENT_WORDS as u64 {
        Err(Cause::Unsortable(
            "has elements of more than 64 bytes".to_owned(),
        ))
    } else {
        Ok(Sorted { sort, array })
    }
}

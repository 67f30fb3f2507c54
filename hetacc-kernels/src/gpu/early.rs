//! An inner loop's loads for several iterations, made before the first of them runs. A body with a
//! branch in it, be that a bounds check or a square root, would otherwise wait for each in turn.

use crate::view::View;
use core::mem::MaybeUninit;

/// So many iterations of a serial loop load together.
const BATCH: usize = 4;
/// A larger element would take too many registers.
const LARGEST_BYTES: usize = 32;

/// An element that an iteration is going to read, unless it panics first.
#[derive(Clone, Copy)]
pub struct Early<T: Copy>(MaybeUninit<T>);

impl<T: Copy> Early<T> {
    /// # Safety
    ///
    /// The access is one of the model's, and no iteration writes the array. Without `checked`, the
    /// index is in bounds.
    #[inline(always)]
    pub unsafe fn load(view: View<T>, index: usize, checked: bool) -> Self {
        if size_of::<T>() > LARGEST_BYTES || checked && index >= view.len() {
            return Early(MaybeUninit::uninit());
        }
        // SAFETY: by the contract, the device holds that element.
        Early(unsafe { view.address(index, false).cast::<MaybeUninit<T>>().read() })
    }

    /// # Safety
    ///
    /// `element` is the one that was loaded, and it has been found to be in bounds.
    #[inline(always)]
    pub unsafe fn get<'a>(&'a self, element: &'a T) -> &'a T {
        match size_of::<T>() {
            // SAFETY: by the contract.
            ..=LARGEST_BYTES => unsafe { self.0.assume_init_ref() },
            _ => element,
        }
    }
}

/// Runs the next `N` of the items that `next` gives, or as many as there are, and says if there were.
#[inline(always)]
pub(super) fn batch<const N: usize, Item: Copy, Loads: Copy>(
    mut next: impl FnMut() -> Option<Item>,
    load: impl Fn(Item) -> Loads,
    mut body: impl FnMut(usize, Item, &Loads),
) -> bool {
    let mut turns = [None; N];
    unrolled!(N, |k| {
        turns[k] = next().map(
            #[inline(always)]
            |item| (item, load(item)),
        )
    });
    unrolled!(N, |k| {
        let Some((item, loads)) = &turns[k] else {
            return false;
        };
        body(k, *item, loads);
    });
    true
}

/// Runs a serial loop over a range.
#[inline(always)]
pub fn in_batches<Items: IntoIterator<Item: Copy>, Loads: Copy>(
    items: Items,
    load: impl Fn(Items::Item) -> Loads,
    mut body: impl FnMut(Items::Item, &Loads),
) {
    let mut items = items.into_iter();
    while items.size_hint().0 >= BATCH {
        // SAFETY: a range has as many items as it says.
        let next = #[inline(always)]
        || Some(unsafe { items.next().unwrap_unchecked() });
        batch::<BATCH, _, _>(
            next,
            &load,
            #[inline(always)]
            |_, item, loads| body(item, loads),
        );
    }
    for item in items {
        body(item, &load(item));
    }
}

//! An inner loop's loads for several iterations, made before the first of them runs. A body with a
//! branch in it, be that a bounds check or a square root, would otherwise wait for each in turn.

use crate::view::View;
use core::mem::MaybeUninit;

/// So many iterations of a serial loop load together.
const BATCH: usize = 8;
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

/// The item that many steps on. Unlike steps one by one, this compiles to a plain addition.
///
/// # Safety
///
/// There are more items than that.
#[inline(always)]
pub(super) unsafe fn item_at<Items: Iterator + Clone>(items: &Items, steps: usize) -> Items::Item {
    // SAFETY: by the contract.
    unsafe { items.clone().nth(steps).unwrap_unchecked() }
}

/// Loads for `N` items, and then runs them until `body` says false.
#[inline(always)]
pub(super) fn batch<const N: usize, Item: Copy, Loads: Copy>(
    item: impl Fn(usize) -> Item,
    load: impl Fn(Item) -> Loads,
    mut body: impl FnMut(usize, Item, &Loads) -> bool,
) {
    let mut turns = [MaybeUninit::uninit(); N];
    unrolled!(N, |k| {
        turns[k].write((item(k), load(item(k))));
    });
    unrolled!(N, |k| {
        // SAFETY: each turn has been written.
        let (item, loads) = unsafe { turns[k].assume_init_ref() };
        if !body(k, *item, loads) {
            return;
        }
    });
}

/// Runs a serial loop over a range.
#[inline(always)]
pub fn in_batches<Items: IntoIterator<Item: Copy, IntoIter: Clone>, Loads: Copy>(
    items: Items,
    load: impl Fn(Items::Item) -> Loads,
    mut body: impl FnMut(Items::Item, &Loads),
) {
    let items = items.into_iter();
    let (count, mut done) = (items.size_hint().0, 0usize);
    // SAFETY: a range has as many items as it says.
    let item = #[inline(always)]
    |steps| unsafe { item_at(&items, steps) };
    while count.wrapping_sub(done) >= BATCH {
        batch::<BATCH, _, _>(
            #[inline(always)]
            |k| item(done.wrapping_add(k)),
            &load,
            #[inline(always)]
            |_, item, loads| {
                body(item, loads);
                true
            },
        );
        done = done.wrapping_add(BATCH);
    }
    for steps in done..count {
        body(item(steps), &load(item(steps)));
    }
}

//! Keeps a function's slices on the device between its loops.
//!
//! The macro gives each a [`Hold`], which it tells of every use by the host. Those uses are the
//! function's own code, unchanged, so they borrow and move as they would without the attribute.

use crate::array::subrange::{Subrange, units};
use crate::array::{View, ViewMut};
use crate::store::{HostArray, Part, Store};
use std::alloc::Layout;
use std::cell::RefCell;
use std::ops::Range;
use std::panic::Location;
use std::sync::Arc;

/// The device copies of whatever array one place has.
pub struct Hold {
    store: RefCell<Option<Arc<Store>>>,
    /// Whether the array is dropped just after the hold is.
    is_local: bool,
    end: &'static Location<'static>,
}

impl Hold {
    /// The caller's line is taken for the end of the scope.
    #[track_caller]
    #[inline]
    pub fn new(is_local: bool) -> Hold {
        Hold {
            store: RefCell::new(None),
            is_local,
            end: Location::caller(),
        }
    }

    /// Lets the array's device copies outlast the loop. `is_last` says that the host wants it next.
    ///
    /// # Safety
    ///
    /// Until this is dropped, it is told before any other use of these elements, and before they move or are freed.
    pub(crate) unsafe fn attach(&self, array: &mut HostArray<'_>, is_last: bool) {
        if array.store.is_none() {
            // SAFETY: the caller tells this of each other use of the elements.
            array.store = unsafe { self.store_for(array) }.map(|store| (store, 0));
            array.is_held = true;
            array.comes_home = is_last;
        }
    }

    /// # Safety
    ///
    /// As for [`attach`](Hold::attach).
    unsafe fn store_for(&self, array: &HostArray<'_>) -> Option<Arc<Store>> {
        let mut own = self.store.borrow_mut();
        if own.is_none() {
            *own = Store::new(array.element, None);
            self.claim(own.as_ref());
        }
        let store = own.as_ref().filter(|_| array.len != 0)?;
        assert!(
            store.is_vacant() || store.is_bound_to(array.first, array.len),
            "hetacc: an array has moved unseen since an earlier loop used it"
        );
        if store.is_vacant() || array.is_mutable {
            // SAFETY: by the contract, and a loop that writes has just borrowed them mutably.
            unsafe { store.bind(array.first, array.len) };
        }
        Some(Arc::clone(store))
    }

    #[inline]
    #[track_caller]
    fn open(&self, used: impl FnOnce(usize) -> Option<Range<usize>>, writes: bool) {
        if let Some(store) = self.store.borrow().as_ref().filter(|own| !own.is_vacant())
            && let Some(used) = used(store.len())
        {
            let elements = 0..store.len();
            Part { store, elements }.open(used, writes, Location::caller());
        }
    }

    /// The host's addresses of the elements, while they may be elsewhere.
    pub(crate) fn addresses(&self) -> Option<Range<usize>> {
        self.store
            .borrow()
            .as_ref()
            .filter(|store| !store.is_vacant())
            .map(|store| store.addresses())
    }

    /// Before the host reads the array.
    #[inline]
    #[track_caller]
    pub fn read(&self) {
        self.open(|len| Some(0..len), false);
    }

    /// Before the host reads the array, or hands it to a variable of which this hears nothing.
    #[track_caller]
    pub fn read_or_move(&self) {
        self.read();
        if let Some(store) = self.store.borrow().as_ref().filter(|own| !own.is_vacant()) {
            store.visit(|locked| locked.land(0..store.len(), true));
        }
    }

    /// Before the host uses a number, of which the array could be a borrow.
    #[inline]
    #[track_caller]
    pub fn number(&self) {
        let fits = |store: &Arc<Store>| store.bytes() <= size_of::<u128>();
        if self.store.borrow().as_ref().is_some_and(fits) {
            self.write();
        }
    }

    /// Before the host changes the array in any way.
    #[inline]
    #[track_caller]
    pub fn write(&self) {
        if let Some(store) = &*self.store.borrow() {
            store.vacate(Location::caller());
        }
    }

    /// Passes the index of `array[index]` on.
    #[inline]
    #[track_caller]
    pub fn element(&self, index: usize, writes: bool) -> usize {
        self.open(|len| (index < len).then(|| index..index + 1), writes);
        index
    }

    /// Passes the range of `array[range]` on.
    #[inline]
    #[track_caller]
    pub fn range<R: Subrange + Clone>(&self, range: R, writes: bool) -> R {
        let count = |len| units(len).get(range.clone()).map(<[()]>::len);
        let first = range.first();
        self.open(|len| Some(first..first + count(len)?), writes);
        range
    }

    /// Beside a swap of the two places, whose elements stay where they are.
    #[inline]
    pub fn swap(&self, other: &Hold) {
        self.store.swap(&other.store);
        if self.is_local != other.is_local {
            for hold in [self, other] {
                hold.claim(hold.store.borrow().as_ref());
            }
        }
    }

    /// Tells a store whether its elements outlast this function.
    fn claim(&self, store: Option<&Arc<Store>>) {
        if let Some(store) = store {
            store.lock().borrowed_until = (!self.is_local).then(|| self.end.into());
        }
    }

    /// Ends a `create` when it is dropped.
    pub fn scratch(&self) -> Scratch<'_> {
        Scratch(self)
    }
}

impl Drop for Hold {
    #[inline]
    fn drop(&mut self) {
        match self.store.get_mut() {
            Some(store) if self.is_local => store.abandon(),
            Some(store) => store.release(self.end),
            None => {}
        }
    }
}

/// Spares the download of what a region has written.
pub struct Scratch<'h>(&'h Hold);

impl Drop for Scratch<'_> {
    fn drop(&mut self) {
        if let Some(store) = self.0.store.borrow().as_ref() {
            store.visit(|locked| {
                locked.discard();
                Ok(())
            });
        }
    }
}

/// An array that a region's data clause names.
pub struct Declared<'a>(HostArray<'a>);

impl<'a> Declared<'a> {
    /// For a clause that copies.
    #[inline]
    pub fn read<T: Copy + 'a>(array: impl Into<View<'a, T>>) -> Self {
        Self::new(array.into(), false)
    }

    /// For `create`.
    #[inline]
    pub fn write<T: Copy + 'a>(array: impl Into<ViewMut<'a, T>>) -> Self {
        Self::new(array.into().into_view(), true)
    }

    #[inline]
    fn new<T>(view: View<'a, T>, is_mutable: bool) -> Self {
        // SAFETY: the view borrows so many `T`s, mutably if it may be written.
        let mut array = unsafe {
            HostArray::from_raw(
                view.first().cast(),
                view.len(),
                Layout::new::<T>(),
                is_mutable,
            )
        };
        array.store = view
            .part()
            .map(|part| (Arc::clone(part.store), part.elements.start));
        Declared(array)
    }

    /// Lets its device copies outlast each loop.
    ///
    /// # Safety
    ///
    /// Until the hold is dropped, it is told before any other use of these elements, and before they move or are freed.
    pub unsafe fn held(mut self, hold: &Hold) -> Self {
        // SAFETY: the caller tells the hold of each other use of the elements.
        unsafe { hold.attach(&mut self.0, false) };
        self
    }

    /// Starts the region.
    pub fn enter(self) {
        if let Some(Part { store, elements }) = self.0.part() {
            let mut locked = store.lock();
            locked.promise(&elements.clone().into());
            if self.0.is_mutable {
                locked.unspecify(elements);
            }
        }
    }
}

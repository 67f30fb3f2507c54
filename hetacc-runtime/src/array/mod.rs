//! The arrays whose elements may live on a device.

mod access;
mod loan;
mod pinned;
pub(crate) mod subrange;
mod traits;
mod view;

pub use loan::{DeviceError, DevicePtr};
pub use pinned::Pinned;
pub use view::{View, ViewMut};

use crate::backend::pinned::Pages;
use crate::coherence::Coherence;
use crate::support::source::SourceLine;
use std::alloc::Layout;
use std::mem::ManuallyDrop;
use std::panic::{Location, RefUnwindSafe, UnwindSafe};
use std::ptr::NonNull;
use std::sync::Arc;

/// A `Vec` whose elements stay on a device between marked functions.
///
/// Elements move only when the other side needs them, and the host never sees stale ones.
/// Dereferencing it to a slice needs them all, and indexing only those that it names.
///
/// ```
/// use hetacc::{Array, Device, offload};
///
/// #[offload]
/// fn axpy(a: f64, x: &Array<f64>, y: &mut Array<f64>) {
///     for i in 0..y.len() {
///         y[i] += a * x[i];
///     }
/// }
///
/// # Device::CPU.run(|| {
/// let x = Array::from(vec![1.0; 1000]);
/// let mut y = x.clone();
/// for _ in 0..10 {
///     axpy(0.5, &x, &mut y);
/// }
/// assert_eq!(y[7], 6.0);
/// # });
/// ```
pub struct Array<T> {
    /// The elements that the coherence state calls stale need not be initialised.
    first: NonNull<T>,
    len: usize,
    memory: Memory,
    /// `None` where nothing can move.
    coherence: Option<Arc<Coherence>>,
}

enum Memory {
    /// A `Vec`'s, with its capacity.
    Heap(usize),
    Pinned {
        _pages: Pages,
    },
}

// SAFETY: it owns its elements, as a `Vec` does.
unsafe impl<T: Send> Send for Array<T> {}
// SAFETY: a shared reference writes only stale elements, to which nothing refers, under a lock.
unsafe impl<T: Sync> Sync for Array<T> {}
// A panic leaves each element with its old value or a new one, as it does in a `Vec`.
impl<T: UnwindSafe> UnwindSafe for Array<T> {}
impl<T: RefUnwindSafe> RefUnwindSafe for Array<T> {}

impl<T: Copy> Array<T> {
    /// An array with no elements.
    #[track_caller]
    pub fn new() -> Array<T> {
        Array::from(Vec::new())
    }

    /// So many copies of a value. A device makes its own, so none is uploaded.
    #[track_caller]
    pub fn from_elem(len: usize, value: T) -> Array<T> {
        let array = Array::from(vec![value; len]);
        if let Some(coherence) = &array.coherence {
            coherence.lock().note_uniform(0..len);
        }
        array
    }

    /// So many zeros, or whatever else is the type's default. None is uploaded.
    #[track_caller]
    pub fn zeros(len: usize) -> Array<T>
    where
        T: Default,
    {
        Array::from_elem(len, T::default())
    }

    /// Brings the elements to the host.
    #[track_caller]
    pub fn into_vec(mut self) -> Vec<T> {
        self.change(std::mem::take)
    }

    /// Appends an element.
    #[track_caller]
    pub fn push(&mut self, value: T) {
        self.change(|vec| vec.push(value));
    }

    /// Removes the last element.
    #[track_caller]
    pub fn pop(&mut self) -> Option<T> {
        self.change(Vec::pop)
    }

    /// Appends copies of these elements.
    #[track_caller]
    pub fn extend_from_slice(&mut self, elements: &[T]) {
        self.change(|vec| vec.extend_from_slice(elements));
    }

    /// Gives it this length, with `value` in any new elements.
    #[track_caller]
    pub fn resize(&mut self, len: usize, value: T) {
        if len != self.len {
            self.change(|vec| vec.resize(len, value));
        }
    }

    /// Keeps at most the first `len` elements.
    #[track_caller]
    pub fn truncate(&mut self, len: usize) {
        if len == 0 {
            self.clear();
        } else if len < self.len {
            self.change(|vec| vec.truncate(len));
        }
    }

    /// Removes all elements. This moves none.
    pub fn clear(&mut self) {
        // A queued loop's panic may be raised here, and must leave no stale element behind.
        self.len = 0;
        self.coherence.iter().for_each(Coherence::abandon);
        self.bind();
    }

    fn from_parts(
        first: NonNull<T>,
        len: usize,
        memory: Memory,
        made_at: Option<SourceLine>,
    ) -> Array<T> {
        let coherence = Coherence::new(Layout::new::<T>(), made_at);
        let array = Array {
            first,
            len,
            memory,
            coherence,
        };
        array.bind();
        array
    }

    fn from_vec(vec: Vec<T>, made_at: Option<SourceLine>) -> Array<T> {
        let (first, len, memory) = take_apart(vec);
        Array::from_parts(first, len, memory, made_at)
    }

    /// Lets `edit` change the elements as a `Vec`, which is in ordinary memory.
    #[track_caller]
    #[inline]
    fn change<R>(&mut self, edit: impl FnOnce(&mut Vec<T>) -> R) -> R {
        /// Puts the `Vec` back, also after a panic.
        struct Edited<'a, T: Copy>(&'a mut Array<T>, Vec<T>);

        impl<T: Copy> Drop for Edited<'_, T> {
            #[inline]
            fn drop(&mut self) {
                let Edited(array, vec) = self;
                (array.first, array.len, array.memory) = take_apart(std::mem::take(vec));
                array.bind();
            }
        }

        if let Some(coherence) = &self.coherence {
            coherence.invalidate(Location::caller());
        }
        let first = self.first.as_ptr();
        let len = self.len;
        // SAFETY: the host now has all elements, and `Edited` replaces the parts that this takes over.
        let vec = unsafe {
            match self.memory {
                Memory::Heap(capacity) => Vec::from_raw_parts(first, len, capacity),
                Memory::Pinned { .. } => std::slice::from_raw_parts(first, len).to_vec(),
            }
        };
        edit(&mut Edited(self, vec).1)
    }

    #[inline]
    fn bind(&self) {
        if let Some(coherence) = &self.coherence {
            // SAFETY: it is new or vacant, and this array vacates it before the elements move.
            unsafe { coherence.bind(self.first.as_ptr().cast(), self.len) };
        }
    }
}

#[inline]
fn take_apart<T>(vec: Vec<T>) -> (NonNull<T>, usize, Memory) {
    let mut vec = ManuallyDrop::new(vec);
    let first = NonNull::new(vec.as_mut_ptr()).expect("a `Vec`'s pointer is never null");
    (first, vec.len(), Memory::Heap(vec.capacity()))
}

impl<T> Drop for Array<T> {
    fn drop(&mut self) {
        // SAFETY: these are a `Vec`'s parts, and elements that are `Copy` need no drop.
        let _freed_last = unsafe {
            match self.memory {
                Memory::Heap(capacity) => Vec::from_raw_parts(self.first.as_ptr(), 0, capacity),
                Memory::Pinned { .. } => Vec::new(),
            }
        };
        self.coherence.iter().for_each(Coherence::abandon);
    }
}

impl<T: Copy> From<Vec<T>> for Array<T> {
    #[track_caller]
    fn from(vec: Vec<T>) -> Array<T> {
        Array::from_vec(vec, Some(SourceLine::caller()))
    }
}

impl<T: Copy> From<Pinned<T>> for Array<T> {
    /// Its copies will not occupy the host, until its length is changed.
    #[track_caller]
    fn from(pinned: Pinned<T>) -> Array<T> {
        let (first, len, _pages) = pinned.into_parts();
        Array::from_parts(
            first,
            len,
            Memory::Pinned { _pages },
            Some(SourceLine::caller()),
        )
    }
}

impl<T: Copy> FromIterator<T> for Array<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Array<T> {
        // The caller is `collect`, which is no line of the user's.
        Array::from_vec(Vec::from_iter(items), None)
    }
}

impl<T: Copy> Clone for Array<T> {
    /// Copies each element where it is.
    #[track_caller]
    fn clone(&self) -> Array<T> {
        let (first, memory) = match self.memory {
            Memory::Heap(_) => {
                let (first, _, memory) = take_apart(Vec::with_capacity(self.len));
                (first, memory)
            }
            Memory::Pinned { .. } => {
                let _pages = Pages::new(Layout::array::<T>(self.len).expect("the original fits"));
                (_pages.first().cast(), Memory::Pinned { _pages })
            }
        };
        // The copy reads none of its elements, and leaves each initialised or stale.
        let mut copy = Array::from_parts(first, self.len, memory, Some(SourceLine::caller()));
        copy.copy_from_slice(self);
        copy
    }

    #[track_caller]
    fn clone_from(&mut self, source: &Array<T>) {
        match self.len == source.len {
            true => self.copy_from_slice(source),
            false => *self = source.clone(),
        }
    }
}

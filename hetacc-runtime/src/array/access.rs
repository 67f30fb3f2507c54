//! What an `Array` and its views have in common.

use super::{Array, DeviceError, DevicePtr, View, ViewMut};
use crate::backend::Failure;
use crate::coherence::Subarray;
use crate::context::Context;
use crate::device::{Device, Target};
use crate::queue::Queue;
use crate::support::source::SourceLine;
use std::fmt;
use std::ops::{self, Bound, Deref, DerefMut, Index, IndexMut, RangeBounds};
use std::slice::{Iter, IterMut};

macro_rules! each_range {
    ($implement:ident for $array:ty) => {
        $implement!($array, ops::Range<usize>);
        $implement!($array, ops::RangeFrom<usize>);
        $implement!($array, ops::RangeFull);
        $implement!($array, ops::RangeInclusive<usize>);
        $implement!($array, ops::RangeTo<usize>);
        $implement!($array, ops::RangeToInclusive<usize>);
        $implement!($array, (Bound<usize>, Bound<usize>));
    };
}

macro_rules! index {
    ($array:ty, $range:ty) => {
        impl<T> Index<$range> for $array {
            type Output = [T];

            #[inline]
            fn index(&self, range: $range) -> &[T] {
                View::from(self).into_range(range)
            }
        }
    };
}

macro_rules! index_mut {
    ($array:ty, $range:ty) => {
        impl<T> IndexMut<$range> for $array {
            #[inline]
            fn index_mut(&mut self, range: $range) -> &mut [T] {
                ViewMut::from(self).into_range(range)
            }
        }
    };
}

impl<T> View<'_, T> {
    fn start_upload(self, site: SourceLine) {
        let Some(subarray) = self
            .subarray()
            .filter(|subarray| !subarray.elements.is_empty())
        else {
            return;
        };
        let upload = |device: &'static Context, subarray: &Subarray<'_>, room| {
            let stream = Queue::current().stream(device);
            match stream.and_then(|stream| subarray.upload(stream, room, site, |_, _| Ok(()))) {
                // The loop that needs it will stream it.
                Err(Failure::Full) => {}
                other => device.expect(other),
            }
        };
        let current = Device::current();
        let Ok(Target::Several(group, _)) = current.target() else {
            return (current.started())
                .for_each(|device| upload(device, &subarray, 0..subarray.coherence.len()));
        };
        for (device, offsets) in group.proportions(subarray.elements.len()) {
            let coherence = subarray.coherence;
            let elements = subarray.at(offsets);
            upload(
                device,
                &Subarray {
                    coherence,
                    elements: elements.clone(),
                },
                elements,
            );
        }
        // The loops' own shares differ a little.
        subarray
            .coherence
            .lock()
            .promise(&subarray.elements.clone().into());
    }
}

macro_rules! readable {
    ($($array:ty),*) => {$(
        impl<T> $array {
            /// The number of elements. This moves none.
            #[inline(always)]
            pub fn len(&self) -> usize {
                View::from(self).count()
            }

            /// Whether it has no elements.
            #[inline(always)]
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            /// Queues the upload of what the current device lacks, ahead of the loop that needs it.
            #[track_caller]
            pub fn upload(&self) {
                View::from(self).start_upload(SourceLine::caller());
            }

            /// Queues the download of what the host lacks, ahead of its use there. Unless the array
            /// was made from a [`Pinned`](crate::Pinned), that is finished on return.
            #[track_caller]
            pub fn download(&self) {
                if let Some(subarray) = View::from(self).subarray() {
                    subarray.download(SourceLine::caller());
                }
            }

            /// Lends the elements to CUDA code that reads them.
            ///
            /// # Errors
            ///
            /// If the current device is no GPU or has no room, or this is a view of a plain slice.
            #[track_caller]
            pub fn device_ptr(&self) -> Result<DevicePtr<'_, T>, DeviceError> {
                DevicePtr::new(View::from(self), false, SourceLine::caller())
            }
        }

        impl<T> Deref for $array {
            type Target = [T];

            #[inline]
            #[track_caller]
            fn deref(&self) -> &[T] {
                View::from(self).into_slice()
            }
        }

        impl<T> AsRef<[T]> for $array {
            #[track_caller]
            fn as_ref(&self) -> &[T] {
                self
            }
        }

        impl<T> Index<usize> for $array {
            type Output = T;

            #[inline]
            fn index(&self, index: usize) -> &T {
                View::from(self).into_element(index)
            }
        }

        each_range!(index for $array);

        impl<'s, T> IntoIterator for &'s $array {
            type Item = &'s T;
            type IntoIter = Iter<'s, T>;

            #[inline]
            #[track_caller]
            fn into_iter(self) -> Iter<'s, T> {
                self.iter()
            }
        }

        impl<T: fmt::Debug> fmt::Debug for $array {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                self[..].fmt(formatter)
            }
        }
    )*};
}

readable!(Array<T>, View<'_, T>, ViewMut<'_, T>);

macro_rules! writable {
    ($($array:ty),*) => {$(
        impl<T> $array {
            /// Some of the elements, which stay where they are.
            ///
            /// # Panics
            ///
            /// If the range is out of bounds.
            #[inline]
            #[track_caller]
            pub fn view(&self, range: impl RangeBounds<usize>) -> View<'_, T> {
                View::from(self).narrow(range)
            }

            /// The same, for writing.
            ///
            /// # Panics
            ///
            /// If the range is out of bounds.
            #[inline]
            #[track_caller]
            pub fn view_mut(&mut self, range: impl RangeBounds<usize>) -> ViewMut<'_, T> {
                ViewMut::from(self).narrow(range)
            }

            /// Lends the elements to CUDA code that may write them.
            ///
            /// # Errors
            ///
            /// If the current device is no GPU or has no room, or this is a view of a plain slice.
            #[track_caller]
            pub fn device_ptr_mut(&mut self) -> Result<DevicePtr<'_, T>, DeviceError> {
                DevicePtr::new(ViewMut::from(self).into_view(), true, SourceLine::caller())
            }
        }

        impl<T: Copy> $array {
            /// Sets every element, where the array is.
            #[track_caller]
            pub fn fill(&mut self, value: T) {
                ViewMut::from(self).fill_at(value, SourceLine::caller());
            }

            /// Copies an array, a view or a slice of the same length, where its elements are.
            ///
            /// # Panics
            ///
            /// If the lengths differ.
            #[track_caller]
            pub fn copy_from_slice<'s, S: ?Sized>(&mut self, source: &'s S)
            where
                &'s S: Into<View<'s, T>>,
                T: 's,
            {
                ViewMut::from(self).copy_from(source.into());
            }

            /// The same as [`copy_from_slice`](Self::copy_from_slice).
            #[track_caller]
            pub fn clone_from_slice<'s, S: ?Sized>(&mut self, source: &'s S)
            where
                &'s S: Into<View<'s, T>>,
                T: 's,
            {
                self.copy_from_slice(source);
            }
        }

        impl<T> DerefMut for $array {
            #[inline]
            #[track_caller]
            fn deref_mut(&mut self) -> &mut [T] {
                ViewMut::from(self).into_slice()
            }
        }

        impl<T> AsMut<[T]> for $array {
            #[track_caller]
            fn as_mut(&mut self) -> &mut [T] {
                self
            }
        }

        impl<T> IndexMut<usize> for $array {
            #[inline]
            fn index_mut(&mut self, index: usize) -> &mut T {
                ViewMut::from(self).into_element(index)
            }
        }

        each_range!(index_mut for $array);

        impl<'s, T> IntoIterator for &'s mut $array {
            type Item = &'s mut T;
            type IntoIter = IterMut<'s, T>;

            #[inline]
            #[track_caller]
            fn into_iter(self) -> IterMut<'s, T> {
                self.iter_mut()
            }
        }
    )*};
}

writable!(Array<T>, ViewMut<'_, T>);

impl<'a, T> IntoIterator for View<'a, T> {
    type Item = &'a T;
    type IntoIter = Iter<'a, T>;

    #[inline]
    #[track_caller]
    fn into_iter(self) -> Iter<'a, T> {
        self.into_slice().iter()
    }
}

impl<'a, T> IntoIterator for ViewMut<'a, T> {
    type Item = &'a mut T;
    type IntoIter = IterMut<'a, T>;

    #[inline]
    #[track_caller]
    fn into_iter(self) -> IterMut<'a, T> {
        self.into_slice().iter_mut()
    }
}

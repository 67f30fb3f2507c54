//! A loop's arrays as the host has them.

use crate::coherence::{Coherence, Subarray};
use crate::context::strided::Strided;
use crate::context::{Context, Host};
use hetacc_kernels::frame::RawArray;
use std::alloc::Layout;
use std::marker::PhantomData;
use std::sync::Arc;

/// An array of the host's, without its type. This only describes it: whoever hands it to a call, or binds a
/// coherence state to it, promises that its elements are there.
pub(crate) struct HostArray<'a> {
    pub(crate) first: *mut u8,
    pub(crate) len: usize,
    /// A `Vec`'s elements and its room for more.
    pub(crate) capacity: usize,
    pub(crate) element: Layout,
    pub(crate) is_mutable: bool,
    /// Where its device copies are kept, if they outlast the loop, and its first element's place there.
    pub(crate) coherence: Option<(Arc<Coherence>, usize)>,
    /// Whether the coherence state is a function's and not an `Array`'s.
    pub(crate) is_guarded: bool,
    /// Whether the host is certain to want what the loop writes before another loop does.
    pub(crate) is_wanted_on_host: bool,
    pub(crate) must_be_present: bool,
    /// Where the elements are, if `first` is room for their copy in row-major order.
    pub(crate) strided: Option<Arc<Strided>>,
    pub(crate) borrow: PhantomData<&'a mut [u8]>,
}

impl<'a> HostArray<'a> {
    pub(crate) const EMPTY: Self = HostArray {
        first: std::ptr::dangling_mut(),
        len: 0,
        capacity: 0,
        element: Layout::new::<()>(),
        is_mutable: false,
        coherence: None,
        is_guarded: false,
        is_wanted_on_host: false,
        must_be_present: false,
        strided: None,
        borrow: PhantomData,
    };

    /// The same array, for another share of the loop.
    pub(crate) fn again(&self) -> Self {
        HostArray {
            coherence: self.coherence.clone(),
            strided: self.strided.clone(),
            ..*self
        }
    }

    /// The same array with no copies that outlast the loop, and with its elements at `first`.
    pub(crate) fn detached(&self, first: *mut u8) -> Self {
        self.gather();
        HostArray {
            first,
            strided: None,
            coherence: None,
            is_guarded: false,
            is_wanted_on_host: false,
            must_be_present: false,
            ..*self
        }
    }

    /// The host's side of copies for a device. Only an array with elements is copied.
    pub(crate) fn side_for(&self, device: &'static Context) -> Host {
        assert!(self.len != 0, "an empty array has nothing to copy");
        Host {
            strided: self.uncopied(),
            ..Host::new(device, self.first, self.element.size())
        }
    }

    /// Where the elements are, unless that is at `first`.
    pub(crate) fn uncopied(&self) -> Option<*const Strided> {
        self.strided
            .as_ref()
            .filter(|it| !it.is_copied())
            .map(Arc::as_ptr)
    }

    /// Has the elements be at `first`, for code on the host.
    #[inline]
    pub(crate) fn gather(&self) {
        self.strided.as_ref().inspect(|it| it.make_copy());
    }

    pub(crate) fn bytes(&self) -> usize {
        self.len * self.element.size()
    }

    /// The host's own elements.
    #[inline]
    pub(crate) fn raw(&self) -> RawArray {
        self.gather();
        RawArray {
            origin: self.first,
            len: self.len,
        }
    }

    pub(crate) fn subarray(&self) -> Option<Subarray<'_>> {
        self.coherence.as_ref().map(|(coherence, start)| Subarray {
            coherence,
            elements: *start..start + self.len,
        })
    }
}

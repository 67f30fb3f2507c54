//! What any chain comes to, before it is put together as a loop.

use super::consumers::Consumer;
use super::stages::Stage;
use proc_macro2::{Ident, TokenStream};

pub(super) struct Parts {
    pub(super) header: TokenStream,
    pub(super) stages: Vec<Stage>,
    pub(super) consumer: Consumer,
    /// A variable that all of them may use, and its value.
    pub(super) bound: Option<(Ident, TokenStream)>,
    /// Whether its types keep its iterations apart.
    pub(super) is_independent: bool,
    /// Whether it is one of `ndarray`'s own chains.
    pub(super) has_arrays: bool,
}

impl Parts {
    pub(super) fn new(header: TokenStream, consumer: Consumer) -> Parts {
        Parts {
            header,
            stages: Vec::new(),
            consumer,
            bound: None,
            is_independent: false,
            has_arrays: false,
        }
    }

    pub(super) fn over_arrays(header: TokenStream, consumer: Consumer) -> Parts {
        Parts {
            has_arrays: true,
            ..Parts::new(header, consumer)
        }
    }
}

//! The host's float variables whose values only a device has.
//!
//! Invariant: while a [`DeviceValue`] has a register, its variable has a placeholder that no code of the user's reads.

use crate::context::registers::Register;
use smallvec::SmallVec;
use std::cell::RefCell;
use std::rc::Rc;

/// What stands beside one such variable.
#[derive(Default)]
pub struct DeviceValue(RefCell<Option<Rc<Register>>>);

impl DeviceValue {
    #[inline]
    pub(crate) fn get(&self) -> Option<Rc<Register>> {
        self.0.borrow().clone()
    }

    #[inline]
    pub(crate) fn replace(&self, register: Option<Rc<Register>>) -> Option<Rc<Register>> {
        self.0.replace(register)
    }
}

/// Those that one call of a loop has to do with.
#[derive(Default)]
pub(crate) struct Scalars<'a> {
    /// The inputs whose slots have only a placeholder.
    pub(crate) inputs: SmallVec<[(usize, Rc<Register>); 2]>,
    /// If all its totals may stay on the device, the bits that each variable starts with, and what takes its total.
    pub(crate) totals: Vec<(u64, &'a DeviceValue)>,
}

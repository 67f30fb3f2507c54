//! A module's functions, variables and aliases: their names, linkage and attributes.

use crate::Context;
use crate::api::Ref;
use std::marker::PhantomData;
use std::slice;

pub(crate) const EXTERNAL: u32 = 0;
pub(crate) const LINK_ONCE: u32 = 3;
pub(crate) const INTERNAL: u32 = 8;
pub(crate) const FUNCTION_INDEX: u32 = u32::MAX;
const DEFAULT_VISIBILITY: u32 = 0;

/// A function, variable or alias. Nothing that removes one can run while the module is borrowed.
#[derive(Clone, Copy)]
pub(crate) struct Symbol<'m> {
    pub(crate) context: &'m Context,
    pub(crate) raw: Ref,
    pub(crate) module: PhantomData<&'m ()>,
}

impl Symbol<'_> {
    pub(crate) fn name(self) -> String {
        let mut len = 0;
        // SAFETY: a name has so many bytes, and is copied at once.
        unsafe {
            let first = (self.context.api.GetValueName2)(self.raw, &mut len);
            match len {
                0 => String::new(),
                _ => String::from_utf8_lossy(slice::from_raw_parts(first, len)).into_owned(),
            }
        }
    }

    pub(crate) fn set_name(self, name: &str) {
        // SAFETY: it copies so many bytes of the name.
        unsafe { (self.context.api.SetValueName2)(self.raw, name.as_ptr(), name.len()) };
    }

    pub(crate) fn is_defined(self) -> bool {
        // SAFETY: a symbol is a global value.
        unsafe { (self.context.api.IsDeclaration)(self.raw) == 0 }
    }

    pub(crate) fn linkage(self) -> u32 {
        // SAFETY: a symbol is a global value.
        unsafe { (self.context.api.GetLinkage)(self.raw) }
    }

    pub(crate) fn set_linkage(self, linkage: u32) {
        // SAFETY: a symbol is a global value, and any linkage allows the default visibility.
        unsafe {
            (self.context.api.SetVisibility)(self.raw, DEFAULT_VISIBILITY);
            (self.context.api.SetLinkage)(self.raw, linkage);
        }
    }

    /// # Safety
    ///
    /// It is a function.
    pub(crate) unsafe fn has_attribute(self, name: &str) -> bool {
        // SAFETY: `raw` is a function of a live module, which is what this call takes.
        unsafe {
            !(self.context.api.GetEnumAttributeAtIndex)(self.raw, FUNCTION_INDEX, self.kind(name))
                .is_null()
        }
    }

    /// # Safety
    ///
    /// It is a function, and the attribute takes that value, or takes none and it is 0.
    pub(crate) unsafe fn add_attribute(self, name: &str, value: u64) {
        let api = self.context.api;
        // SAFETY: `raw` is a function of this context, and the attribute takes a value just where one is given.
        unsafe {
            let attribute = (api.CreateEnumAttribute)(self.context.raw, self.kind(name), value);
            (api.AddAttributeAtIndex)(self.raw, FUNCTION_INDEX, attribute);
        }
    }

    /// Also from the calls that name it.
    ///
    /// # Safety
    ///
    /// It is a function.
    pub(crate) unsafe fn remove_attribute(self, name: &str) {
        let api = self.context.api;
        let kind = self.kind(name);
        // SAFETY: by the contract. Only a user that is a call is taken for one, and no use is removed.
        unsafe {
            (api.RemoveEnumAttributeAtIndex)(self.raw, FUNCTION_INDEX, kind);
            let mut next = (api.GetFirstUse)(self.raw);
            while !next.is_null() {
                let call = (api.IsACallInst)((api.GetUser)(next));
                if !call.is_null() {
                    (api.RemoveCallSiteEnumAttribute)(call, FUNCTION_INDEX, kind);
                }
                next = (api.GetNextUse)(next);
            }
        }
    }

    /// The function of each instruction that names it.
    pub(crate) fn users(self) -> Vec<Self> {
        let api = self.context.api;
        let mut users = Vec::new();
        // SAFETY: only a user that is an instruction is taken for one, and each of those is in a function's block.
        unsafe {
            let mut next = (api.GetFirstUse)(self.raw);
            while !next.is_null() {
                let instruction = (api.IsAInstruction)((api.GetUser)(next));
                if !instruction.is_null() {
                    let raw = (api.GetBasicBlockParent)((api.GetInstructionParent)(instruction));
                    users.push(Symbol { raw, ..self });
                }
                next = (api.GetNextUse)(next);
            }
        }
        users
    }

    fn kind(self, attribute: &str) -> u32 {
        // SAFETY: it reads so many bytes of the name.
        unsafe {
            (self.context.api.GetEnumAttributeKindForName)(attribute.as_ptr(), attribute.len())
        }
    }
}

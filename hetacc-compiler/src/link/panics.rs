//! Stands in for the generic functions that start a panic.
//!
//! They are never inlined, so rustc takes an instance from any crate that has one, and leaves it out of the
//! bitcode. That crate may be `std` or anyone's.

use crate::Error;
use crate::captures::Layout;
use crate::ir::{Metadata, Node, node_of};
use hetacc_llvm::Module;
use nvptx_builder::ptx::demangle;
use nvptx_builder::{Builder, Crate};
use std::collections::HashMap;
use std::path::Path;

const ASSERT_FAILED: &str = "core::panicking::assert_failed";
/// What `panic!` calls before edition 2021.
const BEGIN_PANIC: &str = "std::panicking::begin_panic::<&str>";
const PRIMITIVES: &str = "bool char f32 f64 i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize";

pub(crate) struct Panics {
    /// For each symbol, its stand-in's.
    names: HashMap<String, String>,
    bitcode: Vec<u8>,
}

impl Panics {
    /// Those that a module with this text calls. It has no `invoke`.
    pub(crate) fn of(
        module: &Module<'_>,
        text: &str,
        metadata: &Metadata<'_>,
        builder: &Builder,
    ) -> Result<Panics, Error> {
        let is_assertion = |symbol: &String| {
            symbol.contains("assert_failed")
                && demangle(symbol).split("::<").next() == Some(ASSERT_FAILED)
        };
        let assertions = module
            .declarations()
            .into_iter()
            .filter(is_assertion)
            .filter_map(|symbol| {
                let name = format!(
                    "hetacc_assert_failed_{}",
                    compared_type(&symbol, text, metadata)?
                );
                Some((symbol, name))
            });
        let bitcode = builder.bitcode(&Crate::new("panics", Path::new("panics.rs")), &source())?;
        Ok(Panics {
            names: assertions.collect(),
            bitcode,
        })
    }

    pub(super) fn replace(&self, module: &mut Module<'_>) -> Result<(), Error> {
        for (symbol, name) in &self.names {
            module.redirect(|known| known == symbol, name);
        }
        // A dependency that has been linked may call it too.
        module.redirect(
            |symbol| symbol.contains("begin_panic") && demangle(symbol) == BEGIN_PANIC,
            "hetacc_begin_panic",
        );
        Ok(module.link_needed(&self.bitcode, |_| None)?)
    }
}

/// An older symbol does not have its generic arguments, but `assert_eq!` declares a variable of that type.
fn compared_type<'m>(symbol: &str, text: &str, metadata: &'m Metadata<'_>) -> Option<&'m str> {
    let call = text
        .lines()
        .find(|line| line.starts_with(' ') && line.contains(symbol))?;
    let variables = metadata.variables("left_val");
    let mut scopes = std::iter::successors(metadata.node(node_of(call)?)?.node("scope"), |scope| {
        scope.node("scope")
    });
    // A macro's block is seen through a scope that only changes its file.
    let block = |variable: Node<'m>| {
        variable.node("scope").and_then(|scope| {
            if scope.text("discriminator").is_some() {
                scope.node("scope")
            } else {
                Some(scope)
            }
        })
    };
    let variable = scopes.find_map(|scope| {
        variables
            .iter()
            .find(|it| block(**it).is_some_and(|its| its.is(scope)))
    })?;
    let name = Layout(variable.node("type")?).name().strip_prefix('&')?;
    PRIMITIVES
        .split(' ')
        .any(|primitive| primitive == name)
        .then_some(name)
}

fn source() -> String {
    let mut source = String::from(
        "#![no_std]
        #![feature(panic_internals)]
        use core::{fmt, panicking::{AssertKind, assert_failed}};
        /// No other crate has an instance for this.
        #[repr(transparent)]
        struct Shown<T>(T);
        impl<T: fmt::Debug> fmt::Debug for Shown<T> {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result { self.0.fmt(formatter) }
        }
        #[unsafe(no_mangle)] #[track_caller]
        pub fn hetacc_begin_panic(message: &'static str) -> ! { panic!(\"{message}\") }\n",
    );
    for ty in PRIMITIVES.split(' ') {
        source += &format!(
            "#[unsafe(no_mangle)] #[track_caller]
            fn hetacc_assert_failed_{ty}(kind: AssertKind, left: &Shown<{ty}>, right: &Shown<{ty}>, message: Option<fmt::Arguments<'_>>) -> ! {{
                assert_failed(kind, left, right, message)
            }}\n"
        );
    }
    source
}

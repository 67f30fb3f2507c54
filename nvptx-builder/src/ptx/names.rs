//! Names for one kernel's symbols and labels that do not depend on the rest of the crate.

use std::collections::HashMap;

use hetacc_ptx::Function;

use super::{Item, Kind, demangle};

/// By the name that each has in the whole module.
pub(super) struct Names<'a>(HashMap<&'a str, String>);

impl<'a> Names<'a> {
    pub(super) fn new(items: impl Iterator<Item = &'a Item>) -> Self {
        let name = |(number, item): (usize, &'a Item)| (item.name(), stable_name(item, number));
        Names(items.enumerate().map(name).collect())
    }

    pub(super) fn rename_symbol(&self, name: &mut String) {
        if let Some(new) = self.0.get(name.as_str()) {
            name.clone_from(new);
        }
    }

    pub(super) fn rename_in(&self, function: &mut Function) {
        let parameter_prefix = format!("{}_param_", function.name);
        let owner = &self.0[function.name.as_str()];
        let mut prototypes = HashMap::new();
        function.rename(&mut |name| {
            if name.as_bytes()[0] == b'%' {
            } else if let Some(labelled) = name.strip_prefix("$L__BB") {
                // Without the function's number.
                *name = format!("$L__BB{}", labelled.trim_start_matches(char::is_numeric));
            } else if let Some(number) = name.strip_prefix(&parameter_prefix) {
                *name = format!("{owner}_param_{number}");
            } else if name.starts_with("__local_depot") {
                *name = "__local_depot".to_owned();
            } else if name.starts_with("prototype_") {
                let count = prototypes.len();
                let number = prototypes.entry(name.clone()).or_insert(count);
                *name = format!("prototype_{number}");
            } else {
                self.rename_symbol(name);
            }
        });
    }
}

/// Names that the compiler made up hold hashes and counts of the whole crate.
fn stable_name(item: &Item, number: usize) -> String {
    if item.kind == Kind::Entry {
        return "kernel".to_owned();
    }
    let path = demangle(item.name());
    if path == item.name()
        && !["alloc_", "vtable", "__unnamed", "switch_"]
            .iter()
            .any(|prefix| path.starts_with(prefix))
    {
        return path;
    }
    if item.kind == Kind::Variable {
        return format!("data_{number}");
    }
    let outside_arguments = path.split("::<").next().unwrap_or(&path);
    let last = outside_arguments.rsplit("::").next().unwrap_or(&path);
    let word: String = last
        .chars()
        .filter(|&letter| letter.is_ascii_alphabetic() || letter == '_')
        .collect();
    format!("fn_{word}_{number}")
}

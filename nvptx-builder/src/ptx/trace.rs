//! Finds the source lines by which a kernel reaches a symbol.

use std::collections::{HashMap, VecDeque};

use hetacc_ptx::{Statement, for_each_statement};

use super::Module;

/// A place in the source.
#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    /// The file, after any remapping of paths.
    pub file: String,
    /// The line, from 1.
    pub line: usize,
    /// The column, from 1.
    pub column: usize,
}

impl Module {
    /// The flags with which a crate must be compiled for [`Module::trace`] to see its lines.
    pub const TRACE_FLAGS: [&str; 3] = [
        "-Cdebuginfo=line-tables-only",
        "-Zinline-mir=no",
        "-Zinline-llvm=no",
    ];

    /// The calls on a shortest way from `entry` to a symbol that `is_goal` accepts, in order.
    pub fn trace(&self, entry: &str, is_goal: impl Fn(&str) -> bool) -> Vec<Place> {
        let mut caller_of = HashMap::new();
        let mut queue: VecDeque<usize> = self.by_name.get(entry).copied().into_iter().collect();
        let start = queue.front().copied();
        while let Some(mut index) = queue.pop_front() {
            let item = &self.items[index];
            if is_goal(item.name()) {
                let mut places = Vec::new();
                while let Some(&caller) = caller_of.get(&index) {
                    places.extend(self.first_mention(caller, index));
                    index = caller;
                }
                places.reverse();
                return places;
            }
            for &next in item.calls.iter().chain(&item.addresses) {
                if Some(next) != start && !caller_of.contains_key(&next) {
                    caller_of.insert(next, index);
                    queue.push_back(next);
                }
            }
        }
        Vec::new()
    }

    fn first_mention(&self, caller: usize, callee: usize) -> Option<Place> {
        let (mut latest, mut first) = (None, None);
        for_each_statement(
            self.items[caller].body(),
            &mut |statement| match statement {
                // Line zero is code that belongs to no line.
                Statement::Location(place) if place[1] != 0 => latest = Some(*place),
                Statement::Instruction(instruction) => instruction.for_each_name(&mut |name| {
                    if name == self.items[callee].name() {
                        first.get_or_insert(latest);
                    }
                }),
                _ => {}
            },
        );
        let [file, line, column] = first??;
        Some(Place {
            file: self.files.get(&file)?.clone(),
            line,
            column: column.max(1),
        })
    }
}

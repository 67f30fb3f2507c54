//! Reads attributes, and decides `cfg`s.

use std::collections::HashSet;

use super::{File, Tokens};

/// The configuration options that are set.
#[derive(Debug, Default)]
pub(crate) struct Cfgs(HashSet<(String, Option<String>)>);

/// A run of attributes.
#[derive(Default)]
pub(super) struct Attributes {
    /// The contents of those that apply, other than `cfg`s.
    pub(super) active: Vec<Tokens>,
    /// A `cfg` among them is false.
    pub(super) disabled: bool,
    /// The first token after them.
    pub(super) end: usize,
}

impl Cfgs {
    /// From options as rustc spells them: `unix` or `feature="std"`.
    pub(crate) fn new<'a>(options: impl IntoIterator<Item = &'a str>) -> Cfgs {
        let parse = |option: &str| match option.split_once('=') {
            Some((name, value)) => (
                name.trim().into(),
                Some(value.trim().trim_matches('"').into()),
            ),
            None => (option.trim().into(), None),
        };
        Cfgs(options.into_iter().map(parse).collect())
    }

    fn holds(&self, file: &File, predicate: &Tokens) -> bool {
        let start = predicate.start;
        let operands = || file.arguments(start + 1).into_iter();
        match (file.at(start), file.at(start + 1)) {
            ("all", "(") => operands().all(|operand| self.holds(file, &operand)),
            ("any", "(") => operands().any(|operand| self.holds(file, &operand)),
            ("not", "(") => !operands().any(|operand| self.holds(file, &operand)),
            ("true", _) => true,
            (name, "=") => self.0.contains(&(name.into(), file.string(start + 2))),
            (name, _) => self.0.contains(&(name.into(), None)),
        }
    }

    /// rustc adds the device's own options to those that it is given. So each test of the platform
    /// that must fail gets a name in capitals, which no option has, and which moves no token.
    pub(super) fn hide_other_platforms(&self, file: &mut File) {
        let tests = (0..file.tokens.len())
            .filter(|&index| matches!(file.at(index), "cfg" | "cfg_attr" | "cfg_select"));
        let options =
            tests.flat_map(|index| file.inside(index + 1 + usize::from(file.at(index + 1) == "!")));
        let is_platform = |name: &str| name == "panic" || name.starts_with("target_");
        let failing: Vec<_> = options
            .filter(|&name| {
                is_platform(file.at(name))
                    && file.at(name + 1) == "="
                    && file.string(name + 2).is_some()
                    && !self.holds(file, &(name..name + 3))
            })
            .collect();
        for name in failing {
            let token = &file.tokens[name];
            file.text[token.start..token.end].make_ascii_uppercase();
        }
    }

    /// The attributes `#[..]` that start at a token.
    pub(super) fn outer(&self, file: &File, start: usize) -> Attributes {
        self.run(file, start, &["#", "["])
    }

    /// The attributes `#![..]` that start at a token.
    pub(super) fn inner(&self, file: &File, start: usize) -> Attributes {
        self.run(file, start, &["#", "!", "["])
    }

    fn run(&self, file: &File, start: usize, opening: &[&str]) -> Attributes {
        let mut found = Attributes {
            end: start,
            ..Attributes::default()
        };
        while opening
            .iter()
            .enumerate()
            .all(|(offset, &text)| file.at(found.end + offset) == text)
        {
            let bracket = found.end + opening.len() - 1;
            self.add(file, file.inside(bracket), &mut found);
            found.end = file.after(bracket);
        }
        found
    }

    fn add(&self, file: &File, contents: Tokens, found: &mut Attributes) {
        let name = file.at(contents.start);
        if name != "cfg" && name != "cfg_attr" {
            return found.active.push(contents);
        }
        let mut arguments = file.arguments(contents.start + 1).into_iter();
        if arguments
            .next()
            .is_some_and(|predicate| self.holds(file, &predicate))
        {
            arguments.for_each(|attribute| self.add(file, attribute, found));
        } else if name == "cfg" {
            found.disabled = true;
        }
    }
}

impl File {
    /// The last segment of the path that starts at a token, and the index after the path.
    pub(crate) fn path_end(&self, start: usize) -> (&str, usize) {
        let mut last = start + usize::from(self.at(start) == "::");
        while self.at(last + 1) == "::" && self.word(last + 2).is_some() {
            last += 2;
        }
        (self.word(last).unwrap_or(""), last + 1)
    }

    /// Whether the device needs an attribute that the compiler itself understands. `None` for any
    /// other, which belongs to a macro.
    pub(crate) fn builtin_attribute(&self, attribute: &Tokens) -> Option<bool> {
        match self.at(attribute.start) {
            "inline"
            | "cold"
            | "track_caller"
            | "repr"
            | "non_exhaustive"
            | "path"
            | "macro_use"
            | "macro_export"
            | "default"
            | "no_implicit_prelude"
            | "no_std"
            | "feature"
            | "recursion_limit"
            | "type_length_limit"
            | "target_feature" => Some(true),
            "doc"
            | "allow"
            | "expect"
            | "warn"
            | "deny"
            | "forbid"
            | "must_use"
            | "deprecated"
            | "test"
            | "bench"
            | "ignore"
            | "should_panic"
            | "unsafe"
            | "no_mangle"
            | "export_name"
            | "link"
            | "link_section"
            | "used"
            | "global_allocator"
            | "panic_handler"
            | "rustfmt"
            | "clippy"
            | "diagnostic"
            | "automatically_derived"
            | "derive" => Some(false),
            _ => None,
        }
    }
}

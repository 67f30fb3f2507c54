//! Says in plain words why something cannot run on the device.

use std::collections::BTreeSet;

use nvptx_builder::Diagnostic;
use nvptx_builder::ptx::Defect;
use serde::{Deserialize, Serialize};

use crate::Refusal;
use crate::source::words_in;

const PRINTING: [&str; 5] = ["println", "print", "eprintln", "eprint", "dbg"];
const ALLOCATING: [&str; 5] = ["HashMap", "HashSet", "format", "vec", "hash_map"];
/// rustc's codes for a name or a method that it cannot find.
const UNRESOLVED: [&str; 9] = [
    "E0405", "E0412", "E0422", "E0425", "E0432", "E0433", "E0531", "E0532", "E0599",
];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Reason {
    pub(crate) message: String,
    pub(crate) help: Option<String>,
    /// The names that the error is about. One may be an item that failed first, or an absent crate.
    pub(crate) culprits: BTreeSet<String>,
    /// Whether it could be for lack of something that an import brings in unnamed.
    pub(crate) is_unresolved: bool,
}

/// An item that does not compile for the device, or an error in a marked function.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Cause {
    /// The names under which other code would miss it.
    pub(crate) names: Vec<String>,
    /// What a kernel that runs its stub leaves undefined.
    pub(crate) symbol: String,
    /// Whether code that names it fails to compile.
    pub(crate) breaks_users: bool,
    pub(crate) is_import: bool,
    pub(crate) is_marked: bool,
    pub(crate) is_published: bool,
    pub(crate) file: String,
    pub(crate) line: usize,
    pub(crate) column: usize,
    pub(crate) reason: Reason,
}

impl Reason {
    pub(crate) fn new(message: impl Into<String>, help: &str) -> Reason {
        Reason {
            message: message.into(),
            help: Some(help.into()),
            ..Reason::default()
        }
    }

    /// See [`Refusal::help`].
    pub(crate) fn without_help(message: String) -> Reason {
        Reason {
            message,
            ..Reason::default()
        }
    }

    pub(crate) fn marked_function() -> Reason {
        let help = "if this is a time-step loop, mark it `#[offload(data)]`: \
                    it then runs on the host, and its arrays stay on the device";
        Reason::new("the loop calls a marked function", help)
    }

    /// A symbol that is no stub's. The stand-in for `std` leaves some undefined on purpose.
    /// One that the user's source does not spell may be the compiler's own doing.
    pub(crate) fn undefined(symbol: &str, is_spelled: bool) -> Reason {
        let message = Defect::Undefined(vec![symbol.to_owned()]).to_string();
        match symbol {
            "hetacc_allocate" => Reason::new(
                "this allocates, and the device has no heap",
                "use a fixed array, or allocate before the loop",
            ),
            "hetacc_compare_addresses" => Reason::new(
                "this compares addresses, and the device works on copies",
                "compare the elements' indices instead",
            ),
            _ if is_spelled => Reason::new(
                message,
                "the device can run only Rust code whose source is part of the build",
            ),
            _ => Reason::without_help(message),
        }
    }

    /// `source` is the text that the error points at, and `line` the line that it starts on.
    pub(super) fn from_error(error: &Diagnostic, source: &str, line: &str) -> Reason {
        let label = error
            .spans
            .iter()
            .filter(|span| span.is_primary)
            .find_map(|span| span.label.as_deref());
        let said = format!("{} {}", error.message, label.unwrap_or(""));
        let quoted = |text: &str| -> Vec<String> {
            text.split('`')
                .skip(1)
                .step_by(2)
                .flat_map(words_in)
                .map(str::to_owned)
                .collect()
        };
        let mut culprits: BTreeSet<String> = quoted(&said).into_iter().collect();
        let calls = error
            .spans
            .iter()
            .flat_map(|span| span.backtrace())
            .filter_map(|span| span.expansion.as_ref());
        let mut macros: Vec<&str> = calls
            .filter_map(|call| words_in(&call.macro_decl_name).last())
            .collect();
        macros.extend(
            error
                .message
                .strip_prefix("cannot find macro")
                .and_then(|rest| words_in(rest).next()),
        );
        let on_host = "do this on the host, before or after the loop";
        if let Some(name) = macros.iter().rev().find(|name| PRINTING.contains(name)) {
            return Reason::new(format!("`{name}!` needs an operating system"), on_host);
        }
        if macros.contains(&"thread_local") {
            return Reason::new(
                "the device has no thread-local storage",
                "read it before the loop, and pass the value in",
            );
        }
        if said.contains("`Unchanging`") {
            let help =
                "read it before the loop and pass the value in, or use `reduction` or `atomic`";
            return Reason::new("a mutable static is not shared with the device", help);
        }
        if said.contains("in `std`")
            || said.contains("crate `std`")
            || said.contains("unresolved import `std::")
            // `core` has these modules too, with less in them.
            || ["time", "sync", "collections", "net"].iter().any(|module| said.contains(&format!("in `{module}`")) && line.contains(&format!("std::{module}::")))
        {
            let missing = words_in(source).last().unwrap_or("");
            let need = if ALLOCATING.contains(&missing) {
                "a heap"
            } else {
                "an operating system"
            };
            let source = source
                .trim_start_matches("std::")
                .split(" as ")
                .next()
                .unwrap_or("");
            return Reason::new(
                format!("`{source}` is a part of `std` that needs {need}"),
                on_host,
            );
        }
        let is_about_poison = error
            .rendered
            .as_ref()
            .is_some_and(|text| text.contains("HostOnly"));
        culprits.extend(
            words_in(if is_about_poison {
                line
            } else {
                source.lines().next().unwrap_or("")
            })
            .map(str::to_owned),
        );
        if matches!(error.code(), Some("E0277" | "E0369")) {
            culprits.extend(
                error
                    .children
                    .iter()
                    .take(1)
                    .flat_map(|note| quoted(&note.message)),
            );
        }
        let is_unresolved = error.code().is_some_and(|code| UNRESOLVED.contains(&code))
            || error.message.starts_with("cannot find");
        let message = label.map_or(error.message.clone(), |label| {
            format!("{} ({label})", error.message)
        });
        Reason {
            message,
            help: None,
            culprits,
            is_unresolved,
        }
    }
}

/// All the causes of one build.
pub(crate) struct Causes(pub(crate) Vec<Cause>);

impl Causes {
    pub(crate) fn of_symbol(&self, symbol: &str) -> Option<&Cause> {
        self.0.iter().find(|cause| cause.symbol == symbol)
    }

    /// `first`, and the failures that it may follow from, nearest first.
    pub(crate) fn behind<'a>(&'a self, first: &'a Cause) -> Vec<&'a Cause> {
        let (mut found, mut next) = (vec![first], 0);
        while let Some(&cause) = found.get(next) {
            next += 1;
            let mut named: Vec<_> = self.0.iter().filter(|other| other.breaks_users).collect();
            named.retain(|other| {
                other
                    .names
                    .iter()
                    .any(|name| cause.reason.culprits.contains(name))
            });
            named.retain(|other| !found.iter().any(|known| std::ptr::eq(*known, *other)));
            named.sort_by_key(|other| other.file != cause.file);
            found.extend(named);
        }
        found
    }

    /// Points at `cause`, and gives the reason of the failure that it follows from.
    pub(crate) fn refusal(&self, cause: &Cause) -> Refusal {
        let chain = self.behind(cause);
        let root = chain
            .iter()
            .find(|it| it.reason.help.is_some())
            .or(chain.last())
            .unwrap_or(&cause);
        let subject = |it: &Cause| {
            it.names
                .first()
                .filter(|name| !name.is_empty() && !it.is_marked)
                .map(|name| format!("`{name}`"))
        };
        let mut message = root.reason.message.clone();
        if !std::ptr::eq(*root, cause) {
            message = format!("{message} ({}:{})", root.file, root.line);
            let used = chain[1]
                .names
                .iter()
                .find(|name| cause.reason.culprits.contains(*name));
            message = used.map_or(message.clone(), |name| {
                format!("`{name}` exists only on the host: {message}")
            });
        }
        if let Some(function) = subject(cause) {
            message = format!("in {function}, {message}");
        } else if cause.is_marked {
            message = format!("{message}, `{}`", cause.names.concat());
        }
        let (file, line, column, help) = (
            cause.file.clone(),
            cause.line,
            cause.column,
            root.reason.help.clone(),
        );
        Refusal {
            file,
            line,
            column,
            message,
            help,
            called_from: None,
        }
    }
}

//! rustc's JSON diagnostics.

use std::fmt;

use serde::Deserialize;

/// One message of rustc's.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Diagnostic {
    /// Its first line.
    pub message: String,
    /// `error`, `warning`, `note` or `help`.
    pub level: String,
    /// The places that it points at.
    pub spans: Vec<Span>,
    /// Its notes and helps.
    pub children: Vec<Diagnostic>,
    /// The text that rustc would have printed.
    pub rendered: Option<String>,
    code: Option<Code>,
}

#[derive(Clone, Debug, Deserialize)]
struct Code {
    code: String,
}

/// A stretch of source text.
#[derive(Clone, Debug, Deserialize)]
pub struct Span {
    /// The file, as rustc opened it.
    pub file_name: String,
    /// Where it starts in the file.
    pub byte_start: usize,
    /// Where it ends in the file.
    pub byte_end: usize,
    /// Its first line, from 1.
    pub line_start: usize,
    /// Its first column, in characters from 1.
    pub column_start: usize,
    /// Whether the message is about this place, rather than only mentioning it.
    pub is_primary: bool,
    /// The words beside it.
    pub label: Option<String>,
    /// The macro call that produced it.
    pub expansion: Option<Box<Expansion>>,
}

/// A macro call.
#[derive(Clone, Debug, Deserialize)]
pub struct Expansion {
    /// Where the macro was called.
    pub span: Span,
    /// The macro, such as `vec!` or `#[derive(Clone)]`.
    pub macro_decl_name: String,
}

impl Diagnostic {
    /// The errors in the output of a rustc that failed. There is at least one: what is not JSON,
    /// such as a failure of LLVM, becomes an error without a span.
    pub fn errors(stderr: &str) -> Vec<Diagnostic> {
        let mut errors = Vec::<Diagnostic>::new();
        let mut plain = Vec::new();
        for line in stderr.lines() {
            match serde_json::from_str::<Diagnostic>(line) {
                Ok(found) if found.message.starts_with("aborting due to") => {}
                Ok(found) if found.level.starts_with("error") => errors.push(found),
                // An error in an instance of a generic function is followed by where that was used.
                Ok(found) if found.level == "note" => errors
                    .last_mut()
                    .into_iter()
                    .for_each(|error| error.children.push(found.clone())),
                Ok(_) => {}
                Err(_) => plain.push(line),
            }
        }
        if errors.is_empty() {
            let message = if plain.is_empty() {
                "rustc was killed".into()
            } else {
                plain.join("\n")
            };
            errors.push(Diagnostic {
                message,
                level: "error".into(),
                ..Diagnostic::default()
            });
        }
        errors
    }

    /// Its code, such as `E0599`.
    pub fn code(&self) -> Option<&str> {
        self.code.as_ref().map(|code| code.code.as_str())
    }
}

impl Span {
    /// This span, then the macro calls that produced it, from the innermost to the outermost.
    pub fn backtrace(&self) -> impl Iterator<Item = &Span> {
        std::iter::successors(Some(self), |span| {
            span.expansion.as_ref().map(|call| &call.span)
        })
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.rendered.as_ref().unwrap_or(&self.message).trim_end())
    }
}

//! What keeps a request from having kernels, and which of the user's lines that is about.

use nvptx_builder::ptx::{Defect, Module, Place};

use crate::mirror::explain::{Cause, Causes, Reason};
use crate::source::File;
use crate::{Refusal, Request};

/// Why one request has no kernels.
pub(super) enum Problem {
    /// It does not compile.
    Error(Box<Cause>),
    /// The entry of this name compiles, but cannot be run.
    Defect(String, Defect),
}

impl Problem {
    pub(super) fn causes<'a>(&'a self, causes: &'a Causes) -> Vec<&'a Cause> {
        match self {
            Problem::Error(cause) => vec![cause],
            Problem::Defect(_, Defect::Undefined(symbols)) => symbols
                .iter()
                .filter_map(|symbol| causes.of_symbol(symbol))
                .collect(),
            Problem::Defect(..) => Vec::new(),
        }
    }
}

/// Turns one request's problems into refusals.
pub(super) struct Explainer<'a> {
    pub(super) request: &'a Request,
    pub(super) causes: &'a Causes,
    pub(super) traced: &'a Module,
    /// The user's files.
    pub(super) files: &'a [&'a File],
}

impl Explainer<'_> {
    pub(super) fn refusals(&self, problems: &[Problem]) -> Vec<Refusal> {
        let mut refusals: Vec<Refusal> = Vec::new();
        for problem in problems {
            let found = match problem {
                Problem::Error(cause) => vec![self.causes.refusal(cause)],
                Problem::Defect(entry, Defect::Undefined(symbols)) => symbols
                    .iter()
                    .map(|symbol| self.undefined(entry, symbol))
                    .collect(),
                Problem::Defect(entry, defect @ Defect::Recursion(symbol)) => {
                    let name = nvptx_builder::ptx::demangle(symbol);
                    let way = self.way(entry, |other| nvptx_builder::ptx::demangle(other) == name);
                    vec![self.at_end_of(
                        &way,
                        Reason::new(
                            defect.to_string(),
                            "write it as a loop, with a fixed array for a stack",
                        ),
                    )]
                }
                Problem::Defect(_, defect) => {
                    vec![self.at_end_of(&[], Reason::without_help(defect.to_string()))]
                }
            };
            // A function has several entries, which mostly fail alike.
            for refusal in found {
                if !refusals
                    .iter()
                    .any(|known| (&known.message, known.line) == (&refusal.message, refusal.line))
                {
                    refusals.push(refusal);
                }
            }
        }
        refusals
    }

    fn undefined(&self, entry: &str, symbol: &str) -> Refusal {
        let way = self.way(entry, |other| other == symbol);
        match self.causes.of_symbol(symbol) {
            Some(cause) => {
                let refusal = self.causes.refusal(cause);
                // The last step of the way is inside the stub.
                let calls = if cause.is_published {
                    &way[..]
                } else {
                    &way[..way.len().saturating_sub(1)]
                };
                let reason = Reason {
                    message: refusal.message.clone(),
                    help: refusal.help.clone(),
                    ..Reason::default()
                };
                let at_call = self.at_end_of(calls, reason);
                if cause.is_published || cause.is_marked {
                    at_call
                } else {
                    Refusal {
                        called_from: at_call.called_from,
                        ..refusal
                    }
                }
            }
            None => {
                let is_spelled = self.files.iter().any(|file| file.text.contains(symbol));
                self.at_end_of(&way, Reason::undefined(symbol, is_spelled))
            }
        }
    }

    /// The calls in the user's files that lead from an entry to a symbol.
    fn way(&self, entry: &str, is_goal: impl Fn(&str) -> bool) -> Vec<Place> {
        let mut way = self.traced.trace(entry, is_goal);
        way.retain(|place| self.files.iter().any(|file| file.shown == place.file));
        way
    }

    fn at_end_of(&self, way: &[Place], reason: Reason) -> Refusal {
        let request = self.request;
        let start = Place {
            file: request.file.clone(),
            line: *request.lines.start(),
            column: 1,
        };
        let Place { file, line, column } = way.last().cloned().unwrap_or(start);
        let own = way
            .iter()
            .rfind(|place| request.overlaps(&place.file, &(place.line..=place.line)));
        Refusal {
            file,
            line,
            column,
            message: reason.message,
            help: reason.help,
            called_from: own.map(|place| (place.line, place.column)),
        }
    }
}

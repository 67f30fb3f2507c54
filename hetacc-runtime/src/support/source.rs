//! Places and names in the user's source, which reports, traces and messages point at.

use std::fmt;
use std::panic::Location;

/// A line of the user's source.
#[derive(Clone, Copy)]
pub(crate) struct SourceLine {
    pub(crate) file: &'static str,
    pub(crate) line: u32,
}

impl From<&'static Location<'static>> for SourceLine {
    fn from(location: &'static Location<'static>) -> SourceLine {
        SourceLine {
            file: location.file(),
            line: location.line(),
        }
    }
}

impl SourceLine {
    #[track_caller]
    pub(crate) fn caller() -> SourceLine {
        Location::caller().into()
    }
}

impl fmt::Display for SourceLine {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.file, self.line)
    }
}

/// What a report calls an array.
#[derive(Clone, Copy, Default)]
pub(crate) struct Label {
    pub(crate) name: Option<&'static str>,
    pub(crate) site: Option<SourceLine>,
}

impl Label {
    pub(crate) const UNNAMED: &str = "array";

    /// Fills in what it lacks.
    pub(crate) fn complete(&mut self, other: Label) {
        (self.name, self.site) = (self.name.or(other.name), self.site.or(other.site));
    }
}

use std::path::{Path, PathBuf};
use std::{fmt, io};

use crate::Diagnostic;

/// Why there is no PTX.
#[derive(Debug)]
pub enum Error {
    /// The device toolchain is not installed.
    Missing {
        /// What is absent or unusable.
        what: String,
        /// The command that fixes it.
        command: String,
        /// A file whose appearance would fix it, for a build to watch.
        path: PathBuf,
    },
    /// rustc rejected a crate.
    Rejected {
        /// The crate's name.
        name: String,
        /// Its errors. One without a span stands for a failure of LLVM or a crash.
        errors: Vec<Diagnostic>,
    },
    /// A file or a program could not be used.
    Io {
        /// The file or program.
        path: PathBuf,
        /// What the operating system said.
        source: io::Error,
    },
    /// An input that cannot be understood.
    Invalid(String),
}

impl Error {
    /// For `map_err`: says which file an I/O error is about.
    pub fn at(path: &Path) -> impl FnOnce(io::Error) -> Error + '_ {
        move |source| Error::Io {
            path: path.to_owned(),
            source,
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Error::Missing { what, command, .. } => write!(f, "{what}; run `{command}`"),
            Error::Rejected { name, errors } => {
                write!(f, "rustc could not compile `{name}`:")?;
                errors
                    .iter()
                    .take(10)
                    .try_for_each(|error| write!(f, "\n{error}"))
            }
            Error::Io { path, source } => write!(f, "{}: {source}", path.display()),
            Error::Invalid(message) => f.write_str(message),
        }
    }
}

impl std::error::Error for Error {}

//! The driver's handles and its errors.

use crate::Fault;

/// An error that a correct program may get, by NVIDIA's number for it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs, reason = "they are NVIDIA's words")]
pub enum Code {
    InvalidValue = 1,
    OutOfMemory = 2,
    NoDevice = 100,
    InvalidDevice = 101,
    PeerAccessUnsupported = 217,
    NotFound = 500,
    NotReady = 600,
    PeerAccessAlreadyEnabled = 704,
    HostMemoryAlreadyRegistered = 712,
    HostMemoryNotRegistered = 713,
}

/// Why a call failed.
#[derive(Clone, Debug)]
pub enum Error {
    /// The program is told.
    Code(Code),
    /// The program is stopped.
    Fault(Fault),
}

impl From<Code> for Error {
    fn from(code: Code) -> Error {
        Error::Code(code)
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Error {
        Error::Fault(fault)
    }
}

/// A handle's kind is above so many bits of index, so that one is not mistaken for another.
const INDEX_BITS: u32 = 32;

macro_rules! handles {
    ($($(#[$about:meta])* $name:ident = $kind:literal;)*) => {$(
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq)]
        #[repr(transparent)]
        pub struct $name(u64);

        impl $name {
            pub(super) fn new(index: usize) -> Self {
                Self($kind << INDEX_BITS | index as u64)
            }

            /// Its index, if it is one of the `count` that there are.
            pub(super) fn index(self, count: usize) -> Result<usize, Fault> {
                match self.0 ^ $kind << INDEX_BITS {
                    index if index < count as u64 => Ok(index as usize),
                    _ => crate::fault::fail!(Misuse, "{:#x} is no {}", self.0, stringify!($name)),
                }
            }
        }
    )*};
}

handles! {
    /// A device's primary context.
    Context = 1;
    /// A queue of work. There is no default stream.
    Stream = 2;
    /// A point in a stream.
    Event = 3;
    /// A loaded module.
    Module = 4;
    /// A kernel.
    Function = 5;
    /// A device's pool of memory.
    Pool = 6;
    /// A graph, or an executable one.
    Graph = 7;
    /// A kernel in a graph.
    Node = 8;
}

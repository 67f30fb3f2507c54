//! What the simulator stops for.

use std::fmt;

/// Something that no correct program does.
#[derive(Clone, Debug)]
pub struct Fault(Box<(Kind, String)>);

/// The sort of a [`Fault`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// PTX or a call that is invalid, or that the simulator does not know.
    Unknown,
    /// An access outside all that its thread or its copy may use.
    OutOfBounds,
    /// An access at an address that is no multiple of its size.
    Misaligned,
    /// A use of memory that nothing wrote.
    Uninitialised,
    /// Two accesses in no order, of which one writes.
    Race,
    /// Threads that wait for ever, or that meet in a way that PTX leaves undefined.
    Synchronisation,
    /// A `trap`, a call of what is no function, or a stack that overflows.
    Trap,
    /// A call that breaks one of the driver's rules.
    Misuse,
    /// A wrong value in one of the simulator's variables.
    Setting,
}

impl Fault {
    #[cold]
    pub(crate) fn new(kind: Kind, message: impl fmt::Display) -> Fault {
        Fault(Box::new((kind, message.to_string())))
    }

    /// Its sort.
    pub fn kind(&self) -> Kind {
        self.0.0
    }

    /// Adds a line that says where it happened.
    pub(crate) fn within(mut self, place: impl fmt::Display) -> Fault {
        self.0.1 += &format!("\n  in {place}");
        self
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.kind() {
            Kind::Unknown => "not simulated",
            Kind::OutOfBounds => "out of bounds",
            Kind::Misaligned => "misaligned",
            Kind::Uninitialised => "uninitialised",
            Kind::Race => "race",
            Kind::Synchronisation => "synchronisation",
            Kind::Trap => "trap",
            Kind::Misuse => "misuse of the driver",
            Kind::Setting => "wrong setting",
        };
        write!(f, "{kind}: {}", self.0.1)
    }
}

impl std::error::Error for Fault {}

/// Returns a fault of that kind, with a formatted message.
macro_rules! fail {
    ($kind:ident, $($message:tt)*) => {
        return Err($crate::Fault::new($crate::Kind::$kind, format_args!($($message)*)).into())
    };
}

pub(crate) use fail;

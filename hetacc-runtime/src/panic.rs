//! A panic in an iteration becomes one panic of the thread that called the loop.

use hetacc_kernels::record::{CROWDED, MEETING, OUT_OF_HEAP, OUT_OF_OUTPUT};
use std::any::Any;
use std::cell::Cell;
use std::fmt;
use std::mem::ManuallyDrop;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

/// A panic that ended an iteration.
pub(crate) struct Panic {
    pub(crate) payload: Box<dyn Any + Send>,
    /// `None` where a hook of the user's has already reported it.
    pub(crate) place: Option<PanicLocation>,
}

/// Why a launch was not accepted.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stop {
    /// The host is to run the outermost loop's item with this number.
    At(u64),
    /// A recursion is too deep for its thread.
    OutOfStack,
    /// An iteration needs more than its arena.
    OutOfHeap,
    /// Two iterations use one element of a scatter.
    Meeting,
    /// Too many neighbouring iterations share a counter.
    Crowded,
    /// There is no room for what it prints.
    OutOfOutput,
    Panicked,
}

impl Stop {
    /// What generated code means by this number.
    pub(crate) fn numbered(item: u64) -> Stop {
        match item {
            OUT_OF_HEAP => Stop::OutOfHeap,
            MEETING => Stop::Meeting,
            CROWDED => Stop::Crowded,
            OUT_OF_OUTPUT => Stop::OutOfOutput,
            _ => Stop::At(item),
        }
    }
}

pub(crate) struct PanicLocation {
    pub(crate) file: String,
    pub(crate) line: u32,
    pub(crate) column: u32,
}

/// A panic on its way to being raised again.
pub struct Raised {
    /// Its line, or 0 if that is in another file than the loop.
    pub line: u32,
    pub(crate) panic: Panic,
}

thread_local! {
    static IS_CATCHING: Cell<bool> = const { Cell::new(false) };
    /// With no destructor, it is still there for those of the program's thread-locals.
    static CAUGHT_AT: ManuallyDrop<Cell<Option<PanicLocation>>> = const { ManuallyDrop::new(Cell::new(None)) };
}

/// Runs iterations. Many may panic, and only the lowest is to be heard, so the hook is kept quiet.
pub(crate) fn catch(iterations: impl FnOnce()) -> Result<(), Panic> {
    let was_catching = IS_CATCHING.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(iterations));
    IS_CATCHING.set(was_catching);
    result.map_err(|payload| match payload.downcast::<Panic>() {
        Ok(panic) => *panic,
        Err(payload) => Panic {
            payload,
            place: CAUGHT_AT.with(|place| place.take()),
        },
    })
}

/// Wraps the panic hook, once, so that it passes over the panics inside [`catch`].
pub(crate) fn prepare_to_catch() {
    static WRAPPED: Once = Once::new();
    // Without unwinding the first panic is the last, and the hook cannot change during a panic.
    if cfg!(panic = "abort") || std::thread::panicking() {
        return;
    }
    WRAPPED.call_once(|| {
        let hook = panic::take_hook();
        panic::set_hook(Box::new(move |info| match IS_CATCHING.get() {
            true => CAUGHT_AT.with(|place| place.set(info.location().map(PanicLocation::from))),
            false => hook(info),
        }));
    });
}

impl fmt::Display for Panic {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(message_of(&*self.payload).unwrap_or("(no message)"))?;
        let mut place = self.place.iter();
        place.try_for_each(|at| write!(formatter, "\n  at {}:{}:{}", at.file, at.line, at.column))
    }
}

/// As the standard library words it.
pub(crate) fn out_of_bounds_message(index: u64, len: u64) -> String {
    format!("index out of bounds: the len is {len} but the index is {index}")
}

pub(crate) fn message_of(payload: &dyn Any) -> Option<&str> {
    let literal = payload.downcast_ref::<&'static str>().copied();
    literal.or(payload.downcast_ref::<String>().map(String::as_str))
}

impl From<&panic::Location<'_>> for PanicLocation {
    fn from(location: &panic::Location<'_>) -> PanicLocation {
        PanicLocation {
            file: location.file().to_owned(),
            line: location.line(),
            column: location.column(),
        }
    }
}

/// It ends its iteration as a panic does, and is never raised.
impl From<Stop> for Panic {
    fn from(stop: Stop) -> Panic {
        Panic {
            payload: Box::new(stop),
            place: None,
        }
    }
}

impl Panic {
    pub(crate) fn as_stop(&self) -> Stop {
        self.payload
            .downcast_ref()
            .copied()
            .unwrap_or(Stop::Panicked)
    }

    /// Leaves an iteration for [`catch`], unheard by the panic hook.
    pub(crate) fn unwind(self) -> ! {
        if cfg!(panic = "abort") {
            panic!("{self}");
        }
        panic::resume_unwind(Box::new(self))
    }
}

/// Panics from the caller's line. Rust cannot panic from any other, so where that is not the
/// line of the first panic, as for a helper's, the message ends with the true place.
#[track_caller]
pub fn raise(raised: Raised) -> ! {
    let Panic { payload, place } = raised.panic;
    let literal = payload.downcast_ref::<&'static str>().copied();
    let Some(message) = message_of(&*payload) else {
        panic::resume_unwind(payload)
    };
    match (place, literal) {
        (Some(PanicLocation { file, line, column }), _)
            if raised.line != panic::Location::caller().line() =>
        {
            panic!("{message}\n  at {file}:{line}:{column}")
        }
        (_, Some(literal)) => panic::panic_any(literal),
        (_, None) => panic!("{message}"),
    }
}

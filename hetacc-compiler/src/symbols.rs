//! The names that linking gives to functions which the later stages know.

/// The name that both `core::panicking::panic_bounds_check` and the device's stand-in for it get.
pub(crate) const BOUNDS_PANIC: &str = "hetacc_out_of_bounds";
/// Starts the name of each function that only tells the passes or the analysis something.
pub(crate) const MARKERS: &str = "hetacc.marker.";
/// What an iteration calls that the host is to run. It takes the number of the outermost loop's item.
pub(crate) const STOP: &str = "hetacc_stop";
/// What a thread calls first, if its loop recurses.
pub(crate) const MARK_STACK: &str = "hetacc_mark_stack";
/// What each recursive call starts with.
pub(crate) const CHECK_STACK: &str = "hetacc_check_stack";
/// The marker that starts the body of a marked loop.
pub(crate) const ITERATION: &str = "hetacc.marker.iteration";
/// In a loop that is resumed, the marker that takes an item's number.
pub(crate) const ITEM: &str = "hetacc.marker.item";
/// The one that such a loop comes to after its last item.
pub(crate) const FINISHED: &str = "hetacc.marker.finished";
/// The one that it comes to by any other way out.
pub(crate) const LEAVE: &str = "hetacc.marker.leave";
/// What a full `Vec` calls in a push. It takes that `Vec`'s buffer. Numbers that describe that may follow this name.
pub(crate) const GROW: &str = "hetacc_grow";
/// The marker that gives a word of a sort's operands, by its number.
pub(crate) const OPERAND: &str = "hetacc.marker.operand";
/// The marker that takes the answer about those.
pub(crate) const ANSWER: &str = "hetacc.marker.answer";
/// The marker that takes whether an iteration of a bounding box is one of the loop's.
pub(crate) const DOMAIN: &str = "hetacc.marker.domain";
/// An intrinsic that does nothing. LLVM does not move a store before it into the next block.
pub(crate) const SEPARATOR: &str = "llvm.sideeffect";
/// Part of the symbol of the function that a marked loop is handed to.
pub(crate) const OFFLOAD: &str = "14hetacc_runtime5entry7offload";
/// The static that a library's marked function has inside, by which other crates know it.
pub const MARKED: &str = "__HETACC_MARKED";
/// With a shadow's array, the marker by which a rehearsal takes a unit for its iteration.
pub(crate) const OFFER: &str = "hetacc.marker.offer.";
/// The same for an update of a counter. It also takes the increment.
pub(crate) const RECORD: &str = "hetacc.marker.record.";
/// The same for a read of one. It also takes the counter's first value, and gives what is read.
pub(crate) const FORESEE: &str = "hetacc.marker.foresee.";
/// With a number, the marker that stands for a print. It takes that one's replay, and then its values.
pub(crate) const PRINT: &str = "hetacc.marker.print.";
/// With that number, the function that makes the print from those values.
pub(crate) const REPLAY: &str = "hetacc.replay.";
/// What that calls, for standard output and for standard error.
pub(crate) const PRINTED: [&str; 2] = ["hetacc_printed", "hetacc_eprinted"];

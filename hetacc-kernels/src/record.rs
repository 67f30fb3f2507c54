//! What a GPU tells the host about a panic.

/// The longest file name that a record keeps, in bytes.
pub const FILE_BYTES: usize = 1024;
/// The longest message that a record keeps, in bytes.
pub const MESSAGE_BYTES: usize = 4096;

/// What a stop has in place of its item, if the iteration's arena does not suffice.
pub const OUT_OF_HEAP: u64 = u64::MAX;
/// The same, if it uses an element of a scatter that another iteration does.
pub const MEETING: u64 = u64::MAX - 1;
/// The same, if too many iterations near it share its counter.
pub const CROWDED: u64 = u64::MAX - 2;
/// The same, if there is no room for what it prints.
pub const OUT_OF_OUTPUT: u64 = u64::MAX - 3;

/// A record lies at a multiple of this, so that its address has room for a turn.
pub const RECORD_ALIGN: usize = 256;

/// The lowest iteration that panicked in one launch. All zeros means that none did.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct PanicRecord {
    /// The complement of that iteration's position, so that the greatest wins over zero.
    pub rank: u64,
    /// The [`turn`](crate::frame::Launch::turn) of that launch, once or twice. A launch writes the one at its own parity and reads the other, so that no write of its own can
    /// meet that read.
    pub turns: [u64; 2],
    /// The rank of the panic that the fields below describe.
    pub written_rank: u64,
    /// Its iteration of an inner loop that is spread over lanes.
    pub step: u64,
    /// Held while the fields below are written.
    pub lock: u32,
    /// One of the constants of this type.
    pub kind: u32,
    /// For [`Self::OUT_OF_BOUNDS`], the index and the length. For [`Self::STOPPED`], first the item.
    pub operands: [u64; 2],
    /// The line of the panic.
    pub line: u32,
    /// The column of the panic.
    pub column: u32,
    /// The file of the panic.
    pub file: Text<FILE_BYTES>,
    /// Its message, where the kind has one.
    pub message: Text<MESSAGE_BYTES>,
    /// Unless it is null, a word of the host's that a panic sets, which spares the host a copy.
    /// It is the last field, and the only one that is not cleared.
    pub alarm: *mut u32,
}

impl PanicRecord {
    /// The message is a literal.
    pub const LITERAL: u32 = 1;
    /// The message was formatted.
    pub const FORMATTED: u32 = 2;
    /// An index was out of bounds. The host words it, so that a kernel needs no formatting code.
    pub const OUT_OF_BOUNDS: u32 = 3;
    /// It is no panic, but an iteration that the host is to run.
    pub const STOPPED: u32 = 4;
    /// It is no panic, but a recursion that is too deep.
    pub const OUT_OF_STACK: u32 = 5;
}

/// The start of a string.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Text<const BYTES: usize> {
    /// How many bytes are used.
    pub len: usize,
    /// UTF-8, perhaps cut in the middle of a character.
    pub bytes: [u8; BYTES],
}

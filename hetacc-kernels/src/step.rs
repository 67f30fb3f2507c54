//! The launches that a sort is made of.

/// What one launch does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(u32)]
pub enum Phase {
    /// Sorts each tile.
    #[default]
    Tiles,
    /// Finds, for each tile of the next `Merge`, where it starts in its first run.
    Splits,
    /// Merges each two neighbouring runs.
    Merge,
    /// Panics if equal neighbours differ in their bytes.
    Ties,
    /// Copies the elements.
    Commit,
    /// Counts each digit of each of the key's bytes.
    Histogram,
    /// Moves the elements into the order of one of the key's bytes.
    Scatter,
}

/// One launch of a sort. Its parts are tiles, and count on from those of the last step, so that an earlier
/// step's panic is a lower one.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Step {
    /// What it does.
    pub phase: Phase,
    /// A merge's runs have `1 << level` tiles. For a scatter it is the number of the key's byte.
    pub level: u32,
    /// The elements as they are.
    pub from: *const u8,
    /// Room for them, apart from those.
    pub to: *mut u8,
}

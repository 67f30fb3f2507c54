//! Bytes, and which of them nothing has defined.
//!
//! Correct code copies undefined bytes, as padding or as the payload of a `None`, and compilers compute
//! with them speculatively. So, as in Valgrind's Memcheck, most are followed and not reported at once.
//! Each byte has a value and a *twin*: what it would be, had fresh memory held zeros and not garbage.
//! Instructions run on both, and a branch or an address in which they differ is a fault. What is stored is
//! the XOR of the two, the *difference*, which is zero where a byte is defined.
//!
//! A value that stems from memory that nothing wrote must not become a result either, so it is also a fault
//! to store one in global memory. That would be too strict for the holes in what a kernel has stored.

use std::ops::Range;

/// What fresh memory holds. It is a large negative number, as an integer or a float of any width.
const GARBAGE: u8 = 0xCD;

/// How far from a kernel's store an unwritten byte may be taken for a hole in the value that it stored.
const HOLE_BYTES: usize = 64;

/// Up to eight bytes.
#[derive(Clone, Copy, Default)]
pub(crate) struct Word {
    pub(crate) value: u64,
    pub(crate) difference: u64,
    /// Whether that stems from memory that nothing wrote, and not just from a hole.
    pub(crate) is_unwritten: bool,
}

impl Word {
    pub(crate) const UNWRITTEN: Word = Word {
        is_unwritten: true,
        ..Word::with_twin(u64::from_le_bytes([GARBAGE; 8]), 0)
    };

    pub(crate) const fn with_twin(value: u64, twin: u64) -> Word {
        let difference = value ^ twin;
        Word {
            value,
            difference,
            is_unwritten: false,
        }
    }

    pub(crate) fn twin(self) -> u64 {
        self.value ^ self.difference
    }
}

enum Bytes {
    Owned {
        values: Vec<u8>,
        differences: Vec<u8>,
    },
    /// The program's own memory, which counts as defined.
    Pinned(*mut [u8]),
}

// SAFETY: pinned memory belongs to no thread, and `Region::pinned` has the contract for using it.
unsafe impl Send for Bytes {}

pub(crate) struct Region {
    bytes: Bytes,
    /// For each run of `HOLE_BYTES`, whether a kernel has stored into it.
    has_stores: Vec<bool>,
}

/// A copy of a part of a region.
pub(crate) struct Contents {
    pub(crate) values: Vec<u8>,
    /// `None` if all are defined.
    differences: Option<Vec<u8>>,
}

impl From<Vec<u8>> for Contents {
    fn from(values: Vec<u8>) -> Contents {
        let differences = None;
        Contents {
            values,
            differences,
        }
    }
}

fn read(bytes: &[u8]) -> u64 {
    match *bytes {
        [a] => a.into(),
        [a, b] => u16::from_le_bytes([a, b]).into(),
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        _ => u64::from_le_bytes(bytes.try_into().expect("a word has 1, 2, 4 or 8 bytes")),
    }
}

fn write(bytes: &mut [u8], word: u64) {
    let word = word.to_le_bytes();
    // Constant lengths save a call of `memcpy`.
    match bytes.len() {
        1 => bytes.copy_from_slice(&word[..1]),
        2 => bytes.copy_from_slice(&word[..2]),
        4 => bytes.copy_from_slice(&word[..4]),
        _ => bytes.copy_from_slice(&word),
    }
}

impl Region {
    fn new(bytes: Bytes, len: usize) -> Region {
        let has_stores = vec![false; len.div_ceil(HOLE_BYTES)];
        Region { bytes, has_stores }
    }

    pub(crate) fn defined(values: Vec<u8>) -> Region {
        let len = values.len();
        let differences = vec![0; len];
        let bytes = Bytes::Owned {
            values,
            differences,
        };
        Region::new(bytes, len)
    }

    pub(crate) fn fresh(len: usize) -> Region {
        let mut region = Region::defined(vec![0; len]);
        region.forget(0..len);
        region
    }

    /// # Safety
    ///
    /// The memory stays allocated for as long as the region, and the program leaves alone what
    /// queued work uses.
    pub(crate) unsafe fn pinned(memory: *mut [u8]) -> Region {
        Region::new(Bytes::Pinned(memory), memory.len())
    }

    pub(crate) fn len(&self) -> usize {
        match &self.bytes {
            Bytes::Owned { values, .. } => values.len(),
            Bytes::Pinned(memory) => memory.len(),
        }
    }

    /// The values in `range`, and their differences if it has any.
    #[inline]
    fn planes(&mut self, range: Range<usize>) -> (&mut [u8], Option<&mut [u8]>) {
        match &mut self.bytes {
            Bytes::Owned {
                values,
                differences,
            } => (&mut values[range.clone()], Some(&mut differences[range])),
            Bytes::Pinned(memory) => {
                assert!(range.start <= range.end && range.end <= memory.len());
                // SAFETY: the range is inside the memory, and queued work uses it, so by the contract of
                // `pinned` nothing else does.
                let values = unsafe {
                    std::slice::from_raw_parts_mut(
                        memory.cast::<u8>().add(range.start),
                        range.len(),
                    )
                };
                (values, None)
            }
        }
    }

    #[inline]
    pub(crate) fn load(&mut self, offset: usize, bytes: usize) -> Word {
        let (values, differences) = self.planes(offset..offset + bytes);
        Word {
            value: read(values),
            difference: differences.map_or(0, |differences| read(differences)),
            is_unwritten: false,
        }
    }

    #[inline]
    pub(crate) fn store(&mut self, offset: usize, bytes: usize, word: Word) {
        let (values, differences) = self.planes(offset..offset + bytes);
        write(values, word.value);
        if let Some(differences) = differences {
            write(differences, word.difference);
        }
        self.has_stores[offset / HOLE_BYTES] = true;
    }

    /// Makes those bytes undefined.
    pub(crate) fn forget(&mut self, range: Range<usize>) {
        let (values, differences) = self.planes(range);
        values.fill(GARBAGE);
        differences.unwrap_or_default().fill(GARBAGE);
    }

    /// Whether nothing has written any of those bytes, and they are no hole in what a kernel stored.
    #[inline]
    pub(crate) fn is_unwritten(&mut self, range: Range<usize>) -> bool {
        let run = range.start / HOLE_BYTES;
        let nearby = run.saturating_sub(1)..self.has_stores.len().min(run + 2);
        (self.planes(range).1).is_some_and(|differences| differences.iter().all(|&byte| byte != 0))
            && !self.has_stores[nearby].contains(&true)
    }

    /// The first byte in `range` of which that holds.
    pub(crate) fn first_unwritten(&mut self, range: Range<usize>) -> Option<usize> {
        let differences = self.planes(range.clone()).1?;
        if differences.iter().fold(0, |any, byte| any | byte) == 0 {
            return None;
        }
        range.into_iter().find(|&at| self.is_unwritten(at..at + 1))
    }

    pub(crate) fn contents(&mut self, range: Range<usize>) -> Contents {
        let (values, differences) = self.planes(range);
        Contents {
            values: values.to_vec(),
            differences: differences.map(|differences| differences.to_vec()),
        }
    }

    /// Any undefined bytes among them must be holes, and stay so.
    pub(crate) fn set_contents(&mut self, offset: usize, contents: &Contents) {
        let (values, differences) = self.planes(offset..offset + contents.values.len());
        values.copy_from_slice(&contents.values);
        match (differences, &contents.differences) {
            (None, _) => {}
            (Some(differences), None) => differences.fill(0),
            (Some(differences), Some(copied)) => {
                differences.copy_from_slice(copied);
                for (at, _) in (copied.iter().enumerate()).filter(|(_, byte)| **byte != 0) {
                    self.has_stores[(offset + at) / HOLE_BYTES] = true;
                }
            }
        }
    }

    pub(crate) fn copy_within(&mut self, from: Range<usize>, to: usize) {
        let (values, differences) = self.planes(0..self.len());
        values.copy_within(from.clone(), to);
        if let Some(differences) = differences {
            differences.copy_within(from, to);
        }
    }
}

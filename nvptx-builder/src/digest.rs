use std::path::Path;
use std::time::UNIX_EPOCH;
use std::{fmt, fs};

/// A 128-bit content hash, for cache keys and checksums. It detects accidents, not attacks.
///
/// It is this simple because it runs inside a procedural macro, which cargo does not optimise.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest(u128);

impl Digest {
    /// The digest of `bytes` alone.
    pub fn of(bytes: impl AsRef<[u8]>) -> Digest {
        Digest::default().and(bytes)
    }

    /// Adds one field. Where one field ends and the next starts is part of the result.
    #[must_use]
    pub fn and(self, bytes: impl AsRef<[u8]>) -> Digest {
        let bytes = bytes.as_ref();
        let (words, rest) = bytes.as_chunks::<16>();
        let mut state = mix(self.0, bytes.len() as u128);
        for word in words {
            state = mix(state, u128::from_le_bytes(*word));
        }
        let mut last = [0; 16];
        last[..rest.len()].copy_from_slice(rest);
        Digest(mix(state, u128::from_le_bytes(last)))
    }

    /// Adds a list of fields.
    #[must_use]
    pub fn and_all<T: AsRef<[u8]>>(self, fields: impl IntoIterator<Item = T>) -> Digest {
        fields.into_iter().fold(self, Digest::and).and_number(0)
    }

    /// Adds a number.
    #[must_use]
    pub fn and_number(self, number: u128) -> Digest {
        Digest(mix(!self.0, number))
    }

    /// Adds another digest.
    #[must_use]
    pub fn and_digest(self, other: Digest) -> Digest {
        self.and_number(other.0)
    }

    /// Adds a path's spelling.
    #[must_use]
    pub fn and_path(self, path: &Path) -> Digest {
        self.and(path.as_os_str().as_encoded_bytes())
    }

    /// Adds a file's size and modification time, which stand for contents too large to read.
    #[must_use]
    pub fn and_stamp(self, path: &Path) -> Digest {
        let Ok(file) = fs::metadata(path) else {
            return self.and("absent");
        };
        let time = file
            .modified()
            .ok()
            .and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        self.and_number(file.len().into())
            .and_number(time.unwrap_or_default().as_nanos())
    }
}

/// Every step is invertible, so inputs that differ in one word never collide.
fn mix(state: u128, word: u128) -> u128 {
    const ODD: u128 = 0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835;
    let once = (state ^ word ^ ODD).wrapping_mul(ODD);
    let twice = (once ^ (once >> 67)).wrapping_mul(ODD);
    twice ^ (twice >> 61)
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::Digest;
    use std::collections::HashSet;

    #[test]
    fn field_boundaries_and_padding_count() {
        assert_ne!(Digest::of("ab").and("c"), Digest::of("a").and("bc"));
        assert_ne!(Digest::of("a"), Digest::of("a\0"));
        assert_ne!(
            Digest::of("").and_all(["a"]).and("b"),
            Digest::of("").and_all(["a", "b"])
        );
    }

    #[test]
    fn every_pair_of_flipped_bits_gives_its_own_digest() {
        let mut seen = HashSet::new();
        for first in 0..320 {
            for second in 0..first {
                let mut bytes = [0u8; 40];
                bytes[first / 8] ^= 1 << (first % 8);
                bytes[second / 8] ^= 1 << (second % 8);
                assert!(seen.insert(Digest::of(bytes)));
            }
        }
    }
}

use std::path::Path;
use std::time::UNIX_EPOCH;
use std::{fmt, fs};
use xxhash_rust::xxh3::{xxh3_128, xxh3_128_with_seed};

/// A 128-bit content hash, for cache keys and checksums. It detects accidents, not attacks.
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
        self.mix(0, xxh3_128(bytes.as_ref()))
    }

    /// Adds a list of fields.
    #[must_use]
    pub fn and_all<T: AsRef<[u8]>>(self, fields: impl IntoIterator<Item = T>) -> Digest {
        fields.into_iter().fold(self, Digest::and).and_number(0)
    }

    /// Adds a number.
    #[must_use]
    pub fn and_number(self, number: u128) -> Digest {
        self.mix(1, number)
    }

    /// `kind` tells a number from the hash of some bytes.
    fn mix(self, kind: u64, word: u128) -> Digest {
        Digest(xxh3_128_with_seed(
            [self.0, word].map(u128::to_le_bytes).as_flattened(),
            kind,
        ))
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

/// For values that are not bytes.
impl std::hash::Hasher for Digest {
    fn write(&mut self, bytes: &[u8]) {
        *self = self.and(bytes);
    }

    fn finish(&self) -> u64 {
        self.0 as u64
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::Digest;

    #[test]
    fn field_boundaries_and_padding_count() {
        assert_ne!(Digest::of("ab").and("c"), Digest::of("a").and("bc"));
        assert_ne!(Digest::of("a"), Digest::of("a\0"));
        assert_ne!(
            Digest::of("").and_all(["a"]).and("b"),
            Digest::of("").and_all(["a", "b"])
        );
    }
}

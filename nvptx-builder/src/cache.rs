//! The cache that all projects share. Builds run side by side and get killed, so everything is
//! made in a scratch folder, renamed into place, and checked before it is used.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use std::{env, process};

use crate::{Digest, Error};

const DEFAULT_LIMIT_MB: u64 = 1024;
const MANIFEST: &str = "manifest";
/// Larger files are read again only when their size or time has changed.
const ALWAYS_CHECKED_BYTES: u64 = 64 << 10;
/// Something used this recently may belong to a running build, and is never evicted.
const IN_USE: Duration = Duration::from_secs(3600);
const TRIM_INTERVAL: Duration = Duration::from_secs(600);

/// A folder of build results, found by key.
#[derive(Clone, Debug)]
pub struct Cache {
    root: PathBuf,
    /// A cache that could not be written, which still serves what it has.
    read_only: Option<Box<Cache>>,
    limit_bytes: u64,
}

/// An intact folder in the cache.
#[derive(Clone, Debug)]
pub struct Entry {
    /// Where its files are.
    pub folder: PathBuf,
    /// A digest of their names and contents.
    pub checksum: Digest,
}

/// A private folder that is removed when dropped.
#[derive(Debug)]
pub struct Scratch(PathBuf);

impl Scratch {
    /// The folder.
    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        remove(&self.0);
    }
}

impl Cache {
    /// `HETACC_CACHE_DIR`, or else `hetacc` in the platform's cache folder for this user.
    /// `HETACC_CACHE_LIMIT_MB` sets its size.
    pub fn shared() -> Cache {
        let variable = |name| hetacc_settings::text(name).map(PathBuf::from);
        let platform = if cfg!(windows) {
            variable("LOCALAPPDATA")
        } else if cfg!(target_os = "macos") {
            env::home_dir().map(|home| home.join("Library/Caches"))
        } else {
            variable("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")))
        };
        let root = variable("HETACC_CACHE_DIR")
            .unwrap_or_else(|| platform.unwrap_or_else(env::temp_dir).join("hetacc"));
        let limit = Cache::limit_in_megabytes().ok().flatten();
        Cache::new(
            &root,
            limit.unwrap_or(DEFAULT_LIMIT_MB).saturating_mul(1 << 20),
        )
    }

    /// What `HETACC_CACHE_LIMIT_MB` says.
    pub fn limit_in_megabytes() -> Result<Option<u64>, hetacc_settings::Mistake> {
        hetacc_settings::try_value("HETACC_CACHE_LIMIT_MB", "a whole number", |text| {
            text.parse().ok()
        })
    }

    /// A cache in `root`, which is created on first use.
    pub fn new(root: &Path, limit_bytes: u64) -> Cache {
        Cache {
            root: std::path::absolute(root).unwrap_or_else(|_| root.to_owned()),
            read_only: None,
            limit_bytes,
        }
    }

    /// This cache if it can be written. Otherwise one in `root`, which also serves what this one has.
    #[must_use]
    pub fn or_else_in(self, root: &Path) -> Cache {
        if self.write(Digest::of("is writable"), b"").is_ok() {
            return self;
        }
        let writable = Cache::new(root, self.limit_bytes);
        Cache {
            read_only: Some(Box::new(self)),
            ..writable
        }
    }

    /// The folder that is written to.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The folder that the user knows as the cache, and that set-up tools fill.
    pub(crate) fn shared_root(&self) -> &Path {
        self.read_only.as_deref().unwrap_or(self).root()
    }

    /// The bytes that [`Cache::write`] stored, unless they are gone or damaged.
    pub fn read(&self, key: Digest) -> Option<Vec<u8>> {
        (self.read_here(key)).or_else(|| self.read_only.as_ref()?.read(key))
    }

    fn read_here(&self, key: Digest) -> Option<Vec<u8>> {
        let path = self.place(key);
        let mut bytes = fs::read(&path).ok()?;
        let checksum = bytes.split_off(bytes.len().checked_sub(32)?);
        touch(&path);
        (checksum == Digest::of(&bytes).to_string().as_bytes()).then_some(bytes)
    }

    /// Stores `bytes`, replacing what `key` held.
    pub fn write(&self, key: Digest, bytes: &[u8]) -> Result<(), Error> {
        let file = Scratch(self.unused_name()?);
        let sealed = [bytes, Digest::of(bytes).to_string().as_bytes()].concat();
        fs::write(file.path(), sealed).map_err(Error::at(file.path()))?;
        self.move_in(file.path(), key)
    }

    /// The folder stored under `key`, unless it is gone or damaged.
    pub fn get(&self, key: Digest) -> Option<Entry> {
        (self.get_here(key)).or_else(|| self.read_only.as_ref()?.get(key))
    }

    fn get_here(&self, key: Digest) -> Option<Entry> {
        let folder = self.place(key);
        let manifest = fs::read_to_string(folder.join(MANIFEST)).ok()?;
        let (listing, seal) = manifest.rsplit_once('\n')?;
        let mut checksum = Digest::default();
        for line in listing.lines() {
            let (contents, rest) = line.split_once(' ')?;
            let (stamp, name) = rest.split_once(' ')?;
            let path = folder.join(name);
            let trusted = fs::metadata(&path).ok()?.len() > ALWAYS_CHECKED_BYTES
                && Digest::default().and_stamp(&path).to_string() == stamp;
            if !trusted && Digest::of(fs::read(&path).ok()?).to_string() != contents {
                return None;
            }
            checksum = checksum.and(name).and(contents);
        }
        touch(&folder.join(MANIFEST));
        (Digest::of(listing).to_string() == seal).then_some(Entry { folder, checksum })
    }

    /// The folder stored under `key`. If there is none, `build` fills an empty one, while other
    /// processes that want the same wait for it.
    pub fn get_or_build(
        &self,
        key: Digest,
        build: impl FnOnce(&Path) -> Result<(), Error>,
    ) -> Result<Entry, Error> {
        if let Some(entry) = self.get(key) {
            return Ok(entry);
        }
        let _lock = self.lock(key)?;
        if let Some(entry) = self.get(key) {
            return Ok(entry);
        }
        let scratch = self.scratch()?;
        build(scratch.path())?;
        self.commit(scratch, key)
    }

    /// A new empty folder on the cache's file system.
    pub fn scratch(&self) -> Result<Scratch, Error> {
        let path = self.unused_name()?;
        fs::create_dir(&path).map_err(Error::at(&path))?;
        Ok(Scratch(path))
    }

    /// Waits for the right to build `key`. The operating system frees it if the holder is killed.
    pub(crate) fn lock(&self, key: Digest) -> Result<File, Error> {
        let path = self.folder("scratch")?.join(format!("{key}.lock"));
        let file = File::create(&path).map_err(Error::at(&path))?;
        // On a file system without locks, work is done twice, and the rename picks a winner.
        let _ = file.lock();
        Ok(file)
    }

    pub(crate) fn commit(&self, scratch: Scratch, key: Digest) -> Result<Entry, Error> {
        let mut lines = Vec::new();
        for path in files_under(scratch.path()) {
            let contents = Digest::of(fs::read(&path).map_err(Error::at(&path))?);
            let stamp = Digest::default().and_stamp(&path);
            let name = path.strip_prefix(scratch.path()).unwrap_or(&path).display();
            lines.push(format!("{contents} {stamp} {name}"));
        }
        let listing = lines.join("\n");
        let manifest = scratch.path().join(MANIFEST);
        fs::write(&manifest, format!("{listing}\n{}", Digest::of(&listing)))
            .map_err(Error::at(&manifest))?;
        if let Some(winner) = self.get(key) {
            return Ok(winner);
        }
        remove(&self.place(key));
        let moved = self.move_in(scratch.path(), key);
        self.get(key).ok_or_else(|| {
            let lost = format!(
                "{} was damaged as it was written",
                self.place(key).display()
            );
            moved.err().unwrap_or(Error::Invalid(lost))
        })
    }

    /// Evicts what was used longest ago until the cache fits its limit, and removes what killed
    /// builds left behind. Storing something does this at most every ten minutes.
    pub fn trim(&self) {
        for leftover in children(&self.root.join("scratch")) {
            if age(&leftover) > 24 * IN_USE {
                remove(&leftover);
            }
        }
        let measure = |path: PathBuf| {
            let files = files_under(&path);
            let bytes: u64 = files
                .iter()
                .flat_map(fs::metadata)
                .map(|file| file.len())
                .sum();
            (
                age(&if path.is_dir() {
                    path.join(MANIFEST)
                } else {
                    path.clone()
                }),
                bytes,
                path,
            )
        };
        let mut entries: Vec<_> = children(&self.root.join("entries")).map(measure).collect();
        entries.sort();
        let mut total = 0;
        for (age, bytes, path) in entries {
            total += bytes;
            if total > self.limit_bytes && age > IN_USE {
                remove(&path);
            }
        }
    }

    fn move_in(&self, from: &Path, key: Digest) -> Result<(), Error> {
        self.folder("entries")?;
        fs::rename(from, self.place(key)).map_err(Error::at(from))?;
        let marker = self.root.join("last-trim");
        if age(&marker) > TRIM_INTERVAL && fs::write(&marker, "\n").is_ok() {
            self.trim();
        }
        Ok(())
    }

    fn place(&self, key: Digest) -> PathBuf {
        self.root.join("entries").join(key.to_string())
    }

    fn folder(&self, name: &str) -> Result<PathBuf, Error> {
        let path = self.root.join(name);
        fs::create_dir_all(&path).map_err(Error::at(&path))?;
        Ok(path)
    }

    fn unused_name(&self) -> Result<PathBuf, Error> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        // Containers that share a cache can have equal process numbers.
        let now = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default()
            .as_nanos();
        let count = COUNT.fetch_add(1, Ordering::Relaxed);
        Ok(self
            .folder("scratch")?
            .join(format!("{:x}-{now:x}-{count}", process::id())))
    }
}

/// What is directly in `folder`. Nothing, if it cannot be read.
pub fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|child| child.path())
}

/// The files at or below `path`, in order.
pub(crate) fn files_under(path: &Path) -> Vec<PathBuf> {
    if !path.is_dir() {
        return vec![path.to_owned()];
    }
    let mut files: Vec<_> = children(path)
        .flat_map(|child| files_under(&child))
        .collect();
    files.sort();
    files
}

fn age(path: &Path) -> Duration {
    let modified = fs::metadata(path).and_then(|file| file.modified());
    modified.map_or(Duration::MAX, |time| time.elapsed().unwrap_or_default())
}

/// Records a use. A read-only cache still serves.
fn touch(path: &Path) {
    let _ = File::options()
        .write(true)
        .open(path)
        .and_then(|file| file.set_modified(SystemTime::now()));
}

fn remove(path: &Path) {
    let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
}

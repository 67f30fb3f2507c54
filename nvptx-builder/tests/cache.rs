//! The cache under damage, races and its size limit.

use std::fs::{self, File};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, SystemTime};

use nvptx_builder::{Cache, Digest, Entry, Error};

fn build(cache: &Cache, key: &str, bytes: usize, builds: &AtomicUsize) -> Entry {
    let fill = |folder: &Path| {
        builds.fetch_add(1, Ordering::Relaxed);
        thread::sleep(Duration::from_millis(20));
        fs::write(folder.join("file"), vec![7; bytes]).map_err(Error::at(folder))
    };
    cache.get_or_build(Digest::of(key), fill).unwrap()
}

fn backdate(path: &Path, hours: u64) {
    let file = File::options().write(true).open(path).unwrap();
    file.set_modified(SystemTime::now() - Duration::from_secs(3600 * hours))
        .unwrap();
}

#[test]
fn builds_side_by_side_do_the_work_once() {
    let folder = tempfile::tempdir().unwrap();
    let builds = AtomicUsize::new(0);
    let cache = Cache::new(folder.path(), 1 << 20);
    thread::scope(|scope| {
        (0..4).for_each(|_| drop(scope.spawn(|| build(&cache, "a", 10, &builds))))
    });
    assert_eq!(builds.into_inner(), 1);
}

#[test]
fn damage_means_a_rebuild_and_a_new_time_does_not() {
    let folder = tempfile::tempdir().unwrap();
    let builds = AtomicUsize::new(0);
    let cache = Cache::new(folder.path(), 1 << 30);
    for (key, bytes) in [("small", 10), ("large", 1 << 20)] {
        let entry = build(&cache, key, bytes, &builds);
        let file = entry.folder.join("file");
        backdate(&file, 5);
        assert!(cache.get(Digest::of(key)).is_some());
        let damages: [&dyn Fn() -> std::io::Result<()>; 3] = [
            &|| fs::write(&file, vec![8; bytes]),
            &|| fs::remove_file(&file),
            &|| fs::write(entry.folder.join("manifest"), "\n"),
        ];
        for damage in damages {
            damage().unwrap();
            builds.store(0, Ordering::Relaxed);
            assert_eq!(build(&cache, key, bytes, &builds).checksum, entry.checksum);
            assert_eq!(builds.load(Ordering::Relaxed), 1);
        }
    }
    let key = Digest::of("bytes");
    cache.write(key, b"stored").unwrap();
    assert_eq!(cache.read(key).unwrap(), b"stored");
    let path = folder.path().join("entries").join(key.to_string());
    fs::write(&path, &fs::read(&path).unwrap()[1..]).unwrap();
    assert_eq!(cache.read(key), None);
}

#[test]
fn a_failed_build_leaves_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let cache = Cache::new(folder.path(), 1 << 20);
    assert!(
        cache
            .get_or_build(Digest::of("a"), |_| Err(Error::Invalid("no".into())))
            .is_err()
    );
    assert!(cache.get(Digest::of("a")).is_none());
}

#[test]
fn what_was_used_longest_ago_is_evicted_first() {
    let folder = tempfile::tempdir().unwrap();
    let builds = AtomicUsize::new(0);
    let cache = Cache::new(folder.path(), 25_000);
    let keys = ["oldest but used again", "old", "newer"];
    for (key, hours) in keys.into_iter().zip([9, 8, 7]) {
        backdate(
            &build(&cache, key, 10_000, &builds).folder.join("manifest"),
            hours,
        );
    }
    cache.get(Digest::of(keys[0])).unwrap();
    cache.trim();
    assert_eq!(
        keys.map(|key| cache.get(Digest::of(key)).is_some()),
        [true, false, true]
    );
}

//! Builds and calls the CUDA in `benches/cuda`, which works on the same memory as hetacc's loops.
//!
//! A source's folder is the kind of its baselines.

mod call;
pub(crate) mod nvcc;

use crate::case::Case;
use crate::results::Kind;
use call::Entry;
use hetacc::ViewMut;
use nvcc::Library;
use rayon::prelude::*;
use std::ffi::{CString, c_void};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

pub(crate) use call::Arguments;

const KINDS: [Kind; 4] = [Kind::Plain, Kind::Tuned, Kind::Library, Kind::Ceiling];

fn files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    fs::read_dir(folder)?.map(|file| Ok(file?.path())).collect()
}

fn compiled(libraries: &Path, kind: Kind, fast_math: bool) -> PathBuf {
    let math = if fast_math { "fast" } else { "exact" };
    libraries.join(math).join(kind.name())
}

/// Compiles the sources that `cases` need, all at once. One that fails leaves its message in
/// place of its library, for those cases to report.
pub(crate) fn build(sources: &Path, cases: &[Case], libraries: &Path) -> crate::Result {
    let mut jobs = Vec::new();
    for (kind, fast_math) in KINDS.into_iter().flat_map(|k| [(k, false), (k, true)]) {
        let from = sources.join(kind.name());
        let to = compiled(libraries, kind, fast_math);
        fs::create_dir_all(&to)?;
        for source in files(&from).map_err(|error| format!("{}: {error}", from.display()))? {
            let text = fs::read_to_string(&source)?;
            let users = cases.iter().filter(|c| c.setting.fast_math == fast_math);
            let mut entries: Vec<_> = users.filter_map(|case| case.baseline).collect();
            entries.retain(|entry| text.contains(&format!("BASELINE({entry})")));
            if let Some(name) = source.file_name().filter(|_| !entries.is_empty()) {
                jobs.push((to.join(name), source, fast_math, entries));
            }
        }
    }
    jobs.par_iter()
        .with_max_len(1)
        .try_for_each(|(to, source, fast_math, entries)| {
            let Err(why) = nvcc::compile(source, &to.with_extension("so"), *fast_math) else {
                return Ok(());
            };
            eprintln!("{why}");
            let blame = |entry: &&str| fs::write(to.with_file_name(entry), &why);
            Ok(entries.iter().try_for_each(blame)?)
        })
}

/// What the sources declare as `BASELINE(name)`, for one name.
#[derive(Default)]
pub(crate) struct Baselines {
    entries: Vec<(Kind, Entry)>,
    /// The sources that did not build or load.
    pub(crate) faults: Vec<String>,
}

impl Baselines {
    pub(crate) fn load(libraries: &Path, name: &str, fast_math: bool) -> Baselines {
        let symbol = CString::new(format!("baseline_{name}")).expect("a name has no NUL");
        let mut found = Baselines::default();
        for kind in KINDS {
            let folder = compiled(libraries, kind, fast_math);
            found.faults.extend(fs::read_to_string(folder.join(name)));
            let mut paths = files(&folder).unwrap_or_default();
            paths.retain(|path| path.extension().is_some_and(|ending| ending == "so"));
            for path in paths {
                match Library::open(&path).map(|library| library.symbol(&symbol)) {
                    Ok(Some(at)) => {
                        // SAFETY: `BASELINE` gives every entry this type.
                        let entry =
                            unsafe { std::mem::transmute::<*mut c_void, Entry>(at.as_ptr()) };
                        found.entries.push((kind, entry));
                    }
                    Ok(None) => {}
                    Err(why) => found.faults.push(why),
                }
            }
        }
        found
    }

    /// Every way that the sources offer for these arguments.
    pub(crate) fn ways<T: Copy>(&self, with: &Arguments, output: &mut ViewMut<'_, T>) -> Vec<Way> {
        let mut ways = Vec::new();
        for &(kind, entry) in &self.entries {
            for number in 0.. {
                let (label, _) = with.call(entry, number, output, 0);
                if label.is_empty() {
                    break;
                }
                ways.push(Way {
                    kind,
                    label,
                    entry,
                    number,
                });
            }
        }
        ways
    }
}

pub(crate) struct Way {
    pub(crate) kind: Kind,
    pub(crate) label: String,
    entry: Entry,
    number: i32,
}

impl Way {
    /// The time of all the calls together.
    pub(crate) fn time<T: Copy>(
        &self,
        with: &Arguments,
        output: &mut ViewMut<'_, T>,
        calls: u32,
    ) -> Duration {
        with.call(self.entry, self.number, output, calls).1
    }
}

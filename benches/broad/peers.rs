//! Builds and loads the CUDA in `benches/cuda/broad`.
//!
//! The workloads `name` and `name/fast` both have the peers that sources declare as `PEER(name)`.
//! For the second, those are compiled with `--use_fast_math`, and with `FAST_MATH` defined.

#[path = "../compare/cuda/call.rs"]
#[expect(dead_code, reason = "no peer answers on the host")]
mod call;
#[path = "../compare/cuda/nvcc.rs"]
pub(crate) mod nvcc;

use call::Entry;
use hetacc::ViewMut;
use nvcc::Library;
use rayon::prelude::*;
use std::ffi::{CString, c_void};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

pub(crate) use call::{Arguments, Input};

/// The name of a workload's peers, and whether they get fast math.
fn parse(workload: &str) -> (&str, bool) {
    match workload.strip_suffix("/fast") {
        Some(peer) => (peer, true),
        None => (workload, false),
    }
}

fn compiled(libraries: &Path, fast_math: bool) -> PathBuf {
    libraries.join(if fast_math { "fast" } else { "exact" })
}

/// In the order of their names.
fn files(folder: &Path, extension: &str) -> io::Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder)?.map(|file| Ok(file?.path()));
    let mut paths = entries.collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|ending| ending == extension));
    paths.sort();
    Ok(paths)
}

/// Compiles the sources that the workloads need, all at once.
pub(crate) fn build(sources: &Path, workloads: &[&str], libraries: &Path) -> crate::Result {
    let sources = files(sources, "cu").map_err(|why| format!("{}: {why}", sources.display()))?;
    let mut jobs = Vec::new();
    for fast_math in [false, true] {
        let folder = compiled(libraries, fast_math);
        fs::create_dir_all(&folder)?;
        for source in &sources {
            let text = fs::read_to_string(source)?;
            let mut peers = workloads.iter().map(|workload| parse(workload));
            if peers
                .any(|(peer, fast)| fast == fast_math && text.contains(&format!("PEER({peer})")))
            {
                let library = folder.join(source.file_name().expect("it has an extension"));
                jobs.push((source, library.with_extension("so"), fast_math));
            }
        }
    }
    let jobs = jobs.par_iter().with_max_len(1);
    Ok(jobs
        .try_for_each(|(source, library, fast_math)| nvcc::compile(source, library, *fast_math))?)
}

/// One workload's peers.
pub(crate) struct Peers(Vec<Entry>);

impl Peers {
    pub(crate) fn load(libraries: &Path, workload: &str) -> Peers {
        let (peer, fast_math) = parse(workload);
        let symbol = CString::new(format!("peer_{peer}")).expect("a name has no NUL");
        let paths = files(&compiled(libraries, fast_math), "so").expect("`build` made the folder");
        let entries = paths.iter().filter_map(|path| {
            let library = Library::open(path).unwrap_or_else(|why| panic!("{why}"));
            let address = library.symbol(&symbol)?.as_ptr();
            // SAFETY: only `PEER` makes a symbol with this prefix, and gives it this type.
            Some(unsafe { std::mem::transmute::<*mut c_void, Entry>(address) })
        });
        Peers(entries.collect())
    }

    /// Every way that the sources offer for these arguments.
    pub(crate) fn ways<T: Copy>(&self, with: &Arguments, output: &mut ViewMut<'_, T>) -> Vec<Way> {
        let mut ways = Vec::new();
        for &entry in &self.0 {
            let offered = (0..).map(|number| Way {
                label: with.call(entry, number, output, 0).0,
                entry,
                number,
            });
            ways.extend(offered.take_while(|way| !way.label.is_empty()));
        }
        ways
    }
}

pub(crate) struct Way {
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

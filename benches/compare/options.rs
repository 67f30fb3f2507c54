//! The command line.

use crate::case::Case;
use crate::results::Results;
use std::fs;
use std::path::{Path, PathBuf};

pub(crate) const USAGE: &str = "\
usage: compare [OPTION..] [FILTER..]

  FILTER         run only this group, or the cases whose name contains it, as in `add/` or `/f64`
  --list         print each case's group and name
  --json FILE    write the results there
  --cuda FOLDER  the baselines' source (default: benches/cuda)
  --rehearse     only check the results, at small sizes, with the emulated device for the GPU

NVCC names the CUDA compiler. With HETACC_REQUIRE_GPU=1, a missing GPU or nvcc is an error.
The exit status tells whether the results were right, and not whether the targets were met.";

#[derive(Default)]
pub(crate) struct Options {
    pub(crate) help: bool,
    pub(crate) list: bool,
    pub(crate) rehearse: bool,
    pub(crate) cuda: PathBuf,
    /// Set in the process that measures: the folder of the compiled baselines.
    pub(crate) worker: Option<PathBuf>,
    json: Option<PathBuf>,
    filters: Vec<String>,
}

impl Options {
    pub(crate) fn parse(mut arguments: impl Iterator<Item = String>) -> Result<Options, String> {
        let mut options = Options {
            cuda: Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/cuda"),
            ..Options::default()
        };
        while let Some(argument) = arguments.next() {
            let mut path = || {
                let path = arguments.next().map(PathBuf::from);
                path.ok_or_else(|| format!("{argument} needs a path"))
            };
            match argument.as_str() {
                "--json" => options.json = Some(path()?),
                "--cuda" => options.cuda = path()?,
                "--worker" => options.worker = Some(path()?),
                "--list" => options.list = true,
                "--rehearse" => options.rehearse = true,
                "--help" | "-h" => options.help = true,
                flag if flag.starts_with('-') => return Err(format!("{flag} is not an option")),
                _ => options.filters.push(argument),
            }
        }
        Ok(options)
    }

    pub(crate) fn wants(&self, case: &Case) -> bool {
        let matches = |filter: &String| match self.worker {
            Some(_) => case.name == *filter,
            None => case.name.contains(filter) || case.group.name == filter,
        };
        self.filters.is_empty() || self.filters.iter().any(matches)
    }

    pub(crate) fn save(&self, results: &Results) -> crate::Result {
        if let Some(path) = &self.json {
            let json = serde_json::to_string_pretty(results)? + "\n";
            fs::write(path, json).map_err(|error| format!("{}: {error}", path.display()))?;
        }
        Ok(())
    }
}

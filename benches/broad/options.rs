//! The command line.

use hetacc::Device;
use std::path::{Path, PathBuf};

pub(crate) const USAGE: &str = "\
usage: broad [OPTION..] [FILTER..]

  FILTER         run only the workloads whose name starts or ends with it, or whose set starts
                 with it: core, extra, polybench, polybench_fast, unseen
  --list         print each workload's set and name
  --cpu          compare the CPU with `rayon` by hand, at smaller sizes
  --rehearse     only check the results against `rayon`'s, at tiny sizes, on the emulated device
  --gpu          rehearse on the GPU instead
  --every-order  also run the loop orders of the largest products, which may take many seconds each
  --cuda FOLDER  the folder that holds the peers' `broad` (default: benches/cuda)

NVCC names the CUDA compiler. The exit status tells whether the results were right.";

#[derive(Default)]
pub(crate) struct Options {
    pub(crate) help: bool,
    pub(crate) list: bool,
    pub(crate) cpu: bool,
    pub(crate) gpu: bool,
    pub(crate) rehearse: bool,
    pub(crate) every_order: bool,
    pub(crate) cuda: PathBuf,
    /// Set in the process that measures: the folder of the compiled peers.
    pub(crate) worker: Option<PathBuf>,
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
                "--cuda" => options.cuda = path()?,
                "--worker" => options.worker = Some(path()?),
                "--list" => options.list = true,
                "--cpu" => options.cpu = true,
                "--gpu" => options.gpu = true,
                "--rehearse" => options.rehearse = true,
                "--every-order" => options.every_order = true,
                "--help" | "-h" => options.help = true,
                flag if flag.starts_with('-') => return Err(format!("{flag} is not an option")),
                _ => options.filters.push(argument),
            }
        }
        Ok(options)
    }

    /// The flags that a worker shares with its supervisor.
    pub(crate) fn for_worker(&self) -> impl Iterator<Item = &'static str> {
        let flags = [
            self.cpu.then_some("--cpu"),
            self.gpu.then_some("--gpu"),
            self.rehearse.then_some("--rehearse"),
            self.every_order.then_some("--every-order"),
        ];
        flags.into_iter().flatten()
    }

    pub(crate) fn wants(&self, set: &str, name: &str) -> bool {
        let matches = |filter: &String| match self.worker {
            Some(_) => name == filter,
            None => name.starts_with(filter) || name.ends_with(filter) || set.starts_with(filter),
        };
        self.filters.is_empty() || self.filters.iter().any(matches)
    }

    pub(crate) fn device(&self) -> Device {
        if self.cpu {
            Device::CPU
        } else if self.rehearse && !self.gpu {
            Device::EMULATED
        } else {
            Device::GPU
        }
    }

    /// Otherwise the peer is `rayon`.
    pub(crate) fn has_cuda_peers(&self) -> bool {
        !self.cpu && !self.rehearse
    }
}

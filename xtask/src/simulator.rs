//! Builds the simulated GPU.

use crate::Result;
use crate::process::{Run, cargo};
use crate::workspace::{Workspace, at};
use std::fs;
use std::path::PathBuf;
use std::process::Command;

pub(crate) struct Simulator {
    /// For `LD_LIBRARY_PATH`.
    pub(crate) folder: PathBuf,
}

impl Simulator {
    pub(crate) fn build(workspace: &Workspace) -> Result<Simulator> {
        if !cfg!(target_os = "linux") {
            return Err("the simulator stands in for the driver only on Linux".into());
        }
        cargo("build --package hetacc-simulator --profile simulator").read()?;
        let built = workspace.target.join("simulator");
        let folder = built.join("driver");
        fs::create_dir_all(&folder).map_err(at(&folder))?;
        // A running program may have the old file mapped, so that is replaced and not overwritten.
        let copy = tempfile::NamedTempFile::new_in(&built).map_err(at(&built))?;
        let library = built.join("libhetacc_simulator.so");
        fs::copy(&library, &copy).map_err(at(&library))?;
        copy.persist(folder.join("libcuda.so.1"))?;
        Ok(Simulator { folder })
    }

    /// Makes it the program's driver. A suite then fails if it does not find it.
    pub(crate) fn serve<'a>(&self, program: &'a mut Command) -> &'a mut Command {
        program
            .env("LD_LIBRARY_PATH", &self.folder)
            .env("HETACC_REQUIRE_GPU", "simulated")
    }
}

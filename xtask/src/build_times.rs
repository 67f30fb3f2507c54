//! What hetacc adds to the builds of a new project.

use crate::process::{Run, cargo};
use crate::workspace::Workspace;
use crate::{Result, rust_src};
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, thread};
use tempfile::TempDir;

const EDITS: u32 = 5;
const FIRST_BUILD_TARGET: Duration = Duration::from_secs(120);
const EXTRA_TARGET: Duration = Duration::from_secs(2);

const ATTRIBUTE: &str = "#[hetacc::offload(copyin(a, b), copyout(c))]";
const PROGRAM: &str = "
fn blend(a: &[f32], b: &[f32], c: &mut [f32]) {
    for i in 0..c.len() {
        c[i] = a[i] * b[i] + (a[i] * a[i] + b[i] * b[i]).sqrt() + OFFSET.0;
    }
}

fn main() {
    let mut c = [0.0];
    blend(&[3.0], &[4.0], &mut c);
    print!(\"{}\", c[0] - 17.0);
}
";

pub(crate) fn measure(workspace: &Workspace, flags: &[&str]) -> Result {
    let project = Project::new(workspace, flags)?;
    let first = project.build(ATTRIBUTE, 1)?;
    let marked = project.median_rebuild(ATTRIBUTE)?;
    project.build("", 1)?;
    let plain = project.median_rebuild("")?;

    let cores = thread::available_parallelism()?;
    let command = [&["cargo build"], flags].concat().join(" ");
    println!("`{command}` on {cores} cores; rebuilds are medians of {EDITS} edits to the loop");
    let rows = [
        ("first build", first, Some(FIRST_BUILD_TARGET)),
        ("rebuild with the attribute", marked, None),
        ("rebuild without it", plain, None),
        (
            "difference",
            marked.saturating_sub(plain),
            Some(EXTRA_TARGET),
        ),
    ];
    for (name, time, target) in rows {
        let verdict = match target {
            Some(target) if time <= target => format!("  target {target:?}: met"),
            Some(target) => format!("  target {target:?}: MISSED"),
            None => String::new(),
        };
        println!("{name:26} {:6.2} s{verdict}", time.as_secs_f64());
    }
    Ok(())
}

/// A crate with hetacc as its only dependency, no build so far, and an empty cache.
struct Project<'a> {
    folder: TempDir,
    rust_src: Option<PathBuf>,
    flags: &'a [&'a str],
}

impl<'a> Project<'a> {
    fn new(workspace: &Workspace, flags: &'a [&'a str]) -> Result<Self> {
        let project = Project {
            folder: tempfile::tempdir()?,
            rust_src: rust_src::ensure()?,
            flags,
        };
        let folder = project.folder.path();
        // A JSON string is a TOML string too.
        let hetacc = serde_json::to_string(&workspace.root)?;
        let manifest = format!(
            "[package]\nname = \"blend\"\nedition = \"2024\"\n\n\
             [dependencies]\nhetacc = {{ path = {hetacc} }}\n\n[workspace]\n"
        );
        fs::write(folder.join("Cargo.toml"), manifest)?;
        fs::copy(workspace.root.join("Cargo.lock"), folder.join("Cargo.lock"))?;
        fs::create_dir(folder.join("src"))?;
        project.write("", 0)?;
        // Downloads would time the network.
        project.cargo("fetch").run()?;
        Ok(project)
    }

    fn cargo(&self, arguments: &str) -> Command {
        let (mut command, folder) = (cargo(arguments), self.folder.path());
        command
            .current_dir(folder)
            .env("CARGO_TARGET_DIR", folder.join("target"))
            .env("HETACC_CACHE_DIR", folder.join("cache"))
            // A build that fell back would be quick for the wrong reason.
            .env("HETACC_STRICT", "1")
            .envs(
                self.rust_src
                    .iter()
                    .map(|library| ("HETACC_RUST_SRC", library)),
            );
        command
    }

    fn write(&self, attribute: &str, offset: u32) -> Result {
        let program = PROGRAM.replace("OFFSET", &offset.to_string());
        let path = self.folder.path().join("src/main.rs");
        Ok(fs::write(path, format!("{attribute}{program}"))?)
    }

    /// Times a build whose loop adds `offset`. No cache has seen the loop with a new offset.
    fn build(&self, attribute: &str, offset: u32) -> Result<Duration> {
        self.write(attribute, offset)?;
        let start = Instant::now();
        let built = self.cargo("build --quiet").args(self.flags).executables()?;
        let time = start.elapsed();
        let program = built.first().ok_or("cargo built no program")?;
        let printed = Command::new(&program.path)
            .env("HETACC_DEVICE", "cpu")
            .read()?;
        if printed != offset.to_string() {
            return Err(format!("the program printed {printed}, and not {offset}").into());
        }
        Ok(time)
    }

    fn median_rebuild(&self, attribute: &str) -> Result<Duration> {
        let times = (1..=EDITS).map(|edit| self.build(attribute, 1 + edit));
        let mut times = times.collect::<Result<Vec<_>>>()?;
        times.sort();
        Ok(times[times.len() / 2])
    }
}

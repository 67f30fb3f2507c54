//! Builds the user's project, and runs its program.

use crate::Result;
use crate::arguments::Arguments;
use serde_json::Value;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Command, ExitCode, ExitStatus, Stdio};

/// `cargo build` with the user's options.
pub(crate) fn build(arguments: &Arguments) -> Command {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    command.arg("build").args(&arguments.options);
    if !["--profile", "--release", "-r"]
        .iter()
        .any(|flag| arguments.has(flag))
    {
        command.arg("--release");
    }
    command
}

/// Runs a build, and returns the one program that it makes.
pub(crate) fn program(build: &mut Command) -> Result<PathBuf> {
    build
        .arg("--message-format=json-render-diagnostics")
        .stderr(Stdio::inherit());
    let output = build.output().map_err(|error| cannot_start(build, error))?;
    if !output.status.success() {
        return Err("the build failed".into());
    }
    let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    let programs = messages
        .flatten()
        .filter_map(|message| message["executable"].as_str().map(PathBuf::from));
    match &Vec::from_iter(programs)[..] {
        [only] => Ok(only.clone()),
        all => {
            let names = all
                .iter()
                .filter_map(|path| Some(format!("\n  {}", path.file_stem()?.display())));
            let count = all.len();
            let names = String::from_iter(names);
            Err(format!(
                "the build made {count} programs: choose one with `--bin` or `--example`{names}"
            )
            .into())
        }
    }
}

/// Runs a command, and hands `visit` each line of its standard error as it comes.
pub(crate) fn read_errors(
    command: &mut Command,
    mut visit: impl FnMut(&str),
) -> Result<ExitStatus> {
    let child = command.stderr(Stdio::piped()).spawn();
    let mut child = child.map_err(|error| cannot_start(command, error))?;
    let lines = child
        .stderr
        .take()
        .map(|stderr| BufReader::new(stderr).split(b'\n'));
    for line in lines.into_iter().flatten().map_while(std::io::Result::ok) {
        visit(&String::from_utf8_lossy(&line));
    }
    Ok(child.wait()?)
}

pub(crate) fn cannot_start(command: &Command, error: std::io::Error) -> String {
    format!("cannot start {}: {error}", command.get_program().display())
}

/// The program's own status, as far as one can be passed on.
pub(crate) fn exit_code(status: ExitStatus) -> ExitCode {
    let code = status.code().and_then(|code| u8::try_from(code).ok());
    code.map_or(ExitCode::FAILURE, ExitCode::from)
}

//! `cargo hetacc explain`: what a build says under `HETACC_INFO`, sorted out from the rest.

use crate::arguments::Arguments;
use crate::{Result, cargo};
use std::collections::BTreeSet;
use std::fs;
use std::io::{Write, stdout};
use std::path::Path;
use std::process::ExitCode;

pub(crate) fn run(mut arguments: Arguments) -> Result<ExitCode> {
    let function = arguments
        .take_value("--function")?
        .map(|name| name.to_string_lossy().into_owned());
    // A new folder makes cargo build the loops again, so no kernel in it is stale.
    let kernels = arguments
        .take_flag("--ptx")
        .then(tempfile::tempdir)
        .transpose()?;
    let mut build = cargo::build(&arguments);
    build.env("HETACC_INFO", "1").envs(
        kernels
            .iter()
            .map(|folder| ("HETACC_PTX_DIR", folder.path())),
    );

    let mut loops = Vec::<String>::new();
    let mut is_in_loop = false;
    let status = cargo::read_errors(&mut build, |line| {
        if let Some(heading) = line
            .strip_prefix("hetacc: ")
            .filter(|rest| rest.starts_with("the loop"))
        {
            is_in_loop = true;
            return loops.push(heading.to_owned());
        }
        // Cargo's own lines are indented further.
        is_in_loop &= line
            .strip_prefix("  ")
            .is_some_and(|rest| rest.starts_with(char::is_lowercase));
        match loops.last_mut().filter(|_| is_in_loop) {
            Some(text) => *text += &format!("\n{line}"),
            None => eprintln!("{line}"),
        }
    })?;
    let mut seen = BTreeSet::new();
    let is_wanted =
        |text: &str| function.is_none() || text.split('`').nth(1) == function.as_deref();
    loops.retain(|text| is_wanted(text) && seen.insert(text.clone()));
    loops
        .iter()
        .try_for_each(|text| writeln!(stdout(), "{text}\n"))?;
    if status.success() && loops.is_empty() {
        let place = function.map_or(String::from("this build"), |name| {
            format!("a function `{name}`")
        });
        return Err(format!("there is no marked loop in {place}").into());
    }
    kernels
        .iter()
        .try_for_each(|folder| print_kernels(folder.path(), function.as_deref()))?;
    Ok(cargo::exit_code(status))
}

fn print_kernels(folder: &Path, function: Option<&str>) -> Result {
    let names =
        fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
    for name in names.collect::<Result<BTreeSet<_>>>()? {
        // The crate's name comes first.
        if function.is_none() || name.split('-').nth(1) == function {
            writeln!(
                stdout(),
                "// {name}\n{}",
                fs::read_to_string(folder.join(&name))?
            )?;
        }
    }
    Ok(())
}

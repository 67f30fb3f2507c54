//! `cargo hetacc verify`. The build and the runtime do the comparing.

use crate::arguments::Arguments;
use crate::{Result, cargo};
use std::process::{Command, ExitCode};

/// What the runtime says at exit if it has compared loops, and all agreed.
const AGREED: &str = "hetacc: no difference from the serial loops";

pub(crate) fn run(mut arguments: Arguments) -> Result<ExitCode> {
    let mut tolerances = Vec::new();
    for (option, variable) in [
        ("--tolerance", "HETACC_TOLERANCE"),
        ("--absolute", "HETACC_ABSOLUTE_TOLERANCE"),
    ] {
        let Some(text) = arguments.take_value(option)? else {
            continue;
        };
        if !text
            .to_string_lossy()
            .parse()
            .is_ok_and(|tolerance: f64| tolerance >= 0.0)
        {
            return Err(format!(
                "a tolerance is a number from 0 up, and not `{}`",
                text.display()
            )
            .into());
        }
        tolerances.push((variable, text));
    }
    let path = cargo::program(cargo::build(&arguments).env("HETACC_VERIFY", "1"))?;
    let mut program = Command::new(&path);
    program.args(&arguments.for_program).envs(tolerances);
    let mut has_agreed = false;
    let status = cargo::read_errors(&mut program, |line| {
        has_agreed |= line.contains(AGREED);
        eprintln!("{line}");
    });
    // It must not be taken for the ordinary build. It may be gone already.
    let _ = std::fs::remove_file(path);
    let status = status?;
    if status.success() && !has_agreed {
        return Err("nothing was compared: no marked loop ran in parallel, with results that can be compared".into());
    }
    Ok(cargo::exit_code(status))
}

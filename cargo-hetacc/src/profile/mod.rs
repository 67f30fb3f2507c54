//! `cargo hetacc profile`: runs a program with its trace and its report, and makes a page of them.

mod advice;
mod analysis;
mod chart;
mod energy;
mod html;
mod page;
mod periods;
mod report;
mod trace;

use crate::arguments::Arguments;
use crate::{Result, cargo};
use analysis::Analysis;
use energy::Meter;
use std::fs::File;
use std::io::{BufReader, Write};
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::time::{Instant, SystemTime};
use trace::Trace;

pub(crate) fn run(mut arguments: Arguments) -> Result<ExitCode> {
    let output = PathBuf::from(
        arguments
            .take_value("--output")?
            .unwrap_or("hetacc-profile.html".into()),
    );
    let program = match (
        arguments.take_value("--program")?,
        arguments.options.first(),
    ) {
        (Some(_), Some(option)) => {
            return Err(format!(
                "`--program` builds nothing, so `{}` is of no use",
                option.display()
            )
            .into());
        }
        (Some(program), None) => PathBuf::from(program),
        (None, _) => cargo::program(&mut cargo::build(&arguments))?,
    };
    let at_output = |error| format!("cannot write {}: {error}", output.display());
    // Before a run that may be long. An earlier page stays until there is a new one.
    let is_new = !output.exists();
    File::options()
        .append(true)
        .create(true)
        .open(&output)
        .map_err(at_output)?;
    if is_new {
        std::fs::remove_file(&output).map_err(at_output)?;
    }

    let folder = tempfile::tempdir()?;
    let [trace, report] = ["trace.json", "report.json"].map(|name| folder.path().join(name));
    let mut command = Command::new(&program);
    command
        .args(&arguments.for_program)
        .envs([("HETACC_TRACE", &trace), ("HETACC_REPORT", &report)]);
    let meter = Meter::start();
    let began = SystemTime::now();
    let start = Instant::now();
    let status = command
        .status()
        .map_err(|error| cargo::cannot_start(&command, error))?;
    let length = start.elapsed();
    let energy = meter.map(Meter::read).unwrap_or_default();

    let trace =
        File::open(trace).map_err(|_| format!("the program ran no marked loop ({status})"))?;
    let trace = Trace::read(BufReader::new(trace), began)?;
    // A program that was killed has left none.
    let report = std::fs::read(report)
        .ok()
        .map(|json| report::Report::read(&json))
        .transpose()?;
    let words = program
        .file_name()
        .into_iter()
        .chain(arguments.for_program.iter().map(|argument| &**argument));
    let run = page::Run {
        command: Vec::from_iter(words.map(|word| word.to_string_lossy())).join(" "),
        failure: (!status.success()).then(|| status.to_string()),
        energy,
    };
    let analysis = Analysis::of(&trace, report.unwrap_or_default(), length.as_secs_f64());
    std::fs::write(&output, page::render(&run, &analysis, &trace)).map_err(at_output)?;
    writeln!(std::io::stderr(), "Wrote {}.", output.display())?;
    Ok(cargo::exit_code(status))
}

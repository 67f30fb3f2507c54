//! What hetacc adds to the builds of a new project, with one loop and with hundreds.

mod project;
mod source;

use crate::Result;
use crate::workspace::Workspace;
use project::Project;
use std::thread;
use std::time::Duration;

const EDITS: usize = 5;

pub(crate) fn measure(workspace: &Workspace, flags: &[&str]) -> Result {
    let project = Project::new(workspace, flags)?;
    let [one, one_plain] = both_ways(&project, 1)?;
    let [many, many_plain] = both_ways(&project, 100)?;

    let cores = thread::available_parallelism()?;
    let command = [&["cargo build"], flags].concat().join(" ");
    println!("`{command}` on {cores} cores; rebuilds are medians of {EDITS} edits to one loop");
    println!("{:34}{:>9}{:>9}{:>9}", "", "marked", "plain", "extra");
    let rows = [
        (
            "1 loop, with all dependencies",
            one.first,
            Duration::ZERO,
            120.0,
        ),
        ("1 loop, rebuild", one.rebuild, one_plain.rebuild, 2.0),
        ("100 loops, first build", many.first, many_plain.first, 15.0),
        ("100 loops, rebuild", many.rebuild, many_plain.rebuild, 5.0),
        (
            "100 loops, edit outside them",
            many.outside,
            many_plain.outside,
            1.5,
        ),
    ];
    for (name, marked, plain, target) in rows {
        let [marked, plain] = [marked, plain].map(|time| time.as_secs_f64());
        let extra = marked - plain;
        let verdict = if extra <= target { "met" } else { "MISSED" };
        println!("{name:34}{marked:7.2} s{plain:7.2} s{extra:7.2} s  target {target} s: {verdict}");
    }
    for loops in [30, 300] {
        project.clean()?;
        let (seconds, mebibytes) = project.weigh(&source::program(loops, true, 0))?;
        let name = format!("{loops} loops, first build");
        println!("{name:34}{seconds:7.2} s, and {mebibytes:.0} MiB in the largest process");
    }
    Ok(())
}

struct Times {
    first: Duration,
    rebuild: Duration,
    /// After an edit that changes no marked function.
    outside: Duration,
}

/// With the marks and then without. No cache has seen an edited loop.
fn both_ways(project: &Project, loops: usize) -> Result<[Times; 2]> {
    let series = |is_marked| -> Result<(Times, Vec<String>)> {
        project.clean()?;
        let build = |edit| project.build(&source::program(loops, is_marked, edit));
        let (mut times, printed): (Vec<_>, _) = (0..=EDITS).map(build).collect::<Result<_>>()?;
        let first = times.remove(0);
        times.sort();
        let rebuild = times[EDITS / 2];
        let last = source::program(loops, is_marked, EDITS);
        let (outside, _) = project.build(&last.replace("total = 0.0", "total = 1.0"))?;
        Ok((
            Times {
                first,
                rebuild,
                outside,
            },
            printed,
        ))
    };
    let (marked, printed) = series(true)?;
    let (plain, expected) = series(false)?;
    if printed != expected {
        return Err(
            format!("the marked programs printed {printed:?}, and not {expected:?}").into(),
        );
    }
    Ok([marked, plain])
}

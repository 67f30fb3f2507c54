//! Seeded programs, safe and racy. Each must be refused, or do on every back end what it does without
//! its attributes. One that fails is shrunk.
//!
//! `HETACC_SEEDS=1000..1200` runs others than the fixed few. The programs that are left in
//! `target/tmp/projects/target/debug` can be copied to a machine with a GPU.
#![cfg(target_os = "linux")]

mod batch;
mod calls;
mod choices;
mod loops;
mod program;
mod shrink;
mod values;

use batch::{Batch, Verdict};
use choices::Choices;
use program::{Kind, Program};
use std::collections::BTreeMap;
use std::ops::Range;

fn seeds(fixed: Range<u64>) -> Range<u64> {
    let parse = |text: String| {
        let (start, end) = text.split_once("..")?;
        Some(start.parse().ok()?..end.parse().ok()?).filter(|seeds| !seeds.is_empty())
    };
    std::env::var("HETACC_SEEDS").map_or(fixed, |text| {
        parse(text).expect("HETACC_SEEDS is a range with some seeds, such as `1000..1100`")
    })
}

fn report_failure(name: &str, is_optimised: bool, program: Program, why: String) -> ! {
    let batch = Batch::new(&format!("{name}_shrunk"), is_optimised);
    let mut shrunk_why = why;
    let shrunk = shrink::shrink(program, |programs| {
        let mut verdicts = batch.judge(programs).enumerate();
        verdicts.find_map(|(index, verdict)| match verdict {
            Verdict::Failed(why) => {
                shrunk_why = why;
                Some(index)
            }
            _ => None,
        })
    });
    batch.project.write("shrunk.rs", &shrunk.source);
    panic!(
        "{shrunk_why}\nThe shrunk program is {}",
        batch.project.path("shrunk.rs")
    );
}

fn check(title: &str, kind: Kind, seeds: Range<u64>, is_optimised: bool) {
    let profile = if is_optimised { "release" } else { "debug" };
    let name = format!("{title}_{profile}_{}", seeds.start);
    let generate = |seed| Program::new(kind, Choices::seeded(seed));
    let programs = Vec::from_iter(seeds.clone().map(generate));
    let mut accepted = 0;
    let mut loops = BTreeMap::<String, usize>::new();
    for (seed, verdict) in seeds.zip(Batch::new(&name, is_optimised).judge(&programs)) {
        match verdict {
            Verdict::Refused => {}
            Verdict::Passed(counts) => {
                accepted += 1;
                (counts.into_iter())
                    .for_each(|(device, count)| *loops.entry(device).or_default() += count);
            }
            Verdict::Failed(why) => {
                println!("Seed {seed} fails: {why}");
                report_failure(&name, is_optimised, generate(seed), why);
            }
        }
    }
    println!(
        "{accepted} of {} programs were accepted. Loops in parallel: {loops:?}",
        programs.len()
    );
    assert!(2 * accepted > programs.len());
    for device in [
        "cpu",
        "emulated0",
        "emulated2",
        "simulated-gpu0",
        "simulated-gpu1",
    ] {
        let count = loops.get(device).copied().unwrap_or_default();
        assert!(4 * count > accepted, "{count} loops ran on {device}");
    }
}

#[test]
fn each_program_is_refused_or_equals_its_serial_result_in_debug() {
    check("generated", program::source, seeds(0..16), false);
}

#[test]
fn each_program_is_refused_or_equals_its_serial_result_in_release() {
    check("generated", program::source, seeds(16..32), true);
}

#[test]
fn each_tree_of_calls_sees_what_it_does_without_its_attributes() {
    check("calls", calls::source, seeds(0..3), true);
}

//! An unchanged program runs on the simulator, which notices when its kernel is wrong.
#![cfg(target_os = "linux")]

use crate::project::{CHECKOUT, Project, assert_mentions, succeed};
use std::process::Command;
use std::sync::OnceLock;
use std::{env, fs};

/// Gives a program the simulator for its driver.
pub(crate) fn simulated(program: &mut Command) -> &mut Command {
    static FOLDER: OnceLock<String> = OnceLock::new();
    let build = || {
        let said = succeed(
            Command::new(env!("CARGO"))
                .args(["xtask", "simulator"])
                .current_dir(CHECKOUT),
        );
        said.lines().last().unwrap().to_owned()
    };
    // `cargo xtask test` has built it already, and its other builds hold cargo's lock.
    let folder = FOLDER.get_or_init(|| env::var("HETACC_SIMULATOR").unwrap_or_else(|_| build()));
    program.env("LD_LIBRARY_PATH", folder)
}

const TOTAL: &str = r#"#[hetacc::offload(reduction(+: sum))]
fn total(values: &[u64]) -> u64 {
    let mut sum = 0_u64;
    for i in 0..values.len() {
        sum += values[i] | 1111;
    }
    sum
}

fn main() {
    let values = Vec::from_iter(0..1 << 21);
    let (sum, report) = hetacc::observe(|| total(&values));
    let is_right = sum == values.iter().map(|value| value | 1111).sum::<u64>();
    println!("{is_right} on {}", report.loops[0].devices.join(" "));
}
"#;

#[test]
fn a_program_runs_its_kernel_and_each_change_to_that_is_noticed() {
    let project = Project::new("on_simulator", "2024");
    project.write("src/main.rs", TOTAL);
    project.cargo("build", &[]);
    let path = project.program().get_program().to_owned();
    let run = |program: &mut Command, variables: &[(&str, &str)]| {
        program.envs([("HETACC_STRICT", "1"), ("HETACC_DEVICE", "gpu")]);
        let output = simulated(program.envs(variables.iter().copied()))
            .output()
            .unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    let unchanged = |variables| run(&mut project.program(), variables);
    assert_eq!(unchanged(&[]), "true on simulated-gpu0\n");
    let trace = project.path("trace.json");
    run(&mut project.program(), &[("HETACC_TRACE", &trace)]);
    let trace = fs::read_to_string(trace).unwrap();
    assert_eq!(
        trace.matches("gpu0").count(),
        trace.matches("simulated-gpu0").count()
    );
    assert_mentions(&trace, &["start simulated-gpu0"]);
    for groups in ["2", "1,1"] {
        let variables = [("HETACC_DEVICE", "all"), ("HETACC_SIMULATED_GPUS", groups)];
        let said = run(&mut project.program(), &variables);
        assert_eq!(said, "true on simulated-gpu0 simulated-gpu1\n");
    }
    assert_mentions(
        &unchanged(&[("CUDA_VISIBLE_DEVICES", "")]),
        &["CUDA_ERROR_NO_DEVICE"],
    );
    assert_mentions(
        &unchanged(&[("HETACC_SIMULATED_SEED", "x")]),
        &["HETACC_SIMULATED_SEED: `x`"],
    );

    // The PTX is text in the binary, so a change of the same length is enough.
    for (from, to, expected) in [
        (
            "barrier.sync 0;",
            "               ",
            "hetacc simulator: race: ",
        ),
        (
            "shfl.sync.bfly.b32",
            "shfl.sync.idx.b32 ",
            "false on simulated-gpu0",
        ),
        (", 1111", ", 1112", "false on simulated-gpu0"),
        (
            "shfl.sync.bfly",
            "shfl.sync.flap",
            "hetacc simulator: not simulated: ",
        ),
    ] {
        let changed = project.folder.join("changed");
        fs::copy(&path, &changed).unwrap();
        succeed(
            Command::new("sed")
                .args(["--in-place", &format!("s/{from}/{to}/g")])
                .arg(&changed)
                .env("LC_ALL", "C"),
        );
        assert_mentions(&run(&mut Command::new(&changed), &[]), &[expected]);
    }
}

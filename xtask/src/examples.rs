//! Runs the examples on each kind of device, and checks where their loops ran.

use crate::Result;
use crate::process::{Executable, Run};
use crate::workspace::elements;
use serde_json::{Value, json};
use std::process::Command;
use std::{env, fs};

/// They are also run on lists of devices.
const FOR_LISTS: [&str; 2] = ["heat", "multi_gpu_add"];

pub(crate) fn check(examples: &[Executable]) -> Result {
    let first = examples.first().ok_or("cargo built no example")?;
    let mut devices = vec![("cpu", "cpu"), ("emulated", "emulated0")];
    if env::var_os("HETACC_REQUIRE_GPU").is_some_and(|on| on == "1") || finds_a_gpu(first)? {
        devices.push(("gpu", "gpu0"));
    } else {
        eprintln!("There is no GPU, so the examples are skipped there.");
    }
    let list = ("emulated,emulated,emulated", "emulated2");
    for example in examples {
        let is_for_lists = FOR_LISTS.contains(&example.name.as_str());
        for (device, reported) in devices.iter().chain(is_for_lists.then_some(&list)) {
            let mut command = Command::new(&example.path);
            command
                .env("HETACC_STRICT", "1")
                .env("HETACC_DEVICE", device);
            let has_cpu_stages = example.name == "batch_statistics";
            let loops = loops_on(reported, &mut command)?;
            if !loops.contains(&true) || !has_cpu_stages && loops.contains(&false) {
                return Err(format!("a loop of `{}` never ran on {device}", example.name).into());
            }
        }
    }
    Ok(())
}

/// Asks hetacc itself, by letting an example fall back.
fn finds_a_gpu(example: &Executable) -> Result<bool> {
    let mut command = Command::new(&example.path);
    command
        .env_remove("HETACC_STRICT")
        .env("HETACC_DEVICE", "gpu");
    Ok(loops_on("gpu0", &mut command)?.contains(&true))
}

/// Runs a program, and tells for each of its loops whether it ran on `device`.
fn loops_on(device: &str, program: &mut Command) -> Result<Vec<bool>> {
    let scratch = tempfile::tempdir()?;
    let path = scratch.path().join("report.json");
    program.env("HETACC_REPORT", &path).run()?;
    let report = fs::read(&path).map_err(|error| format!("it wrote no report: {error}"))?;
    let report: Value = serde_json::from_slice(&report)?;
    let ran_there = |row: &Value| {
        row["devices"]
            .as_array()
            .is_some_and(|devices| devices.contains(&json!(device)))
    };
    Ok(elements(&report["loops"]).map(ran_there).collect())
}

//! Builds programs as the modules of one crate, and runs each in a process of its own.

use super::program::Program;
use crate::project::Project;
use crate::simulator::simulated;
use serde_json::Value;
use std::collections::BTreeMap;

const DRIVER: &str = include_str!("../sources/driver.rs");

/// The programs' own crate is built as for a release, and shares its dependencies with the other projects.
const OPTIMISED: &str = "opt-level = 3\noverflow-checks = false\ndebug-assertions = false";

pub(super) enum Verdict {
    Refused,
    /// With the number of its loops that ran in parallel on each device.
    Passed(BTreeMap<String, usize>),
    Failed(String),
}

pub(super) struct Batch {
    pub(super) project: Project,
}

impl Batch {
    pub(super) fn new(name: &str, is_optimised: bool) -> Batch {
        let project = Project::new(name, "2024");
        if is_optimised {
            project.write(
                ".cargo/config.toml",
                &format!("[profile.dev.package.{name}]\n{OPTIMISED}"),
            );
        }
        Batch { project }
    }

    fn write_main(&self, numbers: &[usize]) {
        let modules = String::from_iter(numbers.iter().map(|number| format!("mod p{number};\n")));
        let entry = |number| {
            format!("({number}, [p{number}::marked, p{number}::plain], p{number}::IS_ASYNC), ")
        };
        let list = String::from_iter(numbers.iter().map(entry));
        let main = format!("{DRIVER}\n{modules}\nconst PROGRAMS: &[Program] = &[{list}];\n");
        self.project.write("src/main.rs", &main);
    }

    /// The programs that do not build. Only hetacc's refusals, which have a fix, are no fault.
    fn errors(&self, task: &str) -> BTreeMap<usize, Verdict> {
        let output = (self.project).cargo_may_fail(&format!("{task} --message-format=json"), &[]);
        let mut verdicts = BTreeMap::new();
        for line in output.stdout.lines() {
            let message = &serde_json::from_str::<Value>(line).unwrap()["message"];
            if message["level"] != "error" {
                continue;
            }
            let text = message["rendered"].as_str().unwrap();
            let file = message["spans"][0]["file_name"].as_str().expect(text);
            let number = file
                .strip_suffix(".rs")
                .and_then(|it| it.rsplit_once('p')?.1.parse().ok());
            let verdict = verdicts
                .entry(number.expect(text))
                .or_insert(Verdict::Refused);
            if !message["code"].is_null() || !text.contains("help: ") {
                *verdict = Verdict::Failed(text.into());
            }
        }
        let has_built = output.stdout.contains(r#""success":true"#);
        assert_eq!(has_built, verdicts.is_empty(), "{}", output.stderr);
        verdicts
    }

    fn run(&self, number: usize) -> Verdict {
        let mut program = self.project.program();
        // A loop that races at some sizes falls back there.
        program.arg(number.to_string()).env_remove("HETACC_STRICT");
        let output = simulated(&mut program).output().unwrap();
        let [said, complained] =
            [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
        match output.status.success() {
            true => Verdict::Passed(serde_json::from_str(&said).unwrap()),
            false => Verdict::Failed(format!("{}\n{said}{complained}", output.status)),
        }
    }

    /// Each program is run only when its verdict is asked for.
    pub(super) fn judge(&self, programs: &[Program]) -> impl Iterator<Item = Verdict> {
        for (number, program) in programs.iter().enumerate() {
            (self.project).write(&format!("src/p{number}.rs"), &program.source);
        }
        let mut left = Vec::from_iter(0..programs.len());
        let mut unbuilt = BTreeMap::new();
        // The check is quick, and finds most. Only the build finds what the device cannot compile.
        for task in std::iter::once("check").chain(std::iter::repeat("build")) {
            self.write_main(&left);
            let errors = self.errors(task);
            if errors.is_empty() && task == "build" {
                break;
            }
            left.retain(|number| !errors.contains_key(number));
            unbuilt.extend(errors);
        }
        (0..programs.len())
            .map(move |number| unbuilt.remove(&number).unwrap_or_else(|| self.run(number)))
    }
}

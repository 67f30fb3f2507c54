//! The tutorial's program, with each of its changes in turn.

use crate::project::Project;
use serde_json::Value;

const TUTORIAL: &str = include_str!("../../docs/tutorial.md");
const PLATE_BYTES: u64 = 32 * 32 * 8;

fn blocks(language: &str) -> impl Iterator<Item = &str> {
    let code = TUTORIAL.split("```").skip(1).step_by(2);
    code.filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

fn patched(program: &str, diff: &str) -> String {
    diff.split("\n\n")
        .fold(program.to_owned(), |program, hunk| {
            let without = |sign| {
                let lines = hunk.lines().filter(|line| !line.starts_with(sign));
                String::from_iter(lines.map(|line| format!("{}\n", &line[1..])))
            };
            assert_eq!(program.matches(&without('+')).count(), 1, "{hunk}");
            program.replace(&without('+'), &without('-'))
        })
}

#[test]
fn each_step_gives_the_same_counts_and_the_last_moves_no_plate() {
    let project = Project::new("tutorial", "2024");
    let report = project.path("report.json");
    let counts_of = |program: &str| {
        project.write("src/main.rs", &program.replace("2048", "32"));
        let run = project.cargo("run", &[("HETACC_REPORT", &report)]);
        assert!(!run.stderr.contains("warning"), "{}", run.stderr);
        let counts = run
            .stdout
            .lines()
            .map(|line| line.split(' ').next().unwrap().to_owned());
        Vec::from_iter(counts)
    };
    let plates_moved = || {
        let report: Value = serde_json::from_slice(&std::fs::read(&report).unwrap()).unwrap();
        ["bytes_to_device", "bytes_to_host"]
            .map(|key| report[key].as_u64().unwrap().div_ceil(PLATE_BYTES))
    };
    let [marks, caller] = Vec::from_iter(blocks("diff")).try_into().unwrap();
    let plain = blocks("rust").next().unwrap();
    let expected = counts_of(plain);
    assert_eq!(expected.len(), 10);

    let marked = patched(plain, marks);
    assert_eq!(counts_of(&marked), expected);
    assert!(plates_moved().iter().all(|&plates| plates > 400));

    assert_eq!(counts_of(&patched(&marked, caller)), expected);
    assert_eq!(plates_moved(), [0, 0]);
}

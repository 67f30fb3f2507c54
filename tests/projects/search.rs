//! Functions that take several runs of rustc, which would slow the large suites.

use crate::project::{Project, assert_mentions};

#[test]
fn serial_loops_stay_on_the_host_around_and_beside_parallel_ones() {
    let project = Project::new("search", "2024");
    project.write("src/main.rs", include_str!("sources/search.rs"));
    let output = project.cargo("run", &[]);
    assert_eq!(
        output.stdout,
        "4 3 0 1 49 [1, 1, 3, 3, 6, 6] [2.0, 1.0, 0.0, 3.0]\nsimulate:8 2\ncheapest_paths:25 4\neliminate:42 2\npivot:55 1\n"
    );
    assert_mentions(
        &output.stderr,
        &[
            "src/main.rs:12: hetacc leaves this loop on the host",
            "reduction(+: energy)",
            "src/main.rs:16: hetacc leaves this loop on the host",
        ],
    );
    assert_eq!(
        output.stderr.matches("hetacc leaves").count(),
        2,
        "{}",
        output.stderr
    );
}

#[test]
fn a_static_that_is_set_once_is_read_on_a_device() {
    let project = Project::new("statics", "2024");
    project.write("src/main.rs", include_str!("sources/statics.rs"));
    let output = project.cargo("run", &[("HETACC_DEVICE", "emulated")]);
    assert_eq!(output.stdout, "before\nforced\n");
}

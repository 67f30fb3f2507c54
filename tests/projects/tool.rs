//! `cargo hetacc`, installed as a user installs it, and a profiler's view of a program.

use crate::packages;
use crate::project::{Project, assert_mentions, shared_folder};
use std::sync::OnceLock;
use std::{env, fs};

/// A project of this name, and a `PATH` with the tool.
fn simulation(name: &str) -> (Project, (&'static str, &'static str)) {
    static PATH: OnceLock<String> = OnceLock::new();
    let project = Project::new(name, "2024");
    project.write("src/main.rs", include_str!("sources/simulation.rs"));
    let path = PATH.get_or_init(|| {
        let root = shared_folder().join("installed");
        let place = ("CARGO_INSTALL_ROOT", root.to_str().unwrap());
        packages::tool().cargo("install --debug --force --path .", &[place]);
        let others = Vec::from_iter(env::split_paths(&env::var_os("PATH").unwrap()));
        env::join_paths([vec![root.join("bin")], others].concat())
            .unwrap()
            .into_string()
            .unwrap()
    });
    (project, ("PATH", path))
}

#[test]
fn doctor_measures_what_works_and_gives_a_fix_for_what_does_not() {
    let (project, path) = simulation("doctor");
    assert_mentions(
        &project.cargo("hetacc setup", &[path]).stderr,
        &["is ready"],
    );
    let pair = [
        path,
        ("HETACC_DEVICE", "emulated,emulated"),
        ("HETACC_EMULATED_LINKS", "0>1"),
    ];
    let found = project.cargo("hetacc doctor", &pair).stdout;
    assert_mentions(
        &found,
        &[
            "ok       rustc 1.",
            "ok       emulated1",
            "GB/s up",
            "direct, ",
            "by host, ",
        ],
    );

    #[cfg(target_os = "linux")]
    {
        let mut doctor = project.command("hetacc doctor", &[path, ("HETACC_DEVICE", "gpu")]);
        let found = crate::project::succeed(crate::simulator::simulated(&mut doctor));
        assert_mentions(&found, &["simulated-gpu2: hetacc's simulator"]);
        assert!(!found.contains("GB/s"), "{found}");
    }

    let broken = [
        path,
        ("HETACC_DEVICE", "31"),
        ("HETACC_RUST_SRC", "nowhere"),
    ];
    let found = project.cargo_fails("hetacc doctor", &broken).stdout;
    assert_mentions(&found, &["PROBLEM  gpu31", "fix: unset HETACC_RUST_SRC"]);
    assert_eq!(found.matches("fix: ").count(), 2);
    for (wrong, cause) in [
        ("doctor --fast", "`--fast` is not an option"),
        ("cure", "`cure` is not a command"),
        ("verify --tolerance -1", "a tolerance is"),
        ("profile --program nothing", "cannot start nothing"),
        (
            "profile --program nothing --output no/page",
            "cannot write no/page",
        ),
    ] {
        assert_mentions(
            &project
                .cargo_fails(&format!("hetacc {wrong}"), &[path])
                .stderr,
            &[cause],
        );
    }
}

#[test]
fn explain_gives_each_loop_and_on_request_its_kernels() {
    let (project, path) = simulation("explained");
    // The second time, cargo has nothing to build.
    for _ in 0..2 {
        let found = project
            .cargo("hetacc explain --profile dev", &[path])
            .stdout;
        assert_mentions(
            &found,
            &[
                "the loop in `advance` at src/main.rs:12\n  parallel: the marked loop",
                "scan(+: sum)",
            ],
        );
        assert_eq!(
            (
                found.matches("the loop in").count(),
                found.contains(".entry")
            ),
            (3, false)
        );
    }
    let found = project
        .cargo(
            "hetacc explain --profile dev --ptx --function lopsided",
            &[path],
        )
        .stdout;
    assert_mentions(&found, &["`lopsided`", ".entry kernel"]);
    assert!(!found.contains("advance"));
}

#[test]
fn profile_writes_a_page_even_for_a_program_that_fails() {
    let (project, path) = simulation("profiled");
    assert_eq!(
        project
            .cargo("hetacc profile --profile dev", &[path])
            .stdout,
        "50050.0\n"
    );
    let page = fs::read_to_string(project.folder.join("hetacc-profile.html")).unwrap();
    let advice = "<code>x</code> came back 1,000 times because of src/main.rs:44";
    assert_mentions(
        &page,
        &[
            advice,
            "advance (src/main.rs:12)",
            "emulated0 kernels",
            "Amdahl",
        ],
    );
    assert!(!page.contains("failed") && page.len() < 1 << 20);

    project.cargo_fails(
        "hetacc profile --profile dev --output failed.html -- fail",
        &[path],
    );
    let page = fs::read_to_string(project.folder.join("failed.html")).unwrap();
    assert_mentions(&page, &["The program failed", advice]);
}

#[test]
fn verify_names_the_first_loop_and_element_that_differ() {
    let (project, path) = simulation("verified");
    let agreed = project.cargo("hetacc verify --profile dev", &[path]);
    assert_eq!(agreed.stdout, "50050.0\n");
    assert_mentions(
        &agreed.stderr,
        &["no difference from the serial loops on emulated (loops: 1, calls: 1000)"],
    );
    assert!(!agreed.stderr.contains("warning"), "{}", agreed.stderr);

    let found = project
        .cargo_fails("hetacc verify --profile dev -- sum", &[path])
        .stderr;
    assert_mentions(
        &found,
        &[
            "`lopsided` at src/main.rs:24",
            "its call 2",
            "on emulated, and 100000000.0 serially",
        ],
    );
    project.cargo(
        "hetacc verify --profile dev --tolerance 0.01 -- sum",
        &[path],
    );
    let found = project
        .cargo_fails("hetacc verify --profile dev -- scan", &[path])
        .stderr;
    assert_mentions(
        &found,
        &[
            "`running`",
            "`particles[16]` is Particle { alive: true, place: 8.0 }",
        ],
    );

    project.cargo(
        "hetacc verify --profile dev --absolute 1000 -- scan",
        &[path],
    );

    let serially = [path, ("HETACC_DEVICE", "serial")];
    assert_mentions(
        &project
            .cargo_fails("hetacc verify --profile dev", &serially)
            .stderr,
        &["nothing was compared"],
    );
}

#[test]
fn a_profiler_gets_a_range_for_each_call_and_copy() {
    let project = Project::new("ranges", "2024");
    project.write("src/main.rs", include_str!("sources/simulation.rs"));
    let tool = project.write_library("tool.library", include_str!("sources/nvtx_tool.rs"));
    let found = project
        .cargo("run --quiet", &[("NVTX_INJECTION64_PATH", &tool)])
        .stderr;
    let step = "push advance (src/main.rs:12)\npop\npush fetch x (src/main.rs:44)\npop\n";
    assert_eq!(
        found,
        format!("push start emulated0\npop\n{}", step.repeat(1000))
    );
}

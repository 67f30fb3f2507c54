//! The ways in which cargo is run, and what can happen to a build.
//!
//! The one that is ignored builds all dependencies once more.

use crate::cache::OwnCache;
use crate::project::{Project, assert_mentions, files_under, shared_folder};
use crate::{BLEND, BLENDED, blend};
use std::fs;

const DOCUMENTED: &str = r#"//! ```
//! #[hetacc::offload]
//! fn double(x: &mut [u32]) {
//!     for i in 0..x.len() {
//!         x[i] = documented::twice(x[i]);
//!     }
//! }
//! let mut x = [1, 2];
//! let (_, report) = hetacc::observe(|| (double(&mut x), documented::increment(&mut x)));
//! assert_eq!(x, [3, 5]);
//! assert!(report.loops.iter().all(|row| row.devices == ["emulated0"]));
//! ```

pub fn twice(x: u32) -> u32 {
    2 * x
}

/// Adds one to each.
#[hetacc::offload]
pub fn increment(x: &mut [u32]) {
    for value in x.iter_mut() {
        *value += 1;
    }
}
"#;

#[test]
fn every_command_works_and_writes_nothing_among_the_sources() {
    let project = Project::new("documented", "2024");
    project.write("src/lib.rs", DOCUMENTED);
    project.cargo("update --workspace", &[]);
    let times = || {
        let folders = [project.folder.clone(), project.folder.join("src")];
        let all = files_under(&project.folder).into_iter().chain(folders);
        Vec::from_iter(all.map(|path| (path.metadata().unwrap().modified().unwrap(), path)))
    };
    let before = times();
    for command in ["check", "clippy", "doc --no-deps", "test"] {
        let output = project.cargo(&format!("{command} --frozen"), &[]);
        assert!(!output.stderr.contains("warning"), "{}", output.stderr);
        assert_eq!(output.stdout.contains("1 passed"), command == "test");
    }
    assert_eq!(times(), before);
    let page = shared_folder().join("target/doc/documented/fn.increment.html");
    assert_mentions(&fs::read_to_string(page).unwrap(), &["Adds one to each."]);
}

/// Flags for the host's processor and linker must not reach the GPU's compiler, and a `cfg` must.
const FLAGS: &str = "-C target-cpu=native -C opt-level=2 -C debuginfo=2 -C link-arg=-s --cfg loud --check-cfg cfg(loud) -D warnings";

fn loud_blend(name: &str) -> Project {
    let project = blend(name);
    let helper = "fn gain() -> f32 { if cfg!(loud) { 1.0 } else { 0.625 } }\n";
    project.write(
        "src/main.rs",
        &(BLEND.replace("c[i] =", "c[i] = gain() *") + helper),
    );
    project
}

#[test]
fn flags_for_the_host_leave_the_kernels_working() {
    let project = loud_blend("flags");
    let has_quiet_gain = |arguments: &str| {
        let kernels = project.kernels(arguments);
        assert!(!kernels.is_empty());
        kernels
            .iter()
            .any(|ptx| ptx.contains(&format!("0f{:08X}", 0.625f32.to_bits())))
    };
    assert!(has_quiet_gain("rustc -- -C panic=abort"));
    assert!(!has_quiet_gain(&format!("rustc -- {FLAGS}")));
}

#[test]
#[ignore = "slow"]
fn rustflags_apply_to_a_release_build() {
    let target = shared_folder().join("target-with-flags");
    let variables = [
        ("CARGO_TARGET_DIR", target.to_str().unwrap()),
        ("RUSTFLAGS", FLAGS),
        ("CARGO_PROFILE_RELEASE_LTO", "fat"),
        ("CARGO_PROFILE_RELEASE_PANIC", "abort"),
    ];
    let run = loud_blend("rustflags").cargo("run --release", &variables);
    assert_eq!(run.stdout, BLENDED);
}

#[test]
fn members_of_a_workspace_build_side_by_side() {
    let project = Project::at(shared_folder().join("workspace"));
    project.write_manifest(
        "[workspace]\nmembers = [\"crates/*\"]\nresolver = \"3\"\n\
         [workspace.package]\nedition = \"2024\"\n[workspace.dependencies]\nhetacc = \"*\"\n",
    );
    let members = ["member_a", "member_b", "member_c"];
    for name in members {
        let manifest = format!(
            "[package]\nname = {name:?}\nedition.workspace = true\n[dependencies]\nhetacc.workspace = true\n"
        );
        project.write(&format!("crates/{name}/Cargo.toml"), &manifest);
        project.write(&format!("crates/{name}/src/main.rs"), BLEND);
    }
    let cache = OwnCache::new();
    project.cargo("build --jobs 3", &cache.variables());
    for name in members {
        let run = project.cargo(&format!("run --package {name}"), &cache.variables());
        assert_eq!(run.stdout, BLENDED);
    }
}

#[test]
fn a_damaged_cache_is_rebuilt_to_the_same_kernels() {
    let project = blend("damaged_cache");
    let cache = OwnCache::new();
    let kernels = || {
        project.write("src/main.rs", BLEND);
        project.kernels_with("build", &cache.variables())
    };
    let first = kernels();
    assert!(!first.is_empty());
    let damages: [fn(&mut Vec<u8>); 2] = [
        |bytes| bytes.truncate(bytes.len() / 2),
        |bytes| bytes.iter_mut().step_by(97).for_each(|byte| *byte ^= 1),
    ];
    for damage in damages {
        let files = cache.own_files();
        assert!(files.len() > 3, "{files:?}");
        for file in files {
            let mut bytes = fs::read(&file).unwrap();
            damage(&mut bytes);
            fs::write(file, bytes).unwrap();
        }
        assert!(kernels() == first);
    }
}

#[test]
#[cfg(unix)]
fn a_build_under_a_wrapper_that_is_killed_halfway_harms_no_later_one() {
    use std::os::unix::process::CommandExt;
    use std::process::{Command, Stdio};
    let project = blend("killed");
    let cache = OwnCache::new();
    let variables = [&cache.variables()[..], &[("RUSTC_WRAPPER", "env")]].concat();
    let mut build = project.command("build", &variables);
    let mut build = build
        .process_group(0)
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    // The device's compiler has the lock on what it is building.
    while !(cache.own_files().iter()).any(|file| {
        file.extension()
            .is_some_and(|extension| extension == "lock")
    }) {
        assert!(build.try_wait().unwrap().is_none(), "it was not killed");
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    let kill = format!("kill -9 -{}", build.id());
    crate::project::succeed(Command::new("sh").args(["-c", &kill]));
    assert!(!build.wait().unwrap().success());
    assert_eq!(project.cargo("run", &variables).stdout, BLENDED);
}

#[test]
fn a_cache_that_cannot_be_written_is_replaced_by_one_among_the_builds() {
    let project = blend("unwritable_cache");
    let cache = OwnCache::new();
    let variables = cache.variables();
    // Permissions would not stop root.
    let scratch = std::path::Path::new(variables[0].1).join("scratch");
    fs::write(scratch, "").unwrap();
    let run = project.cargo("run", &variables);
    assert_eq!(run.stdout, BLENDED);
    assert!(!run.stderr.contains("warning"), "{}", run.stderr);
}

#[test]
fn a_mistyped_switch_is_an_error_that_names_it() {
    let project = blend("mistyped_switch");
    for variable in ["HETACC_STRICT", "HETACC_INFO", "HETACC_CACHE_LIMIT_MB"] {
        let stderr = project.cargo_fails("check", &[(variable, "flase")]).stderr;
        assert_mentions(&stderr, &[&format!("error: {variable}: `flase` is not")]);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn sccache_does_not_keep_a_fallback_once_rust_src_is_there() {
    if crate::has_the_device_target() {
        return;
    }
    let project = Project::new("under_sccache", "2024");
    project.write("src/lib.rs", &BLEND.replace("fn main", "pub fn main"));
    project.write("src/main.rs", "fn main() { under_sccache::main() }");
    // The dependencies and the sysroot are built without it.
    project.cargo("build", &[]);
    let (library, store) = (project.path("library"), project.path("sccache"));
    let port = std::net::TcpListener::bind("127.0.0.1:0").and_then(|free| free.local_addr());
    let port = port.unwrap().port().to_string();
    let variables = [
        ("RUSTC_WRAPPER", "sccache"),
        ("SCCACHE_DIR", &store),
        ("SCCACHE_SERVER_PORT", &port),
        ("SCCACHE_IDLE_TIMEOUT", "60"),
        ("CARGO_INCREMENTAL", "0"),
        ("HETACC_RUST_SRC", &library),
        crate::LENIENT,
    ];
    let without = project.cargo("run", &variables).stdout;
    project.write("library/core/src/lib.rs", "");
    let with = project.cargo("run", &variables).stdout;
    let mut stop = std::process::Command::new("sccache");
    let statistics = crate::project::succeed(stop.arg("--stop-server").envs(variables));
    assert_mentions(&statistics, &["Cache misses (Rust)"]);
    assert_eq!([&without, &with], ["[17.0, 2.0] on cpu\n", BLENDED]);
}

#[test]
#[cfg(unix)]
fn a_panic_that_aborts_leaves_the_loops_writes_in_a_mapped_file() {
    let project = Project::new("aborting", "2024");
    project.write("src/main.rs", include_str!("sources/aborting.rs"));
    project.write("mapped", "0123");
    let run = project.cargo_fails("run --config profile.dev.panic='abort'", &[]);
    assert_mentions(&run.stderr, &["the host gives up"]);
    assert_eq!(fs::read_to_string(project.path("mapped")).unwrap(), "2345");
}

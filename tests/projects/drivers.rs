//! A driver or a GPU that cannot be used is a fallback, with its cause.
#![cfg(target_os = "linux")]

use crate::project::assert_mentions;
use crate::{BLEND, BLENDED, LENIENT, blend};

const MOCK: &str = include_str!("sources/mock_driver.rs");
const BINDINGS: &str = include_str!("../../hetacc-runtime/src/backend/cuda/driver/library.rs");

#[test]
fn each_cause_is_named_and_the_cpu_steps_in() {
    let project = blend("drivers");
    project.cargo("build", &[]);
    let assert_falls_back = |fault: (&str, &str), cause: &str| {
        let run = |strict: (&str, &str)| {
            let mut program = project.program();
            program
                .env("HETACC_DEVICE", "gpu")
                .env("LD_LIBRARY_PATH", &project.folder);
            let output = program.envs([fault, strict]).output().unwrap();
            assert_mentions(&String::from_utf8_lossy(&output.stderr), &[cause]);
            (
                output.status.code(),
                String::from_utf8(output.stdout).unwrap(),
            )
        };
        assert_eq!(run(LENIENT), (Some(0), "[17.0, 2.0] on cpu\n".into()));
        assert_eq!(run(("HETACC_STRICT", "1")), (Some(101), String::new()));
    };

    project.write_library("libcuda.so.1", MOCK);
    assert_falls_back(("MOCK_DRIVER", "old"), "the driver has CUDA 10.2");
    assert_falls_back(("MOCK_DRIVER", ""), "the NVIDIA driver lacks `cu");

    let names = BINDINGS
        .lines()
        .filter_map(|line| line.strip_prefix("    cu")?.strip_suffix(','));
    let others = names.filter(|name| !MOCK.contains(&format!("fn cu{name}(")));
    let others = String::from_iter(others.map(|name| format!("cu{name} ")));
    project.write_library("libcuda.so.1", &format!("{MOCK}never_called!({others});"));
    assert_falls_back(("CUDA_VISIBLE_DEVICES", ""), "CUDA_ERROR_NO_DEVICE");
    for (fault, cause) in [
        ("unknown code", "cuInit gave error 4321"),
        ("no GPU", "no GPU"),
        ("old GPU", "compute capability 6.x"),
        ("full GPU", "CUDA_ERROR_OUT_OF_MEMORY"),
    ] {
        assert_falls_back(("MOCK_DRIVER", fault), cause);
    }
}

/// Cargo joins the features of a user's `cudarc` with those of hetacc's.
#[test]
fn a_users_own_cudarc_keeps_its_version_and_its_way_of_linking() {
    let project = blend("own_cudarc");
    let with_features = |features: &str| {
        project.write_manifest(&format!(
            "[package]\nname = 'own_cudarc'\nedition = '2024'\n[workspace]\n[dependencies]\nhetacc = '*'\n\
             cudarc = {{ version = '0.19', default-features = false, features = ['std', 'driver', {features}] }}\n"
        ));
    };
    let with_version = |version: u32| {
        let check =
            format!("const _: () = assert!(cudarc::driver::sys::CUDA_VERSION == {version});");
        project.write("src/main.rs", &format!("{BLEND}{check}"));
    };
    with_features("'dynamic-loading', 'cuda-11040'");
    with_version(11040);
    assert_eq!(project.cargo("run", &[]).stdout, BLENDED);

    with_features("'dynamic-linking', 'cuda-12080'");
    with_version(12080);
    project.cargo("check", &[("CUDA_HOME", &project.path(""))]);
}

//! Stands in for `rustc`, and differs from it as a future one might. `SURPRISE` says how.
//!
//! The real one is `rustc.real` beside it, so the macro takes this for the compiler that it runs in.

use std::path::{Path, PathBuf};
use std::process::{Command, exit};
use std::{env, fs};

fn replace_in(file: &Path, from: &str, to: &str) {
    if let Ok(text) = fs::read_to_string(file) {
        fs::write(file, text.replace(from, to)).unwrap();
    }
}

fn files_in(folder: impl AsRef<Path>) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path())
}

fn main() {
    let surprise = env::var("SURPRISE").unwrap_or_default();
    let mut arguments: Vec<String> = env::args().skip(1).collect();
    let line = arguments.join(" ") + &fs::read_to_string("arguments").unwrap_or_default();
    let is_refused = match surprise.as_str() {
        "no feature for the probe" => line.contains("hetacc_probe.rs"),
        "no MIR dumps" => line.contains("-Zdump-mir"),
        "no probe of this crate" => env::var_os("HETACC_INTERNAL_PROBE").is_some(),
        "no feature for the drivers" => line.contains("--crate-name=hetacc_kernels"),
        "no IR" => env::var_os("HETACC_INTERNAL_IR").is_some(),
        "a crash" => env::var_os("HETACC_INTERNAL_WORKER").is_some(),
        _ => false,
    };
    if is_refused {
        eprintln!("error: {surprise}");
        exit(1);
    }
    let helper = arguments.iter_mut().filter(|argument| argument.starts_with("surprise_helper="));
    for argument in helper.filter(|_| env::var_os("RUSTC_ICE").is_none()) {
        let file = PathBuf::from(&argument["surprise_helper=".len()..]);
        let folder = file.parent().unwrap();
        let named = |file: &PathBuf| file.to_str().unwrap().contains("surprise_helper");
        match surprise.as_str() {
            "another layout" => {
                let moved = env::current_dir().unwrap().join("moved");
                fs::create_dir_all(&moved).unwrap();
                for old in files_in(folder).filter(named) {
                    fs::copy(&old, moved.join(old.file_name().unwrap())).unwrap();
                }
                *argument = format!("surprise_helper={}", moved.join(file.file_name().unwrap()).display());
            }
            "another fingerprint" => {
                let units = files_in(folder.with_file_name(".fingerprint")).filter(named);
                for record in units.chain([folder.with_file_name("fingerprint")]).flat_map(files_in) {
                    replace_in(&record, "rustflags", "flags");
                }
            }
            _ => {}
        }
    }

    let real = env::current_exe().unwrap().with_file_name("rustc.real");
    let status = Command::new(real).args(&arguments).status().unwrap();

    if surprise == "another MIR" {
        let folder = arguments.iter().find_map(|argument| argument.strip_prefix("-Zdump-mir-dir="));
        for dump in folder.into_iter().flat_map(files_in) {
            replace_in(&dump, "::deref_mut(", "::deref_mut_v2(");
        }
    }
    exit(status.code().unwrap_or(1));
}

//! Gets Debian's packages, where the system has `apt-get`.

use crate::Result;
use crate::process::{Run, is_installed};
use std::process::Command;

/// Installs those that are missing. On another system, the user must have installed `program`.
pub(crate) fn ensure(packages: &[&str], program: &str) -> Result {
    let is_present = |package: &&str| {
        let status = Command::new("dpkg-query")
            .args(["--show", "--showformat=${db:Status-Status}", package])
            .output();
        status.is_ok_and(|status| status.stdout == b"installed")
    };
    let names = packages.join(" ");
    if !is_installed("apt-get") {
        let advice = format!("there is no `{program}`: install what Debian calls {names}");
        return is_installed(program).then_some(()).ok_or(advice.into());
    } else if packages.iter().all(is_present) {
        return Ok(());
    }
    let apt = |task: &[&str]| {
        Command::new("apt-get")
            .args(task)
            .args(["--yes", "-qq", "--no-install-recommends"])
            .env("DEBIAN_FRONTEND", "noninteractive")
            .read()
    };
    let install = [&["install"], packages].concat();
    eprintln!("Installing {names}.");
    let installed = apt(&install).or_else(|_| apt(&["update"]).and_then(|_| apt(&install)));
    installed.map_err(|error| format!("{error}\nRun `sudo apt-get install {names}`."))?;
    Ok(())
}

/// A Chromium, for the test of the profile page.
pub(crate) fn browser() -> Result<&'static str> {
    const SMALLEST: &str = "chromium-headless-shell";
    let found = [SMALLEST, "chromium", "google-chrome"]
        .into_iter()
        .find(|name| is_installed(name));
    found.map_or_else(|| ensure(&[SMALLEST], SMALLEST).map(|()| SMALLEST), Ok)
}

/// For the test of builds under it.
pub(crate) fn sccache() -> Result {
    match is_installed("sccache") {
        true => Ok(()),
        false => ensure(&["sccache"], "sccache"),
    }
}

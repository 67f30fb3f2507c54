//! The formatters, linters and type checkers of each language in the checkout.

use crate::process::{Run, cargo};
use crate::workspace::Workspace;
use crate::{Result, bundle, peers, tools};
use std::path::Path;
use std::process::Command;

pub(crate) fn check(workspace: &Workspace, shellcheck: &Path) -> Result {
    cargo("fmt --all --check").run()?;
    Command::new(shellcheck)
        .args([".ci/run", bundle::SCRIPT])
        .current_dir(&workspace.root)
        .run()?;
    lint_python(workspace)?;
    cargo("fmt --check --manifest-path")
        .arg(workspace.root.join(peers::CUBECL))
        .run()?;
    cargo("clippy --workspace --all-targets --all-features -- -D warnings").run()?;
    cargo("doc --workspace --no-deps --all-features --document-private-items")
        .env("RUSTDOCFLAGS", "-D warnings")
        .run()
}

fn lint_python(workspace: &Workspace) -> Result {
    let ruff = tools::RUFF.ensure(workspace)?;
    let folder = workspace.root.join(peers::CUPY);
    for task in [&["format", "--check"][..], &["check"]] {
        Command::new(&ruff)
            .args(task)
            .arg("--no-cache")
            .arg(&folder)
            .run()?;
    }
    tools::mypy(workspace)?
        .args([".", "--cache-dir"])
        .arg(workspace.target.join("mypy"))
        .current_dir(folder)
        .run()
}

//! Compiles the current crate's mirror to one module, and cuts each request's kernels out of it.

use std::collections::{BTreeSet, HashMap};

use nvptx_builder::ptx::{Defect, Module, Roles};
use nvptx_builder::{Builder, Crate, Diagnostic, Error};

use super::problem::Problem;
use crate::mirror::attempt::{Attempt, Settled, Verdicts};
use crate::mirror::explain::{Cause, Reason};
use crate::mirror::libraries::{Libraries, WANTED, cfg_flags};
use crate::source::{Kind, ROOT};
use crate::{Kernel, Request};

pub(crate) const FEATURES: [&str; 4] = [
    "abi_ptx",
    "asm_experimental_arch",
    "stmt_expr_attributes",
    "proc_macro_hygiene",
];
pub(crate) const ROLES: Roles<'_> = Roles {
    remainder_f32: "hetacc_fmod_f32",
    remainder_f64: "hetacc_fmod_f64",
    formatter: Some("hetacc_format_message"),
    context: "hetacc_context",
};

/// By entry prefix.
pub(super) type Found = HashMap<String, Result<Vec<Kernel>, Vec<Problem>>>;

pub(super) fn prepare<'a>(
    libraries: &mut Libraries<'a>,
    wanted: &[&Request],
) -> Result<Attempt<'a>, Error> {
    let (crates, parsed) = (libraries.crates, &*libraries.crates.local[0]);
    let mut source = libraries.source_of(&parsed.package, true)?;
    // Kernels spell types with the real names of their crates.
    for name in crates
        .enabled
        .iter()
        .filter(|name| wanted.iter().any(|request| request.names.contains(*name)))
    {
        if !source.externs.iter().any(|(alias, _)| alias == name)
            && let Some(artifact) = crates.find(name)
        {
            source.externs.extend(
                libraries
                    .library(&artifact, true)?
                    .map(|library| (name.clone(), library)),
            );
        }
    }
    let is_declared = |feature: &str| match &parsed.tree.nodes[ROOT].kind {
        Kind::Module { inner, .. } => inner.iter().any(|attribute| {
            parsed.tree.files[0]
                .words(attribute.clone())
                .any(|word| word == feature)
        }),
        _ => false,
    };
    let features = FEATURES.iter().filter(|feature| !is_declared(feature));
    source.flags.extend(
        features
            .map(|feature| format!("-Zcrate-attr=feature({feature})"))
            .chain(cfg_flags(&parsed.cfgs)),
    );
    source.env.extend_from_slice(libraries.env);
    let work = libraries.toolkit.builder.compiler().cache().scratch()?;
    Ok(Attempt {
        parsed,
        live: libraries.reach.of(libraries.live, 0),
        verdicts: Verdicts::new(),
        source,
        work,
    })
}

fn settle(
    attempt: &mut Attempt<'_>,
    builder: &Builder,
    wanted: &[&Request],
) -> Result<Settled<Module>, Error> {
    let prefixes: Vec<&str> = wanted
        .iter()
        .map(|request| request.entry_prefix.as_str())
        .collect();
    attempt.settle(Some(wanted), |source, work| {
        let mut source = source.clone();
        source.env.push((WANTED.into(), prefixes.join(",").into()));
        builder.compile_module(&source, work)
    })
}

/// Compiles `wanted` together, and sets aside the requests that keep the others from compiling.
pub(super) fn solve(
    attempt: &mut Attempt<'_>,
    builder: &Builder,
    wanted: &[&Request],
    found: &mut Found,
) -> Result<(), Error> {
    if wanted.is_empty() {
        return Ok(());
    }
    match settle(attempt, builder, wanted)? {
        Settled::Compiled(module) => {
            found.extend(wanted.iter().map(|request| {
                (
                    request.entry_prefix.clone(),
                    extract(&module, request, wanted),
                )
            }));
            let is_endangered = |problem: &Problem| {
                matches!(problem, Problem::Defect(_, Defect::SignExtendedIndex(_)))
            };
            let mut endangered = wanted.to_vec();
            endangered.retain(|request| {
                let problems = found[&request.entry_prefix].as_ref().err();
                problems.is_some_and(|problems| problems.iter().any(is_endangered))
            });
            for request in &endangered {
                found.remove(&request.entry_prefix);
            }
            (attempt.source.flags).push(Crate::NO_STRENGTH_REDUCTION.into());
            solve(attempt, builder, &endangered, found)?;
            attempt.source.flags.pop();
        }
        Settled::Refused(errors) => {
            for (prefix, cause) in errors {
                if let Err(problems) = found.entry(prefix).or_insert(Err(Vec::new())) {
                    problems.push(Problem::Error(Box::new(cause)));
                }
            }
            let rest: Vec<_> = wanted
                .iter()
                .copied()
                .filter(|request| !found.contains_key(&request.entry_prefix))
                .collect();
            solve(attempt, builder, &rest, found)?;
        }
        // LLVM does not say where it failed, so halve the batch until one request is left.
        Settled::Stuck(errors) if errors[0].message.contains("LLVM") => match wanted {
            [request] => {
                let problem = Problem::Error(Box::new(llvm_failure(request, &errors[0])));
                found.insert(request.entry_prefix.clone(), Err(vec![problem]));
            }
            _ => wanted
                .chunks(wanted.len().div_ceil(2))
                .try_for_each(|half| solve(attempt, builder, half, found))?,
        },
        Settled::Stuck(errors) => {
            return Err(Error::Rejected {
                name: attempt.source.name.clone(),
                errors,
            });
        }
    }
    Ok(())
}

fn llvm_failure(request: &Request, error: &Diagnostic) -> Cause {
    let reason = if error.message.contains("unsupported library call") {
        let help = "the usual cause is a cast from a float to `u128` or `i128`: \
                    cast to a 64-bit integer first";
        Reason::new(
            "this loop uses an operation that LLVM cannot compile for the device",
            help,
        )
    } else {
        let said = error.message.lines().next().unwrap_or("");
        Reason::without_help(format!("LLVM cannot compile this loop: {said}"))
    };
    Cause {
        file: request.file.clone(),
        line: *request.lines.start(),
        column: 1,
        reason,
        ..Cause::default()
    }
}

fn extract(
    module: &Module,
    request: &Request,
    wanted: &[&Request],
) -> Result<Vec<Kernel>, Vec<Problem>> {
    let prefix = &request.entry_prefix;
    let is_anothers = |entry: &str| {
        wanted.iter().any(|other| {
            other.entry_prefix.len() > prefix.len() && entry.starts_with(&other.entry_prefix)
        })
    };
    let entries: BTreeSet<&str> = module
        .entries()
        .filter(|entry| entry.starts_with(prefix) && !is_anothers(entry))
        .collect();
    let (mut kernels, mut problems) = (Vec::new(), Vec::new());
    for entry in &entries {
        match module.extract(entry, &ROLES) {
            Ok(nvptx_builder::ptx::Kernel {
                ptx,
                symbols,
                parameter_bytes,
                private_bytes,
                stack_bytes,
                can_panic,
                constants,
            }) => {
                let suffix = entry[prefix.len()..].to_owned();
                kernels.push(Kernel {
                    suffix,
                    ptx,
                    symbols,
                    parameter_bytes,
                    private_bytes,
                    stack_bytes,
                    can_panic,
                    constants,
                    line_shifts: Vec::new(),
                });
            }
            Err(defect) => problems.push(Problem::Defect((*entry).to_owned(), defect)),
        }
    }
    if entries.is_empty() {
        let help = "move the marked function to a module's own items, \
                    out of any macro that also produces host-only items";
        let reason = Reason::new("the device build did not reach this mark", help);
        let cause = Cause {
            file: request.file.clone(),
            line: *request.lines.start(),
            column: 1,
            reason,
            ..Cause::default()
        };
        problems.push(Problem::Error(Box::new(cause)));
    }
    if problems.is_empty() {
        Ok(kernels)
    } else {
        Err(problems)
    }
}

/// Compiles again with line tables and no inlining, to see which lines lead to each defect.
pub(super) fn trace(
    libraries: &mut Libraries<'_>,
    verdicts: Verdicts,
    defective: &[&Request],
) -> Option<Module> {
    let mut attempt = Attempt {
        verdicts,
        ..prepare(libraries, defective).ok()?
    };
    match settle(&mut attempt, &libraries.toolkit.builder, defective).ok()? {
        Settled::Compiled(module) => Some(module),
        Settled::Refused(_) | Settled::Stuck(_) => None,
    }
}

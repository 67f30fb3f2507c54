//! Turns what came of the device pass into errors and files.

use crate::errors::Errors;
use crate::function::{Function, hash};
use crate::settings::PTX_DIR;
use crate::syntax::each_token;
use hetacc_mirror::{Kernel, Outcome, Refusal};
use proc_macro2::Span;
use quote::ToTokens;
use std::fs;
use std::path::Path;

/// The most that a kernel's parameters can take on every supported GPU.
const PARAMETER_BYTES: usize = 4096;

/// The driver reserves a thread's memory for all that a GPU can hold: 66 GiB of an H100's 80 at this size.
const PRIVATE_KIB: usize = 256;

/// Ends the name of an empty entry that every marked function has.
pub(crate) const REACHED: &str = "reached";

pub(crate) fn name_span(function: &Function) -> Span {
    function
        .head
        .as_ref()
        .map_or_else(Span::call_site, |head| head.sig.ident.span())
}

pub(crate) fn error(function: &Function, message: &str) -> Errors {
    let mut errors = Errors::default();
    errors.push(syn::Error::new(name_span(function), message));
    errors
}

/// The limit of a GPU's that the kernel is past, and what to do about it.
pub(crate) fn excess(kernel: &Kernel) -> Option<String> {
    if kernel.parameter_bytes > PARAMETER_BYTES {
        Some(format!(
            "a loop's captured values take more than the {PARAMETER_BYTES} bytes that a kernel can \
             be given\nhelp: keep large tables in a slice or `Vec` of their own"
        ))
    } else if kernel.private_bytes > PRIVATE_KIB << 10 {
        Some(format!(
            "an iteration's variables take more than the {PRIVATE_KIB} KiB that a GPU's thread can \
             have\nhelp: give each iteration a chunk of a slice instead of a large local array, and \
             update a large array with `atomic` instead of `reduction`"
        ))
    } else {
        None
    }
}

/// Why the device compiler refused a function, if hetacc knows of no fault in its loops.
pub(crate) fn unexplained(outcome: Option<&Outcome>) -> Option<String> {
    let refusals = outcome?.as_ref().err()?;
    let Refusal {
        file,
        line,
        message,
        ..
    } = refusals.first()?;
    (refusals.iter().all(|refusal| refusal.help.is_none()))
        .then(|| format!("the device compiler refused {file}:{line}: {message}"))
}

/// The function has so many `loops`. A later number is a fused loop's, which it can do without.
pub(crate) fn kernels<'o>(
    outcome: Option<&'o Outcome>,
    function: &Function,
    loops: usize,
) -> Result<&'o [Kernel], Errors> {
    let is_needed =
        |kernel: &Kernel| (0..loops).any(|number| kernel.suffix.starts_with(&format!("{number}_")));
    match outcome {
        None => Err(error(
            function,
            "hetacc did not find this function when it compiled the crate a second time\nhelp: \
             put `#[offload]` before any attribute that changes the function",
        )),
        Some(Ok(kernels)) => match kernels.iter().filter(|own| is_needed(own)).find_map(excess) {
            Some(message) => Err(error(function, &message)),
            None => Ok(kernels),
        },
        Some(Err(refusals)) => {
            let mut errors = Errors::default();
            refusals
                .iter()
                .for_each(|refusal| errors.push(refused(refusal, function)));
            Err(errors)
        }
    }
}

/// An error can point only at the function's own tokens, so any other place is in its message.
fn refused(refusal: &Refusal, function: &Function) -> syn::Error {
    let Refusal {
        file,
        line,
        column,
        message,
        help,
        called_from,
    } = refusal;
    let token_at = |(line, column): (usize, usize)| {
        let mut found: Option<Span> = None;
        each_token(function.block.to_token_stream(), &mut |token| {
            let start = token.span().start();
            if start.line == line && (found.is_none() || start.column < column) {
                found = Some(token.span());
            }
        });
        found
    };
    // The device compiler may blame a whole statement for a name in it.
    let mut named = None;
    each_token(function.block.to_token_stream(), &mut |token| {
        if token.span().start().line == *line && message.starts_with(&format!("`{token}`")) {
            named.get_or_insert(token.span());
        }
    });
    let own = named
        .or_else(|| token_at((*line, *column)))
        .filter(|span| span.file() == *file);
    let place = if own.is_some() {
        String::new()
    } else {
        format!("{file}:{line}:{column}: ")
    };
    let help = help
        .as_ref()
        .map_or_else(String::new, |help| format!("\nhelp: {help}"));
    let span = own
        .or_else(|| token_at((*called_from)?))
        .unwrap_or_else(|| name_span(function));
    syn::Error::new(
        span,
        format!("this cannot run on a device: {place}{message}{help}"),
    )
}

/// Writes each kernel to `HETACC_PTX_DIR`, if that is set.
pub(crate) fn keep_ptx(
    kernels: &[Kernel],
    crate_name: &str,
    function: &Function,
    errors: &mut Errors,
) {
    let Some(folder) = hetacc_settings::text(PTX_DIR) else {
        return;
    };
    let (folder, site) = (Path::new(&folder), Span::call_site());
    let place = hash((site.file(), site.start())) as u16;
    let written = fs::create_dir_all(folder).and_then(|()| {
        kernels
            .iter()
            // A fused kernel that is past a limit is dropped, and need not be valid PTX.
            .filter(|kernel| kernel.suffix != REACHED && excess(kernel).is_none())
            .try_for_each(|kernel| {
                fs::write(
                    folder.join(format!(
                        "{crate_name}-{}-{place:04x}-{}.ptx",
                        function.name(),
                        kernel.suffix
                    )),
                    &kernel.ptx,
                )
            })
    });
    if let Err(cause) = written {
        errors.extend(error(
            function,
            &format!(
                "HETACC_PTX_DIR: cannot write to {}: {cause}",
                folder.display()
            ),
        ));
    }
}

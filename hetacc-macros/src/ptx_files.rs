//! Keeps a copy of each kernel for the user to read.

use crate::errors::Errors;
use crate::function::{Function, hash};
use crate::settings::PTX_DIR;
use proc_macro2::Span;
use std::fs;
use std::path::Path;

/// Writes each kernel to `HETACC_PTX_DIR`, if that is set, with that end to its name.
pub(crate) fn keep_ptx(
    kernels: Vec<(String, &str)>,
    crate_name: &str,
    function: &Function,
    errors: &mut Errors,
) {
    let Some(folder) = hetacc_settings::text(PTX_DIR) else {
        return;
    };
    let folder = Path::new(&folder);
    let site = Span::call_site();
    let place = hash((site.file(), site.start())) as u16;
    let written = fs::create_dir_all(folder).and_then(|()| {
        kernels.into_iter().try_for_each(|(suffix, ptx)| {
            let name = format!("{crate_name}-{}-{place:04x}-{suffix}.ptx", function.name());
            fs::write(folder.join(name), ptx)
        })
    });
    if let Err(cause) = written {
        errors.add_at(
            function.name_span(),
            format!(
                "HETACC_PTX_DIR: cannot write to {}: {cause}",
                folder.display()
            ),
        );
    }
}

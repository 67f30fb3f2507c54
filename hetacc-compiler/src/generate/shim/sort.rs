//! The drivers of a sort, whose iteration gives a key or compares.

use super::{Writer, bytes};
use crate::analyse::Sorted;
use crate::generate::iteration::Stage;
use crate::generate::lower::Variant;
use hetacc_kernels::sort::{merge_items, radix_items};

/// Defines the closure `ask`, which gives the iteration's answer about two elements of this type.
fn question(writer: &mut Writer<'_>, variant: Variant<'_>, element: &str) -> String {
    let iteration = writer.iteration(variant, Stage::Whole, &[], Vec::new());
    format!(
        "let counters = [0_u64; {}];
        let ask = #[inline(always)] |first: {element}, second: {element}| hetacc_kernels::sort::Operands::ask(first, second, #[inline(always)] |locals| {iteration});",
        writer.found.analysis.levels.len()
    )
}

const COMPARISON: &str = "#[inline(always)] |first, second| ask(first, second) != 0";

pub(super) fn on_gpu(writer: &mut Writer<'_>, Sorted { sort, array }: Sorted) -> String {
    let size = writer.found.captures.arrays[array].element_bytes;
    let ask = question(writer, Variant::default(), &bytes(size));
    match sort.key_bytes {
        Some(key) => format!(
            "{ask} gpu::radix_sort::<_, {}, {key}>(launch, #[inline(always)] |element| ask(element, element))",
            radix_items(size as usize)
        ),
        None => format!(
            "{ask} gpu::merge_sort::<_, {}>(launch, {COMPARISON})",
            merge_items(size as usize)
        ),
    }
}

pub(super) fn on_cpu(
    writer: &mut Writer<'_>,
    variant: Variant<'_>,
    Sorted { sort, array }: Sorted,
) -> String {
    let size = writer.found.captures.arrays[array].element_bytes;
    let ask = question(writer, variant, &format!("MaybeUninit<[u8; {size}]>"));
    let comparison = match sort.key_bytes {
        Some(_) => "#[inline(always)] |first, second| ask(first, first) < ask(second, second)",
        None => COMPARISON,
    };
    format!("{ask} cpu::sort(launch, part, {comparison})")
}

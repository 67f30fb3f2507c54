//! Writes the function in which a loop's code starts.
//!
//! Each array is a parameter of its own there. That tells LLVM that none overlap and which are only
//! read, and on a GPU how each is aligned. It gives read-only loads, vector loads, and loads that pass stores.

use super::code::alignment;
use super::shim::DRIVE;
use crate::captures::array_name;
use crate::instance::Loop;
use hetacc_kernels::cpu::Carried;
use hetacc_kernels::frame::{RawArray, SLOT_BYTES, slots_in_parameter};
use std::mem::offset_of;

pub(super) const KERNEL: &str = "hetacc_kernel";

/// The arrays' parameters, each after a comma. `alignment` is given the size of an element.
fn origins(found: &Loop, alignment: impl Fn(u64) -> u64) -> String {
    String::from_iter(
        found
            .captures
            .arrays
            .iter()
            .enumerate()
            .map(|(number, array)| {
                let access = match found.analysis.is_written(number) {
                    true if found
                        .analysis
                        .atomics
                        .iter()
                        .any(|atomic| atomic.array == number) =>
                    {
                        ""
                    }
                    true => "noalias",
                    false => "noalias readonly",
                };
                format!(
                    ", ptr nonnull {access} align {} {}",
                    alignment(array.element_bytes),
                    array_name(number)
                )
            }),
    )
}

/// Makes the `%context` that an iteration finds its captures in.
fn context(found: &Loop) -> String {
    let arrays = found.captures.arrays.len();
    let origins = (0..arrays).map(|array| {
        format!(
            "%origin.{array} = getelementptr inbounds ptr, ptr %context, i64 {}
            store ptr {}, ptr %origin.{array}\n",
            1 + array,
            array_name(array)
        )
    });
    format!(
        "%context = alloca [{} x ptr]\nstore ptr %values, ptr %context\n{}",
        1 + arrays,
        String::from_iter(origins)
    )
}

/// Its first parameter is the launch and the values.
pub(super) fn kernel(found: &Loop) -> String {
    let [values, all] =
        [0, found.slots.len()].map(|values| slots_in_parameter(values) * SLOT_BYTES);
    // A device aligns the first element that the loop uses.
    let origins = origins(found, alignment);
    format!(
        "declare void @{DRIVE}(ptr, ptr)
        define ptx_kernel void @{KERNEL}(ptr byval([{all} x i8]) align {SLOT_BYTES} %launch{origins}) {{
            %values = getelementptr inbounds i8, ptr %launch, i64 {values}
            {}
            call void @{DRIVE}(ptr %launch, ptr %context)
            ret void
        }}\n",
        context(found)
    )
}

/// A `hetacc_kernels::cpu::RunPart`, for a processor with these features.
pub(super) fn run_part(found: &Loop, pass: &str, features: &str) -> String {
    let arrays = 0..found.captures.arrays.len();
    let loads = String::from_iter(arrays.clone().map(|array| {
        format!(
            "%raw.{array} = getelementptr inbounds i8, ptr %arrays, i64 {}
            {} = load ptr, ptr %raw.{array}\n",
            array * size_of::<RawArray>() + offset_of!(RawArray, origin),
            array_name(array)
        )
    }));
    let arguments = String::from_iter(arrays.map(|array| format!(", ptr {}", array_name(array))));
    let carried = size_of::<Carried>();
    let carried_align = align_of::<Carried>();
    let shared = format!(
        "ptr noalias readonly dereferenceable({}) %values",
        SLOT_BYTES * found.slots.len()
    );
    let shared = shared.replace("dereferenceable(0)", "");
    format!(
        "declare void @hetacc_drive_{pass}(ptr, ptr, i32, ptr, ptr)
        define internal void @apart_{pass}(ptr noalias readonly %launch, {shared}, i32 %part, ptr noalias %traversal, ptr noalias %carried{})
                noinline \"probe-stack\"=\"inline-asm\" \"target-features\"=\"{features}\" {{
            {}
            call void @hetacc_drive_{pass}(ptr %launch, ptr %context, i32 %part, ptr %traversal, ptr %carried)
            ret void
        }}
        define void @hetacc_run_{pass}(ptr %launch, ptr %values, ptr %arrays, i32 %part, ptr %traversal) {{
            %carried = alloca [{carried} x i8], align {carried_align}
          {loads}
            call void @apart_{pass}(ptr %launch, ptr %values, i32 %part, ptr %traversal, ptr %carried{arguments})
            ret void
        }}\n",
        origins(found, |_| 1),
        context(found)
    )
}

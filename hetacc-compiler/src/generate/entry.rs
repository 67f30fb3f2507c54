//! Writes the function in which a loop's code starts.
//!
//! Each array is a parameter of its own there. That tells LLVM that none overlap and which are only
//! read, and on a GPU how each is aligned. It gives read-only loads, vector loads, and loads that pass stores.

use super::shim::DRIVE;
use crate::captures::{Length, array_name};
use crate::instance::Loop;
use crate::ir::alignment;
use crate::schedule::{Schedule, Shape, VECTOR_BYTES};
use crate::symbols::MARK_STACK;
use hetacc_kernels::cpu::Carried;
use hetacc_kernels::frame::{
    BLOCK_THREADS, Launch, RawArray, SCRATCH_ALIGN, SLOT_BYTES, WARP_LANES, slots_in_parameter,
};
use std::mem::offset_of;

pub(super) const KERNEL: &str = "hetacc_kernel";

/// The number of pointers that a launch is given: to the arrays, and then to the copies of the scratch arrays.
fn count(found: &Loop) -> usize {
    found.captures.arrays.len() + found.analysis.scratch.len()
}

/// Those pointers' parameters, each after a comma. `alignment` is given an array's number. Where threads
/// `share_writes`, LLVM must not move an access past a barrier.
fn origins(found: &Loop, alignment: impl Fn(usize) -> u64, share_writes: bool) -> String {
    let analysis = &found.analysis;
    let arrays = (0..found.captures.arrays.len()).chain(analysis.scratch.iter().copied());
    String::from_iter(arrays.enumerate().map(|(number, array)| {
        let access = match analysis.is_written(array) {
            true if share_writes => "",
            _ if number != array => "noalias",
            true if analysis.shadow_at(array).is_some() => "",
            true if analysis.atomics.iter().any(|atomic| atomic.array == array) => "",
            true => "noalias",
            false => "noalias readonly",
        };
        let align = alignment(array);
        format!(
            ", ptr nonnull {access} align {align} {}",
            array_name(number)
        )
    }))
}

/// Defines `%context`, and marks the thread's stack where that is checked. Only a variable in the first block is kept in registers.
fn start(found: &Loop, argument: &str) -> String {
    let mark = found
        .recurses()
        .then(|| format!("call void @{MARK_STACK}({argument})\n"));
    format!(
        "%context = alloca [{} x ptr]\n{}",
        1 + count(found),
        mark.unwrap_or_default()
    )
}

/// What a module of entries needs once. The mark of a stack has this parameter.
pub(super) fn declarations(found: &Loop, parameter: &str) -> String {
    String::from_iter(
        found
            .recurses()
            .then(|| format!("declare void @{MARK_STACK}({parameter})\n")),
    )
}

/// Fills the `%context` that an iteration finds its captures in. `pointer` names what goes there for a parameter.
fn context(found: &Loop, pointer: impl Fn(usize) -> String) -> String {
    let origins = (0..count(found)).map(|array| {
        format!(
            "%origin.{array} = getelementptr inbounds ptr, ptr %context, i64 {}
            store ptr {}, ptr %origin.{array}\n",
            1 + array,
            pointer(array)
        )
    });
    format!(
        "store ptr %values, ptr %context\n{}",
        String::from_iter(origins)
    )
}

/// Defines `%copy.N`, a thread's own among the copies at the parameter `N`, which are whole [`SCRATCH_ALIGN`]s apart.
/// The threads of a group have one between them.
fn copies_of_a_thread(found: &Loop, shape: Shape) -> String {
    let (opcode, operand, copies) = match shape {
        Shape::Groups {
            spans_warps: true, ..
        } => ("urem", WARP_LANES, WARP_LANES),
        Shape::Groups { size, .. } => ("udiv", size as u32, BLOCK_THREADS / size as u32),
        _ => ("udiv", 1, BLOCK_THREADS),
    };
    let arrays = &found.captures.arrays;
    let copies = (arrays.len()..)
        .zip(&found.analysis.scratch)
        .map(|(number, &array)| {
            let is_tracked = found.analysis.is_tracked(array);
            let length = match arrays[array].extent() {
                Length::Fixed(length) => format!("%length.{number} = add i64 0, {length}"),
                Length::Input(input) => format!(
                    "%slot.{number} = getelementptr inbounds i8, ptr %values, i64 {}
                %length.{number} = load i64, ptr %slot.{number}",
                    found.slot_of(input) * SLOT_BYTES
                ),
            };
            format!(
                "{length}
            %bytes.{number} = mul i64 %length.{number}, {}
            %padded.{number} = add i64 %bytes.{number}, {}
            %room.{number} = and i64 %padded.{number}, -{SCRATCH_ALIGN}
            %stride.{number} = shl i64 %room.{number}, {}
            %block.{number} = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
            %own.{number} = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
            %lane.{number} = {opcode} i32 %own.{number}, {operand}
            %first.{number} = mul i32 %block.{number}, {copies}
            %narrow.{number} = add i32 %first.{number}, %lane.{number}
            %thread.{number} = zext i32 %narrow.{number} to i64
            %offset.{number} = mul i64 %thread.{number}, %stride.{number}
            %copy.{number} = getelementptr i8, ptr {}, i64 %offset.{number}\n",
                arrays[array].element_bytes,
                SCRATCH_ALIGN - 1,
                u8::from(is_tracked),
                array_name(number)
            )
        });
    copies.collect()
}

/// Defines `%values`: those that are `%given`, but for the `indirect` slots in which the launch has put an address.
fn values(found: &Loop, indirect: &[usize]) -> String {
    if indirect.is_empty() {
        return "%values = getelementptr inbounds i8, ptr %given, i64 0\n".to_owned();
    }
    let loads = indirect.iter().map(|&slot| {
        let ty = &found.captures.inputs[found.slots[slot]].ty;
        format!(
            "%bit.{slot} = and i32 %indirect, {}
            %is_indirect.{slot} = icmp ne i32 %bit.{slot}, 0
            br i1 %is_indirect.{slot}, label %fetch.{slot}, label %fetched.{slot}
            fetch.{slot}:
            %from.{slot} = getelementptr inbounds i8, ptr %given, i64 {offset}
            %address.{slot} = load ptr addrspace(1), ptr %from.{slot}
            %value.{slot} = load {ty}, ptr addrspace(1) %address.{slot}
            %to.{slot} = getelementptr inbounds i8, ptr %values, i64 {offset}
            store {ty} %value.{slot}, ptr %to.{slot}
            br label %fetched.{slot}
            fetched.{slot}:\n",
            1_i32 << slot,
            offset = slot * SLOT_BYTES
        )
    });
    format!(
        "%values = alloca [{bytes} x i8], align {SLOT_BYTES}
        call void @llvm.memcpy.p0.p0.i64(ptr align {SLOT_BYTES} %values, ptr align {SLOT_BYTES} %given, i64 {bytes}, i1 false)
        %mask = getelementptr inbounds i8, ptr %launch, i64 {}
        %indirect = load i32, ptr %mask
        {}",
        offset_of!(Launch, indirect),
        String::from_iter(loads),
        bytes = found.slots.len() * SLOT_BYTES
    )
}

/// Its first parameter is the launch and the values.
pub(super) fn kernel(found: &Loop, schedule: &Schedule, indirect: &[usize]) -> String {
    let share_writes = schedule
        .grouping
        .as_ref()
        .is_some_and(|it| it.shares_writes);
    let [given, all] = [0, found.slots.len()].map(|values| slots_in_parameter(values) * SLOT_BYTES);
    // A device aligns the first element that the loop uses.
    let alignment = |array| match schedule.aligned.contains(&array) {
        true => VECTOR_BYTES as u64,
        false => alignment(found.captures.arrays[array].element_bytes),
    };
    let origins = origins(found, alignment, share_writes);
    format!(
        "declare void @{DRIVE}(ptr, ptr)
        define ptx_kernel void @{KERNEL}(ptr byval([{all} x i8]) align {SLOT_BYTES} %launch{origins}) {{
            {}%given = getelementptr inbounds i8, ptr %launch, i64 {given}
            {}{}{}
            call void @{DRIVE}(ptr %launch, ptr %context)
            ret void
        }}\n",
        start(found, ""), values(found, indirect), copies_of_a_thread(found, schedule.shape),
        context(found, |number| match number < found.captures.arrays.len() {
            true => array_name(number),
            false => format!("%copy.{number}"),
        })
    )
}

/// A `hetacc_kernels::cpu::RunPart`, for a processor with these features.
pub(super) fn run_part(found: &Loop, pass: &str, features: &str) -> String {
    let arrays = 0..count(found);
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
        origins(found, |_| 1, false),
        start(found, "ptr %traversal") + &context(found, array_name)
    )
}

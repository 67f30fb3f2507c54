//! Runs scalar instructions on a GPU, as many as have gathered in one launch of a small interpreter.
//!
//! It computes in `f64`. That has more than twice the digits of an `f32`, so rounding a result again gives the right `f32`.

use super::driver::{Function, KernelLaunch};
use crate::backend::scalar::{Instruction, MOST_TERMS, Operand, Operation};
use crate::description::{Kernel, Shape};
use hetacc_kernels::frame::{BLOCK_THREADS, WARP_LANES};
use smallvec::{SmallVec, smallvec};
use std::sync::LazyLock;

/// The slots of its parameter: a count, and then two for each instruction.
const SLOTS: usize = 31;
/// Each thread adds so many neighbouring terms of a sum.
const RUN: usize = MOST_TERMS / BLOCK_THREADS as usize;
const WARPS: usize = (BLOCK_THREADS / WARP_LANES) as usize;

/// The flags beside an instruction's code.
const IS_WIDE: u64 = 1 << 8;
const IS_AT: [u64; 2] = [1 << 9, 1 << 10];

pub(super) static KERNEL: LazyLock<Kernel> = LazyLock::new(|| Kernel {
    ptx: ptx().leak(),
    unaligned: None,
    shape: Shape::Line { width_bits: 0 },
    can_panic: false,
    stack_bytes: 0,
});

/// The instructions that a stream has not launched yet.
#[derive(Default)]
pub(super) struct Program(Option<KernelLaunch>);

impl Program {
    /// Says whether it is full. `function` is the [`KERNEL`]'s.
    pub(super) fn push(&mut self, function: Function, instruction: Instruction) -> bool {
        let KernelLaunch { frame, .. } = self.0.get_or_insert_with(|| KernelLaunch {
            function,
            blocks: 1,
            frame: smallvec![0; SLOTS],
            addresses: SmallVec::new(),
        });
        let first = 1 + 2 * frame[0] as usize;
        frame[first..first + 2].copy_from_slice(&encoded(instruction));
        frame[0] += 1;
        first + 2 == SLOTS
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub(super) fn take(&mut self) -> Option<KernelLaunch> {
        self.0.take()
    }
}

fn encoded(instruction: Instruction) -> [u128; 2] {
    let mut head = match instruction.operation {
        Operation::Xor => 0,
        Operation::And => 1,
        Operation::Add => 2,
        Operation::Subtract => 3,
        Operation::Multiply => 4,
        Operation::Divide => 5,
        Operation::Root => 6,
        Operation::Sum { terms, stride } => 7 | u64::from(terms) << 32 | u64::from(stride) << 48,
    };
    head |= IS_WIDE * u64::from(instruction.is_wide);
    let [a, b] = [0, 1].map(|number| match instruction.operands[number] {
        Operand::Bits(bits) => bits,
        Operand::At(address) => {
            head |= IS_AT[number];
            address as u64
        }
    });
    [[head, instruction.result as u64], [a, b]]
        .map(|[low, high]| u128::from(low) | u128::from(high) << u64::BITS)
}

/// Adds the register `later` to `sum`, and rounds as the instruction's floats do.
fn add(sum: &str, later: &str) -> String {
    format!(
        "add.rn.f64 {sum}, {sum}, {later};
        @!%wide cvt.rn.f32.f64 %single, {sum};
        @!%wide cvt.f64.f32 {sum}, %single;\n"
    )
}

/// Joins so many of the registers `%term`, by a tree of aligned neighbours.
fn tree(count: usize) -> String {
    let distances = (0..count.ilog2()).map(|level| 1 << level);
    let pairs = distances.flat_map(|by| (0..count).step_by(2 * by).map(move |at| (at, at + by)));
    pairs
        .map(|(earlier, later)| add(&format!("%term{earlier}"), &format!("%term{later}")))
        .collect()
}

/// Has a block add up the terms from the address `%b` on, and leaves their total in its first thread's `%y`.
fn sum() -> String {
    let loads = (0..RUN).map(|term| {
        format!(
            "mad.lo.u32 %word, %thread, {RUN}, {term};
            setp.lt.u32 %is, %word, %terms;
            mad.wide.u32 %address, %word, %stride, %b;
            mov.f64 %term{term}, 0d8000000000000000;
            mov.f32 %narrow{term}, 0f80000000;
            and.pred %also, %is, %wide;
            @%also ld.global.f64 %term{term}, [%address];
            xor.pred %also, %is, %also;
            @%also ld.global.f32 %narrow{term}, [%address];\n"
        )
    });
    let widened = (0..RUN).map(|term| format!("@!%wide cvt.f64.f32 %term{term}, %narrow{term};\n"));
    let across_lanes = (0..WARP_LANES.ilog2()).map(|level| {
        format!(
            "mov.b64 {{%word, %high}}, %term0;
            shfl.sync.bfly.b32 %word, %word, {by}, 31, -1;
            shfl.sync.bfly.b32 %high, %high, {by}, 31, -1;
            mov.b64 %term1, {{%word, %high}};
            {}",
            add("%term0", "%term1"),
            by = 1 << level
        )
    });
    let of_warps =
        (0..WARPS).map(|warp| format!("ld.shared.f64 %term{warp}, [of_warps+{}];\n", 8 * warp));
    format!(
        "and.b32 %terms, %high, 65535;
        shr.u32 %stride, %high, 16;
        {}{}{}{}
        and.b32 %word, %thread, 31;
        setp.eq.u32 %is, %word, 0;
        shr.u32 %word, %thread, 5;
        mov.u32 %high, of_warps;
        mad.lo.u32 %word, %word, 8, %high;
        @%is st.shared.f64 [%word], %term0;
        bar.sync 0;
        {}
        bar.sync 0;
        {}
        mov.f64 %y, %term0;\n",
        String::from_iter(loads),
        String::from_iter(widened),
        tree(RUN),
        String::from_iter(across_lanes),
        String::from_iter(of_warps),
        tree(WARPS),
    )
}

/// Puts the bits of the operand with this number in its register, and its value in another.
fn operand(number: usize, bits: &str, value: &str) -> String {
    format!(
        "and.b32 %word, %flags, {};
        setp.ne.u32 %is, %word, 0;
        and.pred %also, %is, %wide;
        @%also ld.global.b64 {bits}, [{bits}];
        xor.pred %also, %is, %also;
        @%also ld.global.b32 %word, [{bits}];
        @%also cvt.u64.u32 {bits}, %word;
        mov.b64 {value}, {bits};
        cvt.u32.u64 %word, {bits};
        mov.b32 %single, %word;
        @!%wide cvt.f64.f32 {value}, %single;\n",
        IS_AT[number]
    )
}

/// Only the first thread does anything but sums.
fn ptx() -> String {
    let operations = [
        "xor.b64 %a, %a, %b",
        "and.b64 %a, %a, %b",
        "add.rn.f64 %x, %x, %y",
        "sub.rn.f64 %x, %x, %y",
        "mul.rn.f64 %x, %x, %y",
        "div.rn.f64 %x, %x, %y",
        "sqrt.rn.f64 %x, %x",
    ];
    let operations = operations
        .iter()
        .enumerate()
        .map(|(code, it)| format!("setp.eq.u32 %is, %code, {code};\n@%is {it};\n"));
    format!(
        ".version 7.0
        .target sm_70
        .address_size 64
        .visible .entry kernel(.param .align 16 .b8 program[{}]) {{
            .reg .pred %is, %also, %wide, %follows;
            .reg .b32 %thread, %left, %flags, %code, %word, %high, %terms, %stride;
            .reg .b64 %next, %result, %a, %b, %address;
            .reg .f32 %single, %narrow<{RUN}>;
            .reg .f64 %x, %y, %term<{RUN}>;
            .shared .align 8 .b8 of_warps[{}];
            mov.u32 %thread, %tid.x;
            setp.ne.u32 %follows, %thread, 0;
            mov.u64 %next, program;
            ld.param.u32 %left, [%next];
        INSTRUCTION:
            ld.param.u32 %flags, [%next+16];
            ld.param.u32 %high, [%next+20];
            ld.param.u64 %result, [%next+24];
            ld.param.u64 %a, [%next+32];
            ld.param.u64 %b, [%next+40];
            and.b32 %code, %flags, 255;
            and.b32 %word, %flags, {IS_WIDE};
            setp.ne.u32 %wide, %word, 0;
            setp.ne.u32 %is, %code, 7;
            @%is bra SECOND;
            {}
            mov.u32 %code, 2;
            @%follows bra DONE;
            bra FIRST;
        SECOND:
            @%follows bra DONE;
            {}
        FIRST:
            {}{}
            setp.gt.u32 %is, %code, 1;
            @%is mov.b64 %a, %x;
            @%wide st.global.b64 [%result], %a;
            cvt.u32.u64 %word, %a;
            cvt.rn.f32.f64 %single, %x;
            @%is mov.b32 %word, %single;
            @!%wide st.global.b32 [%result], %word;
        DONE:
            add.u64 %next, %next, 32;
            sub.u32 %left, %left, 1;
            setp.ne.u32 %is, %left, 0;
            @%is bra INSTRUCTION;
            ret;
        }}\n\0",
        SLOTS * size_of::<u128>(),
        WARPS * size_of::<f64>(),
        sum(),
        operand(1, "%b", "%y"),
        operand(0, "%a", "%x"),
        String::from_iter(operations),
    )
}

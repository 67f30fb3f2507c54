//! Ends a thread whose recursion has used up its stack, since an overflow would destroy the CUDA context. It also ends one that
//! the serial loop would never have started, which may recurse for ever.

use super::panic::{out_of_stack, poll};
use crate::frame::{BLOCK_THREADS, RECURSION_BYTES};
use core::arch::{asm, global_asm};

/// A poll takes longer than most calls do.
const CALLS_BETWEEN_POLLS: u32 = 1 << 10;

// Each thread has where its stack starts, and a count of its calls.
global_asm!(".shared .align 8 .b8 hetacc_stacks[{}];", const 8 * BLOCK_THREADS);

macro_rules! in_slot {
    ($access:literal, $($operands:tt)*) => {
        asm!(
            concat!(
                "{{ .reg .u32 thread, slot; mov.u32 thread, %tid.x; mov.u32 slot, hetacc_stacks; ",
                "mad.lo.u32 slot, thread, 8, slot; ", $access, " }}"
            ),
            $($operands)*,
            options(nostack),
        )
    };
}

/// The low half of an address in the caller's frame.
#[inline(always)]
fn here() -> u32 {
    let variable = core::mem::MaybeUninit::<u8>::uninit();
    variable.as_ptr().expose_provenance() as u32
}

/// Notes where the thread's stack starts.
#[unsafe(no_mangle)]
#[inline(never)]
pub fn hetacc_mark_stack() {
    // SAFETY: the slot is this thread's own, and no Rust code sees it.
    unsafe { in_slot!("st.shared.u32 [slot], {}; st.shared.u32 [slot+4], 0;", in(reg32) here()) }
}

/// The builder lets a function call itself that calls this.
#[unsafe(no_mangle)]
#[inline(never)]
pub fn hetacc_check_stack() {
    let (start, calls): (u32, u32);
    // SAFETY: the slot is this thread's own, and its kernel has marked its stack first.
    unsafe {
        in_slot!("ld.shared.v2.u32 {{{0}, {1}}}, [slot]; add.u32 {1}, {1}, 1; st.shared.u32 [slot+4], {1};", out(reg32) start, out(reg32) calls)
    }
    if start.wrapping_sub(here()).cast_signed().unsigned_abs() as usize > RECURSION_BYTES {
        out_of_stack();
    } else if calls % CALLS_BETWEEN_POLLS == 0 {
        poll();
    }
}

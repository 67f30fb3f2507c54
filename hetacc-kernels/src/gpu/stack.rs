//! Ends a thread whose recursion has used up its stack, since an overflow would destroy the CUDA context. It also ends one that
//! the serial loop would never have started, which may recurse for ever.

use super::panic::{out_of_stack, poll};
use crate::frame::{BLOCK_THREADS, RECURSION_BYTES};
use core::arch::{asm, global_asm};

/// A poll takes longer than most calls do.
const CALLS_BETWEEN_POLLS: u32 = 1 << 10;

// Each thread has where its first recursive call was, and a count of its calls.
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

/// Notes that the thread has made no call. An address from here could lie anywhere among the kernel's own variables, once this is inlined.
#[unsafe(no_mangle)]
#[inline(never)]
pub fn hetacc_mark_stack() {
    // SAFETY: the slot is this thread's own, and no Rust code sees it.
    unsafe { in_slot!("st.shared.u32 [slot+4], {};", in(reg32) 0) }
}

/// The builder lets a function call itself that calls this.
#[unsafe(no_mangle)]
#[inline(never)]
pub fn hetacc_check_stack() {
    let (start, before): (u32, u32);
    // SAFETY: the slot is this thread's own, and its kernel has marked its stack first.
    let calls = unsafe {
        in_slot!("ld.shared.u32 {}, [slot+4];", out(reg32) before);
        match before {
            0 => start = here(),
            _ => in_slot!("ld.shared.u32 {}, [slot];", out(reg32) start),
        }
        let calls = before % CALLS_BETWEEN_POLLS + 1;
        in_slot!("st.shared.v2.u32 [slot], {{{}, {}}};", in(reg32) start, in(reg32) calls);
        calls
    };
    if start.wrapping_sub(here()).cast_signed().unsigned_abs() as usize > RECURSION_BYTES {
        out_of_stack();
    } else if calls == CALLS_BETWEEN_POLLS {
        poll();
    }
}

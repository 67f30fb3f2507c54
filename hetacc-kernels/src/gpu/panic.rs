//! A panic records itself and ends its thread. A trap would destroy the CUDA context.
//!
//! The handler finds the launch's record and the thread's iteration in shared memory. Each piece of
//! assembly that serves only panics has `hetacc_context` in it, and the builder removes those from a
//! kernel in which none of them loads. In any other, it puts the stores off until a call.
//!
//! Nothing here may panic itself.

use crate::atomic::device::{exchange_if, fence, fetch_max};
use crate::frame::{BLOCK_THREADS, Launch};
use crate::record::{PanicRecord, RECORD_ALIGN, Text};
use core::arch::{asm, global_asm};
use core::fmt::{self, Write};
use core::mem::offset_of;
use core::panic::{Location, PanicInfo};

const RECORD: u32 = 0;
const POSITION: u32 = 8;
const STEP: u32 = 16;
const SLOT_BYTES: u32 = 24;
/// In place of a step: this thread holds the record's lock.
const RECORDING: u64 = u64::MAX;

global_asm!(".shared .align 8 .b8 hetacc_context[{}];", const SLOT_BYTES * BLOCK_THREADS);

macro_rules! in_slot {
    ($access:literal, $($operands:tt)*) => {
        asm!(
            concat!(
                "{{ .reg .u32 thread, slot; mov.u32 thread, %tid.x; mov.u32 slot, hetacc_context; ",
                "mad.lo.u32 slot, thread, {bytes}, slot; ", $access, " }}"
            ),
            bytes = const SLOT_BYTES,
            $($operands)*,
            options(nomem, nostack),
        )
    };
}

#[inline(always)]
fn set<const FIELD: u32>(value: u64) {
    // SAFETY: the slot is this thread's own, and no Rust code sees it.
    unsafe {
        in_slot!(
            "st.shared.u64 [slot+{field}], {value};",
            field = const FIELD, value = in(reg64) value
        );
    }
}

#[inline(always)]
fn get<const FIELD: u32>() -> u64 {
    let value;
    // SAFETY: the slot is this thread's own in shared memory, and the field lies within it.
    unsafe {
        in_slot!(
            "ld.shared.u64 {value}, [slot+{field}];",
            field = const FIELD, value = lateout(reg64) value
        );
    }
    value
}

#[inline(always)]
pub(super) fn set_record(launch: &Launch) {
    set::<RECORD>(launch.record.expose_provenance() as u64 | u64::from(launch.turn));
    set::<STEP>(0);
}

/// The launch's record, and its turn.
#[inline(always)]
fn get_record() -> (*mut PanicRecord, u64) {
    let tagged = get::<RECORD>() as usize;
    let record = core::ptr::with_exposed_provenance_mut(tagged & !(RECORD_ALIGN - 1));
    (record, (tagged % RECORD_ALIGN) as u64)
}

/// Ends the thread if an earlier launch with the same record has panicked, so that the serial program would never have come here.
///
/// A branch of LLVM's here would cost a tiled kernel a tenth of its speed.
#[inline(always)]
pub fn end_if_cancelled(launch: &Launch) {
    let turns = launch
        .record
        .wrapping_byte_add(offset_of!(PanicRecord, turns))
        .cast::<u64>();
    let parity = usize::from(launch.turn % 2);
    // SAFETY: a launch with a turn has a record. Only earlier ones write what it reads, all its threads write the same, and no Rust
    // code of this one reads that.
    unsafe {
        asm!(
            "{{ .reg .pred p; .reg .b64 turn; setp.ne.u32 p, {own}, 0; mov.b64 turn, 0; @p ld.global.nc.b64 turn, [{from}]; \
             setp.ne.u64 p, turn, 0; @p st.volatile.global.b64 [{to}], turn; @p exit; }}",
            own = in(reg32) u32::from(launch.turn),
            from = in(reg64) turns.wrapping_add(parity ^ 1),
            to = in(reg64) turns.wrapping_add(parity),
            options(nomem, nostack),
        );
    }
}

#[inline(always)]
pub(super) fn set_position(position: u64) {
    set::<POSITION>(position);
}

#[inline(always)]
pub(super) fn set_step(step: u64) {
    set::<STEP>(step);
}

/// `holds`, or false in a kernel that can panic.
#[inline(always)]
pub(super) fn if_cannot_panic(holds: bool) -> bool {
    let mut holds = u32::from(holds);
    // SAFETY: it only sets that register.
    unsafe {
        asm!("{{ .reg .b32 hetacc_context_unused; mov.b32 {}, 0; }}", inout(reg32) holds,
            options(pure, nomem, nostack));
    }
    holds != 0
}

/// Whether a lane of the warp has ended. All others get here.
#[inline(always)]
pub(super) fn has_lost_lanes() -> bool {
    let mut lanes = u32::MAX;
    // SAFETY: every lane that is still running gets here.
    unsafe {
        asm!(
            "{{ .reg .pred hetacc_context_true; setp.eq.u32 hetacc_context_true, 0, 0; \
             vote.sync.ballot.b32 {}, hetacc_context_true, -1; }}",
            inout(reg32) lanes,
            options(nomem, nostack),
        );
    }
    lanes != u32::MAX
}

/// Ends the thread if another of the lanes in `members` has, since that has no value to share.
#[inline(always)]
pub(super) fn follow_panicked_lanes(members: u32) {
    // SAFETY: every member that is still running gets here, and the launch has failed if one ends.
    unsafe {
        asm!(
            "{{ .reg .pred p; .reg .b32 hetacc_context_lanes; setp.eq.u32 p, 0, 0; \
             vote.sync.ballot.b32 hetacc_context_lanes, p, {members}; \
             setp.ne.u32 p, hetacc_context_lanes, {members}; @p exit; }}",
            members = in(reg32) members,
            options(nomem, nostack),
        );
    }
}

#[panic_handler]
fn handle(info: &PanicInfo<'_>) -> ! {
    record(info.location(), |record| match info.message().as_str() {
        Some(literal) => {
            record.kind = PanicRecord::LITERAL;
            record.message.push(literal);
        }
        None => {
            record.kind = PanicRecord::FORMATTED;
            hetacc_format_message(&mut record.message, info);
        }
    })
}

/// Ends the thread if an earlier iteration has panicked, since the serial loop would never have come here.
#[inline(always)]
pub fn poll() {
    let (record, _) = get_record();
    // SAFETY: the runtime gives each launch a record, and a volatile load is a relaxed one.
    if unsafe { (&raw const (*record).rank).read_volatile() } > !get::<POSITION>() {
        exit();
    }
}

/// Whether a lower position than this has panicked. A kernel that cannot panic may ask too, and has no record.
#[inline(always)]
pub(super) fn has_panicked_before(record: *const PanicRecord, position: u64) -> bool {
    // SAFETY: it is the launch's record, and a volatile load is a relaxed one.
    !record.is_null() && unsafe { (&raw const (*record).rank).read_volatile() } > !position
}

/// Takes the place of `core`'s function for that. The host words the message.
#[cold]
#[inline(never)]
#[track_caller]
pub fn out_of_bounds(index: usize, len: usize) -> ! {
    record(Some(Location::caller()), |record| {
        record.kind = PanicRecord::OUT_OF_BOUNDS;
        record.operands = [index as u64, len as u64];
    })
}

/// Ends an iteration that the host is to run, for the outermost loop's item with this number.
#[cold]
#[inline(never)]
pub fn stop(item: u64) -> ! {
    record(None, |record| {
        record.kind = PanicRecord::STOPPED;
        record.operands[0] = item;
    })
}

#[inline(always)]
pub(super) fn out_of_stack() -> ! {
    record(None, |record| record.kind = PanicRecord::OUT_OF_STACK)
}

/// The builder empties this function where no message has arguments, which drops `core::fmt`.
#[unsafe(no_mangle)]
#[inline(never)]
fn hetacc_format_message(text: &mut Text<{ crate::record::MESSAGE_BYTES }>, info: &PanicInfo<'_>) {
    // A formatter that fails leaves what it wrote so far, which is all there is to report.
    let _ = write!(text, "{}", info.message());
}

#[inline(always)]
fn record(location: Option<&Location<'_>>, describe: impl FnOnce(&mut PanicRecord)) -> ! {
    let (record, turn) = get_record();
    let rank = !get::<POSITION>();
    let step = get::<STEP>();
    // SAFETY: the runtime gives each launch a zeroed record. `rank` and `lock` are only used
    // atomically, and the rest only under the lock, between fences.
    unsafe {
        let lock = &raw mut (*record).lock;
        if step != RECORDING {
            // The host may look when any one chunk has ended, so no thread leaves before the alarm
            // is up. One that finds a rank need not cross the link to raise it again.
            if (&raw const (*record).rank).read_volatile() == 0 && !(*record).alarm.is_null() {
                (*record).alarm.write_volatile(1);
                asm!("fence.acq_rel.sys;", options(nostack));
            }
            if fetch_max(&raw mut (*record).rank, rank) > rank {
                exit();
            }
            while exchange_if(lock, 0, 1) != 0 {}
            fence();
            set::<STEP>(RECORDING);
            (&raw mut (*record).turns)
                .cast::<u64>()
                .add(turn as usize % 2)
                .write_volatile(turn);
            let written_rank = (&raw const (*record).written_rank).read_volatile();
            let written_step = (&raw const (*record).step).read_volatile();
            if rank > written_rank || rank == written_rank && step < written_step {
                let record = &mut *record;
                (record.written_rank, record.step) = (rank, step);
                (record.file.len, record.message.len) = (0, 0);
                if let Some(location) = location {
                    (record.line, record.column) = (location.line(), location.column());
                    record.file.push(location.file());
                }
                describe(record);
            }
        }
        fence();
        exchange_if(lock, 1, 0);
    }
    exit()
}

#[inline(always)]
pub(super) fn exit() -> ! {
    // SAFETY: a barrier does not wait for a thread that has ended.
    unsafe { asm!("exit;", options(noreturn)) }
}

impl<const BYTES: usize> Text<BYTES> {
    #[inline(always)]
    fn push(&mut self, text: &str) {
        for byte in text.bytes() {
            if let Some(room) = self.bytes.get_mut(self.len) {
                *room = byte;
                self.len = self.len.wrapping_add(1);
            }
        }
    }
}

impl<const BYTES: usize> Write for Text<BYTES> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push(text);
        Ok(())
    }
}

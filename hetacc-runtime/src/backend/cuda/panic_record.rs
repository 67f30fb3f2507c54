//! Reads the record in which a kernel leaves its panic, and makes the panic that the host would have had.
//!
//! A kernel cannot use `trap`, which would destroy the context.
//!
//! Invariant: a record is used again only after it has been read and cleared.

use super::Gpu;
use super::driver::{Error, Stream};
use crate::backend::{Direction, Failure, PanicRecord};
use crate::panic::{Panic, PanicLocation, Stop, out_of_bounds_message};
use crate::support::sync::Lock;
use hetacc_kernels::record::{PanicRecord as RawRecord, RECORD_ALIGN, Text};
use std::any::Any;
use std::collections::BTreeSet;
use std::mem::offset_of;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// A record on the device, all zeros while it is idle, with a stream to read it on.
#[derive(Clone, Copy)]
pub(super) struct Record {
    address: *mut RawRecord,
    stream: Stream,
    /// Null where it could not be pinned.
    alarm: *mut u32,
}

// SAFETY: the host never dereferences the address, and one panic record at a time has the alarm.
unsafe impl Send for Record {}
// SAFETY: a shared reference only reads the alarm, with one volatile load.
unsafe impl Sync for Record {}

impl Record {
    fn clear(self) -> Result<(), Error> {
        let alarm = self
            .address
            .cast::<u8>()
            .wrapping_add(offset_of!(RawRecord, alarm));
        // SAFETY: a record is never freed, no kernel uses it now, and the copy ends before `self` does.
        unsafe {
            self.stream
                .clear(self.address.cast(), size_of::<RawRecord>())?;
            (self.stream).copy(
                Direction::Up,
                alarm,
                (&raw const self.alarm).cast(),
                size_of::<*mut u32>(),
            )?;
            if !self.alarm.is_null() {
                self.alarm.write_volatile(0);
            }
        }
        self.stream.wait()
    }

    /// # Safety
    ///
    /// The record starts with a `T`, of which any bytes are valid.
    unsafe fn read<T>(self, to: &mut T) -> Result<(), Error> {
        let to = std::ptr::from_mut(to).cast();
        let from = self.address.cast();
        // SAFETY: the record starts with a `T`, of which any bytes are valid, and the copy ends before the borrow does.
        unsafe { self.stream.copy(Direction::Down, to, from, size_of::<T>()) }?;
        self.stream.wait()
    }
}

pub(super) struct OnGpu {
    gpu: &'static Gpu,
    record: Record,
    is_reusable: AtomicBool,
}

impl OnGpu {
    pub(super) fn new(gpu: &'static Gpu) -> Result<OnGpu, Error> {
        let make = || {
            let entered = gpu.enter()?;
            let record = Record {
                address: entered.allocate(size_of::<RawRecord>())?.cast(),
                stream: entered.stream()?,
                alarm: entered.mapped(size_of::<u32>()).unwrap_or_default().cast(),
            };
            assert!(
                record.address.addr().is_multiple_of(RECORD_ALIGN),
                "the driver aligns its memory"
            );
            record.clear().map(|()| record)
        };
        let idle = gpu.idle_records.lock().pop();
        Ok(OnGpu {
            gpu,
            record: idle.map_or_else(make, Ok)?,
            is_reusable: AtomicBool::new(true),
        })
    }

    /// For a launch.
    pub(super) fn address(&self) -> *mut RawRecord {
        self.is_reusable.store(false, Relaxed);
        self.record.address
    }
}

impl PanicRecord for OnGpu {
    fn has_panicked(&self) -> Result<bool, Failure> {
        // A forked child lacks the driver's mappings.
        if !self.record.alarm.is_null() && Gpu::usable().is_ok() {
            // SAFETY: the word is never freed, and a kernel writes it whole.
            return Ok(unsafe { self.record.alarm.read_volatile() } != 0);
        }
        let _entered = self.gpu.enter()?;
        let mut rank = 0u64;
        // SAFETY: a record starts with its rank.
        unsafe { self.record.read(&mut rank) }?;
        Ok(rank != 0)
    }

    fn turn(&self) -> Result<u8, Failure> {
        let _entered = self.gpu.enter()?;
        let mut words = [0_u64; offset_of!(RawRecord, turns) / size_of::<u64>() + 2];
        // SAFETY: a record starts with words, of which the turns are the last here.
        unsafe { self.record.read(&mut words) }?;
        let [.., even, odd] = words;
        Ok(even.max(odd) as u8)
    }

    fn take(&self) -> Result<Option<Panic>, Failure> {
        let mut panic = None;
        if self.has_panicked()? {
            let _entered = self.gpu.enter()?;
            // SAFETY: any bytes are a valid record.
            let mut copy = Box::new(unsafe { std::mem::zeroed::<RawRecord>() });
            // SAFETY: the device's memory is a whole record, of which any bytes are valid.
            unsafe { self.record.read(&mut *copy) }?;
            self.record.clear()?;
            panic = Some(panic_of(&copy));
        }
        self.is_reusable.store(true, Relaxed);
        Ok(panic)
    }
}

impl Drop for OnGpu {
    fn drop(&mut self) {
        if *self.is_reusable.get_mut() {
            self.gpu.idle_records.lock().push(self.record);
        }
    }
}

fn panic_of(record: &RawRecord) -> Panic {
    let payload: Box<dyn Any + Send> = match (record.kind, record.operands) {
        (RawRecord::OUT_OF_BOUNDS, [index, len]) => Box::new(out_of_bounds_message(index, len)),
        (RawRecord::STOPPED, [item, _]) => return Stop::numbered(item).into(),
        (RawRecord::OUT_OF_STACK, _) => return Stop::OutOfStack.into(),
        (RawRecord::LITERAL, _) => Box::new(literal(string(&record.message))),
        _ => Box::new(string(&record.message)),
    };
    let file = string(&record.file);
    let line = record.line;
    let column = record.column;
    let place = Some(PanicLocation { file, line, column });
    Panic { payload, place }
}

fn string<const BYTES: usize>(text: &Text<BYTES>) -> String {
    String::from_utf8_lossy(&text.bytes[..text.len.min(BYTES)]).into_owned()
}

/// A literal's payload is a `&'static str`. A program has only so many, so each is leaked once.
fn literal(message: String) -> &'static str {
    static SEEN: Lock<BTreeSet<&str>> = Lock::new(BTreeSet::new());
    let mut seen = SEEN.lock();
    seen.get(message.as_str()).copied().unwrap_or_else(|| {
        let leaked = message.leak();
        seen.insert(leaked);
        leaked
    })
}

//! Turns a GPU's record of a panic into the panic that the host would have had.

use crate::marked::Kernel;
use crate::panic::{Panic, Place};
use hetacc_kernels::record::{PanicRecord, Text};
use std::any::Any;
use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

pub(super) fn panic_of(record: &PanicRecord, kernel: &Kernel) -> Panic {
    let payload: Box<dyn Any + Send> = match (record.kind, record.operands) {
        (PanicRecord::OUT_OF_BOUNDS, [index, len]) => Box::new(format!(
            "index out of bounds: the len is {len} but the index is {index}"
        )),
        (PanicRecord::LITERAL, _) => Box::new(literal(string(&record.message))),
        _ => Box::new(string(&record.message)),
    };
    let file = string(&record.file);
    let (line, column) = (kernel.current_line(&file, record.line), record.column);
    let place = Some(Place { file, line, column });
    Panic { payload, place }
}

fn string<const BYTES: usize>(text: &Text<BYTES>) -> String {
    String::from_utf8_lossy(&text.bytes[..text.len.min(BYTES)]).into_owned()
}

/// A literal's payload is a `&'static str`. A program has only so many, so each is leaked once.
fn literal(message: String) -> &'static str {
    static SEEN: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut seen = SEEN.lock().unwrap_or_else(PoisonError::into_inner);
    seen.get(message.as_str()).copied().unwrap_or_else(|| {
        let leaked = message.leak();
        seen.insert(leaked);
        leaked
    })
}

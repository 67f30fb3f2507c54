//! Catches a panic together with what a panic hook sees of it.

use super::{assert_ran_on, devices, run_on};
use hetacc::{Device, observe};
use std::cell::RefCell;
use std::fmt::Debug;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

#[derive(Debug, PartialEq)]
pub(crate) struct Panic {
    pub(crate) message: String,
    /// Whether the payload is a `&str` and not a `String`.
    pub(crate) is_literal: bool,
    pub(crate) file: String,
    pub(crate) line: u32,
}

type Place = (String, u32, u32);

thread_local! {
    /// The places of this thread's panics, while it expects one.
    static HEARD: RefCell<Option<Vec<Place>>> = const { RefCell::new(None) };
}

/// Sets the hook. Like a program's own, it is there before the first loop runs.
pub(super) fn listen() {
    static SET: Once = Once::new();
    SET.call_once(|| {
        let print = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            HEARD.with_borrow_mut(|heard| match (heard, info.location()) {
                (Some(heard), Some(at)) => heard.push((at.file().into(), at.line(), at.column())),
                _ => print(info),
            });
        }));
    });
}

/// The one panic of `case`, and its column.
#[track_caller]
pub(crate) fn catch<T>(case: impl FnOnce() -> T) -> (Panic, u32) {
    listen();
    HEARD.set(Some(Vec::new()));
    let result = panic::catch_unwind(AssertUnwindSafe(case));
    let heard = HEARD.take().unwrap();
    let Err(payload) = result else {
        panic!("there was no panic on {}", Device::current());
    };
    let [(file, line, column)] = <[Place; 1]>::try_from(heard).expect("the hook hears one panic");
    let literal = payload.downcast_ref::<&str>().map(|text| text.to_string());
    let is_literal = literal.is_some();
    let message = literal
        .or(payload.downcast_ref().cloned())
        .expect("the payload is text");
    (
        Panic {
            message,
            is_literal,
            file,
            line,
        },
        column,
    )
}

/// The panic of a loop that runs in parallel on `device`.
#[track_caller]
pub(crate) fn panic_on<T>(device: &Device, case: impl FnOnce() -> T) -> Panic {
    run_on(device, || catch(case).0).0
}

/// Every back end panics as the serial loop does.
#[track_caller]
pub(crate) fn same_panic<T>(case: impl Fn() -> T) -> Panic {
    let (expected, _) = Device::SERIAL.run(|| catch(&case));
    for device in devices() {
        let ((panic, _), report) = device.run(|| observe(|| catch(&case)));
        assert_eq!(panic, expected, "on {device}");
        assert_ran_on(&device, &report);
    }
    expected
}

/// The same, and each leaves the first `earlier` elements of an array as the serial loop does.
#[track_caller]
pub(crate) fn same_until_panic<T: Clone + PartialEq + Debug>(
    before: &[T],
    earlier: usize,
    case: impl Fn(&mut [T]),
) {
    let left = RefCell::new(Vec::new());
    same_panic(|| {
        let mut array = before.to_vec();
        let payload = panic::catch_unwind(AssertUnwindSafe(|| case(&mut array))).unwrap_err();
        left.borrow_mut().push(array);
        panic::resume_unwind(payload)
    });
    let left = left.into_inner();
    for (device, array) in devices().iter().zip(&left[1..]) {
        assert_eq!(array[..earlier], left[0][..earlier], "on {device}");
    }
}

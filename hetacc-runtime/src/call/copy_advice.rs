//! Says once, on standard error, when the loops' copies have taken most of the run's time.
//!
//! Their time is worked out from their bytes and the link's speed, since copies overlap with kernels.

use crate::context::{Context, LinkSpeed, link_speed};
use crate::description::Loop;
use crate::support::say;
use crate::support::source::Label;
use crate::support::sync::Lock;
use std::backtrace::Backtrace;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

/// An array that crosses less often may have new elements each time.
const FEWEST_COPIES: usize = 16;
/// Nobody minds copies that take less, in seconds.
const LEAST_TIME: f64 = 0.2;
/// No link is so many times slower than a fast one.
const SLOWEST_LINK: f64 = 8.0;
const MOST_CALLERS: usize = 3;

static LEDGER: Lock<Option<Ledger>> = Lock::new(None);
/// Whether the copies so far are worth measuring the link for.
static IS_DUE: AtomicBool = AtomicBool::new(false);
static IS_SAID: AtomicBool = AtomicBool::new(false);

struct Ledger {
    /// That of the first copy.
    start: Instant,
    device: &'static Context,
    copies: Copies,
}

#[derive(Default)]
struct Copies {
    /// Up and down.
    bytes: [usize; 2],
    arrays: Vec<Copied>,
}

struct Copied {
    name: &'static str,
    marked: &'static Loop,
    calls: usize,
    bytes: usize,
}

impl Copies {
    fn add(&mut self, marked: &'static Loop, name: &'static str, bytes: [usize; 2]) {
        self.bytes = [0, 1].map(|way| self.bytes[way] + bytes[way]);
        let known = self
            .arrays
            .iter()
            .position(|it| std::ptr::eq(it.marked, marked) && it.name == name);
        let row = known.unwrap_or_else(|| {
            self.arrays.push(Copied {
                name,
                marked,
                calls: 0,
                bytes: 0,
            });
            self.arrays.len() - 1
        });
        self.arrays[row].calls += 1;
        self.arrays[row].bytes += bytes[0] + bytes[1];
    }

    fn seconds(&self, LinkSpeed { up, down }: LinkSpeed) -> f64 {
        self.bytes[0] as f64 / up.speed() + self.bytes[1] as f64 / down.speed()
    }

    /// The array that has moved the most, if it crosses again and again.
    fn worst(&self) -> Option<&Copied> {
        self.arrays
            .iter()
            .max_by_key(|it| it.bytes)
            .filter(|it| it.calls >= FEWEST_COPIES)
    }
}

fn is_most(seconds: f64, elapsed: f64) -> bool {
    seconds >= LEAST_TIME && 2.0 * seconds > elapsed
}

/// A call has moved so many bytes of an array up and down.
pub(super) fn note(
    marked: &'static Loop,
    device: &'static Context,
    label: Label,
    bytes: [usize; 2],
) {
    if bytes == [0, 0] || device.name.starts_with("emulated") || IS_SAID.load(Relaxed) {
        return;
    }
    let mut ledger = LEDGER.lock();
    let ledger = ledger.get_or_insert_with(|| Ledger {
        start: Instant::now(),
        device,
        copies: Copies::default(),
    });
    ledger
        .copies
        .add(marked, label.name.unwrap_or(Label::UNNAMED), bytes);
    let at_worst = SLOWEST_LINK * ledger.copies.seconds(LinkSpeed::HOPED);
    IS_DUE.store(
        ledger.copies.worst().is_some() && is_most(at_worst, ledger.start.elapsed().as_secs_f64()),
        Relaxed,
    );
}

/// After a loop's call, with no lock held.
#[inline]
pub(crate) fn advise(marked: &Loop) {
    if IS_DUE.load(Relaxed) {
        advise_now(marked);
    }
}

#[cold]
fn advise_now(marked: &Loop) {
    IS_DUE.store(false, Relaxed);
    let Some(device) = LEDGER.lock().as_ref().map(|ledger| ledger.device) else {
        return;
    };
    let speed = link_speed::measured(device);
    let worst = LEDGER
        .lock()
        .as_ref()
        .and_then(|Ledger { start, copies, .. }| {
            // Only then are its callers on the stack.
            let worst = copies
                .worst()
                .filter(|it| std::ptr::eq(it.marked, marked))?;
            is_most(copies.seconds(speed), start.elapsed().as_secs_f64())
                .then_some((worst.name, worst.calls))
        });
    if let Some((name, calls)) = worst.filter(|_| !IS_SAID.swap(true, Relaxed)) {
        let callers = callers(&Backtrace::force_capture().to_string(), marked.name);
        say(format_args!(
            "copies take most of this run's time: `{name}` has crossed in {calls} calls of {marked}. It can stay on the GPU if {callers} \
             has `#[offload]` too, and no host code uses it in between (see HETACC_REPORT=1)"
        ));
    }
}

/// The program's own functions above a marked one, from a backtrace's text.
fn callers(backtrace: &str, marked: &str) -> String {
    let frames = backtrace.lines().filter_map(|line| {
        line.trim_start()
            .split_once(": ")
            .filter(|(number, _)| number.parse::<usize>().is_ok())
    });
    let is_library = |path: &str| {
        ["hetacc", "std::", "core::", "alloc::", "rayon"]
            .iter()
            .any(|it| path.trim_start_matches('<').starts_with(it))
    };
    let paths = frames.map(|(_, path)| path.split("::{").next().unwrap_or(path));
    let mut names = Vec::from_iter(paths.filter(|path| {
        path.contains("::") && !is_library(path) && path.rsplit("::").next() != Some(marked)
    }));
    names.dedup();
    match &names[..names.len().min(MOST_CALLERS)] {
        [] => format!("the function that calls `{marked}`"),
        [only] => format!("`{only}`"),
        several => format!("each of `{}`", several.join("`, `")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_long_copies_that_fill_most_of_the_time_count() {
        assert!(is_most(0.6, 1.0));
        assert!(!is_most(0.4, 1.0) && !is_most(0.01, 0.011));
    }

    #[test]
    fn the_callers_are_the_programs_own_frames_above_the_marked_function() {
        let frames = [
            "hetacc_runtime::call::copy_advice::advise_now",
            "plate::diffuse",
            "plate::Plate::run::{{closure}}",
            "<core::ops::Range<usize> as Iterator>::for_each",
            "plate::Plate::run",
            "plate::main",
            "std::rt::lang_start",
            "main",
        ];
        let text = |frames: &[&str]| {
            String::from_iter(
                frames
                    .iter()
                    .zip(0..)
                    .map(|(it, n)| format!("  {n}: {it}\n        at src/a.rs:1:2\n")),
            )
        };
        assert_eq!(
            callers(&text(&frames), "diffuse"),
            "each of `plate::Plate::run`, `plate::main`"
        );
        assert_eq!(callers(&text(&frames[5..]), "diffuse"), "`plate::main`");
        assert_eq!(
            callers(&text(&["<unknown>"]), "diffuse"),
            "the function that calls `diffuse`"
        );
    }
}

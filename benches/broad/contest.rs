//! Lets the peers and each spelling compute one output, checks them, and takes their times.

use crate::check::{Element, Reference};
use crate::grid::Cells;
use crate::outcome::{Outcome, Timing};
use crate::peers::{Arguments, Input};
use crate::rig::Rig;
use crate::supervisor::attempt;
use hetacc::{Array, Queue, Report};
use std::rc::Rc;
use std::time::{Duration, Instant};

/// A sample is of as many calls as take this long.
const SAMPLE: Duration = Duration::from_millis(2);
const MOST_SAMPLES: usize = 9;
/// A side gets no more samples once it has taken this long.
const SHARE: Duration = Duration::from_millis(60);
/// A spelling whose kernels take this long in its first call has only that sample.
const SLOW_KERNELS: Duration = Duration::from_millis(100);
/// So has one whose whole first call takes this long, which is more than loading kernels does.
const SLOW_CALL: Duration = Duration::from_secs(2);
/// A call that moves more between host and device has copied arrays, and not only totals.
const FEW_BYTES: u64 = 1 << 13;

/// Makes so many calls, and returns their time.
type Calls<'a, Output> = Box<dyn FnMut(&mut Output, u32) -> Duration + 'a>;

struct Side<'a, Output> {
    label: String,
    is_peer: bool,
    run: Calls<'a, Output>,
    /// In the next sample.
    calls: u32,
    /// The seconds of one call.
    samples: Vec<f64>,
    spent: Duration,
    copies: bool,
    fault: Option<String>,
}

impl<Output> Side<'_, Output> {
    fn sample(&mut self, output: &mut Output) {
        let start = Instant::now();
        let each = (self.run)(output, self.calls) / self.calls;
        self.spent += start.elapsed();
        let calls = SAMPLE.div_duration_f64(each).clamp(1.0, 1e3) as u32;
        // The clock's own time swells that of a single short call, so that only sizes the samples.
        if self.calls == 1 && calls > 1 {
            self.calls = calls;
            self.sample(output);
        } else {
            self.samples.push(each.as_secs_f64());
        }
    }

    fn timing(&mut self) -> Timing {
        self.samples.sort_by(f64::total_cmp);
        let median = self.samples.get(self.samples.len().saturating_sub(1) / 2);
        Timing {
            label: self.label.clone(),
            seconds: median.copied().filter(|_| self.fault.is_none()),
            copies: self.copies,
        }
    }
}

/// The peers enter first, since the output of the first side is the reference.
pub(crate) struct Contest<'a, Output: Cells> {
    rig: &'a Rig,
    output: Output,
    /// What the output holds before each sample.
    start: Array<Output::Cell>,
    tolerance: f64,
    reference: Option<Reference<Output::Cell>>,
    sides: Vec<Side<'a, Output>>,
}

impl<'a, Output: Cells<Cell: Element>> Contest<'a, Output> {
    /// [`Reference::new`] says what the tolerance means.
    pub(crate) fn new(rig: &'a Rig, mut output: Output, tolerance: f64) -> Self {
        output.cells().upload();
        Contest {
            rig,
            start: output.cells().clone(),
            output,
            tolerance,
            reference: None,
            sides: Vec::new(),
        }
    }

    /// Enters every way of the workload's CUDA peers, which get these inputs and sizes.
    pub(crate) fn cuda(&mut self, inputs: &[&'a dyn Input], sizes: &[usize]) {
        let Some(peers) = &self.rig.peers else { return };
        let arguments = Rc::new(Arguments::of::<Output::Cell>(inputs).sizes(sizes));
        let ways = peers.ways(&arguments, &mut self.output.cells().view_mut(..));
        assert!(!ways.is_empty(), "no source offers a peer");
        for way in ways {
            let arguments = arguments.clone();
            self.enter(&way.label.clone(), true, move |output, calls| {
                way.time(&arguments, &mut output.cells().view_mut(..), calls)
            });
        }
    }

    /// Enters the version for `rayon`, where there are no CUDA peers.
    pub(crate) fn rayon(&mut self, mut work: impl FnMut(&mut [Output::Cell]) + 'a) {
        let rig = self.rig;
        if rig.peers.is_none() {
            self.enter("rayon", true, move |output, calls| {
                let cells: &mut [Output::Cell] = output.cells();
                rig.time(calls, || work(cells))
            });
        }
    }

    /// Enters a marked function. The one with indices comes first.
    pub(crate) fn spelling(&mut self, label: &str, mut work: impl FnMut(&mut Output) + 'a) {
        let rig = self.rig;
        self.enter(label, false, move |output, calls| {
            rig.time(calls, || work(output))
        });
    }

    fn enter(
        &mut self,
        label: &str,
        is_peer: bool,
        run: impl FnMut(&mut Output, u32) -> Duration + 'a,
    ) {
        self.sides.push(Side {
            label: label.to_owned(),
            is_peer,
            run: Box::new(run),
            calls: 1,
            samples: Vec::new(),
            spent: Duration::ZERO,
            copies: false,
            fault: None,
        });
    }

    pub(crate) fn run(mut self) -> Outcome {
        let mut outcome = Outcome::default();
        let mut sides = std::mem::take(&mut self.sides);
        // The sides take turns, so that a change in the machine's load or clocks meets them all.
        for turn in 0..=MOST_SAMPLES {
            for side in sides
                .iter_mut()
                .filter(|side| side.fault.is_none() && side.spent < SHARE)
            {
                let verdict = attempt(|| {
                    self.restore();
                    if turn == 0 {
                        return self.check(side);
                    }
                    side.sample(&mut self.output);
                    Ok(())
                });
                outcome.has_panicked |= verdict.is_err();
                side.fault = verdict.flatten().err();
            }
        }
        for mut side in sides {
            match side.is_peer {
                true => outcome.peers.push(side.timing()),
                false => outcome.spellings.push(side.timing()),
            }
            outcome
                .faults
                .extend(side.fault.map(|why| format!("{}: {why}", side.label)));
        }
        outcome
    }

    fn restore(&mut self) {
        let cells = self.output.cells();
        cells.copy_from_slice(&self.start);
        cells.upload();
        Queue::current().wait();
    }

    /// Makes a side's first call, which is also its only sample if it is slow.
    fn check(&mut self, side: &mut Side<'a, Output>) -> Result<(), String> {
        let (time, report) = hetacc::observe(|| (side.run)(&mut self.output, 1));
        let kernels: Duration = report.loops.iter().map(|row| row.kernel_time).sum();
        if self.rig.rehearsal
            || time > SLOW_CALL
            || (kernels > SLOW_KERNELS && kernels > time * 3 / 4)
        {
            side.samples.push(time.as_secs_f64());
            side.spent = SHARE;
        }
        side.copies = report.bytes_to_device + report.bytes_to_host > FEW_BYTES;

        let values: &[Output::Cell] = self.output.cells();
        let reference = self
            .reference
            .get_or_insert_with(|| Reference::new(values, self.tolerance));
        reference.check(values)?;
        match side.is_peer {
            true => Ok(()),
            false => check_devices(&report, &self.rig.device.to_string()),
        }
    }
}

/// All loops that were offloaded must have run in parallel on the device.
fn check_devices(report: &Report, device: &str) -> Result<(), String> {
    if report.loops.is_empty() {
        return Err("no loop was offloaded".into());
    }
    for row in &report.loops {
        if !row.parallel || !row.devices.iter().all(|name| name.starts_with(device)) {
            return Err(format!(
                "the loop at line {} ran on {:?}",
                row.line, row.devices
            ));
        }
    }
    Ok(())
}

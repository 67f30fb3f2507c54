//! Lets hetacc and the baselines compute one output, refuses wrong results, and takes the times.

use crate::cuda::Arguments;
use crate::results::{Comparison, Kind, Times};
use crate::rig::Rig;
use hetacc::{View, ViewMut};
use rayon::prelude::*;
use std::fmt::Debug;
use std::rc::Rc;
use std::time::{Duration, Instant};

/// A sample is of as many calls as take this long.
const SAMPLE: Duration = Duration::from_millis(4);
/// A sample is of one call, when that takes longer than this.
const SLOW: Duration = Duration::from_millis(10);
const LEAST_SAMPLES: usize = 3;
const MOST_SAMPLES: usize = 15;
/// A side gets no more samples once it has taken this long, or five times that if it has too few.
const SHARE: Duration = Duration::from_millis(100);

/// What the output holds before the call that is checked.
pub(crate) enum Start<'a, T: Copy> {
    /// NaN, unless the loop reads it, so that an element which is never written is wrong.
    Filled(T),
    From(View<'a, T>),
}

/// Makes so many calls, and returns their time.
type Calls<'a, T> = Box<dyn FnMut(&mut ViewMut<'_, T>, u32) -> Duration + 'a>;
/// Finds the first wrong element.
type Judge<'a, T> = Box<dyn Fn(&[T]) -> Option<usize> + 'a>;

struct Side<'a, T: Copy> {
    kind: Kind,
    label: String,
    run: Calls<'a, T>,
    calls: u32,
    spent: Duration,
    samples: Vec<f64>,
}

impl<'a, T: Copy> Side<'a, T> {
    fn new(kind: Kind, label: &str, run: Calls<'a, T>) -> Self {
        Side {
            kind,
            label: label.to_owned(),
            run,
            calls: 1,
            spent: Duration::ZERO,
            samples: Vec::new(),
        }
    }

    /// Chooses the calls of a sample from the time of one, and returns a better figure for that.
    fn calibrate(&mut self, output: &mut ViewMut<'_, T>, mut each: Duration) -> Duration {
        // The clock's own time swells that of a single short call, so ask twice.
        for _ in 0..2 {
            let calls = SAMPLE.div_duration_f64(each).clamp(2.0, 1e5) as u32;
            if each < SLOW && calls > self.calls * 3 / 2 {
                self.calls = calls;
                each = (self.run)(output, calls) / calls;
            }
        }
        each
    }

    fn sample(&mut self, output: &mut ViewMut<'_, T>) {
        let is_short = self.samples.len() < LEAST_SAMPLES;
        if self.spent < if is_short { 5 * SHARE } else { SHARE } {
            let start = Instant::now();
            let seconds = (self.run)(output, self.calls).as_secs_f64();
            self.samples.push(seconds / f64::from(self.calls));
            self.spent += start.elapsed();
        }
    }

    fn times(self) -> Times {
        Times::new(self.kind, &self.label, self.samples)
    }
}

pub(crate) struct Contest<'a, T: Copy> {
    rig: &'a Rig,
    output: ViewMut<'a, T>,
    start: Start<'a, T>,
    judge: Judge<'a, T>,
    baselines: Vec<Side<'a, T>>,
    result: Comparison,
}

impl Rig {
    /// `is_right` judges the element at an index, and may look at the others.
    pub(crate) fn contest<'a, T: Copy + Sync>(
        &'a self,
        output: impl Into<ViewMut<'a, T>>,
        start: Start<'a, T>,
        is_right: impl Fn(&[T], usize) -> bool + Sync + 'a,
    ) -> Contest<'a, T> {
        const CHUNK: usize = 1 << 12;
        let judge = move |values: &[T]| {
            let firsts = (0..values.len()).into_par_iter().step_by(CHUNK);
            let chunks = firsts.map(|first| first..values.len().min(first + CHUNK));
            chunks.find_map_first(|mut chunk| chunk.find(|&i| !is_right(values, i)))
        };
        Contest {
            rig: self,
            output: output.into(),
            start,
            judge: Box::new(judge),
            baselines: Vec::new(),
            result: Comparison {
                faults: self.baselines.faults.clone(),
                ..Comparison::default()
            },
        }
    }
}

impl<'a, T: Copy + Debug + Send + Sync + 'static> Contest<'a, T> {
    /// The problem's size, in elements of type `E`.
    pub(crate) fn sized<E>(mut self, shape: &[usize]) -> Self {
        let sides: Vec<_> = shape.iter().map(usize::to_string).collect();
        let path = std::any::type_name::<E>();
        let element = path.rsplit("::").next().unwrap_or(path);
        self.result.size = format!("{} {element}", sides.join(" x "));
        self
    }

    /// The same, for a call that has to move so many arrays of that size.
    pub(crate) fn moving<E>(mut self, arrays: usize, shape: &[usize]) -> Self {
        self.result.bytes = Some(arrays * shape.iter().product::<usize>() * size_of::<E>());
        self.sized::<E>(shape)
    }

    /// Enters every way of the case's CUDA baseline, if it has one.
    pub(crate) fn cuda(mut self, arguments: Arguments<'a>) -> Self {
        let arguments = Rc::new(arguments);
        for way in self.rig.baselines.ways(&arguments, &mut self.output) {
            let kind = way.kind;
            let label = way.label.clone();
            let arguments = arguments.clone();
            let run: Calls<T> = Box::new(move |output, calls| way.time(&arguments, output, calls));
            self.baselines.push(Side::new(kind, &label, run));
        }
        self
    }

    /// Enters a loop in Rust, if the case runs on the CPU.
    pub(crate) fn host(mut self, label: &str, mut work: impl FnMut(&mut [T]) + 'a) -> Self {
        let rig = self.rig;
        if rig.setting.on_cpu {
            let run: Calls<T> = Box::new(move |output, calls| {
                let output: &mut [T] = output;
                rig.time(calls, || work(output))
            });
            self.baselines.push(Side::new(Kind::Host, label, run));
        }
        self
    }

    /// Enters hetacc's loop, and runs all sides.
    pub(crate) fn run(self, mut work: impl FnMut(ViewMut<'_, T>) + 'a) -> Comparison {
        let rig = self.rig;
        self.decide(Box::new(move |output, calls| {
            rig.time(calls, || work(output.view_mut(..)))
        }))
    }

    /// The same, with only the time of its kernels.
    pub(crate) fn run_kernels(self, mut work: impl FnMut(ViewMut<'_, T>) + 'a) -> Comparison {
        self.decide(Box::new(move |output, calls| {
            let ((), report) =
                hetacc::observe(|| (0..calls).for_each(|_| work(output.view_mut(..))));
            report.loops.iter().map(|row| row.kernel_time).sum()
        }))
    }

    /// The same, for a loop on a plain slice.
    pub(crate) fn run_on_slice(self, mut work: impl FnMut(&mut [T]) + 'a) -> Comparison {
        let rig = self.rig;
        self.decide(Box::new(move |output, calls| {
            let output: &mut [T] = output;
            rig.time(calls, || work(output))
        }))
    }

    fn decide(mut self, hetacc: Calls<'a, T>) -> Comparison {
        let mut hetacc = Side::new(Kind::Hetacc, "hetacc", hetacc);
        let rig = self.rig;
        let verdict = self.check(|output| _ = rig.observed(|| _ = (hetacc.run)(output, 1)));
        verdict.unwrap_or_else(|why| panic!("hetacc is wrong: {why}"));
        let mut once = Duration::ZERO;
        let report = rig.observed(|| once = (hetacc.run)(&mut self.output, 1));
        hetacc.calibrate(&mut self.output, once);
        self.result.bytes_crossed = report.bytes_to_device + report.bytes_to_host;

        let mut finalists = self.finalists();
        // The sides take turns, so that a change in the machine's load or clocks meets them all.
        for _ in 0..rig.size(MOST_SAMPLES, 1) {
            for side in finalists.iter_mut().chain([&mut hetacc]) {
                side.sample(&mut self.output);
            }
        }
        self.result.hetacc = hetacc.times();
        self.result.baselines = finalists.into_iter().map(Side::times).collect();
        self.result
    }

    /// The fastest right baseline of each kind. A check costs far more than a trial.
    fn finalists(&mut self) -> Vec<Side<'a, T>> {
        let mut sides = std::mem::take(&mut self.baselines);
        let mut trial = |mut side: Side<'a, T>| {
            // The first call loads the kernel.
            let [_, once] = [1, 1].map(|calls| (side.run)(&mut self.output, calls));
            (side.calibrate(&mut self.output, once), side)
        };
        let mut tried: Vec<_> = sides.drain(..).map(&mut trial).collect();
        tried.sort_by_key(|&(time, _)| time);
        for (_, mut side) in tried {
            if sides.iter().any(|faster| faster.kind == side.kind) {
                continue;
            }
            let verdict = match side.kind {
                Kind::Ceiling => Ok(()),
                _ => self.check(|output| _ = (side.run)(output, 1)),
            };
            match verdict {
                Ok(()) => sides.push(side),
                Err(why) => self
                    .result
                    .faults
                    .push(format!("`{}` is wrong: {why}", side.label)),
            }
        }
        sides
    }

    fn check(&mut self, call: impl FnOnce(&mut ViewMut<'_, T>)) -> Result<(), String> {
        match &self.start {
            Start::Filled(value) => self.output.fill(*value),
            Start::From(values) => self.output.copy_from_slice(values),
        }
        call(&mut self.output);
        let values: &[T] = &self.output;
        match (self.judge)(values) {
            Some(at) => Err(format!("element {at} is {:?}", values[at])),
            None => Ok(()),
        }
    }
}

//! Running a loop's body on the host, for the CPU and the emulated device.

mod part;
pub(crate) mod threads;
pub(crate) mod tree;

use crate::backend::{Body, Job, Pass};
use hetacc_kernels::fold::Fold;
use hetacc_kernels::frame::Frame;
use hetacc_kernels::index::Finished;
use std::ffi::c_void;

/// A loop's closures with what they are called on. `D` is the depth of its nest.
#[derive(Clone, Copy)]
pub(crate) struct Closures<
    Values,
    Ops,
    Scans,
    Measure,
    Main,
    const D: usize,
    const A: usize,
    const O: usize,
> {
    pub(crate) values: Values,
    pub(crate) outputs: [i128; O],
    pub(crate) ops: Ops,
    pub(crate) scans: Scans,
    pub(crate) measure: Measure,
    pub(crate) main: Main,
}

impl<Values: Copy, Ops, Scans, Measure, Main, const D: usize, const A: usize, const O: usize>
    Closures<Values, Ops, Scans, Measure, Main, D, A, O>
{
    fn frame(&self, job: &Job<'_>) -> Frame<Values, A, O> {
        Frame {
            launch: job.launch,
            arrays: job.arrays.try_into().expect("a job has each array"),
            outputs: self.outputs,
            values: self.values,
        }
    }
}

impl<Values, Ops, Scans, Measure, Main, const D: usize, const A: usize, const O: usize> Body
    for Closures<Values, Ops, Scans, Measure, Main, D, A, O>
where
    Values: Copy,
    Ops: Fold,
    Scans: Fold,
    Measure: Fn(&Frame<Values, A, O>, [u64; D], &mut Scans::Total) -> Finished + Copy,
    Main:
        Fn(&Frame<Values, A, O>, [u64; D], bool, &mut Ops::Total, Scans::Total) -> Finished + Copy,
{
    unsafe fn run_part(&self, job: &Job<'_>, part: u32) {
        let frame = &self.frame(job);
        let (grid, totals) = (&frame.launch.grid, frame.launch.totals);
        let (ops, scans, slot) = (self.ops, self.scans, part as usize);
        let total = if const { size_of::<Scans::Total>() != 0 } {
            let measure = |at, total: &mut _| _ = (self.measure)(frame, at, total);
            if job.pass == Pass::Measure {
                let total = part::fold(grid, part, scans, measure);
                // SAFETY: this pass has room for each part's total of the scans.
                return unsafe { totals.cast::<Scans::Total>().add(slot).write(total) };
            }
            // SAFETY: this pass has each part's prefix.
            let prefix = unsafe {
                frame
                    .launch
                    .prefixes
                    .cast::<Scans::Total>()
                    .add(slot)
                    .read()
            };
            part::scan(
                grid,
                part,
                (ops, scans),
                prefix,
                measure,
                |at, total, before| {
                    (self.main)(frame, at, true, total, before);
                },
            )
        } else if job.pass == Pass::Fast {
            part::fold(
                grid,
                part,
                ops,
                #[inline(always)]
                |at, total| _ = (self.main)(frame, at, false, total, scans.empty()),
            )
        } else {
            part::fold(grid, part, ops, |first, total| {
                grid.each_serial(first, |at| {
                    _ = (self.main)(frame, at, true, total, scans.empty())
                });
            })
        };
        // SAFETY: this pass has room for each part's total of the reductions.
        unsafe { totals.cast::<Ops::Total>().add(slot).write(total) }
    }

    fn with_parameter(&self, job: &Job<'_>, launch: &mut dyn FnMut(*mut c_void)) {
        launch(std::ptr::from_mut(&mut self.frame(job)).cast());
    }

    fn borrows(&self) -> bool {
        size_of::<(Ops, Scans, Measure, Main)>() != 0
    }

    fn boxed(&self) -> Box<dyn Body + '_> {
        Box::new(*self)
    }
}

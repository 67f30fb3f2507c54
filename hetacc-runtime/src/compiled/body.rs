//! A loop's generated code with one call's values.

use super::Plan;
use super::captures::{Slot, Slots};
use crate::backend::{Body, Job, Pass};
use crate::host::wide;
use crate::marked::Shape;
use crate::watch;
use hetacc_footprint::Integer;
use hetacc_kernels::cpu::Course;
use hetacc_kernels::frame::{Launch, SLOT_BYTES, slots_in_parameter};
use smallvec::SmallVec;
use std::ffi::c_void;
use std::mem::MaybeUninit;

#[derive(Clone)]
pub(super) struct CompiledBody {
    plan: &'static Plan,
    pub(super) values: Slots,
}

impl CompiledBody {
    #[inline]
    pub(super) fn new(plan: &'static Plan) -> CompiledBody {
        CompiledBody {
            plan,
            values: Slots::new(),
        }
    }

    #[inline]
    pub(super) fn add_model_inputs(&self, inputs: &mut SmallVec<[i128; 12]>) {
        let value = |&(input, Integer { bits, signed }): &(usize, Integer)| {
            // SAFETY: an integer of at most 64 bits is initialised, and the rest of its slot is zeros.
            let word = unsafe { self.values[input].0.as_ptr().cast::<u64>().read() };
            let spare = u64::BITS - bits;
            match signed {
                true => i128::from((word << spare).cast_signed() >> spare),
                false => i128::from(word),
            }
        };
        self.plan
            .model_inputs
            .iter()
            .for_each(|input| inputs.push(value(input)));
    }
}

impl Body for CompiledBody {
    unsafe fn run_part(&self, job: &Job<'_>, part: u32, course: &mut Course) {
        let code = self.plan.code();
        // Only the checked code tells of its accesses.
        let is_watched = self.plan.model.vouched != 0 && watch::is_on();
        course.measures = job.pass == Pass::Measure;
        let is_fast = (job.pass == Pass::Fast || course.measures && course.is_in_bounds)
            && wide::is_available()
            && !is_watched;
        let run = if is_fast { code.fast } else { code.checked };
        // SAFETY: by the contract, and the wide instructions run only where they are available.
        unsafe {
            run(
                &job.launch,
                self.values.as_ptr().cast(),
                job.arrays.as_ptr(),
                part,
                course,
            )
        }
    }

    fn with_parameter(&self, job: &Job<'_>, launch: &mut dyn FnMut(*mut c_void)) {
        let blank = Slot([MaybeUninit::new(0); SLOT_BYTES]);
        let mut parameter = SmallVec::<[Slot; 48]>::from_elem(blank, slots_in_parameter(0));
        parameter.extend_from_slice(&self.values);
        let mut given = job.launch;
        if let Some(Shape::Private { array, .. }) = job.kernel.map(|kernel| kernel.shape) {
            given.team.private_bytes =
                (job.arrays[array].len * self.plan.arrays[array].element_bytes) as u32;
        }
        // SAFETY: the first slots have room for it, and are aligned to more than it is.
        unsafe { parameter.as_mut_ptr().cast::<Launch>().write(given) };
        launch(parameter.as_mut_ptr().cast());
    }

    fn boxed(&self) -> Box<dyn Body + '_> {
        Box::new(self.clone())
    }
}

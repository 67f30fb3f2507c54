//! Reads a closure as the compiler says, and has the runtime launch its kernels.

use hetacc_compiler::{Array, Model, Reduction, SLOT_BYTES, Shape, Source};
use hetacc_footprint::{Effect, Integer};
use hetacc_kernels::fold::{Fold, Reduce};
use hetacc_kernels::frame::Pair;
use hetacc_runtime::Device;
use hetacc_runtime::generated::{self as runtime, Hold, HostArray, Piece, raise};
use std::mem::MaybeUninit;
use std::slice;

const MOST_INPUTS: usize = 16;

/// What a build would put into the program.
#[derive(Debug)]
pub(crate) struct Compiled {
    pub(crate) inputs: Vec<(Source, Option<Integer>)>,
    pub(crate) arrays: Vec<Array>,
    pub(crate) reductions: Vec<Reduction>,
    pub(crate) model: Model,
    pub(crate) fast: Code,
    pub(crate) checked: Code,
}

#[derive(Debug)]
pub(crate) struct Code {
    pub(crate) shape: Shape,
    pub(crate) ptx: String,
    pub(crate) can_panic: bool,
    pub(crate) stack_bytes: usize,
}

/// A loop with `A` arrays and a nest of depth `D`.
pub(crate) struct Launcher<const A: usize, const D: usize> {
    compiled: &'static Compiled,
    marked: &'static runtime::Loop,
}

#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Values([[MaybeUninit<u8>; SLOT_BYTES]; MOST_INPUTS]);

fn leak<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

impl Code {
    fn for_runtime(&self) -> &'static runtime::Kernel {
        leak(runtime::Kernel {
            ptx: format!("{}\0", self.ptx).leak(),
            shape: match self.shape {
                Shape::Line { width, vectors } => runtime::Shape::Line {
                    width_bits: (width * vectors).ilog2(),
                },
                Shape::Tiles {
                    across,
                    down,
                    rows,
                    columns,
                } => runtime::Shape::Tiles {
                    across,
                    down,
                    row_bits: rows.ilog2(),
                    column_bits: columns.ilog2(),
                    work: runtime::Work::Rows,
                },
            },
            can_panic: self.can_panic,
            stack_bytes: self.stack_bytes,
            fingerprint: 0,
            line_shifts: &[],
        })
    }
}

/// # Safety
///
/// The place is one of this closure's.
unsafe fn follow(closure: *mut u8, place: &[u64]) -> *mut u8 {
    // SAFETY: each offset but the last is that of a valid pointer.
    unsafe {
        let first = closure.add(place[0] as usize);
        (place[1..].iter()).fold(first, |at, &offset| {
            at.cast::<*mut u8>().read().add(offset as usize)
        })
    }
}

impl<const A: usize, const D: usize> Launcher<A, D> {
    pub(crate) fn new(compiled: Compiled) -> Self {
        assert_eq!((compiled.arrays.len(), compiled.model.nest), (A, D));
        let compiled = leak(compiled);
        let instance = runtime::Instance {
            fast: compiled.fast.for_runtime(),
            checked: compiled.checked.for_runtime(),
            measure: None,
            one_pass: None,
            narrow: None,
            private: None,
        };
        let marked = leak(runtime::Loop::new(runtime::Description {
            name: "compiled",
            file: "loops.rs",
            line: 0,
            fused_with: &[],
            model: compiled.model.borrowed(),
            array_names: Vec::from_iter(compiled.arrays.iter().map(|it| it.name.as_str())).leak(),
            access_lines: vec![0; compiled.model.accesses.len()].leak(),
            least_depth: 1,
            is_light: false,
            may_skip_steps: true,
            kernels: runtime::Kernels::Built(leak([instance])),
            raise: |raised| raise(raised),
        }));
        Launcher { compiled, marked }
    }

    /// Runs a loop whose one reduction is `op`.
    ///
    /// # Safety
    ///
    /// As for [`Launcher::run`].
    pub(crate) unsafe fn reduce<Op: Reduce>(
        &self,
        closure: *mut u8,
        holds: &[Hold],
        op: Op,
    ) -> bool {
        let (Source::Bytes(place, _), _) = &self.compiled.inputs[self.compiled.reductions[0].input]
        else {
            panic!("a variable is at a place");
        };
        // SAFETY: by the contract, and the variable is borrowed mutably.
        unsafe {
            let variable = follow(closure, place).cast::<Op::Value>();
            let total = self.run(closure, holds, Pair(op, ()));
            total
                .map(|total| *variable = op.finish(*variable, total.0))
                .is_some()
        }
    }

    /// Gives the totals, or `None` if the loop must run serially.
    ///
    /// # Safety
    ///
    /// The closure and the folds are the loop's. There is a hold for each array or for none, and each is
    /// dropped before the host uses its array.
    pub(crate) unsafe fn run<Ops: Fold>(
        &self,
        closure: *mut u8,
        holds: &[Hold],
        ops: Ops,
    ) -> Option<Ops::Total> {
        let Compiled { inputs, model, .. } = self.compiled;
        // SAFETY: by the contract. Only integers that are initialised are read as such.
        unsafe {
            let values = self.values(closure);
            let number = |input: usize| {
                let unused = 128 - inputs[input].1.unwrap().bits;
                let bits = values.0[input].as_ptr().cast::<u128>().read() << unused;
                match inputs[input].1.unwrap().signed {
                    true => bits as i128 >> unused,
                    false => (bits >> unused) as i128,
                }
            };
            let arrays = std::array::from_fn::<_, A, _>(|array| {
                let borrowed = self.array(
                    closure,
                    array,
                    self.compiled.arrays[array].length.map_or(1, number) as u64,
                );
                match holds.get(array) {
                    Some(hold) => borrowed.held(hold, false),
                    None => borrowed,
                }
            });
            let call = runtime::Call {
                marked: self.marked,
                device: Some(&Device::GPU),
                is_wanted: true,
                is_async: false,
                instance: Some(0),
                fingerprint: 0,
                inputs: &Vec::from_iter(model.inputs.iter().map(|&input| number(input))),
                tuning: &runtime::Tuning {
                    is_strided: false,
                    gathered: &[],
                },
            };
            let outcome = runtime::run(
                call,
                runtime::Nest::<D, 0>,
                arrays,
                values,
                runtime::Folds(ops, ()),
                |_, _, _, _| panic!("the loop has no scan"),
                |_, _, _, _, _, _: Piece<'_, ()>| panic!("the loop was not run on the GPU"),
            );
            Some(outcome.ok()?.totals().0)
        }
    }

    unsafe fn values(&self, closure: *mut u8) -> Values {
        let mut values = Values([[MaybeUninit::new(0); SLOT_BYTES]; MOST_INPUTS]);
        for (number, (source, _)) in self.compiled.inputs.iter().enumerate() {
            let slot = values.0[number].as_mut_ptr().cast::<u8>();
            // SAFETY: the caller's closure has these places, and the assertion keeps to the slot.
            unsafe {
                let pointer = |place| follow(closure, place).cast::<*mut u8>().read().addr() as u64;
                match source {
                    Source::Bytes(place, bytes) => {
                        assert!(*bytes as usize <= SLOT_BYTES);
                        slot.copy_from(follow(closure, place), *bytes as usize);
                    }
                    Source::Distance {
                        first,
                        end,
                        element_bytes,
                    } => {
                        slot.cast::<u64>()
                            .write((pointer(end) - pointer(first)) / element_bytes);
                    }
                }
            }
        }
        values
    }

    unsafe fn array<'a>(&self, closure: *mut u8, array: usize, elements: u64) -> HostArray<'a> {
        let (
            Array {
                first,
                element_bytes,
                ..
            },
            model,
        ) = (&self.compiled.arrays[array], &self.compiled.model);
        let len = (elements * element_bytes / model.units[array]) as usize;
        let is_written =
            (model.accesses.iter()).any(|it| it.array == array && it.effect != Effect::Read);
        // SAFETY: the caller's closure has this slice, exclusively if it is written. The loops' elements
        // have no padding, and are aligned as their units are.
        unsafe {
            let first = follow(closure, first).cast::<*mut u8>().read();
            match model.units[array] {
                1 => borrow::<u8>(first, len, is_written),
                4 => borrow::<u32>(first, len, is_written),
                8 => borrow::<u64>(first, len, is_written),
                16 => borrow::<[u32; 4]>(first, len, is_written),
                other => panic!("no loop has units of {other} bytes"),
            }
        }
    }
}

/// # Safety
///
/// There are so many elements, which nothing else uses meanwhile if they are written.
unsafe fn borrow<'a, T: Copy + 'a>(first: *mut u8, len: usize, is_written: bool) -> HostArray<'a> {
    // SAFETY: by the contract.
    unsafe {
        match is_written {
            true => HostArray::write(slice::from_raw_parts_mut(first.cast::<T>(), len)),
            false => HostArray::read(slice::from_raw_parts(first.cast::<T>(), len)),
        }
    }
}

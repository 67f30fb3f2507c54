//! The paths of the CPU and of the emulated device, for Miri.
//!
//! Miri cannot run the compiler's assembly. So one loop is described and compiled by hand:
//! `for i in 0..y.len() { y[i] += x[i]; sum += y[i] }`, which panics where `x[i]` is `POISON`.

use super::residency::{Guarded, ResidencyGuard};
use super::site::Instance;
use super::{Clauses, Outcome, attempt};
use crate::array::{Array, Pinned, View, ViewMut};
use crate::call::LoopState;
use crate::coherence::Coherence;
use crate::description::data_type::DataType;
use crate::description::{
    self, Compiled, Kernel, Kernels, Length, Loop, Owner, Shape, Source, Speculation, Variable,
};
use crate::device::Device;
use crate::report::observe;
use hetacc_footprint::{Access, Effect, Integer, Model, Node, Scope};
use hetacc_kernels::cpu::{Code, Finish, Traversal};
use hetacc_kernels::frame::{Launch, RawArray};
use std::mem::offset_of;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

const LEN: usize = 600;
const POISON: u32 = u32::MAX;

/// One array among the captures.
struct Captured<'a> {
    first: *mut u32,
    coherence: Option<(&'a Arc<Coherence>, usize)>,
}

struct Closure<'a> {
    len: usize,
    x: Captured<'a>,
    y: Captured<'a>,
    sum: &'a mut u32,
}

/// # Safety
///
/// The arrays are `x` and `y`, with the part's elements, and the launch has room for its total.
unsafe fn run_part(
    launch: &Launch,
    _: *const u8,
    arrays: *const RawArray,
    part: u32,
    _: &mut Traversal,
) {
    let grid = &launch.grid;
    let all = (0..1 << grid.part_bits()).map(|offset| grid.counters(grid.origin(part), offset));
    let mut total = 0;
    // SAFETY: the part's elements are in both arrays, and no other part touches those of `y`.
    unsafe {
        for [i] in all.take_while(|&counters| grid.contains(counters)) {
            let [x, y] = [0, 1].map(|array| {
                (*arrays.add(array))
                    .origin
                    .cast::<u32>()
                    .wrapping_add(i as usize)
            });
            assert!(*x != POISON, "poison at {i}");
            *y += *x;
            total += *y;
        }
        launch
            .totals
            .cast::<u32>()
            .wrapping_add(part as usize)
            .write(total);
    }
}

/// # Safety
///
/// Each part has written its total, and the variable is `sum`.
unsafe fn finish(finish: &Finish<'_>) {
    // SAFETY: there is a `u32` for each part, and the closure borrows `sum` mutably.
    unsafe {
        let totals =
            std::slice::from_raw_parts(finish.totals.cast::<u32>(), finish.grid.parts() as usize);
        *(*finish.variables).cast::<u32>() += totals.iter().sum::<u32>();
    }
}

static CODE: Code = Code {
    fast: run_part,
    checked: run_part,
    finish,
    accumulate: |_, _, _| unreachable!("the loop has no scan"),
    pushed: |_, _| unreachable!("the loop pushes nothing"),
    replay: |_, _| unreachable!("the loop prints nothing"),
    prefix_bytes: 0,
    prefix_align: 1,
    total_bytes: 4,
    total_align: 4,
    leaf_bits: 0,
    is_ordered: false,
};

static KERNEL: Kernel = Kernel {
    ptx: "\0",
    unaligned: None,
    shape: Shape::Line { width_bits: 0 },
    can_panic: true,
    stack_bytes: 0,
};

macro_rules! array {
    ($name:ident, $is_written:literal) => {
        description::Array {
            first: &[offset_of!(Closure, $name.first)],
            length: Length::Input(0),
            element_bytes: 4,
            is_written: $is_written,
            must_be_present: false,
            has_cells: false,
            owner: Owner::View(&[offset_of!(Closure, $name.coherence)]),
        }
    };
}

const fn access(array: usize, effect: Effect) -> Access {
    Access {
        array,
        scope: 0,
        index: 2,
        effect,
        hoisted: true,
    }
}

static COMPILED: Compiled = Compiled {
    inputs: &[Source::Bytes(&[offset_of!(Closure, len)], 8)],
    arrays: &[array!(x, false), array!(y, true)],
    objects: &[],
    pools: &[],
    scratch: &[],
    consumed: &[],
    shadows: &[],
    atomics: &[],
    appended: &[],
    sorted: None,
    phase: None,
    stops: None,
    array_names: &["x", "y"],
    granules: &[1, 1],
    variables: &[Variable {
        name: "sum",
        place: &[offset_of!(Closure, sum), 0],
        bytes: 4,
        data_type: DataType::Unsigned(4),
        overflow: None,
        updates: 1,
        is_float_sum: false,
    }],
    compared: None,
    speculation: Speculation::Never,
    model: Model {
        nodes: &[Node::Input(0), Node::Constant(1), Node::Counter(0)],
        scopes: &[Scope::Loop {
            parent: None,
            span: 0,
            step: 1,
        }],
        nest: 1,
        vouched: 0,
        lengths: &[0, 0],
        accesses: &[access(0, Effect::Read), access(1, Effect::Update)],
        outputs: &[],
    },
    premises: &[],
    rearranged: None,
    model_inputs: &[(
        0,
        Integer {
            bits: 64,
            signed: false,
        },
    )],
    access_lines: &[1, 1],
    least_depth: 1,
    has_claim: false,
    is_light: false,
    may_skip_steps: false,
    width_on_cpu: 1,
    is_strided: false,
    may_never_end: false,
    privatised: &[],
    trusted: None,
    evidence: None,
    indirect: &[],
    inspector: None,
    rehearsal: None,
    kernels: Ok(&Kernels {
        split: None,
        windowed: None,
        fast: &KERNEL,
        checked: &KERNEL,
        measure: None,
        one_pass: None,
        wide: None,
        narrow: None,
        medium: None,
        small: None,
        tensor: None,
        private: None,
    }),
    code: &raw const CODE,
};

static INSTANCE: Instance = Ok((&COMPILED, LoopState::new()));

static LOOP: Loop = Loop {
    name: "add",
    file: file!(),
    line: line!(),
    fused_with: &[],
    raise_at_line: |raised| crate::panic::raise(raised),
};

fn capture(view: View<'_, u32>) -> Captured<'_> {
    Captured {
        first: view.first(),
        coherence: view
            .subarray()
            .map(|all| (all.coherence, all.elements.start)),
    }
}

/// Runs the loop, and asserts that it ran in parallel on those devices.
fn add(device: &str, x: View<'_, u32>, y: ViewMut<'_, u32>, guarded: &[Guarded<'_>]) -> u32 {
    assert_eq!(x.len(), y.len());
    let mut sum = 0;
    let mut closure = Closure {
        len: x.len(),
        x: capture(x),
        y: capture(y.into_view()),
        sum: &mut sum,
    };
    let chosen: Device = device.parse().unwrap();
    let clauses = Clauses {
        unset: None,
        device: Some(&chosen),
        is_wanted: true,
        is_async: false,
        is_chain: false,
        guarded,
        later: None,
        unawaited: None,
        is_followed: false,
        shared: &[],
    };
    // SAFETY: the description is of this closure, whose arrays are both of that length.
    let (outcome, report) =
        observe(|| unsafe { attempt(&LOOP, &INSTANCE, &clauses, None, (&raw mut closure).cast()) });
    assert!(matches!(outcome, Outcome::Done));
    assert_eq!(report.loops[0].devices.join(","), device);
    sum
}

fn counting() -> Vec<u32> {
    (0..LEN as u32).collect()
}

#[test]
fn slices_get_the_serial_result() {
    let x = counting();
    for device in ["cpu", "emulated0", "emulated0,emulated1", "emulated0,cpu"] {
        let mut y = vec![1; LEN];
        let sum = add(device, (&x).into(), (&mut y).into(), &[]);
        assert!(y.iter().copied().eq(1..=LEN as u32), "{device}");
        assert_eq!(sum, y.iter().sum::<u32>(), "{device}");
    }
}

#[test]
fn an_array_moves_between_the_host_and_devices() {
    let x = Array::from(Pinned::from(counting()));
    let mut y = Array::from(vec![0; LEN]);
    add("emulated0", x.view(..), y.view_mut(..), &[]);
    y[7] = 100;
    add("emulated1", x.view(1..), y.view_mut(1..), &[]);
    let copy = y.clone();
    add("cpu", x.view(..), y.view_mut(..), &[]);
    y.push(5);
    assert_eq!(
        [copy[7], copy[9], y[7], y[9], y[LEN]],
        [107, 18, 114, 27, 5]
    );
}

#[test]
fn a_guarded_slice_comes_back_when_the_host_uses_it() {
    let x = counting();
    let mut y = vec![0; LEN];
    let guard = ResidencyGuard::new(false);
    for round in 1..=2 {
        for _ in 0..2 {
            // SAFETY: the guard is told before the host reads `y`, and is dropped before `y` is.
            let guarded = unsafe { Guarded::new(&guard, &[], "y", false, true, &[]) };
            add("emulated0", (&x).into(), (&mut y).into(), &[guarded]);
        }
        assert_eq!(y[guard.at(&[]).element(3, &y, false)], 6 * round);
    }
    drop(guard);
    assert_eq!(y[10], 40);
}

#[test]
fn the_lowest_panic_is_raised_and_the_earlier_writes_stay() {
    let mut x = counting();
    x[300] = POISON;
    x[550] = POISON;
    for device in ["cpu", "emulated0"] {
        let mut y = vec![0; LEN];
        let panic = catch_unwind(AssertUnwindSafe(|| {
            add(device, (&x).into(), (&mut y).into(), &[])
        }));
        let message = panic.unwrap_err().downcast::<String>().unwrap();
        assert!(message.starts_with("poison at 300"), "{message}");
        assert_eq!(y[..300], x[..300]);
    }
}

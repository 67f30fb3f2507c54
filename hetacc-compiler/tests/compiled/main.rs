//! Rust in, results out: loops go through rustc and every stage, and run on a GPU or the simulator.

mod building;
mod launch;
mod loops;

use building::Build;
use hetacc_compiler::{Cause, Error, Refusal, Shape};
use hetacc_kernels::fold::{Max, Min, Sum, Xor};
use hetacc_runtime::{Device, observe};
use launch::Launcher;
use loops::{Grid, Particle, Run, refused};
use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};

type Header = fn(Run<'_>, &mut [usize], &[usize], usize);

const SERIAL: Run<'_> = &|_| false;

fn floats(len: usize) -> Vec<f32> {
    (0..len).map(|i| (i * 37 % 101) as f32 - 50.0).collect()
}

fn grid(rows: usize, columns: usize) -> Grid {
    let cells = floats(rows * columns);
    Grid { columns, cells }
}

/// What `change` makes of `before`.
fn changed<T>(mut before: T, change: impl FnOnce(&mut T)) -> T {
    change(&mut before);
    before
}

/// Asserts that the case gives its serial result on the GPU, with `depth` loops in parallel.
#[track_caller]
fn same<T: Debug + PartialEq>(run: Run<'_>, depth: usize, case: impl Fn(Run<'_>) -> T) {
    let (result, report) = observe(|| case(run));
    assert!(result == case(SERIAL));
    let [row] = &report.loops[..] else {
        panic!("{report}");
    };
    assert!(
        row.devices[0].contains("gpu") && row.depth == depth,
        "{report}"
    );
}

/// Runs the loop of the function `name`, which has no reduction.
fn on_gpu<const A: usize, const D: usize>(
    build: &Build,
    name: &str,
) -> impl Fn(*mut u8) -> bool + use<A, D> {
    let launcher = Launcher::<A, D>::new(build.compile(name));
    // SAFETY: each test passes this to the function that it names.
    move |closure| unsafe { launcher.run(closure, &[], ()).is_some() }
}

fn panic_message(case: impl FnOnce()) -> String {
    *catch_unwind(AssertUnwindSafe(case))
        .unwrap_err()
        .downcast()
        .unwrap()
}

fn has_gpu() -> bool {
    let has_gpu = Device::GPU.is_available();
    assert!(
        has_gpu || std::env::var_os("HETACC_REQUIRE_GPU").is_none(),
        "no GPU is usable"
    );
    if !has_gpu {
        eprintln!("no usable GPU: the kernels are SKIPPED");
    }
    has_gpu
}

fn check_slices(build: &Build) {
    let add = &on_gpu::<3, 1>(build, "add");
    let (a, b) = (floats(70_001), floats(70_004));
    for offset in 0..2 {
        same(add, 1, |run| {
            changed(vec![0.0; 70_000], |c| loops::add(run, &a, &b[offset..], c))
        });
    }
    let short = |run| panic_message(|| loops::add(run, &a[..900], &b, &mut [0.0; 1000]));
    assert!(short(add).starts_with(&short(SERIAL)), "{}", short(add));

    let stencil = &on_gpu::<2, 2>(build, "stencil");
    same(stencil, 2, |run| {
        changed(vec![7.0; 70_000], |to| {
            loops::stencil(run, &a, to, 200, 333)
        })
    });

    let dot = Launcher::<2, 1>::new(build.compile("dot"));
    // SAFETY: it is passed to `dot`, which adds `f32`s.
    let dot = &|closure| unsafe { dot.reduce(closure, &[], Sum::<f32>::default()) };
    // These sums are exact in any order.
    same(dot, 1, |run| loops::dot(run, &a[..5001], &b[3..]));
}

#[test]
fn loops_on_slices_give_their_serial_results_with_overflow_checks() {
    if has_gpu() {
        check_slices(&Build::new(true));
    }
}

#[test]
fn loops_on_any_types_give_their_serial_results() {
    if !has_gpu() {
        return;
    }
    let build = &Build::new(false);
    check_slices(build);
    same(&on_gpu::<2, 2>(build, "grid_stencil"), 2, |run| {
        changed(grid(150, 300), |to| {
            loops::grid_stencil(run, &grid(150, 290), to, 150)
        })
    });
    same(&on_gpu::<3, 2>(build, "product"), 2, |run| {
        changed(grid(40, 41), |c| {
            loops::product(run, &grid(40, 40), &grid(40, 43), c, 40)
        })
    });
    same(&on_gpu::<1, 1>(build, "scale"), 1, |run| {
        changed(Vec::from_iter((0..3000).map(f64::from)), |values| {
            loops::scale(run, values, -1.7)
        })
    });
    let particle = |position| Particle {
        position,
        pull: 1.0,
    };
    same(&on_gpu::<1, 2>(build, "attract"), 1, |run| {
        changed(
            Vec::from_iter(floats(300).into_iter().map(particle)),
            |all| loops::attract(run, all),
        )
    });
    same(&on_gpu::<1, 3>(build, "nested"), 3, |run| {
        changed(vec![[[9; 40]; 30]; 7], |cube| loops::nested(run, cube))
    });
    same(&on_gpu::<1, 2>(build, "rows"), 2, |run| {
        changed(vec![1; 9000], |cells| loops::rows(run, cells, 77))
    });

    let checksum = Launcher::<1, 2>::new(build.compile("checksum"));
    // SAFETY: it is passed to `checksum`, whose bits are a `u32`.
    let checksum = &|closure| unsafe { checksum.reduce(closure, &[], Xor::<u32>::default()) };
    same(checksum, 2, |run| {
        loops::checksum(run, &Vec::from_iter(1..9000), 70)
    });

    let (gather, places) = (
        &on_gpu::<3, 1>(build, "gather"),
        Vec::from_iter((0..500).rev()),
    );
    let gathered = |run: Run<'_>, from: &[f32]| {
        changed(vec![0.0; 500], |to| loops::gather(run, from, &places, to))
    };
    same(gather, 1, |run| gathered(run, &floats(500)));
    for from in [
        floats(499),
        changed(floats(500), |from| from[..400].fill(1e9)),
    ] {
        let [message, expected] =
            [gather, SERIAL].map(|run| panic_message(|| drop(gathered(run, &from))));
        assert!(message.starts_with(&expected), "{message}");
    }

    let shift = &on_gpu::<1, 1>(build, "shift");
    same(shift, 1, |run| {
        changed(floats(1000), |values| loops::shift(run, values, 500))
    });
}

#[test]
fn values_that_are_indexed_and_float_functions_work() {
    if !has_gpu() {
        return;
    }
    let build = &Build::new(false);
    same(&on_gpu::<2, 2>(build, "columns"), 1, |run| {
        changed([[0b1011; 70]; 9], |table| {
            loops::columns(run, table, &[1, 2, 3, 4, 5, 6, 7, 8, 9])
        })
    });
    same(&on_gpu::<1, 1>(build, "spare"), 1, |run| {
        let three = changed(vec![7; 300], |values| values.truncate(3));
        changed(three, |values| loops::spare(run, values, 290))
    });
    let keys = Vec::from_iter((0..300).map(|i| i % 5));
    same(&on_gpu::<2, 1>(build, "tally"), 1, |run| {
        changed(vec![[6; 5]; 300], |counts| loops::tally(run, &keys, counts))
    });
    let x = Vec::from_iter(floats(500).into_iter().map(|x| x / 4.0));
    let [results, expected] = [&on_gpu::<2, 1>(build, "functions"), SERIAL].map(|run| {
        changed(vec![[0.0; 9]; 500], |results| {
            loops::functions(run, &x, results)
        })
    });
    for (results, expected) in results.iter().zip(&expected) {
        let ulps = |it: usize| results[it].to_bits().abs_diff(expected[it].to_bits());
        assert!(
            results[..4] == expected[..4] && (4..9).all(|it| ulps(it) <= 2),
            "{results:?} {expected:?}"
        );
    }
}

#[test]
fn extremes_need_no_clause() {
    if !has_gpu() {
        return;
    }
    let build = &Build::new(false);
    let [lowest, largest] =
        ["lowest", "largest_root"].map(|name| Launcher::<1, 1>::new(build.compile(name)));
    // SAFETY: each is passed to its function, which has that reduction.
    let (lowest, largest): (Run<'_>, Run<'_>) = unsafe {
        (
            &|closure| lowest.reduce(closure, &[], Min::<i32, false>::default()),
            &|closure| largest.reduce(closure, &[], Max::<f32, false>::default()),
        )
    };
    for values in [floats(9000), vec![9.0; 70], vec![-1.0; 70]] {
        same(lowest, 1, |run| loops::lowest(run, &values));
        same(largest, 1, |run| {
            format!("{}", loops::largest_root(run, &values))
        });
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn the_hosts_vector_instructions_keep_their_bits() {
    if has_gpu() {
        let from = changed(floats(2000), |from| from[..8].fill(f32::NAN));
        same(&on_gpu::<2, 1>(&Build::new(false), "vectors"), 1, |run| {
            changed(vec![[0; 4]; 500], |to| {
                loops::vectors(run, from.as_chunks().0, to)
            })
        });
    }
}

#[test]
fn each_header_gives_its_serial_iterations() {
    if !has_gpu() {
        return;
    }
    let (build, y) = (&Build::new(false), &Vec::from_iter(7..1207));
    macro_rules! check {
        ($($name:ident: $arrays:literal, $depth:literal;)*) => {$(
            let run = &on_gpu::<$arrays, $depth>(build, stringify!($name));
            for n in [4, 5, 33] {
                println!("{} with {n}", stringify!($name));
                same(run, $depth, |run| changed(vec![99; 1201], |x| loops::$name(run, x, y, n)));
            }
        )*};
    }
    check! {
        inclusive: 1, 1;
        inclusive_reversed: 1, 1;
        inclusive_signed: 1, 1;
        inclusive_inside: 1, 2;
        triangle: 1, 1;
        steps: 1, 2;
        taken: 1, 1;
        chunks: 1, 1;
        zipped_chunks: 2, 1;
        windows: 2, 1;
        mirrored: 2, 1;
        wide: 2, 1;
        truncated: 2, 1;
        swapped: 1, 1;
        copied: 2, 1;
    }
    // An inner loop that can only end by finding something panics where it does not.
    let y = &Vec::from_iter(0..50);
    let searches: [(Run<'_>, Header); 2] = [
        (&on_gpu::<1, 1>(build, "searched"), loops::searched),
        (&on_gpu::<2, 1>(build, "scanned"), loops::scanned),
    ];
    for (run, search) in searches {
        same(run, 1, |run| {
            changed(vec![0; 40], |x| search(run, x, y, 50))
        });
        assert!(catch_unwind(AssertUnwindSafe(|| search(run, &mut [0; 40], y, 5))).is_err());
    }
}

#[test]
fn a_users_grid_gets_the_shape_of_a_slice() {
    let build = Build::new(false);
    let shape = |name| build.analyse(name).unwrap().shape();
    assert_eq!(
        shape("add"),
        Shape::Line {
            width: 4,
            vectors: 1
        }
    );
    assert_eq!(
        shape("dot"),
        Shape::Line {
            width: 4,
            vectors: 2
        }
    );
    let tiles = Shape::Tiles {
        across: 1,
        down: 0,
        rows: 4,
        columns: 4,
    };
    assert_eq!([shape("stencil"), shape("grid_stencil")], [tiles; 2]);
}

#[test]
fn a_loop_whose_order_matters_is_refused() {
    let build = Build::new(false);
    let text = include_str!("loops.rs");
    macro_rules! refusals {
        ($($name:ident: $cause:pat $(if $condition:expr)? $(=> $code:literal)?,)*) => {$(
            refused::$name(SERIAL, &mut [1, 2, 3]);
            let Err(Error::Refused(Refusal { cause, line })) = build.analyse(stringify!($name)) else {
                panic!("`{}` is not refused", stringify!($name));
            };
            assert!(matches!(&cause, $cause $(if $condition)?), "{}: {cause:?}", stringify!($name));
            let _code = line.and_then(|line| text.lines().nth(line as usize - 1)).map(str::trim);
            $(assert_eq!(_code, Some($code));)?
        )*};
    }
    refusals! {
        thread_local: Cause::Static(name) if name.contains("SEED"),
        atomic_static: Cause::Static(name) if name == "loops::CALLS" => "*value = change(*value);",
        shared_cell: Cause::SharedWrite(_),
        printing: Cause::UnknownCall(name) if name.starts_with("std::") => "print!(\"\");",
        effect_before_a_panic: Cause::Static(name) if name == "loops::CALLS",
        address: Cause::Address(_),
        two_arrays_addresses: Cause::Address(name) if name == "a",
        constant_address: Cause::ConstantAddress,
        wide_integer: Cause::UnknownCall(name) if name.contains("i128"),
        check_before: Cause::NoLoop,
        optional_reference: Cause::UnknownPointer,
        running_total: Cause::Carried(Some(name)) if name == "total" => "*value = total;",
        float_sum: Cause::Ordered(name) if name == "mean" => "mean += f64::from(*value);",
        early_exit: Cause::Uncounted,
        scratch_from_before: Cause::Carried(None),
    }
}

//! Runs a case on each back end, and checks both its result and where its loops ran.

mod child;
mod inputs;
mod panics;

pub(crate) use child::{Child, say};
pub(crate) use inputs::{floats, indices, integers, permutation, singles};
pub(crate) use panics::{Panic, catch, panic_on, same_panic, same_until_panic};

pub(crate) use hetacc_runtime::tools::gpus_are_simulated as is_simulated;

use hetacc::{Device, Report, observe};
use std::fmt::Debug;
use std::io::Write;
use std::sync::OnceLock;

/// The back ends that run loops in parallel.
pub(crate) fn devices() -> Vec<Device> {
    // Each list runs every loop again. Where that takes minutes, a test gets one of a kind, by its name.
    let turn =
        std::thread::current().name().map_or(0, str::len) + usize::from(cfg!(debug_assertions));
    let thinned = |lists: Vec<Device>, is_slow: bool| match is_simulated() && is_slow {
        true => vec![lists[turn % lists.len()].clone()],
        false => lists,
    };
    let (with_gpus, others) = lists().into_iter().partition(uses_gpu);
    let is_unoptimised = cfg!(any(debug_assertions, only_sample));
    let lists = [thinned(others, is_unoptimised), thinned(with_gpus, true)].concat();
    [single_devices(), lists].concat()
}

/// Those of them that run a whole loop.
pub(crate) fn single_devices() -> Vec<Device> {
    [vec![Device::CPU], devices_with_memory()].concat()
}

/// Devices that split each loop among them.
pub(crate) fn lists() -> Vec<Device> {
    let mut lists = vec![
        emulated(2),
        emulated(3).with_halo(3),
        emulated(8),
        list("emulated,cpu"),
        list("emulated,cpu,emulated").with_chunks(3),
    ];
    if has_gpu() {
        // The simulator's second GPU is a peer of the first, and its third is not.
        let [second, third] = [1, 2].map(gpu_or_first);
        lists.extend([
            list(&format!("0,{second}")),
            list("0,cpu"),
            list(&format!("0,{third},0")).with_halo(3),
            list(&format!("0,cpu,{second}")).with_chunks(3),
        ]);
    }
    lists
}

/// `number` if there is such a GPU. Otherwise 0, which a list may have several times.
pub(crate) fn gpu_or_first(number: usize) -> usize {
    if list(&number.to_string()).is_available() {
        number
    } else {
        0
    }
}

pub(crate) fn list(text: &str) -> Device {
    text.parse().unwrap()
}

/// So many emulated devices.
pub(crate) fn emulated(count: usize) -> Device {
    list(&vec!["emulated"; count].join(","))
}

/// The back ends that work on copies.
pub(crate) fn devices_with_memory() -> Vec<Device> {
    panics::listen();
    let gpu = has_gpu().then_some(Device::GPU);
    [Device::EMULATED].into_iter().chain(gpu).collect()
}

pub(crate) fn has_gpu() -> bool {
    static HAS_GPU: OnceLock<bool> = OnceLock::new();
    *HAS_GPU.get_or_init(|| {
        let has_gpu = Device::GPU.is_available();
        match std::env::var("HETACC_REQUIRE_GPU").as_deref() {
            Ok("1") => assert!(
                has_gpu && !is_simulated(),
                "HETACC_REQUIRE_GPU=1, and no GPU is usable"
            ),
            Ok("simulated") => assert!(
                is_simulated(),
                "HETACC_REQUIRE_GPU=simulated, and no GPU is"
            ),
            _ => {}
        }
        if !has_gpu && !child::is_child() {
            // The test runner would swallow `eprintln!`.
            let notice = b"\nno usable GPU: the GPU cases are SKIPPED\n";
            std::io::stderr().write_all(notice).unwrap();
        }
        has_gpu
    })
}

/// Whether it is a GPU, or a list with one.
pub(crate) fn uses_gpu(device: &Device) -> bool {
    device.members().contains(&Device::GPU)
}

/// What a report calls the device.
pub(crate) fn name_of(device: &Device) -> String {
    let name = match *device == Device::GPU || *device == Device::EMULATED {
        true => format!("{device}0"),
        false => device.to_string(),
    };
    match name.starts_with("gpu") && is_simulated() {
        true => format!("simulated-{name}"),
        false => name,
    }
}

/// Whether it does billions of iterations in seconds.
pub(crate) fn is_fast(device: &Device) -> bool {
    let is_optimised = !cfg!(debug_assertions);
    match uses_gpu(device) && is_simulated() {
        true => false,
        false => is_optimised || *device == Device::GPU,
    }
}

/// Runs `case`, whose loops must all run on `device`, and in parallel unless that is the serial one.
#[track_caller]
pub(crate) fn run_on<T>(device: &Device, case: impl FnOnce() -> T) -> (T, Report) {
    panics::listen();
    let (result, report) = device.run(|| observe(case));
    assert_ran_on(device, &report);
    (result, report)
}

#[track_caller]
pub(crate) fn assert_ran_on(device: &Device, report: &Report) {
    assert!(!report.loops.is_empty(), "no marked loop ran on {device}");
    for row in &report.loops {
        let members = Vec::from_iter(device.members().iter().map(name_of));
        let is_member = |name| members.contains(name);
        assert!(row.devices.iter().all(is_member), "on {device}\n{report}");
        assert_eq!(row.parallel, *device != Device::SERIAL, "\n{report}");
    }
}

/// The result of the loops as they are written.
#[track_caller]
pub(crate) fn serial<T>(case: impl FnOnce() -> T) -> T {
    run_on(&Device::SERIAL, case).0
}

/// Every back end gives the serial result, which is returned.
#[track_caller]
pub(crate) fn same<T: Debug>(case: impl Fn() -> T) -> T {
    compare(None, case)
}

/// As [`same`], and exactly `depth` loops of each nest run in parallel.
#[track_caller]
pub(crate) fn same_at_depth<T: Debug>(depth: usize, case: impl Fn() -> T) -> T {
    compare(Some(depth), case)
}

#[track_caller]
fn compare<T: Debug>(depth: Option<usize>, case: impl Fn() -> T) -> T {
    let expected = serial(&case);
    for device in devices() {
        let (result, report) = run_on(&device, &case);
        assert_same_bits(&device, &result, &expected);
        for row in report.loops.iter().filter(|_| depth.is_some()) {
            assert_eq!(
                Some(row.depth),
                depth,
                "the depth of `{}` on {device}",
                row.name
            );
        }
    }
    expected
}

/// The result is the serial one everywhere, and a device runs so many loops in parallel, in so many launches.
#[track_caller]
pub(crate) fn rearranged<T: Debug>(depth: usize, launches: u64, case: impl Fn() -> T) {
    for device in devices_with_memory() {
        let (_, report) = run_on(&device, &case);
        let [row] = &report.loops[..] else {
            panic!("one loop is offloaded\n{report}");
        };
        assert_eq!(
            (row.depth, row.calls, report.launches),
            (depth, 1, launches),
            "on {device}\n{report}"
        );
    }
    same(case);
}

/// As [`agreed`], for results too long to print. It equals the serial one unless `is_reordered`.
#[track_caller]
pub(crate) fn alike<T: PartialEq>(is_reordered: bool, case: impl Fn() -> Vec<T>) {
    let mut devices = devices();
    let first = if is_reordered {
        devices.remove(0)
    } else {
        Device::SERIAL
    };
    let (expected, _) = run_on(&first, &case);
    for device in devices {
        let (result, _) = run_on(&device, &case);
        let difference = result
            .iter()
            .zip(&expected)
            .position(|(found, other)| found != other);
        assert_eq!(
            (difference, result.len()),
            (None, expected.len()),
            "on {device}"
        );
    }
}

/// The case is right everywhere, and on a device it moves so many bytes up and down.
#[track_caller]
pub(crate) fn moves<T: Debug>(up: usize, down: usize, case: impl Fn() -> T) -> T {
    for device in devices_with_memory() {
        let (_, report) = run_on(&device, &case);
        let moved = (report.bytes_to_device, report.bytes_to_host);
        assert_eq!(moved, (up as u64, down as u64), "on {device}");
        assert_eq!(report.bytes_between_devices, 0);
    }
    let (_, report) = run_on(&Device::CPU, &case);
    assert_eq!(
        (
            report.bytes_to_device,
            report.bytes_to_host,
            report.launches
        ),
        (0, 0, 0)
    );
    same(case)
}

/// The parallel back ends give one result, which is returned. It need not be the serial one.
#[track_caller]
pub(crate) fn agreed<T: Debug>(case: impl Fn() -> T) -> T {
    let (expected, _) = run_on(&Device::CPU, &case);
    for device in devices() {
        assert_same_bits(&device, &run_on(&device, &case).0, &expected);
    }
    expected
}

/// `Debug` prints each float differently, `-0.0` too, and all NaNs alike. That is just the
/// equality that the language promises, and it serves any type.
#[track_caller]
pub(crate) fn assert_same_bits<T: Debug>(device: &Device, result: &T, expected: &T) {
    let result = format!("{result:?}");
    let expected = format!("{expected:?}");
    if result == expected {
        return;
    }
    let pairs = result.split(", ").zip(expected.split(", "));
    let item = pairs
        .take_while(|(result, expected)| result == expected)
        .count();
    let from_there = |text: &str| {
        text.split(", ")
            .skip(item)
            .take(8)
            .collect::<Vec<_>>()
            .join(", ")
    };
    panic!(
        "{device} differs from item {item} on\n     got: {}\nexpected: {}",
        from_there(&result),
        from_there(&expected),
    );
}

#[track_caller]
pub(crate) fn assert_close(result: f64, expected: f64, tolerance: f64) {
    let error = (result - expected).abs();
    assert!(error <= tolerance, "{result} is {error:e} from {expected}");
}

/// The array that `write` makes of `before`.
pub(crate) fn written<T: Clone>(before: &[T], write: impl FnOnce(&mut [T])) -> Vec<T> {
    let mut array = before.to_vec();
    write(&mut array);
    array
}

/// The array that `write` makes of `len` times `value`.
pub(crate) fn filled<T: Clone>(value: T, len: usize, write: impl FnOnce(&mut [T])) -> Vec<T> {
    written(&vec![value; len], write)
}

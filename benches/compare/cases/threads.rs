//! Many small calls from several host threads, and the memory that is in use before and after.

use super::latency::add_slices;
use crate::cuda::Arguments;
use crate::data::{uniform, vector};
use crate::loops;
use crate::results::{Comparison, Kind, Times};
use crate::rig::{Rig, wall_time};
use cudarc::driver::CudaContext;
use hetacc::{Array, Device};
use std::{fs, thread};

const THREADS: usize = 8;
const LEN: usize = 1000;

pub(super) fn many_calls(rig: &Rig) -> Comparison {
    let each = rig.size(100_000, 20_000) / THREADS;
    let a = vector(LEN, |i| uniform::<f32>(1, i));
    let round = |calls| {
        let work = || {
            rig.device
                .run(|| (0..calls).for_each(|number| call(&a, number)))
        };
        thread::scope(|scope| (0..THREADS).for_each(|_| _ = scope.spawn(work)));
    };
    // The first calls fill the pools.
    rig.observed(|| call(&a, 0));
    round(each / 10);
    let before = memory(&rig.device);
    let time = wall_time(|| round(each));
    let after = memory(&rig.device);

    let per_call = |time: std::time::Duration| vec![time.as_secs_f64() / (THREADS * each) as f64];
    let input = a.as_slice();
    let mut wrong = [f32::NAN];
    let arguments = Arguments::of::<f32>(&[&input])
        .sizes(&[THREADS, each])
        .answering_on_host();
    let mut baselines = Vec::new();
    for way in rig.baselines.ways(&arguments, &mut (&mut wrong).into()) {
        let time = way.time(&arguments, &mut (&mut wrong).into(), 1);
        assert_eq!(wrong, [0.0], "`{}` gave wrong sums", way.label);
        baselines.push(Times::new(way.kind, &way.label, per_call(time)));
    }
    let kibibytes = |side: usize| format!("{} to {}", before[side] >> 10, after[side] >> 10);
    Comparison {
        size: format!("{} calls of {LEN} f32", THREADS * each),
        hetacc: Times::new(Kind::Hetacc, "hetacc", per_call(time)),
        baselines,
        faults: rig.baselines.faults.clone(),
        growth_bytes: after
            .iter()
            .zip(before)
            .map(|(now, then)| now.saturating_sub(then))
            .max(),
        note: Some(format!(
            "KiB in use: host {}, device {}",
            kibibytes(0),
            kibibytes(1)
        )),
        ..Comparison::default()
    }
}

/// Adds the call's number to `a`, on slices and on new `Array`s by turns.
fn call(a: &[f32], number: usize) {
    let b = vec![number as f32; LEN];
    let mut c = vec![f32::NAN; LEN];
    if number.is_multiple_of(2) {
        add_slices(a, &b, &mut c);
    } else {
        let [a, b, mut sums] = [a.to_vec(), b, c].map(Array::from);
        loops::add(a.view(..), b.view(..), sums.view_mut(..));
        c = sums.into_vec();
    }
    let is_right = a.iter().zip(c).all(|(a, c)| c == a + number as f32);
    assert!(is_right, "call {number} gave wrong sums");
}

/// The bytes in use on the host and on the device, by the system's count and not hetacc's own.
fn memory(device: &Device) -> [u64; 2] {
    let status = fs::read_to_string("/proc/self/status").expect("this case needs Linux");
    let resident = status
        .split_once("VmRSS:")
        .and_then(|(_, rest)| rest.split_whitespace().next());
    let kibibytes: u64 = resident
        .and_then(|text| text.parse().ok())
        .expect("Linux reports VmRSS");
    let on_device = if *device == Device::GPU {
        let info = CudaContext::new(0).and_then(|context| context.mem_get_info());
        let (free, total) = info.expect("the driver knows its memory");
        total - free
    } else {
        device.memory().used
    };
    [kibibytes << 10, on_device as u64]
}

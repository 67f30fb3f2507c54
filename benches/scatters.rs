//! What it costs to check a scatter and to hand out slots, on the device in `HETACC_DEVICE`.

use hetacc::{Array, Device, observe, offload};
use std::time::Instant;

const LEN: usize = 1 << 25;

#[offload]
fn scatter(places: &Array<u32>, values: &Array<f32>, out: &mut Array<f32>) {
    for i in 0..places.len() {
        out[places[i] as usize] = values[i];
    }
}

#[offload(unsafe(independent))]
fn scatter_unchecked(places: &Array<u32>, values: &Array<f32>, out: &mut Array<f32>) {
    for i in 0..places.len() {
        out[places[i] as usize] = values[i];
    }
}

#[offload]
fn place(keys: &Array<u32>, next: &mut Array<u32>, order: &mut Array<u32>) {
    for i in 0..keys.len() {
        let slot = next[keys[i] as usize];
        next[keys[i] as usize] += 1;
        order[slot as usize] = i as u32;
    }
}

/// The median of the later calls in milliseconds. `prepare` comes before each, and is not timed.
fn time<T>(state: &mut T, prepare: impl Fn(&mut T), case: impl Fn(&mut T)) -> f64 {
    prepare(state);
    let ((), report) = observe(|| case(state));
    let is_parallel = Device::current() != Device::SERIAL;
    assert!(
        report.loops.iter().all(|row| row.parallel == is_parallel),
        "{report}"
    );
    let calls = if is_parallel { 9 } else { 1 };
    let mut times = Vec::from_iter((0..calls).map(|_| {
        prepare(state);
        Device::current().wait();
        let start = Instant::now();
        case(state);
        Device::current().wait();
        start.elapsed().as_secs_f64() * 1e3
    }));
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

fn scatters(name: &str, places: Vec<u32>, is_one_to_one: bool) {
    let values = &Array::from(Vec::from_iter((0..LEN).map(|it| it as f32)));
    let places = &Array::from(places);
    let mut expected = Array::zeros(LEN);
    let serial =
        Device::SERIAL.run(|| time(&mut expected, |_| {}, |out| scatter(places, values, out)));
    let state = &mut (places.clone(), Array::zeros(LEN));
    let same = time(state, |_| {}, |(places, out)| scatter(places, values, out));
    places.upload();
    let new = time(
        state,
        |(own, _)| own.copy_from_slice(places),
        |(places, out)| scatter(places, values, out),
    );
    assert!(state.1 == expected);
    print!("{name:28}the same indices{same:8.3} ms   new ones{new:8.3} ms   serial{serial:8.3} ms");
    if is_one_to_one {
        let unchecked = time(
            state,
            |_| {},
            |(places, out)| scatter_unchecked(places, values, out),
        );
        print!("   unchecked{unchecked:8.3} ms");
    }
    println!();
}

fn slots(count: u32, random: &mut fastrand::Rng) {
    let keys = &Array::from(Vec::from_iter((0..LEN).map(|_| random.u32(..count))));
    let mut starts = vec![0; count as usize + 1];
    keys.iter().for_each(|&key| starts[key as usize + 1] += 1);
    (1..starts.len()).for_each(|key| starts[key] += starts[key - 1]);
    let starts = &Array::from(starts);
    starts.upload();
    let sorted = || {
        let mut state = (starts.clone(), Array::zeros(LEN));
        let time = time(
            &mut state,
            |(next, _)| next.copy_from_slice(starts),
            |(next, order)| place(keys, next, order),
        );
        (time, state.1)
    };
    let [(parallel, order), (serial, expected)] = [sorted(), Device::SERIAL.run(sorted)];
    assert!(order == expected);
    println!("slots from {count:8} counters{parallel:8.3} ms   serial{serial:8.3} ms");
}

fn main() {
    println!("on {}", Device::current());
    let mut random = fastrand::Rng::with_seed(1);
    let mut places = Vec::from_iter(0..LEN as u32);
    places
        .chunks_mut(1 << 10)
        .for_each(|near| random.shuffle(near));
    scatters("a local permutation", places.clone(), true);
    random.shuffle(&mut places);
    scatters("a random permutation", places.clone(), true);
    scatters(
        "each place twice",
        places.iter().map(|it| it / 2).collect(),
        false,
    );
    for count in [4, 256, 1 << 21] {
        slots(count, &mut random);
    }
}

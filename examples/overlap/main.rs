//! The CPU prepares one batch while the GPU transforms the last.
//!
//! The argument is a batch's length: 2^20 on a GPU, and less where the CPU has to do it all.

mod pipeline;

use hetacc::Device;
use std::time::Instant;

const BATCHES: usize = 8;

fn main() {
    let on_gpu = Device::current() == Device::GPU && Device::GPU.is_available();
    let len = match std::env::args().nth(1) {
        Some(len) => len.parse().expect("the length is a number"),
        None if on_gpu => 1 << 20,
        None => 1 << 15,
    };
    let mut buffers = pipeline::buffers(len);
    // The first run loads the kernel and pins the buffers, so the second is the one to time.
    pipeline::means(&mut buffers, 2);

    let start = Instant::now();
    let means = pipeline::means(&mut buffers, BATCHES);
    let time = start.elapsed();

    for (number, mean) in means.iter().enumerate() {
        println!("batch {number}: mean {mean:.6}");
    }
    pipeline::check(&means);
    println!("{BATCHES} batches of {len} values took {time:.3?}, and their means are right");
}

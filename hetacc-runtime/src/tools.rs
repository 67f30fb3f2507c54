//! What only `cargo hetacc`, the tests and the benchmark may use.

use crate::accelerator::Accelerator;
use crate::backend::cuda::Gpu;
use crate::device::Device;
use std::ffi::CString;

/// What is known of a single device. Speeds are in bytes a second.
pub struct Facts {
    /// Its maker's name for it.
    pub model: String,
    /// The memory that it had free when it was started.
    pub free_bytes: usize,
    /// What its memory is built for.
    pub bandwidth: Option<u64>,
    /// From ordinary memory of the host's and back, as measured.
    pub link: [f64; 2],
    /// The seconds from queueing a little work to seeing its end.
    pub latency: f64,
}

fn start(device: &Device) -> Result<&'static Accelerator, String> {
    let first = device.first().ok_or("it has no memory of its own")?;
    first.map_err(String::from)
}

/// Starts the device and measures it, or says why this machine lacks it.
pub fn facts(device: &Device) -> Result<Facts, String> {
    let device = start(device)?;
    let figures = device.measure().map_err(|failure| failure.to_string())?;
    Ok(Facts {
        model: device.hardware.model().to_owned(),
        free_bytes: device.hardware.capacity(),
        bandwidth: device.hardware.bandwidth(),
        link: [figures.up.speed(), figures.down.speed()],
        latency: figures.down.latency(),
    })
}

/// Whether the GPUs are the simulator's. This starts the first.
pub fn gpus_are_simulated() -> bool {
    start(&Device::GPU).is_ok_and(|device| device.hardware.is_simulated())
}

/// The bytes a second that go from one device to another, by the best route.
pub fn speed_between(to: &Device, from: &Device) -> Result<f64, String> {
    let speed = start(to)?.speed_from(start(from)?);
    speed.map_err(|failure| failure.to_string())
}

/// That of each GPU, in the order of their numbers. This starts none of them.
pub fn pci_addresses() -> Vec<Option<CString>> {
    (0..Gpu::count().unwrap_or(0))
        .map(Gpu::pci_address)
        .collect()
}

//! What only `cargo hetacc`, the tests and the benchmark may use.

use crate::backend::cuda::Gpu;
use crate::context::{Context, link_speed};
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

fn start(device: &Device) -> Result<&'static Context, String> {
    let first = device.first().ok_or("it has no memory of its own")?;
    first.map_err(String::from)
}

/// Starts the device and measures it, or says why this machine lacks it.
pub fn facts(device: &Device) -> Result<Facts, String> {
    let device = start(device)?;
    let link_speed = link_speed::measure(device).map_err(|failure| failure.to_string())?;
    Ok(Facts {
        model: device.backend.model().to_owned(),
        free_bytes: device.backend.capacity(),
        bandwidth: device.backend.bandwidth(),
        link: [link_speed.up.speed(), link_speed.down.speed()],
        latency: link_speed.down.latency(),
    })
}

/// Whether the GPUs are the simulator's. This starts the first.
pub fn gpus_are_simulated() -> bool {
    start(&Device::GPU).is_ok_and(|device| device.backend.is_simulated())
}

/// The bytes a second that go from one device to another, by the best direction.
pub fn speed_between(to: &Device, from: &Device) -> Result<f64, String> {
    let speed = link_speed::between(start(to)?, start(from)?);
    speed.map_err(|failure| failure.to_string())
}

/// That of each GPU, in the order of their numbers. This starts none of them.
pub fn pci_addresses() -> Vec<Option<CString>> {
    (0..Gpu::count().unwrap_or(0))
        .map(Gpu::pci_address)
        .collect()
}

//! Choosing where loops run.

use crate::accelerator::{Accelerator, Memory};
use crate::{queue, settings};
use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;
use std::sync::OnceLock;

/// Where marked loops run. It parses from the values of `HETACC_DEVICE`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Device(Kind);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Gpu,
    Cpu,
    Serial,
    Emulated,
}

const NAMES: [(Kind, &str); 4] = [
    (Kind::Gpu, "gpu"),
    (Kind::Cpu, "cpu"),
    (Kind::Serial, "serial"),
    (Kind::Emulated, "emulated"),
];

thread_local! {
    static CHOSEN: Cell<Option<Kind>> = const { Cell::new(None) };
}

impl Device {
    /// The first GPU.
    pub const GPU: Device = Device(Kind::Gpu);
    /// All cores of the CPU.
    pub const CPU: Device = Device(Kind::Cpu);
    /// The loop as it is written, on the calling thread.
    pub const SERIAL: Device = Device(Kind::Serial);
    /// A stand-in for a GPU, for tests: the CPU works on copies in memory of its own.
    pub const EMULATED: Device = Device(Kind::Emulated);

    /// Where a loop that this thread calls now is asked to run: the device of the innermost
    /// [`run`](Device::run), or else `HETACC_DEVICE`, or else the GPU.
    ///
    /// # Panics
    ///
    /// When `HETACC_DEVICE` is needed and names no device.
    pub fn current() -> Device {
        static FROM_ENVIRONMENT: OnceLock<Result<Device, ParseDeviceError>> = OnceLock::new();
        if let Some(kind) = CHOSEN.get() {
            return Device(kind);
        }
        let read = || match settings::text("HETACC_DEVICE") {
            Some(name) => name.to_string_lossy().parse(),
            None => Ok(Device::GPU),
        };
        match FROM_ENVIRONMENT.get_or_init(read) {
            Ok(device) => device.clone(),
            Err(error) => panic!("hetacc: HETACC_DEVICE: {error}"),
        }
    }

    /// Calls `work`, and sends the marked loops that it calls on this thread to this device.
    pub fn run<T>(&self, work: impl FnOnce() -> T) -> T {
        let _chosen = Chosen::new(true, Some(self));
        work()
    }

    /// Whether this machine has the device. Asking for the GPU starts it.
    pub fn is_available(&self) -> bool {
        self.accelerator().is_none_or(|found| found.is_ok())
    }

    /// Waits for the work that all threads have queued on it.
    ///
    /// # Panics
    ///
    /// With the first panic in that work that has not been raised yet.
    pub fn wait(&self) {
        if let Some(Ok(device)) = self.accelerator() {
            device.expect(device.wait());
            queue::raise_all_on(device);
        }
    }

    /// What hetacc holds for it. All is zero for the CPU.
    pub fn memory(&self) -> Memory {
        let device = self.accelerator().and_then(Result::ok);
        device.map(Accelerator::memory).unwrap_or_default()
    }

    /// Bounds the memory that all threads allocate on it from now on, in place of
    /// `HETACC_MEMORY_LIMIT`. The CPU has no limit.
    pub fn set_memory_limit(&self, bytes: Option<usize>) {
        if let Some(Ok(device)) = self.accelerator() {
            device.set_limit(bytes);
        }
    }

    /// The device, or why this machine lacks it. `None` for those that work on the host's memory.
    pub(crate) fn accelerator(&self) -> Option<Result<&'static Accelerator, &'static str>> {
        match self.0 {
            Kind::Gpu => Some(Accelerator::gpu()),
            Kind::Emulated => Some(Ok(Accelerator::emulated())),
            Kind::Cpu | Kind::Serial => None,
        }
    }

    /// Where the clauses `if` and `device` send a loop.
    pub(crate) fn asked_for(is_wanted: bool, device: Option<&Device>) -> Device {
        match device.cloned().unwrap_or_else(Device::current) {
            device if is_wanted || device == Device::SERIAL => device,
            _ => Device::CPU,
        }
    }
}

/// This thread's device, until it is dropped.
pub struct Chosen {
    before: Option<Kind>,
    on_this_thread: PhantomData<*const ()>,
}

impl Chosen {
    /// From the values of the clauses `if` and `device`.
    pub fn new(is_wanted: bool, device: Option<&Device>) -> Chosen {
        Chosen {
            before: CHOSEN.replace(Some(Device::asked_for(is_wanted, device).0)),
            on_this_thread: PhantomData,
        }
    }
}

impl Drop for Chosen {
    fn drop(&mut self) {
        CHOSEN.set(self.before);
    }
}

impl fmt::Display for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let named = NAMES.iter().find(|(kind, _)| *kind == self.0);
        formatter.pad(named.expect("every kind has a name").1)
    }
}

impl FromStr for Device {
    type Err = ParseDeviceError;

    fn from_str(text: &str) -> Result<Device, ParseDeviceError> {
        let named = NAMES.iter().find(|(_, name)| *name == text.trim());
        named
            .map(|&(kind, _)| Device(kind))
            .ok_or_else(|| ParseDeviceError(text.to_owned()))
    }
}

/// The text names no [`Device`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseDeviceError(String);

impl fmt::Display for ParseDeviceError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = NAMES.map(|(_, name)| format!("`{name}`")).join(", ");
        write!(
            formatter,
            "`{}` is not a device; use one of {names}",
            self.0
        )
    }
}

impl std::error::Error for ParseDeviceError {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_round_trip() {
        for (kind, name) in NAMES {
            assert_eq!(name.parse(), Ok(Device(kind)));
            assert_eq!(Device(kind).to_string(), name);
        }
    }

    #[test]
    fn a_choice_ends_with_its_scope_even_on_a_panic() {
        Device::SERIAL.run(|| {
            let inner = std::panic::catch_unwind(|| Device::CPU.run(|| panic!()));
            assert!(inner.is_err());
            assert_eq!(Device::current(), Device::SERIAL);
        });
    }
}

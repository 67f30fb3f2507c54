//! The public [`Device`]: which devices a thread's loops are sent to. `names` parses one, and a `group` is
//! several that share each loop.

mod balance;
mod group;
mod names;
mod neighbours;

pub(crate) use balance::apportion;
pub(crate) use group::{Group, Worker};
pub use names::ParseDeviceError;

use crate::context::{Context, DeviceId, Memory, peers};
use crate::{pending_panics, settings};
use group::List;
use std::cell::Cell;
use std::marker::PhantomData;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::OnceLock;

/// Wider halos take longer to plan than they could save.
const WIDEST_HALO: u16 = 64;
const MOST_CHUNKS: u16 = 1024;

/// Where marked loops run: on one device, split over several, or wherever is fastest. It parses
/// from the values of `HETACC_DEVICE`.
///
/// ```
/// use hetacc::Device;
///
/// let pair: Device = "emulated,cpu".parse().unwrap();
/// assert_eq!(pair.members(), [Device::EMULATED, Device::CPU]);
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Device(Choice);

// It only names devices.
impl UnwindSafe for Device {}
impl RefUnwindSafe for Device {}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Choice {
    kind: Kind,
    /// 0 leaves each to the environment.
    options: Options,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Serial,
    Cpu,
    One(DeviceId),
    /// The CPU or this device.
    Auto(DeviceId),
    All,
    Several(&'static List),
}

/// How loops are split over several devices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Options {
    pub(crate) halo: u16,
    /// For each device.
    pub(crate) chunks: u16,
}

/// A [`Device`] that has been started, as far as it needs to be.
#[derive(Clone, Copy)]
pub(crate) enum Target {
    Host,
    One(&'static Context),
    Several(&'static Group, Options),
    Auto(DeviceId),
}

impl Target {
    /// Its devices with memory of their own. `auto` starts none for this.
    pub(crate) fn devices(self) -> impl Iterator<Item = &'static Context> + Clone {
        let (one, several): (_, &[Worker]) = match self {
            Target::One(device) => (Some(device), &[]),
            Target::Several(group, _) => (None, &group.workers),
            Target::Auto(id) => (id.started().and_then(Result::ok), &[]),
            Target::Host => (None, &[]),
        };
        one.into_iter().chain(several.iter().copied().flatten())
    }

    /// What a report calls it, or the first of several.
    pub(crate) fn name(self) -> &'static str {
        let first = self
            .devices()
            .next()
            .filter(|_| !matches!(self, Target::Auto(_)));
        first.map_or("cpu", |device| device.name)
    }
}

thread_local! {
    static CHOSEN: Cell<Option<Choice>> = const { Cell::new(None) };
}

impl Device {
    /// The first GPU.
    pub const GPU: Device = Device::of(Kind::One(DeviceId::FIRST_GPU));
    /// All cores of the CPU.
    pub const CPU: Device = Device::of(Kind::Cpu);
    /// The loop as it is written, on the calling thread.
    pub const SERIAL: Device = Device::of(Kind::Serial);
    /// A stand-in for a GPU, for tests: the CPU works on copies in memory of its own.
    pub const EMULATED: Device = Device::of(Kind::One(DeviceId::Emulated(0)));
    /// Every GPU, each with a share of each loop.
    pub const ALL: Device = Device::of(Kind::All);
    /// For each call, the CPU or the first GPU, whichever is faster.
    pub const AUTO: Device = Device::of(Kind::Auto(DeviceId::FIRST_GPU));

    const fn of(kind: Kind) -> Device {
        let options = Options { halo: 0, chunks: 0 };
        Device(Choice { kind, options })
    }

    /// Where a loop that this thread calls now is asked to run: the device of the innermost
    /// [`run`](Device::run), or else `HETACC_DEVICE`, or else the GPU.
    ///
    /// # Panics
    ///
    /// When `HETACC_DEVICE` is needed and names no device.
    pub fn current() -> Device {
        static FROM_ENVIRONMENT: OnceLock<Result<Device, ParseDeviceError>> = OnceLock::new();
        if let Some(choice) = CHOSEN.get() {
            return Device(choice);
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

    /// The same devices with halos of `width` iterations of the outermost loop, in place of
    /// `HETACC_HALO`. Each device then repeats some of its neighbours' iterations, and a stencil
    /// that reaches one iteration far exchanges once in `width` steps.
    ///
    /// # Panics
    ///
    /// Unless `width` is from 1 to 64.
    #[must_use]
    #[track_caller]
    pub fn with_halo(mut self, width: usize) -> Device {
        let Some(halo) = up_to(WIDEST_HALO, width) else {
            panic!("hetacc: a halo is 1 to {WIDEST_HALO} iterations wide, not {width}")
        };
        self.0.options.halo = halo;
        self
    }

    /// The same devices with `count` chunks of each loop for each of them, in place of
    /// `HETACC_CHUNKS`. Whichever is idle takes the next, which suits iterations of unequal lengths.
    /// With 1, each has a fixed share.
    ///
    /// # Panics
    ///
    /// Unless `count` is from 1 to 1,024.
    #[must_use]
    #[track_caller]
    pub fn with_chunks(mut self, count: usize) -> Device {
        let Some(chunks) = up_to(MOST_CHUNKS, count) else {
            panic!("hetacc: each device has 1 to {MOST_CHUNKS} chunks, not {count}")
        };
        self.0.options.chunks = chunks;
        self
    }

    /// The single devices that it stands for, as they are listed. [`ALL`](Device::ALL) has none on a
    /// machine without a GPU, and [`AUTO`](Device::AUTO) has the two that it chooses between.
    pub fn members(&self) -> Vec<Device> {
        let kinds = match self.0.kind {
            Kind::All => DeviceId::gpus()
                .into_iter()
                .flatten()
                .map(Kind::One)
                .collect(),
            Kind::Auto(id) => vec![Kind::Cpu, Kind::One(id)],
            Kind::Several(list) => list
                .members
                .iter()
                .map(|member| member.map_or(Kind::Cpu, Kind::One))
                .collect(),
            single => vec![single],
        };
        kinds.into_iter().map(Device::of).collect()
    }

    /// Whether this device copies straight from the memory of `source`, and not through the host's.
    /// That starts both. It is false unless each is a single GPU or emulated device.
    pub fn has_peer_access_to(&self, source: &Device) -> bool {
        match (self.target(), source.target()) {
            (Ok(Target::One(target)), Ok(Target::One(source))) => {
                target.is(source) || peers::link_from(target, source).is_some()
            }
            _ => false,
        }
    }

    /// Whether this machine has the device, or all in a list. Asking for a GPU starts it.
    pub fn is_available(&self) -> bool {
        self.target().is_ok()
    }

    /// Waits for the work that all threads have queued on it.
    ///
    /// # Panics
    ///
    /// With the first panic in that work that has not been raised yet.
    pub fn wait(&self) {
        self.started()
            .for_each(|device| device.expect(device.wait()));
        self.started().for_each(pending_panics::raise_all_on);
    }

    /// What hetacc holds for it, or for its members together. All is zero for the CPU.
    pub fn memory(&self) -> Memory {
        let each = self.started().map(Context::memory);
        each.reduce(Memory::plus).unwrap_or_default()
    }

    /// Bounds the memory that all threads allocate on it, or on each of its members, from now on, in
    /// place of `HETACC_MEMORY_LIMIT`. The CPU has no limit.
    pub fn set_memory_limit(&self, bytes: Option<usize>) {
        let members = self.members();
        members
            .iter()
            .flat_map(Device::started)
            .for_each(|device| device.budget.set_limit(bytes));
    }

    pub(crate) fn is_serial(&self) -> bool {
        matches!(self.0.kind, Kind::Serial)
    }

    pub(crate) fn is_cpu(&self) -> bool {
        self.0.kind == Kind::Cpu
    }

    /// Or why this machine lacks it.
    #[inline]
    pub(crate) fn target(&self) -> Result<Target, &'static str> {
        match self.0.kind {
            Kind::Cpu | Kind::Serial => Ok(Target::Host),
            Kind::One(id) => id.start().map(Target::One),
            Kind::Auto(id) => Ok(Target::Auto(id)),
            Kind::All => self.target_of(List::of_all_gpus()?),
            Kind::Several(list) => self.target_of(list),
        }
    }

    fn target_of(&self, list: &'static List) -> Result<Target, &'static str> {
        match list.members[..] {
            [Some(only)] => only.start().map(Target::One),
            _ => Ok(Target::Several(list.start()?, self.0.options.completed())),
        }
    }

    /// Its devices with memory of their own that this machine has. `auto` starts none for this.
    pub(crate) fn started(&self) -> impl Iterator<Item = &'static Context> + use<> {
        self.target().into_iter().flat_map(Target::devices)
    }

    /// The first of its devices with memory of their own, or why this machine lacks it.
    pub(crate) fn first(&self) -> Option<Result<&'static Context, &'static str>> {
        match self.target() {
            Ok(Target::Auto(id)) => Some(id.start()),
            Ok(_) => self.started().next().map(Ok),
            Err(cause) => Some(Err(cause)),
        }
    }

    /// Where the clauses `if` and `device` send a loop.
    #[inline]
    pub(crate) fn asked_for(is_wanted: bool, device: Option<&Device>) -> Device {
        match device.cloned().unwrap_or_else(Device::current) {
            device if is_wanted || device.is_serial() => device,
            _ => Device::CPU,
        }
    }
}

fn up_to(most: u16, number: usize) -> Option<u16> {
    u16::try_from(number)
        .ok()
        .filter(|number| (1..=most).contains(number))
}

impl Options {
    fn completed(self) -> Options {
        static DEFAULTS: OnceLock<[u16; 2]> = OnceLock::new();
        let read = |(variable, most)| {
            let expected = format!("a number from 1 to {most}");
            settings::value(variable, &expected, |text| up_to(most, text.parse().ok()?))
                .unwrap_or(1)
        };
        let variables = [("HETACC_HALO", WIDEST_HALO), ("HETACC_CHUNKS", MOST_CHUNKS)];
        let [halo, chunks] = *DEFAULTS.get_or_init(|| variables.map(read));
        let or = |chosen, default| if chosen == 0 { default } else { chosen };
        Options {
            halo: or(self.halo, halo),
            chunks: or(self.chunks, chunks),
        }
    }
}

/// This thread's device, until it is dropped.
pub struct Chosen {
    before: Option<Choice>,
    on_this_thread: PhantomData<*const ()>,
}

impl Chosen {
    /// As if the thread were outside every [`Device::run`].
    pub(crate) fn none() -> Chosen {
        Chosen {
            before: CHOSEN.take(),
            on_this_thread: PhantomData,
        }
    }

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_choice_ends_with_its_scope_even_on_a_panic() {
        Device::SERIAL.run(|| {
            let inner = std::panic::catch_unwind(|| Device::CPU.run(|| panic!()));
            assert!(inner.is_err());
            assert_eq!(Device::current(), Device::SERIAL);
        });
    }
}

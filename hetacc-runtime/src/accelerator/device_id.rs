//! The devices that can be named, each of which is started once.

use super::Accelerator;
use crate::backend::Hardware;
use crate::backend::cuda::Gpu;
use crate::backend::emulated::Emulated;
use crate::trace::Span;
use std::sync::OnceLock;

type Slot = OnceLock<Result<&'static Accelerator, &'static str>>;
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unit {
    /// Each `twin` is a logical device on that GPU, with queues and arrays of its own.
    Gpu {
        number: u8,
        twin: u8,
    },
    Emulated(u8),
}

impl Unit {
    /// Each of a unit's numbers is below this.
    pub(crate) const MOST: u8 = 32;
    /// How many devices can be named.
    pub(crate) const INDICES: usize = (1 + Unit::MOST as usize) * Unit::MOST as usize;
    pub(crate) const FIRST_GPU: Unit = Unit::Gpu { number: 0, twin: 0 };

    /// Each GPU that the driver has, or why there is none. This starts none of them.
    pub(crate) fn gpus() -> Result<impl ExactSizeIterator<Item = Unit>, &'static str> {
        static COUNT: OnceLock<Result<usize, String>> = OnceLock::new();
        let count = *COUNT
            .get_or_init(Gpu::count)
            .as_ref()
            .map_err(String::as_str)?;
        Ok((0..count.min(Unit::MOST.into()) as u8).map(|number| Unit::Gpu { number, twin: 0 }))
    }

    /// The device, which is started on the first call, or why this machine lacks it.
    pub(crate) fn start(self) -> Result<&'static Accelerator, &'static str> {
        if let Unit::Gpu { .. } = self {
            Gpu::usable()?;
        }
        *self.slot().get_or_init(|| {
            let name = self.name();
            let mut span = Span::set_up("start", Some(&name));
            let hardware: &dyn Hardware = match self {
                Unit::Gpu { number, twin: 0 } => {
                    let gpu = Gpu::start(number).map_err(|cause| &*cause.leak())?;
                    Box::leak(Box::new(gpu))
                }
                Unit::Gpu { number, .. } => Unit::Gpu { number, twin: 0 }.start()?.hardware,
                Unit::Emulated(number) => Box::leak(Box::new(Emulated::from_environment(number))),
            };
            let prefix = if hardware.is_simulated() {
                "simulated-"
            } else {
                ""
            };
            let device = Accelerator::new(format!("{prefix}{name}"), self.index(), hardware);
            span.rename(device.name);
            Ok(Box::leak(Box::new(device)))
        })
    }

    /// The same, once something has started it.
    pub(crate) fn started(self) -> Option<Result<&'static Accelerator, &'static str>> {
        self.slot().get().map(|_| self.start())
    }

    pub(crate) fn name(self) -> String {
        match self {
            Unit::Gpu { number, twin: 0 } => format!("gpu{number}"),
            Unit::Gpu { number, twin } => format!("gpu{number}.{twin}"),
            Unit::Emulated(number) => format!("emulated{number}"),
        }
    }

    fn index(self) -> usize {
        let [row, column] = match self {
            Unit::Emulated(number) => [0, number],
            Unit::Gpu { number, twin } => [1 + twin, number],
        };
        usize::from(row) * usize::from(Unit::MOST) + usize::from(column)
    }

    fn slot(self) -> &'static Slot {
        static SLOTS: [Slot; Unit::INDICES] = [const { OnceLock::new() }; _];
        &SLOTS[self.index()]
    }
}

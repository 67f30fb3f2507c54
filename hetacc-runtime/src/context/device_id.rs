//! The devices that can be named, each of which is started once.

use super::Context;
use crate::backend::Backend;
use crate::backend::cuda::Gpu;
use crate::backend::emulated::Emulated;
use crate::trace::Span;
use std::sync::OnceLock;

type Slot = OnceLock<Result<&'static Context, &'static str>>;
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DeviceId {
    /// Each `logical` is a logical device on that GPU, with queues and arrays of its own.
    Gpu {
        number: u8,
        logical: u8,
    },
    Emulated(u8),
}

impl DeviceId {
    /// `number` and `logical` are each below this.
    pub(crate) const MOST: u8 = 32;
    /// How many devices can be named.
    pub(crate) const INDICES: usize = (1 + DeviceId::MOST as usize) * DeviceId::MOST as usize;
    pub(crate) const FIRST_GPU: DeviceId = DeviceId::Gpu {
        number: 0,
        logical: 0,
    };

    /// Each GPU that the driver has, or why there is none. This starts none of them.
    pub(crate) fn gpus() -> Result<impl ExactSizeIterator<Item = DeviceId>, &'static str> {
        static COUNT: OnceLock<Result<usize, String>> = OnceLock::new();
        let count = *COUNT
            .get_or_init(Gpu::count)
            .as_ref()
            .map_err(String::as_str)?;
        Ok((0..count.min(DeviceId::MOST.into()) as u8)
            .map(|number| DeviceId::Gpu { number, logical: 0 }))
    }

    /// The device, which is started on the first call, or why this machine lacks it.
    pub(crate) fn start(self) -> Result<&'static Context, &'static str> {
        if let DeviceId::Gpu { .. } = self {
            Gpu::usable()?;
        }
        *self.slot().get_or_init(|| {
            let name = self.name();
            let mut span = Span::set_up("start", Some(&name));
            let backend: &dyn Backend = match self {
                DeviceId::Gpu { number, logical: 0 } => {
                    let gpu = Gpu::start(number).map_err(|cause| &*cause.leak())?;
                    Box::leak(Box::new(gpu))
                }
                DeviceId::Gpu { number, .. } => {
                    DeviceId::Gpu { number, logical: 0 }.start()?.backend
                }
                DeviceId::Emulated(number) => {
                    Box::leak(Box::new(Emulated::from_environment(number)))
                }
            };
            let prefix = if backend.is_simulated() {
                "simulated-"
            } else {
                ""
            };
            let device = Context::new(format!("{prefix}{name}"), self.index(), backend);
            span.rename(device.name);
            Ok(Box::leak(Box::new(device)))
        })
    }

    /// The same, once something has started it.
    pub(crate) fn started(self) -> Option<Result<&'static Context, &'static str>> {
        self.slot().get().map(|_| self.start())
    }

    pub(crate) fn name(self) -> String {
        match self {
            DeviceId::Gpu { number, logical: 0 } => format!("gpu{number}"),
            DeviceId::Gpu { number, logical } => format!("gpu{number}.{logical}"),
            DeviceId::Emulated(number) => format!("emulated{number}"),
        }
    }

    fn index(self) -> usize {
        let [row, column] = match self {
            DeviceId::Emulated(number) => [0, number],
            DeviceId::Gpu { number, logical } => [1 + logical, number],
        };
        usize::from(row) * usize::from(DeviceId::MOST) + usize::from(column)
    }

    fn slot(self) -> &'static Slot {
        static SLOTS: [Slot; DeviceId::INDICES] = [const { OnceLock::new() }; _];
        &SLOTS[self.index()]
    }
}

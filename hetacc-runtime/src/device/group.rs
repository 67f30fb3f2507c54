//! Devices that share each loop, and how fast each has been.

use super::balance::Balance;
use super::neighbours::neighbours;
use crate::backend::cuda::Gpu;
use crate::context::{Context, DeviceId, peers};
use crate::device::apportion;
use crate::report::Stopwatch;
use crate::support::say;
use crate::support::sync::Lock;
use std::collections::{HashMap, VecDeque};
use std::fmt;
use std::ops::Range;
use std::sync::OnceLock;

/// Calls that are queued behind so many timed ones are not timed.
const MOST_PENDING: usize = 32;

/// `None` is the CPU.
pub(crate) type Worker = Option<&'static Context>;

/// Each distinct list is made once, and lasts as long as the process.
pub(super) struct List {
    /// `None` is the CPU.
    pub(super) members: Vec<Option<DeviceId>>,
    group: OnceLock<Result<Group, &'static str>>,
}

impl List {
    pub(super) fn of(members: &[Option<DeviceId>]) -> &'static List {
        static ALL: Lock<Vec<&'static List>> = Lock::new(Vec::new());
        let mut all = ALL.lock();
        let known = all.iter().find(|list| list.members == members).copied();
        known.unwrap_or_else(|| {
            let members = members.to_vec();
            let group = OnceLock::new();
            all.push(Box::leak(Box::new(List { members, group })));
            all[all.len() - 1]
        })
    }

    /// Those that start. One that is too old, or taken, is no reason to leave the others idle.
    pub(super) fn of_all_gpus() -> Result<&'static List, &'static str> {
        static LIST: OnceLock<Result<&'static List, &'static str>> = OnceLock::new();
        *LIST.get_or_init(|| {
            let (usable, others): (Vec<_>, _) =
                DeviceId::gpus()?.partition(|gpu| gpu.start().is_ok());
            if usable.is_empty() {
                DeviceId::FIRST_GPU.start()?;
            }
            for (gpu, cause) in others
                .iter()
                .filter_map(|gpu| Some((gpu, gpu.start().err()?)))
            {
                say(format_args!("{cause}; running without {}", gpu.name()));
            }
            Ok(List::of(&Vec::from_iter(usable.into_iter().map(Some))))
        })
    }

    pub(super) fn start(&'static self) -> Result<&'static Group, &'static str> {
        if (self.members.iter()).any(|member| matches!(member, Some(DeviceId::Gpu { .. }))) {
            Gpu::usable()?;
        }
        let start = || {
            let workers = self
                .members
                .iter()
                .map(|member| member.map(DeviceId::start).transpose());
            Ok(Group::new(workers.collect::<Result<_, _>>()?))
        };
        self.group
            .get_or_init(start)
            .as_ref()
            .map_err(|cause| *cause)
    }
}

impl PartialEq for List {
    fn eq(&self, other: &List) -> bool {
        self.members == other.members
    }
}

impl Eq for List {}

impl fmt::Debug for List {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.members.fmt(formatter)
    }
}

pub(crate) struct Group {
    /// In the order of their shares. At least one is not the CPU.
    pub(crate) workers: Vec<Worker>,
    /// Devices of one model get equal shares, and are not timed.
    pub(crate) are_alike: bool,
    gauges: Lock<Gauges>,
}

#[derive(Default)]
struct Gauges {
    /// By what they are for, as [`Group::weights`] says.
    all: HashMap<usize, Gauge>,
    /// Those that were measured last, which a new gauge starts from.
    latest: Option<Vec<f64>>,
}

struct Gauge {
    balance: Balance,
    /// For each call that may not have ended, each worker's part of its iterations, and its time.
    pending: VecDeque<Vec<(f64, Stopwatch)>>,
}

impl Group {
    fn new(listed: Vec<Worker>) -> Group {
        let link = |to: usize, from: usize| peers::link_from(listed[to]?, listed[from]?);
        let model = |worker: &Worker| worker.map(|device| device.backend.model());
        Group {
            workers: neighbours(listed.len(), link)
                .into_iter()
                .map(|at| listed[at])
                .collect(),
            are_alike: listed
                .iter()
                .all(|worker| model(worker) == model(&listed[0])),
            gauges: Lock::default(),
        }
    }

    pub(crate) fn has_cpu(&self) -> bool {
        self.workers.iter().any(Option::is_none)
    }

    /// The workers' speeds for one loop, which is given by its address. All loops whose arrays stay
    /// on the devices have 0 instead, since different shares would move those back and forth.
    pub(crate) fn weights(&self, purpose: usize) -> Vec<f64> {
        let equal = || vec![1.0; self.workers.len()];
        if self.are_alike {
            return equal();
        }
        let Gauges { all, latest } = &mut *self.gauges.lock();
        let Gauge { balance, pending } = all.entry(purpose).or_insert_with(|| Gauge {
            balance: Balance::new(latest.clone().unwrap_or_else(equal)),
            pending: VecDeque::new(),
        });
        while let Some(call) =
            pending.pop_front_if(|call| call.iter().all(|(_, time)| time.has_ended()))
        {
            let each = call
                .iter()
                .map(|(part, time)| (*part, time.read().as_secs_f64()));
            balance.record(&Vec::from_iter(each));
            *latest = Some(balance.weights().to_vec());
        }
        balance.weights().to_vec()
    }

    /// Notes a call in which each worker had a share.
    pub(crate) fn record(&self, purpose: usize, call: Vec<(f64, Stopwatch)>) {
        let mut gauges = self.gauges.lock();
        let gauge = gauges.all.get_mut(&purpose);
        if let Some(gauge) = gauge.filter(|gauge| gauge.pending.len() < MOST_PENDING) {
            gauge.pending.push_back(call);
        }
    }

    /// The offsets that each device is likely to need of an array of this length.
    pub(crate) fn proportions(
        &self,
        len: usize,
    ) -> impl Iterator<Item = (&'static Context, Range<usize>)> {
        let counts = apportion(
            len as u64,
            &self.weights(0),
            &vec![u64::MAX; self.workers.len()],
        );
        let ranges = counts.into_iter().scan(0, |end, count| {
            *end += count as usize;
            Some(*end - count as usize..*end)
        });
        let all = self.workers.iter().zip(ranges);
        all.filter_map(|(worker, offsets)| {
            Some(((*worker)?, offsets)).filter(|share| !share.1.is_empty())
        })
    }
}

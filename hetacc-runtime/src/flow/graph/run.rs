//! The caller's thread follows the schedule, and gives each task a thread while it is under way.

use super::schedule::{CPU, Demand, Schedule};
use super::{Node, TaskReport, Work};
use crate::device::Device;
use crate::flow::Side;
use crate::flow::error::Fault;
use crate::flow::work::{Launched, Setting, receive};
use crate::queue::{Event, Queue};
use std::sync::mpsc::channel;
use std::thread;
use std::time::{Duration, Instant};

/// The tasks under way on one device. More would only queue up there, out of the schedule's order.
const DEVICE_TASKS: usize = 4;

enum News {
    Launched(Event),
    /// With its time.
    Ended(Result<Duration, Fault>),
}

/// The reports lack their slack.
pub(super) fn run(
    nodes: &[Node],
    before: &[Vec<usize>],
    works: Vec<Work<'_>>,
    cpu_tasks: usize,
) -> Result<Vec<TaskReport>, Fault> {
    let setting = &Setting::of_caller();
    let start = Instant::now();
    let (devices, demands) = demands(nodes, setting);
    let mut slots = vec![DEVICE_TASKS; devices.len()];
    slots[CPU] = cpu_tasks;
    let mut schedule = Schedule::new(demands, before, &slots);
    let mut works = Vec::from_iter(works.into_iter().map(Some));
    let mut reports = Vec::from_iter(nodes.iter().map(|node| TaskReport::new(&node.name)));
    // Those of the tasks whose work is still queued.
    let mut events: Vec<Option<Event>> = vec![None; nodes.len()];
    let mut fault = None;
    let mut under_way = 0_usize;
    let (sender, news) = channel();
    thread::scope(|scope| {
        loop {
            while let Some((task, processor)) = schedule.next().filter(|_| fault.is_none()) {
                let node = &nodes[task];
                let work = works[task].take().expect("it starts once");
                let device = setting.target(&node.side, devices[processor].as_ref());
                let after = Vec::from_iter(
                    before[task]
                        .iter()
                        .filter_map(|&input| events[input].clone()),
                );
                reports[task].device = device.clone();
                under_way += 1;
                let sender = sender.clone();
                setting.spawn(scope, &node.name, move || {
                    // Nobody listens only if the caller has panicked.
                    perform(&node.name, &device, &after, work, |news| {
                        _ = sender.send((task, news))
                    });
                });
            }
            if under_way == 0 {
                return;
            }
            match receive(&news).expect("this thread has a sender") {
                (task, News::Launched(end)) => {
                    events[task] = Some(end);
                    schedule.launched(task);
                }
                (task, News::Ended(Ok(time))) => {
                    (reports[task].start, reports[task].time) =
                        (start.elapsed().saturating_sub(time), time);
                    (events[task], under_way) = (None, under_way - 1);
                    schedule.ended(task);
                }
                (_, News::Ended(Err(failure))) => {
                    fault.get_or_insert(failure);
                    under_way -= 1;
                }
            }
        }
    });
    fault.map_or(Ok(reports), Err)
}

/// Each processor's device, and what each task asks of them.
fn demands(nodes: &[Node], setting: &Setting) -> (Vec<Option<Device>>, Vec<Demand>) {
    let mut devices = vec![None];
    let demand = |node: &Node| {
        let device = setting.device(&node.side);
        if !devices.contains(&device) {
            devices.push(device.clone());
        }
        Demand {
            processor: devices
                .iter()
                .position(|known| *known == device)
                .unwrap_or(CPU),
            is_free: node.side == Side::Either,
            estimate: node.estimate,
        }
    };
    let demands = nodes.iter().map(demand).collect();
    (devices, demands)
}

fn perform(name: &str, device: &Device, after: &[Event], work: Work<'_>, tell: impl Fn(News)) {
    let queue = Queue::new();
    tell(News::Ended(Fault::catch(name, None, || {
        let ((), launched) = Launched::call(name, None, device, &queue, after, work)?;
        tell(News::Launched(launched.end.clone()));
        Ok(launched.wait())
    })));
}

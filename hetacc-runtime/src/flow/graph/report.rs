//! What a graph did, and which of its tasks set its time.

use super::schedule::tails;
use crate::device::Device;
use crate::report::{milliseconds, table};
use std::fmt;
use std::time::Duration;

/// What a [`Graph`](super::Graph) did, by the measured times. It displays as a table.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GraphReport {
    /// From its start to the end of its last task.
    pub time: Duration,
    /// Its tasks, in the order in which they were added.
    pub tasks: Vec<TaskReport>,
    /// The longest chain of tasks that depend on each other, as positions in `tasks`.
    pub critical_path: Vec<usize>,
    /// Their times together, which no number of processors could shorten.
    pub critical_time: Duration,
}

/// What one task did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TaskReport {
    /// Its name.
    pub name: String,
    /// Where it was sent.
    pub device: Device,
    /// When it started, from the graph's start.
    pub start: Duration,
    /// Its closure, and the work that this queued.
    pub time: Duration,
    /// How much longer it could take before the critical path did.
    pub slack: Duration,
}

impl TaskReport {
    pub(super) fn new(name: &str) -> TaskReport {
        let [start, time, slack] = [Duration::ZERO; 3];
        TaskReport {
            name: name.to_owned(),
            device: Device::CPU,
            start,
            time,
            slack,
        }
    }
}

impl GraphReport {
    pub(super) fn new(mut tasks: Vec<TaskReport>, before: &[Vec<usize>]) -> GraphReport {
        let times = Vec::from_iter(tasks.iter().map(|task| task.time));
        let tails = tails(&times, before);
        let critical_time = tails.iter().copied().max().unwrap_or_default();
        let mut earliest_ends: Vec<Duration> = Vec::new();
        for ((task, earlier), tail) in tasks.iter_mut().zip(before).zip(tails) {
            let start = earlier
                .iter()
                .map(|&input| earliest_ends[input])
                .max()
                .unwrap_or_default();
            task.slack = critical_time - start - tail;
            earliest_ends.push(start + task.time);
        }
        let latest =
            |among: &mut dyn Iterator<Item = usize>| among.max_by_key(|&task| earliest_ends[task]);
        let earlier = |&task: &usize| latest(&mut before[task].iter().copied());
        let mut critical_path = Vec::from_iter(std::iter::successors(
            latest(&mut (0..tasks.len())),
            earlier,
        ));
        critical_path.reverse();
        GraphReport {
            time: tasks
                .iter()
                .map(|task| task.start + task.time)
                .max()
                .unwrap_or_default(),
            tasks,
            critical_path,
            critical_time,
        }
    }
}

impl fmt::Display for GraphReport {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = self.tasks.iter().map(|task| {
            let [start, time, slack] = [task.start, task.time, task.slack].map(milliseconds);
            [
                task.name.clone(),
                task.device.to_string(),
                start,
                time,
                slack,
            ]
        });
        table(
            formatter,
            ["task", "sent to", "start ms", "ms", "slack ms"],
            rows,
        )?;
        let path = self
            .critical_path
            .iter()
            .map(|&task| &*self.tasks[task].name);
        let [critical, all] = [self.critical_time, self.time].map(milliseconds);
        write!(
            formatter,
            "critical path: {}, {critical} ms of {all} ms",
            Vec::from_iter(path).join(", ")
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_tasks_off_the_critical_path_have_slack() {
        let task = |time| TaskReport {
            time: Duration::from_millis(time),
            ..TaskReport::new("")
        };
        let tasks = [5, 10, 30, 5, 8, 6, 4, 1].map(task).into();
        let before = [&[][..], &[0], &[1], &[2], &[1], &[3, 4], &[5], &[]].map(<[_]>::to_vec);
        let report = GraphReport::new(tasks, &before);
        assert_eq!(report.critical_path, [0, 1, 2, 3, 5, 6]);
        assert_eq!(report.critical_time, Duration::from_millis(60));
        let slacks = report.tasks.iter().map(|task| task.slack.as_millis());
        assert_eq!(Vec::from_iter(slacks), [0, 0, 0, 0, 27, 0, 0, 59]);
    }
}

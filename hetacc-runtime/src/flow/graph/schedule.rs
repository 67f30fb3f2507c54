//! Which task starts next, and where. No clock is read here.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

/// The processor with this number is the CPU, and the others are devices.
pub(super) const CPU: usize = 0;

#[derive(Clone, Copy)]
pub(super) struct Demand {
    pub(super) processor: usize,
    /// Whether the CPU would do too.
    pub(super) is_free: bool,
    pub(super) estimate: Duration,
}

impl Demand {
    /// Whether it can start while its inputs are only queued.
    fn follows_events(self) -> bool {
        self.processor != CPU && !self.is_free
    }
}

struct Processor {
    free_slots: usize,
    /// The longest path to the end first, and then the first that was added.
    ready: BinaryHeap<(Duration, Reverse<usize>)>,
    /// The estimates of its tasks that are ready or under way.
    load: Duration,
}

pub(super) struct Schedule {
    /// Once a task is ready, its processor is the one that it was given.
    demands: Vec<Demand>,
    tails: Vec<Duration>,
    after: Vec<Vec<usize>>,
    /// For each task, how many it still waits for.
    waiting: Vec<usize>,
    processors: Vec<Processor>,
}

/// For each task, the longest path from its start to the end.
pub(super) fn tails(times: &[Duration], before: &[Vec<usize>]) -> Vec<Duration> {
    let mut tails = times.to_vec();
    for (task, earlier) in before.iter().enumerate().rev() {
        for &input in earlier {
            tails[input] = tails[input].max(times[input].saturating_add(tails[task]));
        }
    }
    tails
}

impl Schedule {
    /// Each processor has so many `slots` for tasks under way.
    pub(super) fn new(demands: Vec<Demand>, before: &[Vec<usize>], slots: &[usize]) -> Schedule {
        let mut after = vec![Vec::new(); before.len()];
        for (task, earlier) in before.iter().enumerate() {
            earlier.iter().for_each(|&input| after[input].push(task));
        }
        let processor = |&free_slots| Processor {
            free_slots,
            ready: BinaryHeap::new(),
            load: Duration::ZERO,
        };
        let mut schedule = Schedule {
            tails: tails(
                &Vec::from_iter(demands.iter().map(|demand| demand.estimate)),
                before,
            ),
            waiting: before.iter().map(Vec::len).collect(),
            processors: slots.iter().map(processor).collect(),
            demands,
            after,
        };
        schedule.admit(
            (0..before.len())
                .filter(|&task| before[task].is_empty())
                .collect(),
        );
        schedule
    }

    /// A task that is to start now, with its processor.
    pub(super) fn next(&mut self) -> Option<(usize, usize)> {
        let open = self
            .processors
            .iter_mut()
            .filter(|processor| processor.free_slots != 0);
        let processor = open.max_by_key(|processor| processor.ready.peek().copied())?;
        let (_, Reverse(task)) = processor.ready.pop()?;
        processor.free_slots -= 1;
        Some((task, self.demands[task].processor))
    }

    /// The task's closure has returned, and its work may still be queued.
    pub(super) fn launched(&mut self, task: usize) {
        self.release(task, true);
    }

    /// All its work has ended, after [`launched`](Schedule::launched).
    pub(super) fn ended(&mut self, task: usize) {
        let Demand {
            processor,
            estimate,
            ..
        } = self.demands[task];
        let processor = &mut self.processors[processor];
        processor.free_slots += 1;
        processor.load = processor.load.saturating_sub(estimate);
        self.release(task, false);
    }

    fn release(&mut self, task: usize, follow_events: bool) {
        let mut ready = Vec::new();
        for &later in &self.after[task] {
            if self.demands[later].follows_events() == follow_events {
                self.waiting[later] -= 1;
                ready.extend((self.waiting[later] == 0).then_some(later));
            }
        }
        self.admit(ready);
    }

    /// Those that are free to choose see the load of those that are not.
    fn admit(&mut self, mut ready: Vec<usize>) {
        ready.sort_by_key(|&task| (self.demands[task].is_free, Reverse(self.tails[task])));
        for task in ready {
            let demand = &mut self.demands[task];
            let load = |side: usize| self.processors[side].load;
            if demand.is_free && load(CPU) < load(demand.processor) {
                demand.processor = CPU;
            }
            let processor = &mut self.processors[demand.processor];
            processor.load = processor.load.saturating_add(demand.estimate);
            processor.ready.push((self.tails[task], Reverse(task)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DEVICE: usize = 1;
    const EITHER: usize = 2;

    /// Each task's end in ms and its processor, from its side, its ms and the tasks before it. A device
    /// runs its tasks in order, and their closures return at once.
    fn simulate(tasks: &[(usize, u64, &[usize])], slots: [usize; 2]) -> Vec<(u64, usize)> {
        let demand = |&(side, time, _): &(usize, u64, _)| Demand {
            processor: side.min(DEVICE),
            is_free: side == EITHER,
            estimate: Duration::from_millis(time),
        };
        let before = Vec::from_iter(tasks.iter().map(|task| task.2.to_vec()));
        let mut schedule = Schedule::new(tasks.iter().map(demand).collect(), &before, &slots);
        let mut now = 0;
        let mut busy_until = 0;
        let mut running = BinaryHeap::new();
        let mut ends = vec![(0, 0); tasks.len()];
        loop {
            while let Some((task, processor)) = schedule.next() {
                let start = if processor == CPU {
                    now
                } else {
                    now.max(busy_until)
                };
                ends[task] = (start + tasks[task].1, processor);
                running.push(Reverse((ends[task].0, task)));
                if processor != CPU {
                    busy_until = ends[task].0;
                    schedule.launched(task);
                }
            }
            let Some(Reverse((end, task))) = running.pop() else {
                return ends;
            };
            now = end;
            if ends[task].1 == CPU {
                schedule.launched(task);
            }
            schedule.ended(task);
        }
    }

    #[test]
    fn independent_tasks_overlap() {
        let tasks: [(_, _, &[_]); 7] = [
            (CPU, 5, &[]),
            (CPU, 10, &[0]),
            (DEVICE, 30, &[1]),
            (DEVICE, 5, &[2]),
            (CPU, 8, &[1]),
            (CPU, 6, &[3, 4]),
            (CPU, 4, &[5]),
        ];
        let ends = simulate(&tasks, [1, 4]).into_iter().map(|end| end.0);
        assert_eq!(Vec::from_iter(ends), [5, 15, 45, 50, 23, 56, 60]);
    }

    #[test]
    fn the_longest_path_starts_first() {
        let tasks: [(_, _, &[_]); 3] = [(CPU, 9, &[]), (CPU, 1, &[]), (DEVICE, 10, &[1])];
        assert_eq!(
            simulate(&tasks, [1, 4]),
            [(10, CPU), (1, CPU), (11, DEVICE)]
        );
    }

    #[test]
    fn a_free_task_goes_to_the_less_loaded_side() {
        let tasks: [(_, _, &[_]); 4] = [
            (EITHER, 5, &[]),
            (DEVICE, 7, &[]),
            (EITHER, 4, &[]),
            (EITHER, 3, &[]),
        ];
        let sides = simulate(&tasks, [4, 4]).into_iter().map(|end| end.1);
        assert_eq!(Vec::from_iter(sides), [CPU, DEVICE, CPU, DEVICE]);
    }

    #[test]
    fn only_a_task_for_a_device_starts_while_its_input_is_queued() {
        let demand = |processor| Demand {
            processor,
            is_free: false,
            estimate: Duration::ZERO,
        };
        let demands = [DEVICE, CPU, DEVICE].map(demand).into();
        let mut schedule = Schedule::new(demands, &[vec![], vec![0], vec![0]], &[4, 4]);
        assert_eq!(
            [schedule.next(), schedule.next()],
            [Some((0, DEVICE)), None]
        );
        schedule.launched(0);
        assert_eq!(
            [schedule.next(), schedule.next()],
            [Some((2, DEVICE)), None]
        );
        schedule.ended(0);
        assert_eq!(schedule.next(), Some((1, CPU)));
    }
}

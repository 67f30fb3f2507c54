//! Marked methods, and helpers and closures that reach the loop's arrays.

use crate::harness::*;
use hetacc::offload;

#[derive(Clone, Debug)]
struct Plate {
    name: String,
    width: usize,
    height: usize,
    rate: f64,
    now: Vec<f64>,
    next: Vec<f64>,
}

impl Plate {
    const AMBIENT: f64 = 0.125;

    fn new(width: usize, height: usize) -> Plate {
        let (now, next) = (floats(width * height, 1), vec![9.0; width * height]);
        Plate {
            name: format!("{width} by {height}"),
            width,
            height,
            rate: 0.1,
            now,
            next,
        }
    }

    fn index(&self, i: usize, j: usize) -> usize {
        j * self.width + i
    }

    fn at(&self, i: usize, j: usize) -> f64 {
        self.now[self.index(i, j)]
    }

    fn laplacian(&self, i: usize, j: usize) -> f64 {
        let around = self.at(i - 1, j) + self.at(i + 1, j) + self.at(i, j - 1) + self.at(i, j + 1);
        around - 4.0 * self.at(i, j)
    }

    #[offload]
    fn cool(&mut self) {
        for i in 0..self.now.len() {
            self.now[i] -= self.rate * (self.now[i] - Self::AMBIENT);
        }
        self.name.push_str(", cooled");
    }

    #[offload]
    fn diffuse(&mut self) {
        for j in 1..self.height - 1 {
            for i in 1..self.width - 1 {
                let p = self.index(i, j);
                self.next[p] = self.at(i, j) + self.rate * self.laplacian(i, j);
            }
        }
        std::mem::swap(&mut self.now, &mut self.next);
    }
}

#[test]
fn a_method_updates_its_own_fields() {
    same(|| {
        let mut plate = Plate::new(31, 17);
        plate.cool();
        plate
    });
}

#[test]
fn a_body_calls_methods_of_self_while_it_writes_another_field() {
    same_at_depth(2, || {
        let mut plate = Plate::new(31, 17);
        plate.diffuse();
        plate.diffuse();
        plate
    });
}

trait Peak {
    fn peak(&self) -> f64;
}

impl Peak for Plate {
    #[offload(reduction(max: peak))]
    fn peak(&self) -> f64 {
        let mut peak = f64::MIN;
        for j in 0..self.height {
            for i in 0..self.width {
                peak = peak.max(self.at(i, j));
            }
        }
        peak
    }
}

#[test]
fn a_trait_method_may_be_marked_and_moves_only_the_fields_that_it_reaches() {
    let plate = Plate::new(31, 17);
    same(|| plate.peak());
    for device in devices_with_memory() {
        let (_, report) = run_on(&device, || plate.peak());
        assert_eq!(
            (report.bytes_to_device, report.bytes_to_host),
            (8 * 31 * 17, 0)
        );
    }
}

#[derive(Clone, Copy, Debug)]
struct Particle {
    position: f64,
    speed: f64,
}

impl Particle {
    fn pull_on(&self, other: &Particle) -> f64 {
        self.position - other.position
    }

    fn advance(&mut self, force: f64) {
        self.speed += force;
        self.position += self.speed;
    }
}

fn total_pull(all: &[Particle], on: &Particle) -> f64 {
    all.iter().map(|particle| particle.pull_on(on)).sum()
}

fn damp(particle: &mut Particle) {
    particle.speed *= 0.5;
}

#[offload]
fn advance_all(before: &[Particle], after: &mut [Particle]) {
    for i in 0..after.len() {
        after[i].advance(total_pull(before, &before[i]) + before[0].pull_on(&before[i]));
        damp(&mut after[i]);
    }
}

#[test]
fn helpers_take_a_whole_input_and_the_iterations_own_element() {
    let particle = |position| Particle {
        position,
        speed: 0.1,
    };
    let before: Vec<_> = floats(100, 1).into_iter().map(particle).collect();
    same(|| written(&before, |after| advance_all(&before, after)));
}

fn accumulate(row: &mut [i32]) {
    for s in 1..row.len() {
        row[s] += row[s - 1];
    }
}

#[offload]
fn accumulate_rows(rows: usize, n: usize, x: &mut [i32]) {
    for r in 0..rows {
        accumulate(&mut x[r * n..(r + 1) * n]);
    }
}

#[test]
fn a_helper_takes_the_iterations_own_chunk() {
    let x = integers(50 * 13 + 4, 1);
    same(|| written(&x, |x| accumulate_rows(50, 13, x)));
}

#[offload]
fn with_closures(a: &[f64], n: usize, gain: f64, o: &mut [f64]) {
    let at = |i: usize, j: usize| j * n + i;
    let amplify = move |x: f64| x * gain;
    let sample = |i, j| amplify(a[at(i, j)]);
    let bias = amplify(1.0);
    for j in 0..n {
        for i in 0..n {
            o[at(i, j)] = sample(j, i) + bias;
        }
    }
}

#[test]
fn closures_from_before_the_loop_give_values_and_indices() {
    let a = floats(25 * 25, 1);
    same_at_depth(2, || {
        filled(9.0, a.len(), |o| with_closures(&a, 25, 0.3, o))
    });
}

struct Ramp {
    levels: Vec<usize>,
}

impl Ramp {
    fn count(&self) -> usize {
        self.levels.len()
    }

    #[offload]
    fn descend(&mut self) {
        for i in 0..self.count() {
            self.levels[i] = self.count() - i;
        }
    }
}

#[test]
fn a_method_may_ask_the_length_of_an_array_that_the_loop_writes() {
    let levels = same(|| {
        let mut ramp = Ramp { levels: vec![9; 3] };
        ramp.descend();
        ramp.levels
    });
    assert_eq!(levels, [3, 2, 1]);
}

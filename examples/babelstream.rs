//! BabelStream's four loops, which measure the memory's bandwidth. The host queues all 400 calls
//! without waiting, since none of them can panic or returns a value.
//!
//! The argument is the arrays' length. BabelStream's own is 33554432.

use hetacc::{Event, Queue, offload};

const ROUNDS: usize = 100;
const SCALAR: f64 = 0.4;
const PUBLISHED: [f64; 3] = [
    1.6870319358849757e-3,
    7.029299732854065e-4,
    2.4602549064989226e-3,
];

struct Stream {
    a: Vec<f64>,
    b: Vec<f64>,
    c: Vec<f64>,
}

impl Stream {
    #[offload]
    fn copy(&mut self) {
        for i in 0..self.c.len() {
            self.c[i] = self.a[i];
        }
    }

    #[offload]
    fn mul(&mut self) {
        for i in 0..self.b.len() {
            self.b[i] = SCALAR * self.c[i];
        }
    }

    #[offload]
    fn add(&mut self) {
        for i in 0..self.c.len() {
            self.c[i] = self.a[i] + self.b[i];
        }
    }

    #[offload]
    fn triad(&mut self) {
        for i in 0..self.a.len() {
            self.a[i] = self.b[i] + SCALAR * self.c[i];
        }
    }
}

/// Each loop's name, and how many arrays it reads and writes.
const KERNELS: [(&str, usize); 4] = [("copy", 2), ("mul", 2), ("add", 3), ("triad", 3)];

/// Gives the events before and after each loop of each round. Its mark keeps the arrays on the device.
#[offload]
fn run(stream: &mut Stream) -> Vec<[Event; 5]> {
    let queue = Queue::current();
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        let start = queue.event();
        stream.copy();
        let copied = queue.event();
        stream.mul();
        let multiplied = queue.event();
        stream.add();
        let added = queue.event();
        stream.triad();
        rounds.push([start, copied, multiplied, added, queue.event()]);
    }
    rounds
}

fn main() {
    let length = std::env::args().nth(1);
    let n = length.map_or(1 << 20, |n| n.parse().expect("the length is a number"));
    let [a, b, c] = [0.1, 0.2, 0.0].map(|value| vec![value; n]);
    let mut stream = Stream { a, b, c };

    let rounds = run(&mut stream);

    for (k, (name, arrays)) in KERNELS.into_iter().enumerate() {
        let best = rounds
            .iter()
            .map(|round| round[k + 1].duration_since(&round[k]))
            .min();
        let seconds = best.expect("there are rounds").as_secs_f64();
        let bytes = arrays * n * size_of::<f64>();
        println!("{name:5} {:7.1} GB/s", bytes as f64 / seconds / 1e9);
    }
    for (array, published) in [stream.a, stream.b, stream.c].iter().zip(PUBLISHED) {
        let wrong = array.iter().find(|&&value| value != published);
        assert_eq!(wrong, None, "not {published}");
    }
    println!("all {n} elements of a, b and c have the published values");
}

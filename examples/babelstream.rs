//! BabelStream's four loops, which measure the memory's bandwidth. The host queues all 400 calls
//! without waiting, since none of them can panic or returns a value.
//!
//! The argument is the arrays' length. BabelStream's own is 33554432.

use hetacc::{Array, Queue, offload};

const ROUNDS: usize = 100;
const SCALAR: f64 = 0.4;
const PUBLISHED: [f64; 3] = [
    1.6870319358849757e-3,
    7.029299732854065e-4,
    2.4602549064989226e-3,
];

struct Stream {
    a: Array<f64>,
    b: Array<f64>,
    c: Array<f64>,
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

/// A loop's name, and how many arrays it reads and writes.
type Kernel = (&'static str, usize, fn(&mut Stream));

const KERNELS: [Kernel; 4] = [
    ("copy", 2, Stream::copy),
    ("mul", 2, Stream::mul),
    ("add", 3, Stream::add),
    ("triad", 3, Stream::triad),
];

fn main() {
    let length = std::env::args().nth(1);
    let n = length.map_or(1 << 20, |n| n.parse().expect("the length is a number"));
    let [a, b, c] = [0.1, 0.2, 0.0].map(|value| Array::from(vec![value; n]));
    let mut stream = Stream { a, b, c };

    let queue = Queue::current();
    let mut timed = |(_, _, kernel): Kernel| {
        let start = queue.event();
        kernel(&mut stream);
        (start, queue.event())
    };
    let rounds: Vec<_> = (0..ROUNDS).map(|_| KERNELS.map(&mut timed)).collect();

    for (k, (name, arrays, _)) in KERNELS.into_iter().enumerate() {
        let spans = rounds.iter().map(|round| &round[k]);
        let best = spans.map(|(start, end)| end.duration_since(start)).min();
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

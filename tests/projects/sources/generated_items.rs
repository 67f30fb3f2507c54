//! A generated program. These first items are the same in each.

macro_rules! doubled {
    ($index:expr) => {
        2 * $index
    };
}

fn shifted(index: usize, by: usize) -> usize {
    index + by
}

fn set(place: &mut T, value: T) {
    *place = value;
}

/// A small number that depends on a value.
fn key(value: T) -> usize {
    (value as i64 & 0xffff) as usize
}

fn scattered<const N: usize>(first: usize, second: usize) -> [u8; N] {
    std::array::from_fn(|at| ((at + first) * (at + second + 7) * 37 >> 2) as u8)
}

/// Depends on the order of the bytes.
fn weighed(bytes: &[u8]) -> T {
    bytes.iter().fold(0_u32, |sum, &byte| (sum * 3 + u32::from(byte)) % 251) as T
}

#[derive(Clone, Copy)]
struct Options {
    is_odd: bool,
    weights: [[u16; 2]; 2],
}

#[derive(Clone, Copy)]
enum State {
    Empty,
    Small(u8),
    Full(T, T),
}

impl State {
    fn of(value: T) -> State {
        match key(value) % 3 {
            0 => State::Empty,
            1 => State::Small(key(value) as u8),
            _ => State::Full(1 as T, value),
        }
    }
}

/// It has padding, and bytes that only some states use.
#[derive(Clone, Copy)]
struct Cell {
    count: u8,
    grid: [[T; 2]; 2],
    state: State,
}

impl Cell {
    fn new(value: T) -> Cell {
        Cell { count: 0, grid: [[value, 2 as T], [3 as T, value]], state: State::of(value) }
    }

    fn put(&mut self, value: T) {
        self.grid[usize::from(self.count % 2)][1] = self.value();
        (self.count, self.state) = (self.count.wrapping_add(1), State::of(value));
    }

    fn value(&self) -> T {
        match self.state {
            State::Empty => self.grid[1][0],
            State::Small(small) => small as T,
            State::Full(_, value) => value,
        }
    }

    fn parts(&self) -> [T; 6] {
        let [[a, b], [c, d]] = self.grid;
        [a, b, c, d, self.count as T, self.value()]
    }
}

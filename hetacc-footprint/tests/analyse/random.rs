//! Random loops, against brute force.

use fastrand::Rng;
use hetacc_footprint::{Effect, Footprint, Integer, Model, Operator, Relation, analyse, extents};

use crate::builder::{Builder, I64, U8, USIZE, Value};
use crate::interpreter::{self, Trace};

const I8: Integer = Integer {
    bits: 8,
    signed: true,
};
const I128: Integer = Integer {
    bits: 128,
    signed: true,
};

/// What a random loop may be made of. Each kind includes the one before.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Kind {
    /// Sums of counters times constants.
    Affine,
    /// Division by constants, `min` and `max`.
    Piecewise,
    /// Products of counters, data, and narrow types.
    Wild,
    /// Constants near the ends of the wide types.
    Huge,
}

const KINDS: [Kind; 4] = [Kind::Affine, Kind::Piecewise, Kind::Wild, Kind::Huge];

struct Generator<'a> {
    builder: &'a Builder,
    rng: Rng,
    kind: Kind,
    /// Whether expressions also have squares, selections and masks.
    has_squares: bool,
    variables: Vec<Value<'a>>,
}

impl<'a> Generator<'a> {
    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.rng.usize(..options.len())]
    }

    fn constant(&mut self, most: i128) -> i128 {
        let small = self.rng.i128(-most / 2..=most);
        if self.kind < Kind::Huge || self.rng.u8(..3) > 0 {
            return small;
        }
        let huge: i128 = self.pick(&[
            1 << 32,
            1 << 63,
            1 << 64,
            1 << 126,
            i128::MAX,
            i128::MIN,
            -1 << 64,
        ]);
        huge.saturating_add(small / 2)
    }

    fn expression(&mut self, scale: i128, depth: u32) -> Value<'a> {
        let integer = if self.kind == Kind::Huge { I128 } else { I64 };
        let mut sum = self.builder.input(self.constant(2 * scale)).cast(integer);
        for variable in self.variables.clone() {
            if self.rng.u8(..5) > 0 {
                sum = sum + variable.cast(integer) * self.constant(scale);
            }
        }
        if self.has_squares && depth > 0 && self.rng.bool() {
            return sum + self.square_or_case(depth - 1);
        }
        if self.kind == Kind::Affine || depth == 0 || self.rng.bool() {
            return sum;
        }
        let inner = self.expression(3, depth - 1);
        let other = self.expression(2, depth - 1);
        let dividing = self.pick(&[Operator::Div, Operator::Rem, Operator::RemEuclid]);
        let bitwise = self.pick(&[Operator::Shl, Operator::Shr, Operator::And]);
        let part = match self
            .rng
            .u8(..if self.kind == Kind::Piecewise { 5 } else { 12 })
        {
            0 | 1 => inner.apply(dividing, self.pick(&[-3, -1, 2, 2, 3, 4, 7])),
            2 => inner.apply(bitwise, self.pick(&[0, 1, 3])),
            3 | 4 => inner.apply(self.pick(&[Operator::Min, Operator::Max]), other),
            5 => inner.apply(self.pick(&[dividing, bitwise]), self.constant(6)),
            6 => inner.apply(self.pick(&[dividing, bitwise, Operator::Mul]), other),
            7 => inner.apply(self.pick(&[dividing, bitwise]), (other & 3) + 1),
            8 => (inner * self.pick(&[1, 32])).cast(self.pick(&[U8, I8])),
            9 => (inner * self.pick(&[1, 32])).checked(self.pick(&[U8, I8])),
            _ => self.builder.data(self.pick(&[U8, I8, I64])),
        };
        let part = part.cast(integer) * self.constant(scale);
        if self.rng.bool() { sum + part } else { part }
    }

    fn square_or_case(&mut self, depth: u32) -> Value<'a> {
        let root = self.expression(1, depth);
        let other = self.expression(2, depth);
        let square = root.exact(Operator::Mul, root * self.constant(2) + self.constant(6));
        match self.rng.u8(..7) {
            0 => square + 0,
            1 | 2 => square / self.pick(&[2, 2, 3, -2]),
            3 => square >> 1,
            4 => square.exact(Operator::Add, other.exact(Operator::Mul, root)) + 0,
            5 => square & self.pick(&[2, 5, 6, 27, (1 << 62) - 2]),
            _ => self.expression(1, depth).select(square / 2, other),
        }
    }

    /// Mostly 0.
    fn slip(&mut self) -> i128 {
        if self.rng.u8(..8) == 0 {
            self.pick(&[-1, 1, 1])
        } else {
            0
        }
    }

    /// Fills a packed triangle by rows or by columns, with a slip here and there.
    fn triangle(&mut self) {
        let builder = self.builder;
        let side = self.rng.i128(2..=12);
        let width = self.pick(&[1, 1, 2, 3]);
        let array = builder.array(width * side * (side + 1) / 2 + self.slip());
        let integer = self.pick(&[USIZE, I64, I64, U8, I8]);
        let n = builder.input(side).cast(integer);
        let step = self.pick(&[1, 1, 1, 2]);
        let first = self.pick(&[0, 0, 1]);
        let counter = builder
            .parallel_by(first, side + self.slip().max(0), step)
            .cast(integer);
        let i = self.pick(&[counter, counter, n - 1 - counter]);
        let gap = self.pick(&[0, 1]);
        let is_lower = self.rng.bool();
        let (start, end) = match is_lower {
            true => (builder.input(0), i + 1 - gap + self.slip()),
            false => (i + gap - self.slip(), n),
        };
        let j = if self.rng.u8(..4) == 0 {
            let j = builder.parallel(0, n).cast(integer);
            builder.guard(start, Relation::LessOrEqual, j);
            builder.guard(j, Relation::Less, end);
            j
        } else {
            builder.serial(start, end).cast(integer)
        };
        let field = builder.serial(0, width + self.slip().max(0)).cast(integer);
        let grows = self.rng.bool();
        for effect in [Effect::Overwrite, Effect::Read]
            .into_iter()
            .take(self.pick(&[1, 1, 2]))
        {
            let slip = self.slip();
            let halve = self.pick(&[(Operator::Div, 2), (Operator::Shr, 1)]);
            let half = |value: Value<'a>| value.apply(halve.0, halve.1);
            let place = |high: Value<'a>, low: Value<'a>| match grows {
                true => half(high * high + high * (1 - 2 * gap + slip)) + low,
                false => half(low * (n * 2 - low - (1 + 2 * gap + slip))) + high - gap,
            };
            let index = match self.rng.u8(..8) {
                0 => i.exact(Operator::Sub, j).select(place(i, j), place(j, i)),
                1 => place(i.apply(Operator::Max, j), i.apply(Operator::Min, j)),
                2 if effect == Effect::Read => place(j, j),
                _ if is_lower => place(i, j),
                _ => place(j, i),
            };
            builder.access(array, index * width + field, effect, true);
        }
    }

    fn nest(&mut self) {
        for _ in 0..2 {
            self.builder.array(self.pick(&[12, 40, 400]));
        }
        for _ in 0..self.rng.u8(1..=3) {
            let start = self.rng.i128(0..3);
            let step = self.pick(&[1, 1, 2]);
            let end = start + self.rng.i128(1..=5);
            self.variables
                .push(self.builder.parallel_by(start, end, step));
        }
        self.builder.vouched.set(self.pick(&[0, 0, 0, 0, 0, 1]));
        self.body(2);
    }

    fn body(&mut self, depth: u32) {
        let builder = self.builder;
        for _ in 0..self.rng.u8(1..=2) {
            if depth == 0 || self.rng.u8(..5) < 3 {
                let scale = self.pick(&[2, 6, 14]);
                let index = self.expression(scale, 2);
                let effect = self.pick(&[
                    Effect::Read,
                    Effect::Update,
                    Effect::Overwrite,
                    Effect::Overwrite,
                    Effect::Shared,
                ]);
                builder.access(self.pick(&[0, 0, 1]), index, effect, self.rng.u8(..4) > 0);
                continue;
            }
            let outer = self.variables.len();
            builder.block(|| {
                self.open_scope();
                self.body(depth - 1);
            });
            self.variables.truncate(outer);
        }
    }

    fn open_scope(&mut self) {
        let first = self.expression(1, 1);
        let second = self.expression(2, 1);
        if self.rng.bool() {
            let relation = self.pick(&[
                Relation::Equal,
                Relation::NotEqual,
                Relation::Less,
                Relation::LessOrEqual,
            ]);
            return self.builder.guard(first, relation, second);
        }
        let constant_step = self.builder.input(self.pick(&[1, 1, 2, 3]));
        let step = if self.kind >= Kind::Wild && self.rng.u8(..4) == 0 {
            self.expression(1, 0)
        } else {
            constant_step
        };
        let most = first + self.rng.i128(1..5);
        let end = if self.kind == Kind::Affine {
            second
        } else {
            second.apply(Operator::Min, most)
        };
        let end = self.pick(&[end, most]);
        self.variables
            .push(self.builder.serial_by(first, end, step));
    }
}

/// How a random loop is put together.
#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Nest,
    NestWithSquares,
    Triangle,
}

/// Calls `check` with each of so many random loops, and its seed.
fn each_loop<T>(
    shape: Shape,
    kind: Kind,
    cases: u64,
    check: impl Fn(u64, &Model<'_>, &[i128]) -> T,
) -> Vec<T> {
    let case = |seed| {
        let builder = &Builder::default();
        let mut generator = Generator {
            builder,
            rng: Rng::with_seed(seed),
            kind,
            has_squares: shape == Shape::NestWithSquares,
            variables: Vec::new(),
        };
        match shape {
            Shape::Nest | Shape::NestWithSquares => generator.nest(),
            Shape::Triangle => generator.triangle(),
        }
        builder.with_model(|model, inputs| check(seed, model, inputs))
    };
    (0..cases).map(case).collect()
}

/// Checks that nothing false is claimed of any of the loops, and returns what happened in each.
fn sound_cases(shape: Shape, kind: Kind, cases: u64) -> Vec<(Footprint, Trace)> {
    each_loop(shape, kind, cases, |seed, model, inputs| {
        let footprint = analyse(model, inputs).unwrap();
        let trace = interpreter::run(model, inputs);
        if let Err(lie) = trace.admits(&footprint) {
            panic!("seed {seed}: {lie}\n{model:?}\n{inputs:?}\n{footprint:?}");
        }
        (footprint, trace)
    })
}

/// Asserts that at most so many in a thousand of the safe loops are refused.
fn assert_precise(cases: &[(Footprint, Trace)], most_serial: usize, most_checked: usize) {
    let share = |what: &str, refused: Vec<bool>, most: usize| {
        let safe = refused.len();
        let refused = refused.iter().filter(|&&refused| refused).count();
        println!(
            "{what}: refused {refused} of the {safe} safe among {} loops",
            cases.len()
        );
        assert!(
            safe * 10 >= cases.len() && safe * 10 <= cases.len() * 9,
            "the cases are one-sided"
        );
        assert!(refused * 1000 <= safe * most);
    };
    let parallel = cases
        .iter()
        .filter(|(footprint, trace)| trace.depth() == footprint.counts.len());
    share(
        "parallel",
        parallel
            .map(|(footprint, trace)| footprint.depth < trace.depth())
            .collect(),
        most_serial,
    );
    let in_bounds = cases.iter().filter(|(_, trace)| !trace.needs_checks);
    share(
        "in bounds",
        in_bounds
            .map(|(footprint, _)| !footprint.in_bounds)
            .collect(),
        most_checked,
    );
    let replaced = cases
        .iter()
        .filter(|(footprint, _)| !footprint.arrays[0].replaced.is_empty());
    assert!(replaced.count() * 100 >= cases.len());
}

#[test]
fn affine_loops() {
    assert_precise(&sound_cases(Shape::Nest, Kind::Affine, 3000), 5, 5);
}

#[test]
fn piecewise_affine_loops() {
    assert_precise(&sound_cases(Shape::Nest, Kind::Piecewise, 3000), 10, 10);
}

#[test]
fn loops_that_wrap_and_read_data() {
    let cases = sound_cases(Shape::Nest, Kind::Wild, 3000);
    assert!(cases.iter().filter(|(_, trace)| trace.wrapped).count() > 100);
    assert_precise(&cases, 80, 90);
}

#[test]
fn loops_with_huge_constants() {
    let cases = sound_cases(Shape::Nest, Kind::Huge, 3000);
    assert!(
        cases
            .iter()
            .filter(|(footprint, _)| footprint.conflict.is_none())
            .count()
            > 300
    );
}

#[test]
fn loops_with_squares() {
    for kind in KINDS {
        let cases = sound_cases(Shape::NestWithSquares, kind, 1000);
        let parallel = cases
            .iter()
            .filter(|(footprint, _)| footprint.conflict.is_none());
        assert!(parallel.count() > 100);
    }
}

#[test]
fn packed_triangles_with_slips() {
    let cases = sound_cases(Shape::Triangle, Kind::Affine, 3000);
    // One that wraps is taken to touch anything.
    let (wrapping, exact): (Vec<_>, Vec<_>) =
        cases.into_iter().partition(|(_, trace)| trace.wrapped);
    assert!(wrapping.len() > 100);
    // Most that are refused have a slip that happens to do no harm.
    assert_precise(&exact, 35, 20);
}

#[test]
fn parts_of_the_outermost_loop() {
    let nests = [Shape::Nest, Shape::NestWithSquares].into_iter();
    let nests = nests.flat_map(|shape| KINDS.map(|kind| (shape, kind)));
    for (shape, kind) in nests.chain([(Shape::Triangle, Kind::Affine)]) {
        let are_tight = each_loop(shape, kind, 1000, |seed, model, inputs| {
            let whole = analyse(model, inputs).unwrap();
            let mut rng = Rng::with_seed(!seed);
            let start = rng.u64(..whole.counts[0]);
            let outer = start..start + rng.u64(1..=3);
            let part = extents(model, inputs, outer.clone()).unwrap();
            let trace = interpreter::run_part(model, inputs, outer.clone());
            if let Err(lie) = trace.admits_extents(&part) {
                panic!("seed {seed}, {outer:?}: {lie}\n{model:?}\n{inputs:?}\n{part:?}");
            }
            assert_eq!(extents(model, inputs, 0..u64::MAX), Ok(whole.arrays));
            trace.reaches_the_ends_of(&part)
        });
        // An end may be missed where a stride crosses a guard or the end of the array.
        let loose = are_tight.iter().filter(|&&is_tight| !is_tight).count();
        let is_simple = shape != Shape::NestWithSquares && kind == Kind::Affine;
        assert!(!is_simple || loose <= 130, "{loose} are too wide");
    }
}

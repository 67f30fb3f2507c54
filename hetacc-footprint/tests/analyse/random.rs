//! Random loops, against brute force.

use fastrand::Rng;
use hetacc_footprint::{Effect, Footprint, Integer, Model, Operator, Relation, analyse, extents};

use crate::builder::{Builder, I64, U8, Value};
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

struct Generator<'a> {
    builder: &'a Builder,
    rng: Rng,
    kind: Kind,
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

/// Calls `check` with each of so many random loops, and its seed.
fn each_loop<T>(kind: Kind, cases: u64, check: impl Fn(u64, &Model<'_>, &[i128]) -> T) -> Vec<T> {
    let case = |seed| {
        let builder = &Builder::default();
        Generator {
            builder,
            rng: Rng::with_seed(seed),
            kind,
            variables: Vec::new(),
        }
        .nest();
        builder.with_model(|model, inputs| check(seed, model, inputs))
    };
    (0..cases).map(case).collect()
}

/// Checks that nothing false is claimed of any of the loops, and returns what happened in each.
fn sound_cases(kind: Kind, cases: u64) -> Vec<(Footprint, Trace)> {
    each_loop(kind, cases, |seed, model, inputs| {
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
    assert_precise(&sound_cases(Kind::Affine, 3000), 5, 5);
}

#[test]
fn piecewise_affine_loops() {
    assert_precise(&sound_cases(Kind::Piecewise, 3000), 10, 10);
}

#[test]
fn loops_that_wrap_and_read_data() {
    let cases = sound_cases(Kind::Wild, 3000);
    assert!(cases.iter().filter(|(_, trace)| trace.wrapped).count() > 100);
    assert_precise(&cases, 80, 90);
}

#[test]
fn loops_with_huge_constants() {
    let cases = sound_cases(Kind::Huge, 3000);
    assert!(
        cases
            .iter()
            .filter(|(footprint, _)| footprint.conflict.is_none())
            .count()
            > 300
    );
}

#[test]
fn parts_of_the_outermost_loop() {
    for kind in [Kind::Affine, Kind::Piecewise, Kind::Wild, Kind::Huge] {
        let are_tight = each_loop(kind, 1000, |seed, model, inputs| {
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
        assert!(kind > Kind::Affine || loose <= 130, "{loose} are too wide");
    }
}

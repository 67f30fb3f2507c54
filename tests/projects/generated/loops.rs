//! One marked loop. Most write each element once and read other arrays, and the rest may race.

use super::choices::Choices;
use super::values::Values;

const ARRAYS: [&str; 3] = ["a", "b", "c"];

const HEADERS: [&str; 10] = [
    "0..n",
    "0..n",
    "0..n",
    "0..n",
    "1..n",
    "0..=n",
    "k..n",
    "(0..n).rev()",
    "(0..n).step_by(2)",
    "(k..n).step_by(k + 1)",
];
const INNER_HEADERS: [&str; 7] = [
    "0..m",
    "0..m",
    "0..m",
    "1..m",
    "(0..m).rev()",
    "0..m.min(i)",
    "(i % 2..m).step_by(2)",
];
/// Indices that differ between iterations, at least for most sizes.
const APART: [&str; 12] = [
    "i",
    "i",
    "i",
    "i + 1",
    "i + k",
    "2 * i",
    "2 * i + 1",
    "n - i",
    "i * m",
    "i * k",
    "shifted(i, k)",
    "doubled!(i)",
];
const APART_IN_NESTS: [&str; 8] = [
    "i * m + j",
    "i * m + j",
    "i * m + j",
    "j * (n + 1) + i",
    "i * m + j + 1",
    "(i + 1) * m + j",
    "2 * (i * m + j)",
    "i * k + j",
];
const ANY: [&str; 16] = [
    "0",
    "k",
    "i / 2",
    "i % m",
    "(i + k) % (n + 1)",
    "(i + n - 1) % n",
    "i ^ 1",
    "i & !3",
    "i.min(m)",
    "i.saturating_sub(1)",
    "i - k",
    "i as u8 as usize",
    "i.wrapping_mul(k)",
    "at[i]",
    "i * i",
    "(i as i32 - 2).unsigned_abs() as usize",
];
const ANY_IN_NESTS: [&str; 6] = [
    "j",
    "i + j",
    "i * m + (j + 1) % m",
    "i * m + j + m + 1",
    "at[j] + i",
    "(i * m + j) / 2",
];

pub(super) struct Loop<'a> {
    values: &'a mut Values,
    written: &'static str,
    /// Whether the body is inside a loop over `j`.
    has_j: bool,
    /// Whether the header has borrowed the written array.
    is_borrowed: bool,
    clauses: Vec<String>,
}

impl<'a> Loop<'a> {
    pub(super) fn new(values: &'a mut Values) -> Loop<'a> {
        Loop {
            values,
            written: ARRAYS[0],
            has_j: false,
            is_borrowed: false,
            clauses: Vec::new(),
        }
    }

    pub(super) fn source(mut self, choices: &mut Choices) -> String {
        self.written = choices.pick(&ARRAYS);
        let (written, header) = (self.written, choices.pick(&HEADERS));
        let extra = choices.pick(&["", "", "", "", "", "async", "async", "if(k != 1)"]);
        let text = match choices.below(14) {
            0..=3 => format!("for i in {header} {{\n{}}}\n", self.body(choices)),
            4..=6 => {
                self.has_j = true;
                let (inner, body) = (choices.pick(&INNER_HEADERS), self.body(choices));
                format!("for i in {header} {{\nfor j in {inner} {{\n{body}}}\n}}\n")
            }
            7 => format!("for i in {header} {{\n{}}}\n", self.inner_sum(choices)),
            8 => format!("for i in 0..n {{\n{}}}\n", self.scan(choices)),
            9 => format!("for i in {header} {{\n{}}}\n", self.atomic(choices)),
            10 | 11 => format!("for i in {header} {{\n{}}}\n", self.on_cells(choices)),
            12 => {
                self.is_borrowed = true;
                let adapters = choices.pick(&["take(n)", "take(n).skip(k)", "take(n).step_by(3)"]);
                let value = self.value(choices, 3);
                format!(
                    "for (i, x) in {written}.iter_mut().enumerate().{adapters} {{\n*x = {value};\n}}\n"
                )
            }
            _ => {
                (self.is_borrowed, self.has_j) = (true, true);
                let value = self.value(choices, 3);
                format!(
                    "for (i, row) in {written}.chunks_mut(m).enumerate().take(n) {{\nfor j in 0..row.len() {{\nrow[j] = {value};\n}}\n}}\n"
                )
            }
        };
        self.clauses
            .extend((!extra.is_empty()).then(|| extra.to_owned()));
        format!("#[offload({})]\n{text}", self.clauses.join(", "))
    }

    fn body(&mut self, choices: &mut Choices) -> String {
        let mut text = choices.part(|choices| match choices.below(12) {
            0..=8 => String::new(),
            9 | 10 => format!("if {} {{\ncontinue;\n}}\n", self.condition(choices)),
            _ => format!(
                "let i = {};\n",
                choices.pick(&["i + 1", "i / 2", "n - i", "i % (k + 1)"])
            ),
        });
        for number in 0..choices.pick(&[1, 1, 1, 2]) {
            text += &choices.part(|choices| {
                if choices.one_in(2) && number != 0 {
                    self.written = choices.pick(&ARRAYS);
                }
                self.statement(choices)
            });
        }
        text
    }

    fn statement(&mut self, choices: &mut Choices) -> String {
        let statement = match choices.one_in(4) {
            true => self.reduction(choices),
            false => self.assignment(choices),
        };
        match choices.below(8) {
            0..=5 => statement,
            6 => format!("if {} {{\n{statement}}}\n", self.condition(choices)),
            _ => {
                let (condition, otherwise) = (self.condition(choices), self.assignment(choices));
                format!("if {condition} {{\n{statement}}} else {{\n{otherwise}}}\n")
            }
        }
    }

    fn assignment(&mut self, choices: &mut Choices) -> String {
        let (written, index) = (self.written, self.index(choices, 10));
        let (place, value) = (format!("{written}[{index}]"), self.value(choices, 3));
        match choices.below(6) {
            0..=2 => format!("{place} = {value};\n"),
            3 => format!(
                "{place} = {};\n",
                self.values.element.join(choices, &place, &value)
            ),
            4 => format!("let to = {index};\n{written}[to] = {value};\n"),
            _ => format!("let value = {value};\nset(&mut {place}, value);\n"),
        }
    }

    fn on_cells(&mut self, choices: &mut Choices) -> String {
        self.written = "cells";
        let (index, value) = (self.index(choices, 10), self.value(choices, 3));
        let update = choices.pick(&[
            " = Cell::new(value)",
            ".put(value)",
            ".grid[k % 2][i % 2] = value",
            ".state = State::of(value)",
        ]);
        format!("let value = {value};\ncells[{index}]{update};\n")
    }

    /// Its terms are small whole numbers, so that no order changes the total.
    fn reduction(&mut self, choices: &mut Choices) -> String {
        let term = format!("({} as i64 & 63)", self.value(choices, 2));
        let (clause, update) = match choices.one_in(2) {
            false => ("reduction(+: sum)", format!("sum += {term};\n")),
            true => (
                "reduction(max: most)",
                format!("most = most.max({term} as f64);\n"),
            ),
        };
        if !self.clauses.iter().any(|other| other == clause) {
            self.clauses.push(clause.to_owned());
        }
        update
    }

    fn inner_sum(&mut self, choices: &mut Choices) -> String {
        let (index, header) = (self.index(choices, 10), choices.pick(&INNER_HEADERS));
        self.has_j = true;
        let (value, written) = (self.value(choices, 2), self.written);
        let inner = match choices.below(3) {
            0 => format!(
                "let mut own = 1 as T;\nfor j in {header} {{\nown = {};\n}}",
                self.values.element.join(choices, "own", &value)
            ),
            1 => format!(
                "let mut own = 0_i64;\n#[offload(reduction(+: own))]\nfor j in {header} {{\nown += {value} as i64 & 63;\n}}"
            ),
            _ => format!(
                "let mut own = 1 as T;\nfor j in {header} {{\nif {} {{\nbreak;\n}}\nown = {value};\n}}",
                self.condition(choices)
            ),
        };
        format!("{inner}\n{written}[{index}] = own as T;\n")
    }

    fn scan(&mut self, choices: &mut Choices) -> String {
        self.clauses.push(String::from("scan(+: running)"));
        let (written, value) = (self.written, self.value(choices, 2));
        match choices.pick(&[None, Some("running"), Some("running % (n + 1)")]) {
            None => format!(
                "running += {value} as usize & 1;\n{written}[{}] = running as T;\n",
                self.index(choices, 10)
            ),
            Some(index) => format!(
                "if {} {{\n{written}[{index}] = {value};\nrunning += 1;\n}}\n",
                self.condition(choices)
            ),
        }
    }

    fn atomic(&mut self, choices: &mut Choices) -> String {
        self.clauses.push(format!("atomic({})", self.written));
        self.is_borrowed = true;
        let place = format!("{}[{}]", self.written, choices.pick(&ANY));
        let value = self.value(choices, 2);
        // A float's sum is free in its order, and so is the sign of its zero.
        match (self.values.element.is_float(), choices.below(3)) {
            (true, _) => format!("{place} = {place}.max(({value} as i64 & 63) as T + 1.0);\n"),
            (false, 0) => format!("{place} = {place}.min({value});\n"),
            (false, 1) => format!("{place} ^= {value};\n"),
            (false, _) => format!("{place} |= {value};\n"),
        }
    }

    /// One in so many may be the same in several iterations.
    fn index(&self, choices: &mut Choices, rarity: usize) -> &'static str {
        let options: &[_] = match (choices.one_in(rarity), !choices.one_in(8) && self.has_j) {
            (false, false) => &APART,
            (false, true) => &APART_IN_NESTS,
            (true, false) => &ANY,
            (true, true) => &ANY_IN_NESTS,
        };
        choices.pick(options)
    }

    fn condition(&mut self, choices: &mut Choices) -> String {
        match choices.below(6) {
            0 => String::from("i % 2 == 0"),
            1 => String::from("i > k && i < m"),
            2 if self.has_j => String::from("(i + j) % 2 == k % 2"),
            3 if self.has_j => String::from("j <= i"),
            _ => format!("{} > (40 as T)", self.value(choices, 0)),
        }
    }

    fn value(&mut self, choices: &mut Choices, depth: usize) -> String {
        choices.part(|choices| {
            let leaves = [(); 3].map(|()| choices.part(|choices| self.leaf(choices)));
            (self.values).value(choices, &leaves.each_ref().map(String::as_str), depth)
        })
    }

    fn leaf(&self, choices: &mut Choices) -> String {
        let array = choices.pick(&["", "a", "b", "c", "a", "b", "c", "cells"]);
        let reads_written = choices.one_in(5) && !self.is_borrowed;
        if array.is_empty() || array == self.written && !reads_written {
            let others = [
                "i",
                "k",
                "3",
                "(i + m)",
                "offset(i)",
                "options.weights[1][k % 2]",
            ];
            return format!("({} as T)", choices.pick(&others));
        }
        let method = if array == "cells" { ".value()" } else { "" };
        format!("{array}[{}]{method}", self.index(choices, 4))
    }
}

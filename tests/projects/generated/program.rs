//! A function of a few loops, with regions and the host's own accesses between them.

use super::choices::{Choices, Tree};
use super::loops::Loop;
use super::values::{Element, Values};

/// The items that every program has.
const COMMON: &str = include_str!("../sources/generated_items.rs");

pub(super) struct Program {
    /// A module with the function twice: `marked`, and `plain` without its attributes.
    pub(super) source: String,
    pub(super) choices: Tree,
    pub(super) kind: Kind,
}

/// Writes a program of one kind.
pub(super) type Kind = fn(&mut Choices) -> String;

impl Program {
    pub(super) fn new(kind: Kind, mut choices: Choices) -> Program {
        Program {
            source: kind(&mut choices),
            choices: choices.into_tree(),
            kind,
        }
    }
}

pub(super) fn without_marks(code: &str) -> String {
    let is_mark = |line: &&str| {
        ["#[offload", "#[hetacc"]
            .iter()
            .any(|start| line.trim_start().starts_with(start))
    };
    Vec::from_iter(code.lines().filter(|line| !is_mark(line))).join("\n")
}

pub(super) fn source(choices: &mut Choices) -> String {
    let elements = [
        "u32", "u8", "i16", "i32", "i64", "u128", "f32", "f32", "f64", "f64",
    ];
    let element = Element(choices.pick(&elements));
    let holder = choices.pick(&["[T]", "Vec<T>", "hetacc::Array<T>"]);
    let values = &mut Values::new(element);
    let body = statements(choices, 3, |choices| {
        statement(choices, values, holder, true)
    });
    let function = format!(
        "#[hetacc::offload]\n\
         fn run(a: &mut {holder}, b: &mut {holder}, c: &mut {holder}, cells: &mut [Cell], at: &[usize], [n, m, k]: [usize; 3]) -> i64 {{\n\
         let (mut seen, mut sum, mut most, mut running) = (0_i64, 0_i64, 0.0_f64, 0_usize);\n\
         let options = Options {{ is_odd: k % 2 == 1, weights: [[1, 2], [m as u16, 4]] }};\n\
         let offset = |index: usize| index + k + usize::from(options.is_odd);\n\
         {body}seen ^ sum ^ most as i64 ^ running as i64\n}}\n"
    );
    let plain = without_marks(&function).replace("fn run", "fn run_plainly");
    let owner = holder.replace("[T]", "Vec<T>");
    let entry = |name, function| {
        format!(
            "pub fn {name}(sizes: [usize; 3]) -> String {{\n\
             let [mut a, mut b, mut c]: [{owner}; 3] = [1, 2, 3].map(|seed| crate::numbers(sizes, seed).map(|x| x as T).collect());\n\
             let mut cells = Vec::from_iter(crate::numbers(sizes, 4).map(|x| Cell::new(x as T)));\n\
             let result = {function}(&mut a, &mut b, &mut c, &mut cells, &crate::places(sizes), sizes);\n\
             let cells = Vec::from_iter(cells.iter().flat_map(Cell::parts));\n\
             crate::digest(result, [&a[..], &b[..], &c[..], &cells], |x| {})\n}}\n",
            element.bits("x")
        )
    };
    format!(
        "{COMMON}\ntype T = {};\npub const IS_ASYNC: bool = {};\n\n{}\n{function}\n{plain}\n\n{}\n{}",
        element.0,
        body.contains("async"),
        values.items,
        entry("marked", "run"),
        entry("plain", "run_plainly")
    )
}

/// From one to `most`.
pub(super) fn statements(
    choices: &mut Choices,
    most: usize,
    mut each: impl FnMut(&mut Choices) -> String,
) -> String {
    (0..=choices.below(most))
        .map(|_| choices.part(&mut each))
        .collect()
}

fn statement(choices: &mut Choices, values: &mut Values, holder: &str, may_nest: bool) -> String {
    let text = if choices.one_in(4) && may_nest {
        let mut named = choices.pick(&[&[][..], &["b"], &["a", "b", "c"]]).to_vec();
        let header = choices.pick(&["", "for _ in 0..3", "for _ in 0..k.min(2)"]);
        let inside = statements(choices, 2, |choices| {
            statement(choices, values, holder, false)
        });
        named.retain(|array| inside.contains(&format!("{array}[i")));
        let clause = String::from_iter(named.iter().map(|array| format!(", copy({array})")));
        format!("#[offload(data{clause})]\n{header} {{\n{inside}}}\n")
    } else {
        choices.part(|choices| Loop::new(values).source(choices))
    };
    match choices.one_in(2) {
        true => text + &host_access(choices, holder),
        false => text,
    }
}

fn host_access(choices: &mut Choices, holder: &str) -> String {
    let [x, y] = choices.pick(&[["a", "b"], ["b", "c"], ["c", "a"]]);
    match choices.below(10) {
        0 => format!("seen ^= {x}[n / 2] as i64;\n"),
        1 => format!("{x}[m] = {y}[k];\n"),
        2 => format!("{x}[n / 3..n].fill(7 as T);\n"),
        3 => format!("seen ^= {x}.iter().filter(|x| **x > 9 as T).count() as i64;\n"),
        4 => format!("{x}[..n].copy_from_slice(&{y}[m..m + n]);\n"),
        5 => format!("{x}.rotate_left(k);\n"),
        6 => String::from("seen ^= sum ^ most as i64;\n"),
        7 => format!("cells[n / 2].put({x}[k]);\n"),
        _ if holder == "[T]" => format!("{x}.swap(0, n);\n"),
        _ => format!("std::mem::swap({x}, {y});\n"),
    }
}

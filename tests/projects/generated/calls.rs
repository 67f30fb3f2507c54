//! A tree of marked and unmarked functions, which move and borrow their arrays and leave early.

use super::choices::Choices;
use super::program::{statements, without_marks};

const COMMON: &str = include_str!("../sources/generated_calls.rs");
const FUNCTIONS: usize = 4;

/// The `Vec`s that each function can name. All have one length.
const PLACES: [&str; 7] = ["y", "z", "s.a", "s.pair.0", "s.inner.c", "s.noisy.0", "w.0"];

pub(super) fn source(choices: &mut Choices) -> String {
    let functions = String::from_iter(
        (0..FUNCTIONS).map(|number| choices.part(|choices| function(choices, number))),
    );
    let marked = format!("{COMMON}\n{functions}");
    format!(
        "pub const IS_ASYNC: bool = false;\npub use {{with::run as marked, without::run as plain}};\n\
         mod with {{\n{marked}}}\nmod without {{\n{}\n}}\n",
        without_marks(&marked)
    )
}

fn function(choices: &mut Choices, number: usize) -> String {
    let is_marked = number == 0 || !choices.one_in(4);
    let body = String::from_iter((0..2).map(|_| {
        statements(choices, 6, |choices| {
            statement(choices, number, is_marked, 2)
        })
    }));
    let result = choices.pick(&["y", "z", "made(x)", "mem::take(&mut w.0)", "s.a.clone()"]);
    format!(
        "{}fn f{number}(s: &mut State, x: &mut [u32], mut y: Vec<u32>, k: u32) -> Result<Vec<u32>, u32> {{\n\
         let mut z = vec![k; s.size()];\nlet mut w = Noisy(made(&y));\n{}{body}Ok({result})\n}}\n",
        if is_marked {
            "#[hetacc::offload]\n"
        } else {
            "#[inline]\n"
        },
        own_loop(is_marked, "y", "x"),
    )
}

fn own_loop(is_marked: bool, to: &str, from: &str) -> String {
    let mark = if is_marked { "#[offload]\n" } else { "" };
    format!("{mark}for i in 0..{to}.len() {{\n{to}[i] = {to}[i].wrapping_add({from}[i]) ^ k;\n}}\n")
}

fn statement(choices: &mut Choices, number: usize, is_marked: bool, depth: usize) -> String {
    let first = choices.below(PLACES.len());
    let [p, q] = [
        first,
        (first + 1 + choices.below(PLACES.len() - 1)) % PLACES.len(),
    ]
    .map(|at| PLACES[at]);
    let text = match choices.below(8) {
        0 => own_loop(is_marked, p, q),
        1 | 2 => moved(choices, p, q),
        3 => borrowed(choices, is_marked, p, q),
        4 => on_the_host(choices, p, q),
        5 if number + 1 < FUNCTIONS => call(choices, number, p),
        6 if depth != 0 => {
            let inside = statements(choices, 3, |choices| {
                statement(choices, number, is_marked, depth - 1)
            });
            let exit = choices.pick(&[
                "",
                "",
                "return Err(k);",
                "return Ok(z);",
                "return Ok(made(&w.0));",
                "panic!(\"{}\", k);",
            ]);
            match choices.one_in(2) {
                true => format!("for _ in 0..2 {{\n{inside}}}"),
                false => format!("if total(&{p}) % 3 == 0 {{\n{inside}{exit}}}"),
            }
        }
        _ => choices
            .pick(&[
                "bump(&mut P, k);",
                "mix(&P, &mut Q);",
                "mix(x, &mut P[1..]);",
                "mix(&P[1..], x);",
                "k.apply(&mut P);",
            ])
            .replace('P', p)
            .replace('Q', q),
    };
    text + "\n"
}

fn moved(choices: &mut Choices, p: &str, q: &str) -> String {
    match choices.below(13) {
        0 => format!("mem::swap(&mut {p}, &mut {q});"),
        1 => format!("{p} = made(&{q});"),
        2 => format!("{p} = {q}.clone();"),
        3 => format!("{p} = vec![7; {q}.len()];"),
        4 => format!("{p} = mem::replace(&mut {q}, made(x));"),
        5 => format!("{{ let taken = mem::take(&mut {p}); {p} = mem::replace(&mut {q}, taken); }}"),
        6 => format!(
            "{{ let (noisy, kept) = wrapped(mem::take(&mut {p}), k); {p} = kept.unwrap(); s.noisy = noisy; }}"
        ),
        7 => format!("w = Noisy(if k % 2 == 0 {{ made(&{p}) }} else {{ {q}.to_vec() }});"),
        8 => format!("s.inner = Box::new(Inner {{ c: made(&{p}) }});"),
        9 => format!("s.pair = (made(&{p}), total(&{q}));"),
        10 => format!("mix(&made(&made(&{p})), &mut {q});"),
        11 => format!(
            "{{ let mut maybe = Some(made(&{p})); if let Some(r) = &mut maybe {{ bump(r, k); }} see(maybe.as_ref().unwrap()); let spare = made(x); drop(spare); }}"
        ),
        _ => String::from("(y, z) = (z, y);"),
    }
}

fn borrowed(choices: &mut Choices, is_marked: bool, p: &str, q: &str) -> String {
    let inside = match choices.below(6) {
        0 => format!("let r = &mut {p}; bump(r, 1); mix(&{q}, r); see(&r[..1]);"),
        1 => format!(
            "let (left, right) = {p}.split_at_mut(1); bump(right, 2); mix(right, left); see(&{p});"
        ),
        2 => format!(
            "let (mut r, mut t) = (&mut {p}[..], &mut {q}[..]); bump(r, 3); mem::swap(&mut r, &mut t);\n{}",
            own_loop(is_marked, "r", "t")
        ),
        3 => format!("let mut r = &mut {p}[..]; bump(r, 4); r = &mut {q}; bump(r, 5);"),
        4 => String::from("let State { a, pair, .. } = s; mix(a, &mut pair.0); a[0] ^= pair.1;"),
        _ => String::from("let r = s.last(); bump(r, 6); bump(r, 7); see(&s.inner.c);"),
    };
    format!("{{\n{inside}\n}}")
}

fn on_the_host(choices: &mut Choices, p: &str, q: &str) -> String {
    match choices.below(9) {
        0 => format!("see(&{p});"),
        1 => format!("{p}[1] = {q}[0];"),
        2 => format!("{p}.reverse();"),
        3 => format!(
            "see(&[see(&{p}), {{ bump(&mut {p}, 8); 0 }}, see(&{p}), total(&{q}), {p}[1]]);"
        ),
        4 => format!("(&k as &dyn Stage).apply(&mut {p});"),
        5 => format!("{p}[..2].fill(see(x));"),
        6 => format!("see(&[std::thread::scope(|scope| scope.spawn(|| {p}[1]).join().unwrap())]);"),
        7 => format!("(0..2).for_each(|_| {{ bump(&mut {p}, 9); mix(&{p}, x); }});"),
        _ => format!("{p}.push(k); bump(&mut {p}, 1); see(&[{p}.pop().unwrap()]);"),
    }
}

fn call(choices: &mut Choices, number: usize, p: &str) -> String {
    let callee = number + 1 + choices.below(FUNCTIONS - 1 - number);
    let slice = choices.pick(&["x", "&mut z", "&mut w.0[..]"]);
    let owned = choices.pick(&["y.clone()", "made(&y)", "vec![1; y.len()]"]);
    let call = format!("f{callee}(s, {slice}, {owned}, k + 1)");
    match choices.below(5) {
        0 => format!("{p} = {call}?;"),
        1 => format!("y = f{callee}(s, {slice}, y, k + 2)?;"),
        2 => format!("if let Ok(kept) = {call} {{ {p} = kept; }}"),
        3 => format!("see(&[catch_unwind(AssertUnwindSafe(|| {call}.is_ok())).is_ok().into()]);"),
        _ => format!("let _ = {call};"),
    }
}

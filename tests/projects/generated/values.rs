//! Expressions of the type `T`, which go through the features of the language that users' code has.
//!
//! Each is a template, with the items that it needs. `$x` and `$y` are its operands. `$(p, q)` is any
//! expression of those two variables, and `$n` a number that makes its items' names unique. No result
//! depends on what Rust leaves open, such as a NaN's bits.

use super::choices::Choices;

/// What `T` is.
#[derive(Clone, Copy)]
pub(super) struct Element(pub(super) &'static str);

impl Element {
    pub(super) fn is_float(self) -> bool {
        self.0.starts_with('f')
    }

    /// A `u64` that tells values apart, all NaNs excepted.
    pub(super) fn bits(self, value: &str) -> String {
        match self.is_float() {
            true => format!("if {value}.is_nan() {{ 1 }} else {{ {value}.to_bits() as u64 }}"),
            false => format!("({value} as u128 % 0xffff_ffff_ffff_ffc5) as u64"),
        }
    }

    pub(super) fn join(self, choices: &mut Choices, left: &str, right: &str) -> String {
        if self.is_float() {
            let operator = choices.pick(&["+", "-", "* 0.25 +", "/", "*"]);
            return format!("({left} {operator} {right})");
        }
        let method = choices.pick(&["wrapping_add", "wrapping_sub", "wrapping_mul", "max"]);
        format!("T::{method}({left}, {right})")
    }
}

/// An expression, and its items.
type Template = (&'static str, &'static str);

const HELPERS: &[Template] = &[
    ("f$n($x, $y)", "fn f$n(p: T, q: T) -> T { $(p, q) }"),
    (
        "f$n(&$x, [$y; 2])",
        "#[inline(never)]\nfn f$n(&p: &T, [_, q]: [T; 2]) -> T { $(p, q) }",
    ),
    (
        "renamed$n($x, $y)",
        "use m$n::inner::f as renamed$n;
         mod m$n { pub mod inner { use super::super::*; pub fn f(p: T, q: T) -> T { $(p, q) } } }",
    ),
    (
        "[f$n as fn(T, T) -> T, g$n][key($x) % 2]($y, 3 as T)",
        "fn f$n(p: T, q: T) -> T { $(p, q) }\nfn g$n(p: T, _: T) -> T { p }",
    ),
];

const STRUCTS: &[Template] = &[
    (
        "S$n { flag: 1, p: $x, wide: 5 }.with($y).get()",
        "struct S$n { flag: u8, p: T, wide: u64 }
         impl S$n {
             fn with(self, q: T) -> Self { let p = self.p; S$n { p: $(p, q), flag: key(q) as u8, ..self } }
             #[inline(never)]
             fn get(&self) -> T { if u64::from(self.flag) > self.wide { self.p } else { self.flag as T } }
         }",
    ),
    (
        "*(S$n($x) + S$n($y))",
        "#[derive(Clone, Copy)]\nstruct S$n(T);
         impl std::ops::Add for S$n { type Output = S$n; fn add(self, S$n(q): S$n) -> S$n { let p = self.0; S$n($(p, q)) } }
         impl std::ops::Deref for S$n { type Target = T; fn deref(&self) -> &T { &self.0 } }",
    ),
    (
        "{ let s = S$n(key($x) as u8, $y, 7).max_of(S$n::default()); s.1 }",
        "#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]\n#[repr(C, packed)]\nstruct S$n(u8, T, u16);
         impl S$n { #[inline(never)] fn max_of(self, other: Self) -> Self { if self > other { self } else { other } } }",
    ),
];

/// Two types with one trait. One keeps the default method, and has an inherent method of that name too.
const TRAIT: &str =
    "trait R$n { fn own(&self) -> T; fn mix(&self, q: T) -> T { let p = self.own(); $(p, q) } }
    struct A$n(T);
    struct B$n(u8, T);
    impl R$n for A$n { fn own(&self) -> T { self.0 } }
    impl A$n { fn mix(&self, q: T) -> T { q } }
    impl R$n for B$n { fn own(&self) -> T { self.1 } fn mix(&self, _: T) -> T { self.0 as T } }
    fn through$n<V: R$n + ?Sized>(value: &V, q: T) -> T { value.mix(q) }";

const TRAITS: &[Template] = &[
    ("R$n::mix(&A$n($x), $y)", TRAIT),
    ("through$n(&A$n($x), A$n(1 as T).mix($y))", TRAIT),
    (
        "{ let p = $x; through$n([&A$n(p) as &dyn R$n, &B$n(9, p)][key(p) % 2], $y) }",
        TRAIT,
    ),
];

const GENERICS: &[Template] = &[
    (
        "repeat$n::<3, _>($x, |p| { let q = $y; $(p, q) })",
        "fn repeat$n<const N: usize, V>(start: V, step: impl Fn(V) -> V) -> V { (0..N).fold(start, |v, _| step(v)) }",
    ),
    (
        "{ let (p, q) = (pick$n::<u8, T>($x), pick$n::<[u8; 4], _>(($y, 1_u8)).0); $(p, q) }",
        "trait Keeps$n { const KEEPS: bool = false; }
         impl Keeps$n for u8 { const KEEPS: bool = true; }
         impl<V, const N: usize> Keeps$n for [V; N] { const KEEPS: bool = N == 4; }
         fn pick$n<K: Keeps$n, V: Default>(value: V) -> V { if K::KEEPS { value } else { V::default() } }",
    ),
];

const MACROS: &[Template] = &[
    (
        "{ let p = $x; hygienic$n!(p, $y) }",
        "macro_rules! hygienic$n { ($a:expr, $b:expr) => {{ let p = $b; let q = $a; $(p, q) }}; }",
    ),
    (
        "folded$n!($x, 2 as T, $y)",
        "macro_rules! folded$n {
             ($last:expr) => { $last };
             ($first:expr, $( $rest:expr ),+) => {{ let (p, q) = ($first, folded$n!($( $rest ),+)); $(p, q) }};
         }",
    ),
    (
        "match key($x) as u8 % 4 { ONE$n => $y, TWO$n => made$n(), other => other as T }",
        "macro_rules! define$n { ($f:ident: $( $id:ident = $value:expr ),*) => { $( const $id: u8 = $value; )* fn $f() -> T { 11 as T } }; }
         define$n!(made$n: ONE$n = 1, TWO$n = 2);",
    ),
];

const ENUMS: &[Template] = &[
    (
        "match E$n::of($x, $y) { E$n::Two { p, q } => $(p, q), E$n::Byte(b @ 9..) => b as T, E$n::Byte(_) | E$n::None => 1 as T }",
        "enum E$n { None, Byte(u8), Two { p: T, q: T } }
         impl E$n {
             #[inline(never)]
             fn of(p: T, q: T) -> Self { match key(p) % 4 { 0 => Self::None, 1 => Self::Byte(key(q) as u8), _ => Self::Two { p, q } } }
         }",
    ),
    (
        "tried$n($x, $y).unwrap_or_else(|code| code as T)",
        "fn odd$n(p: T) -> Option<T> { (key(p) % 2 == 1).then_some(p) }
         fn tried$n(p: T, q: T) -> Result<T, u8> { let p = odd$n(p).or(odd$n(q)).ok_or(4)?; Ok($(p, q)) }",
    ),
    (
        "{ let (p, q) = (K$n::ALL[key($x) % 3] as i16 as T, $y); $(p, q) }",
        "#[derive(Clone, Copy)]\nenum K$n { Low = -3, Next, High = 300 }
         impl K$n { const ALL: [K$n; 3] = [K$n::High, K$n::Low, K$n::Next]; }",
    ),
];

const CLOSURES: &[Template] = &[
    ("{ let q = $y; let f = move |p: T| $(p, q); f(f($x)) }", ""),
    (
        "{ let (mut p, q) = ($x, $y); let mut add = |q: T| p = $(p, q); add(q); add(2 as T); p }",
        "",
    ),
    (
        "curried$n($x)($y)",
        "fn curried$n(p: T) -> impl Fn(T) -> T { move |q| $(p, q) }",
    ),
];

const SHADOWS: &[Template] = &[
    ("{ let (i, a) = ($x, $y); $(i, a) }", ""),
    ("match ($x, $y) { (n, b) => { let n = $(n, b); n } }", ""),
    (
        "{ let (p, q) = (f$n($x), { fn f$n(_: T) -> T { C$n } const C$n: T = 6 as T; f$n($y) }); $(p, q) }",
        "const C$n: T = 5 as T;\nfn f$n(p: T) -> T { let q = C$n; $(p, q) }",
    ),
];

/// Mixes a value into a cell when it is dropped, so the order of drops shows.
const GUARD: &str = "struct G$n<'a>(&'a std::cell::Cell<T>, T);
    impl Drop for G$n<'_> { fn drop(&mut self) { let (p, q) = (self.0.get(), self.1); self.0.set($(p, q)) } }";

const DROPS: &[Template] = &[
    (
        "{ let cell = std::cell::Cell::new(1 as T); { let _both = (G$n(&cell, $x), G$n(&cell, $y)); let _last = G$n(&cell, 3 as T); } cell.get() }",
        GUARD,
    ),
    (
        "{ let cell = std::cell::Cell::new($x); { let first = G$n(&cell, $y); let _second = G$n(&cell, 3 as T);
           match key(first.1) % 3 { 0 => drop(first), 1 => std::mem::forget(first), _ => {} } } cell.get() }",
        GUARD,
    ),
];

const ARRAYS: &[Template] = &[
    (
        "{ let (p, q) = ($x, $y); let mut g = [[p; 3]; 4]; g[key(p) % 4][key(q) % 3] = q; g.swap(0, key(q) % 4);
           g.iter().flatten().fold(p, |p, &q| $(p, q)) }",
        "",
    ),
    (
        "TABLE$n[key($x) % 2][key($y) % 3][1] as T",
        "static TABLE$n: [[[i16; 2]; 3]; 2] = [[[1, -2], [3, 4], [5, 600]], [[7, 8], [9, -10], [11, 12]]];",
    ),
];

const LIBRARY: &[Template] = &[
    (
        "{ let mut s = scattered::<$length>(key($x), key($y)); s.sort_unstable(); weighed(&s) }",
        "",
    ),
    (
        "{ let mut s = scattered::<$length>(key($x), 1).map(|b| (b % 8, i32::from(b))); s.sort_unstable_by(|l, r| r.cmp(l)); s[key($y) % s.len()].1 as T }",
        "",
    ),
    (
        "{ let (p, q) = (key($x), key($y)); let mut s = scattered::<$length>(p, q); let at = q % s.len();
           s.rotate_left(at); s[at..].reverse(); s.copy_within(1.., 0); weighed(&s) }",
        "",
    ),
    (
        "match [2, 3, 5, 8, 13, 21, 34, 55].binary_search(&(key($x) % 64)) { Ok(_) => $y, Err(at) => at as T }",
        "",
    ),
    (
        "scattered::<$length>(key($x), key($y)).windows(2).enumerate().max_by_key(|(_, w)| w[0].abs_diff(w[1])).map_or(0, |(at, _)| at) as T",
        "",
    ),
    (
        "{ let (p, q) = (key($x) as u32, key($y) as u32); (p.rotate_left(q).swap_bytes().isqrt() ^ p.leading_zeros() ^ p.checked_rem(q).unwrap_or(7)) as T }",
        "",
    ),
];

const FEATURES: [&[Template]; 11] = [
    HELPERS, STRUCTS, TRAITS, GENERICS, MACROS, ENUMS, CLOSURES, SHADOWS, DROPS, ARRAYS, LIBRARY,
];

/// Writes expressions, and collects their items.
pub(super) struct Values {
    pub(super) element: Element,
    /// Each is after those that it uses, as a macro must be.
    pub(super) items: String,
    templates: usize,
}

impl Values {
    pub(super) fn new(element: Element) -> Values {
        Values {
            element,
            items: String::new(),
            templates: 0,
        }
    }

    /// One of `leaves`, or an expression of them with at most so many levels.
    pub(super) fn value(&mut self, choices: &mut Choices, leaves: &[&str], depth: usize) -> String {
        choices.part(|choices| {
            let kind = choices.below(5);
            if kind == 0 || depth == 0 {
                return choices.pick(leaves).to_owned();
            }
            let [x, y] = [(); 2].map(|()| self.value(choices, leaves, depth - 1));
            if kind < 3 {
                return self.element.join(choices, &x, &y);
            }
            let feature = choices.pick(&FEATURES);
            let template = choices.pick(feature);
            self.templates += 1;
            let number = self.templates.to_string();
            // The longest are where `core` changes its way of sorting.
            let length = choices.pick(&["3", "9", "19", "25", "32"]);
            let [expression, items] = <[_; 2]>::from(template).map(|text| {
                let text = text.replace("$n", &number).replace("$length", length);
                self.fill(choices, &text, depth - 1)
            });
            self.items
                .extend(items.lines().flat_map(|line| [line.trim(), "\n"]));
            format!("({})", expression.replace("$x", &x).replace("$y", &y))
        })
    }

    /// Replaces each `$(p, q)`. A macro's own repetitions have a space after their parenthesis.
    fn fill(&mut self, choices: &mut Choices, text: &str, depth: usize) -> String {
        let mut pieces = text.split("$(");
        let mut filled = String::from(pieces.next().unwrap());
        for piece in pieces {
            if piece.starts_with(' ') {
                filled += &format!("$({piece}");
                continue;
            }
            let (names, rest) = piece.split_once(')').unwrap();
            let (first, second) = names.split_once(", ").unwrap();
            let other = self.value(choices, &[second, first, "(7 as T)"], depth);
            filled += &(self.element.join(choices, first, &other) + rest);
        }
        filled
    }
}

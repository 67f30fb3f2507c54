//! Which rule is taken, and what its fragments become.

use super::{check, check_refused, rules};

#[test]
fn expressions_keep_their_precedence() {
    let at = "($i:expr, $j:expr) => { $i * N + $j }";
    check(at, "a + 1, b - 1", "(a + 1) * N + (b - 1)");
    check(at, "a[0], p.x", "a[0] * N + p.x");
    check("($e:expr) => { $e.abs() }", "-1", "(-1).abs()");
    check("($l:literal) => { $l.abs() }", "-1.5", "(-1.5).abs()");
    check("($f:expr) => { $f(1) }", "s.f", "(s.f)(1)");
    check(
        "($e:expr) => { if $e == 0 {} }",
        "S { x }.x",
        "if (S { x }).x == 0 {}",
    );
    check(
        "($e:expr) => { $e - 1 }",
        "if c { 1 } else { 2 }",
        "(if c { 1 } else { 2 }) - 1",
    );
}

#[test]
fn precedence_survives_in_other_macros() {
    check(
        "($e:expr) => { assert!($e * 2 > 0); }",
        "a + b",
        "assert!((a + b) * 2 > 0);",
    );
    check(
        "($e:expr) => { other!($e, [$e * 2]); }",
        "a + b",
        "other!(a + b, [(a + b) * 2]);",
    );
    check(
        "(@ $t:tt) => { $t * 2 }; ($e:expr) => { m!(@ $e) }",
        "a + b",
        "(a + b) * 2",
    );
    check(
        "(@, $t:tt) => { $t * 2 }; ($e:expr) => { m!(@, $e) }",
        "a + b",
        "(a + b) * 2",
    );
}

#[test]
fn places_stay_assignable() {
    check(
        "($a:ident, $e:expr) => { $a[0] = 1; $e += 2; }",
        "a, b[i].x",
        "a[0] = 1; b[i].x += 2;",
    );
    check("($e:expr) => { $e = 1; }", "*p", "(*p) = 1;");
}

#[test]
fn types_keep_their_precedence() {
    check(
        "($t:ty) => { <$t>::new(1 as $t) }",
        "A<B<u8>>",
        "<A<B<u8>>>::new(1 as A<B<u8>>)",
    );
    check("($t:ty) => { 1 as $t < 2 }", "u8", "(1 as u8) < 2");
    check(
        "($t:ty) => { f::<&$t>() }",
        "dyn A + B",
        "f::<&(dyn A + B)>()",
    );
}

#[test]
fn every_kind_of_fragment() {
    check(
        "($b:block) => { if C $b else $b }",
        "{ 1 }",
        "if C { 1 } else { 1 }",
    );
    check("($e:expr_2021) => { $e }", "1 + 1", "1 + 1");
    check(
        "($i:item) => { $i 1 }",
        "const A: u8 = 1;",
        "const A: u8 = 1; 1",
    );
    check(
        "($l:lifetime) => { $l: loop { break $l; } }",
        "'a",
        "'a: loop { break 'a; }",
    );
    check(
        "($m:meta) => { #[$m] f(); }",
        "cfg(unix)",
        "#[cfg(unix)] f();",
    );
    check(
        "($p:pat) => { match 1 { $p => 1 } }",
        "1 | 2",
        "match 1 { 1 | 2 => 1 }",
    );
    check(
        "($p:pat) => { match 1 { &$p => 1 } }",
        "1 | 2",
        "match 1 { &(1 | 2) => 1 }",
    );
    check(
        "($p:pat_param | $q:pat_param) => { let ($q, $p); }",
        "a | mut b",
        "let (mut b, a);",
    );
    check(
        "($p:path) => { $p(1) + $p { x: 1 }.x }",
        "a::B",
        "a::B(1) + a::B { x: 1 }.x",
    );
    check(
        "($($s:stmt);*) => { $($s)* }",
        "let a: u8 = 1; f(a); (a)",
        "let a: u8 = 1; f(a); (a)",
    );
    check(
        "($s:stmt) => { $s; }",
        "let Some(a) = b else { return }",
        "let Some(a) = b else { return };",
    );
    check(
        "($v:vis $n:ident) => { $v struct $n; }",
        "pub(crate) A",
        "pub(crate) struct A;",
    );
    check("($v:vis $n:ident) => { $v struct $n; }", "A", "struct A;");
    check("() => { $crate::f() }", "", "crate::f()");
}

#[test]
fn an_operator_or_a_lifetime_is_one_tree() {
    check(
        "($a:ident $op:tt $b:expr) => { $a $op $b }",
        "x <<= 1",
        "x <<= 1",
    );
    check("($t:tt) => { break $t }", "'a", "break 'a");
    check("(= >) => { 1 }; (=>) => { 2 }", "=>", "2");
    check("($t:tt) => { 1 &$t 2 }", "&", "1 & &2");
}

#[test]
fn repetitions() {
    let sums = "($k:expr; $([$($x:expr),* $(,)?])+) => { [$(0 $(+ $k * $x)*),+] }";
    check(
        sums,
        "k; [1, 2,] [] [3]",
        "[0 + k * 1 + k * 2, 0, 0 + k * 3]",
    );
    check_refused(sums, "k;");
    check(
        "($($a:ident)=>*) => { $($a)&&* }",
        "a => b => c",
        "a && b && c",
    );
    check("($a:expr $(, $b:expr)?) => { $a $(+ $b)? }", "1", "1");
    check_refused("($($a:tt)*) => { $a }", "1");
    let zip = "([$($a:tt)*] [$($b:tt)*]) => { [$($a * $b),*] }";
    check(zip, "[1 2] [3 4]", "[1 * 3, 2 * 4]");
    check_refused(zip, "[1 2] [3]");
}

#[test]
fn the_first_rule_that_matches_is_taken() {
    let kinds = "(x) => { 0 }; ($i:ident) => { 1 }; ($l:literal) => { 2 };
        ($e:expr) => { 3 }; ($($t:tt)*) => { 4 };";
    for (arguments, rule) in [
        ("x", "0"),
        ("y", "1"),
        ("-2", "2"),
        ("y + 1", "3"),
        ("@", "4"),
        ("let", "1"),
        ("", "4"),
    ] {
        check(kinds, arguments, rule);
    }
    // Once the expression has begun, rustc reports its error.
    check_refused(kinds, "y +");
    // The edition decides whether this is an expression.
    check_refused(kinds, "_");
}

#[test]
fn a_fragment_that_is_passed_on_is_opaque() {
    let inner = "(@ x) => { 0 }; (@ $i:ident) => { 1 }; (@ $e:expr) => { 2 };";
    check(&format!("{inner} ($e:expr) => {{ m!(@ $e) }}"), "x", "2");
    check(&format!("{inner} ($e:ident) => {{ m!(@ $e) }}"), "x", "0");
    let by_kind = "(@ $t:ty) => { 0 }; (@ $e:expr) => { 1 }; ($e:expr) => { m!(@ $e) }";
    check(by_kind, "x[0]", "1");
    check_refused(by_kind, "x");
}

#[test]
fn recursion() {
    let max = "($a:expr) => { $a }; ($a:expr $(, $b:expr)*) => { $a.max(m!($($b),*)) }";
    check(max, "a + 1, b, c", "(a + 1).max(b.max(c))");
}

#[test]
fn runaway_macros_are_refused() {
    check_refused("($($t:tt)*) => { m!($($t)* $($t)*) }", "x");
    check_refused("($t:tt) => { m!([$t]) }", "x");
    check_refused("($($($t:tt)*)* !) => {}", &"x ".repeat(60));
    check_refused("($()*) => {}", "");
}

#[test]
fn malformed_definitions_are_refused() {
    for text in [
        "()",
        "($a) => {}",
        "($a:what) => {}",
        "($($a:tt)) => {}",
        "() => { $ }",
        "() => {} () => {}",
    ] {
        assert!(rules(text).is_none(), "{text}");
    }
    check_refused("() => { $unbound }", "");
    check_refused("() => { 1 + }", "");
    check_refused("() => { macro_rules! inner { () => {} } }", "");
}

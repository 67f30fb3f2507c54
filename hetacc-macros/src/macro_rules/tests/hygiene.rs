//! Which names are renamed, and which are free.

use syn::spanned::Spanned;

use super::{Origin, check, check_refused, expand, rules};

#[track_caller]
fn check_free(definition: &str, arguments: &str, expected: &[&str]) {
    assert_eq!(
        Vec::from_iter(expand(definition, arguments).unwrap().free),
        expected
    );
}

#[test]
fn the_callers_names_are_untouched() {
    let swap = "($a:expr, $b:ident) => { let t = $a; $a = $b; $b = t; }";
    check(swap, "t[0], t", "let t__7 = t[0]; t[0] = t; t = t__7;");
    check(
        "($x:ident) => { let $x = 1; let x = $x + x; }",
        "x",
        "let x = 1; let x__7 = x + x;",
    );
}

#[test]
fn a_variable_is_renamed_only_in_its_scope() {
    for (body, expected) in [
        ("{ let t = t; t }; t", "{ let t__7 = t; t__7 }; t"),
        ("for t in t { t; } t", "for t__7 in t { t__7; } t"),
        ("(|t| t)(t)", "(|t__7| t__7)(t)"),
        (
            "if let Some(t) = t && t { t } else { t }",
            "if let Some(t__7) = t && t__7 { t__7 } else { t }",
        ),
        (
            "while let [t, ..] = t { t; } t",
            "while let [t__7, ..] = t { t__7; } t",
        ),
        (
            "match t { t @ 1 if t => t, None => t }",
            "match t { t__7 @ 1 if t__7 => t__7, None => t }",
        ),
        (
            "let Some(t) = t else { t }; t",
            "let Some(t__7) = t else { t }; t__7",
        ),
        (
            "fn f(t: u8) -> u8 { t } f(t)",
            "fn f(t__7: u8) -> u8 { t__7 } f(t)",
        ),
        (
            "let (A, r#type, raw) = B; A + r#type + &raw const raw",
            "let (A__7, r#type__7, raw__7) = B; A__7 + r#type__7 + &raw const raw__7",
        ),
    ] {
        check(&format!("() => {{ {body} }}"), "", expected);
    }
}

#[test]
fn fields_methods_and_types_keep_their_names() {
    check(
        "() => { #[allow(x)] let x: x = x::x;
            let S { x, ref y, z: w } = S { x, z }; x.x.x(\"{x}\") }",
        "",
        "#[allow(x)] let x__7: x = x::x;
            let S { x: x__7, y: ref y__7, z: w__7 } = S { x: x__7, z }; x__7.x.x(\"{x}\")",
    );
}

#[test]
fn labels() {
    check(
        "($b:block) => { 'a: for _ in R { $b; other!('a); continue 'a; } break 'a; }",
        "{ break 'a }",
        "'a__7: for _ in R { { break 'a }; other!('a__7); continue 'a__7; } break 'a;",
    );
}

#[test]
fn format_strings() {
    check(
        r#"($s:literal) => { let (x, w, a) = T;
            panic!("{x:0w$.p$x} {{x}} \u{a} {a}", a = x); panic!($s); }"#,
        r#""{x}""#,
        r#"let (x__7, w__7, a__7) = T;
            panic!("{x__7:0w__7$.p$x} {{x}} \u{a} {a}", a = x__7); panic!("{x}");"#,
    );
    check(
        r#"() => { let x = 1; assert_eq!("{x}", S { x }.f(|y| y), "{x}"); stringify!(x) }"#,
        "",
        r#"let x__7 = 1; assert_eq!("{x}", S { x: x__7 }.f(|y__7| y__7), "{x__7}"); stringify!(x)"#,
    );
}

#[test]
fn each_expansion_has_its_own_variables() {
    let nested = "(@ $e:expr) => { let t = 2; t * $e }; ($e:expr) => { let t = 1; m!(@ t + $e) }";
    check(
        nested,
        "t",
        "let t__7 = 1; { let t__8 = 2; t__8 * (t__7 + t) }",
    );
}

#[test]
fn a_renamed_word_still_matches_and_names_a_field() {
    let nested = "(@ x $f:ident) => { S { $f }.$f }; () => { let x = 1; m!(@ x x) }";
    check(nested, "", "let x__7 = 1; S { x: x__7 }.x");
}

#[test]
fn a_name_that_another_macro_might_bind_is_refused() {
    let each = "($e:expr) => { each!(i in 0..n, $e) }";
    check(each, "a[n]", "each!(i in 0..n, a[n])");
    check_refused(each, "a[i]");
}

#[test]
fn free_names() {
    check_free(
        "($e:expr) => { let t = f(n, N, p.x, a::b); t + $e }",
        "q",
        &["f", "n", "p"],
    );
    check_free(
        r#"() => { let t = 1; other!(t, u.v, w::x); panic!("{t} {y}", z = 1) }"#,
        "",
        &["u", "y"],
    );
}

#[test]
fn own_tokens_lie_at_the_call_and_the_callers_where_they_were() {
    let call = syn::parse_str("\n\n\nm!(\nx)").unwrap();
    for origin in [Origin::Local, Origin::Module] {
        let expansion = rules("($e:expr) => { n + $e }")
            .unwrap()
            .expand(&call, origin, 0)
            .unwrap();
        let [syn::Stmt::Expr(syn::Expr::Binary(sum), None)] = &expansion.statements[..] else {
            panic!("the expansion is one sum");
        };
        assert_eq!(
            [&sum.left, &sum.right].map(|operand| operand.span().start().line),
            [4, 5]
        );
    }
}

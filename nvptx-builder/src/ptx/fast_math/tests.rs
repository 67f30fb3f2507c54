use super::rewrite;
use crate::ptx::code::code as parse;

/// The instructions that `code`'s lines become.
fn rewritten(code: &[&str]) -> Vec<String> {
    let mut body = parse(&code.join("\n"));
    rewrite(&mut body);
    let text = String::from_iter(body.iter().map(|statement| format!("{statement}\n")));
    let lines = text.lines().map(str::trim);
    let code = lines.filter(|line| !line.starts_with('.'));
    code.map(String::from).collect()
}

fn count(code: &[&str], opcode: &str) -> usize {
    let lines = rewritten(code).into_iter();
    lines.filter(|line| line.starts_with(opcode)).count()
}

#[test]
fn a_difference_negates_the_right_operand() {
    let product = "mul.rn.f64 %p, %a, %b;";
    assert_eq!(
        rewritten(&[product, "sub.rn.f64 %d, %p, %c;"]),
        [
            "mov.f64 %f64_0, %a;",
            "mov.f64 %f64_1, %b;",
            "neg.f64 %f64_2, %c;",
            "fma.rn.f64 %d, %f64_0, %f64_1, %f64_2;",
        ]
    );
    assert_eq!(
        rewritten(&[product, "sub.rn.f64 %d, %c, %p;"]),
        [
            "neg.f64 %f64_0, %a;",
            "mov.f64 %f64_1, %b;",
            "mov.f64 %f64_2, %c;",
            "fma.rn.f64 %d, %f64_0, %f64_1, %f64_2;",
        ]
    );
}

#[test]
fn a_product_with_another_use_stays_rounded() {
    let product = "mul.rn.f32 %p, %a, %b;";
    let sum = "add.rn.f32 %d, %p, %c;";
    assert_eq!(count(&[product, sum], "fma"), 1);
    for other in ["st.global.v2.b32 [%o], {%c, %p};", "mov.b32 %p, %c;"] {
        assert_eq!(rewritten(&[product, other, sum]), [product, other, sum]);
    }
    assert_eq!(count(&[product, "add.rn.f32 %d, %p, %p;"], "fma"), 0);
}

#[test]
fn a_power_of_a_root_is_inverted_once() {
    let code = [
        "sqrt.rn.f32 %r, %s;",
        "mul.rn.f32 %c, %s, %r;",
        "div.rn.f32 %d, %m, %c;",
    ];
    assert_eq!(
        rewritten(&code)[2..],
        [
            "rsqrt.approx.ftz.f32 %f32_0, %s;",
            "mul.rn.f32 %f32_1, %m, %f32_0;",
            "mul.rn.f32 %f32_2, %f32_1, %f32_0;",
            "mul.rn.f32 %d, %f32_2, %f32_0;",
        ]
    );
}

#[test]
fn a_root_is_forgotten_where_its_base_may_change() {
    let root = "sqrt.rn.f32 %r, %s;";
    let division = "div.rn.f32 %d, %m, %r;";
    assert_eq!(count(&[root, division], "rsqrt"), 1);
    for between in [
        "mov.b32 %s, %m;",
        "mov.b32 %r, %m;",
        "ld.global.v2.b32 {%x, %s}, [%o];",
        "$L__BB0_1:",
    ] {
        assert_eq!(count(&[root, between, division], "rsqrt"), 0, "{between}");
    }
    assert_eq!(count(&["sqrt.rn.f32 %r, %r;", division], "rsqrt"), 0);
}

#[test]
fn assembly_and_f64_division_stay_exact() {
    let code = [
        "// begin inline asm",
        "div.rn.f32 %d, %a, %b;",
        "// end inline asm",
        "sqrt.rn.f64 %r, %s;",
        "div.rn.f64 %q, %m, %r;",
    ];
    assert_eq!(rewritten(&code), code);
}

//! Text becomes the tree that it means, and that tree prints as text with the same meaning.

use hetacc_ptx::{Item, Module, Operand, Statement, for_each_instruction, statements};

const MODULE: &str = r#"// A comment { with a brace
.version 7.0
.target sm_70, debug
.address_size 64
.extern .func (.param .b32 result) elsewhere(.param .b64 x) .noreturn;
.global .align 1 .b8 text[3] = {104, 105};
.visible .global .align 8 .u64 table[] = {generic(text)+1, 0xFF00(elsewhere), -1};
.visible .entry kernel(
    .param .align 16 .b8 frame[24], /* the sizes */
    .param .u64 .ptr .global .align 8 array
)
.maxntid 256, 1, 1
{
    .reg .b32 %r<4>, spare;
    .loc 1 7 3, function_name $L__info0, inlined_at 1 2 3
    shape : .callprototype (.param .b32 _) _ (.param .b64 _);
    jumps: .branchtargets
        first,
        last;
first:
    // begin inline asm
    // a mark
    { .reg .pred p; shfl.sync.bfly.b32 %r1|p, %r2, 1, 31, -1; @!p exit; }
    // end inline asm
    .pragma "nounroll";
    ld.v2.b32 {%r1, _}, [%rd1+-8]; // dropped
    call (retval0), %rd6, (param0), shape;
last:
    // begin inline asm
    ret;
    // end inline asm
}
.file 1 "C:\\src" "a.rs"
.section .debug_info { .b8 1 // }
}
$L__sec_end0:
"#;

fn body(module: &Module) -> &[Statement] {
    match module.items.last() {
        Some(Item::Function(function)) => function.body.as_ref().unwrap(),
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_module_survives_printing() {
    let module: Module = MODULE.parse().unwrap();
    assert_eq!(module.to_string().parse(), Ok(module.clone()));
    let names = Vec::from_iter(module.items.iter().map(Item::name));
    assert_eq!(names, ["elsewhere", "text", "table", "kernel"]);
    assert_eq!(module.files[&1], "a.rs");
    let mut code = Vec::new();
    for_each_instruction(body(&module), &mut |it| code.push(it.to_string()));
    let expected = [
        "shfl.sync.bfly.b32 %r1|p, %r2, 1, 31, -1;",
        "@!p exit;",
        "ld.v2.b32 {%r1, _}, [%rd1+-8];",
        "call (retval0), %rd6, (param0), shape;",
        "ret;",
    ];
    assert_eq!(code, expected);
}

#[test]
fn only_inline_assembly_keeps_its_comments() {
    let module: Module = MODULE.parse().unwrap();
    let is_assembly = |statement: &&Statement| matches!(statement, Statement::Assembly(_));
    assert_eq!(body(&module).iter().filter(is_assembly).count(), 2);
    let text = module.to_string();
    assert!(text.contains("// a mark") && !text.contains("dropped"));
}

#[test]
fn other_line_ends_and_a_byte_order_mark_change_nothing() {
    let saved = format!("\u{feff}{}", MODULE.replace('\n', "\r\n"));
    assert_eq!(saved.parse::<Module>(), MODULE.parse());
}

#[test]
fn variables_have_their_sizes() {
    let module: Module = MODULE.parse().unwrap();
    let layouts = module.items.iter().flat_map(|item| match item {
        Item::Variable(variable) => std::slice::from_ref(variable),
        Item::Function(function) => &function.signature.parameters,
    });
    let layouts = Vec::from_iter(layouts.map(|it| (it.bytes(), it.alignment())));
    assert_eq!(layouts, [(8, 8), (3, 1), (24, 8), (24, 16), (8, 8)]);
}

#[test]
fn each_form_of_number_has_its_value() {
    let code = "op 10, -10, 0x1F, 017, 0b11, 7U, 18446744073709551615, 0f3F800000, -1.5;";
    let code = statements(code).unwrap();
    let mut expected = Vec::from([10, -10, 31, 15, 3, 7, -1].map(Operand::Integer));
    expected.push(Operand::Single(1f32.to_bits()));
    expected.push(Operand::Double((-1.5f64).to_bits()));
    assert_eq!(code[0].unguarded(), Some(("op", &expected[..])));
}

#[test]
fn an_error_names_its_line() {
    for (from, to, line) in [
        (".version", "} .version", 2),
        (".b8 text", ".b7 text", 6),
        ("[%rd1+-8]", "[%rd1+é]", 26),
        ("@!p exit; }", "@!p exit;", 33),
    ] {
        let error = MODULE.replace(from, to).parse::<Module>().unwrap_err();
        assert_eq!(error.line, line, "{error}");
    }
    for end in (0..MODULE.find("\n}\n").unwrap()).skip(MODULE.find(".entry").unwrap()) {
        assert!(MODULE[..end].parse::<Module>().is_err(), "{end}");
    }
}

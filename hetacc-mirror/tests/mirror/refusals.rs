//! A refusal names the user's line and the cause, and harms no other request.

use crate::project::{Project, assert_refused, assert_stores};

#[test]
fn each_cause_is_reported_at_the_users_line() {
    let main = r#"use hetacc::offload;
fn outer(x: u32) -> u32 { middle(x) + 1 }
fn middle(x: u32) -> u32 { innermost(x) + 1 }
fn innermost(x: u32) -> u32 {
    let scratch = vec![x; x as usize];
    std::hint::black_box(scratch)[0]
}
fn logged(x: u32) -> u32 {
    println!("{x}");
    x
}
fn fibonacci(n: u32) -> u32 { if n < 2 { n } else { fibonacci(n - 1) + fibonacci(n - 2) } }
unsafe extern "C" { safe fn rand() -> u32; }
#[offload] fn allocates() {
    outer(x)
}
#[offload] fn prints() {
    logged(x)
}
#[offload] fn recurses() { fibonacci(x) }
#[offload] fn foreign() { rand() }
#[offload] fn steps() { fine(); 0 }
#[offload] fn direct() { println!("{x}"); x }
#[offload] fn fine() { 12345 }
"#;
    let [allocates, prints, recurses, foreign, steps, direct, fine] =
        Project::new(main).outcomes([
            "allocates",
            "prints",
            "recurses",
            "foreign",
            "steps",
            "direct",
            "fine",
        ]);
    let allocation = assert_refused(&allocates, 5, "no heap");
    assert_eq!(
        (allocation.file.as_str(), allocation.called_from),
        ("src/main.rs", Some((15, 5)))
    );
    let printing = assert_refused(
        &prints,
        9,
        "in `logged`, `println!` needs an operating system",
    );
    assert_eq!((printing.column, printing.called_from), (5, Some((18, 5))));
    assert_refused(&recurses, 20, "fibonacci` is recursive");
    assert_refused(&foreign, 21, "`rand` is not defined");
    assert!(
        assert_refused(&steps, 22, "calls a marked function")
            .help
            .as_ref()
            .unwrap()
            .contains("data")
    );
    assert_eq!(assert_refused(&direct, 23, "`println!`").column, 26);
    assert_stores(&fine, 12345);
}

#[test]
fn a_failure_of_llvm_is_traced_to_its_request() {
    let main = "
#[hetacc::offload] fn fine() { 777 }
#[hetacc::offload] fn wide() { (f32::from_bits(x) as u128 >> 70) as u32 }";
    let [fine, wide] = Project::new(main).outcomes(["fine", "wide"]);
    assert_stores(&fine, 777);
    // A later LLVM may learn this conversion.
    if wide.is_err() {
        assert_refused(&wide, 3, "LLVM");
    }
}

#[test]
fn an_error_in_a_generic_instance_is_its_requests() {
    let main = "
#[hetacc::offload] fn fine() { 555 }
#[hetacc::offload] fn large() { small::<9>() }
fn small<const N: u32>() -> u32 { const { assert!(N < 4, \"too large\") }; N }";
    let [fine, large] = Project::new(main).outcomes(["fine", "large"]);
    assert_stores(&fine, 555);
    assert_refused(&large, 4, "too large");
}

//! What must not compile, with the exact words. `TRYBUILD=overwrite` records them anew.

#[test]
fn errors_point_at_the_users_token_with_cause_and_fix() {
    let cases = trybuild::TestCases::new();
    // With a passing case trybuild runs `cargo build`. The device compiler skips `cargo check`.
    cases.pass("tests/compile_errors/accepted/*.rs");
    cases.compile_fail("tests/compile_errors/*.rs");
}

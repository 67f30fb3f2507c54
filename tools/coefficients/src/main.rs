//! Derives the constants and polynomials of the device math, and writes them into
//! `hetacc-kernels`.

mod catalog;
mod number;
mod remez;
mod source;

const OUTPUT: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../../hetacc-kernels/src/math/constants.rs"
);

fn main() -> std::io::Result<()> {
    std::fs::write(OUTPUT, source::generate())
}

#[test]
#[cfg_attr(debug_assertions, ignore = "slow without --release")]
fn the_generated_file_is_current() {
    let written = std::fs::read_to_string(OUTPUT).unwrap();
    assert!(
        written.lines().eq(source::generate().lines()),
        "run `cargo run -p hetacc-coefficients`"
    );
}

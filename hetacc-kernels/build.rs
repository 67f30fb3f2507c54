//! Some of this package is compiled for the device alone, so cargo would miss an edit to it.

fn main() {
    println!("cargo::rerun-if-changed=device");
    println!("cargo::rerun-if-changed=src/gpu");
}

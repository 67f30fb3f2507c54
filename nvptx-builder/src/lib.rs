//! Compiles Rust source to self-contained PTX with nothing but rustc.

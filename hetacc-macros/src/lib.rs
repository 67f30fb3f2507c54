//! The `#[offload]` attribute of hetacc.

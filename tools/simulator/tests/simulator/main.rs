//! The simulator on small texts of PTX: what it computes, and what it finds.

mod control;
mod instructions;
mod memory;
mod races;
mod rig;
mod streams;

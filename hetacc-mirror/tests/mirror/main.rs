//! Compiles small crates for the device, with a stand-in for the macro and for the device library.

mod caching;
mod dependencies;
mod host;
mod index;
mod layout;
mod meaning;
mod project;
mod refusals;

//! `cargo hetacc`: checks a machine, and explains, profiles and verifies a program's loops.

mod arguments;
mod cargo;
mod doctor;
mod explain;
mod profile;
mod verify;

use arguments::Arguments;
use nvptx_builder::{Builder, Compiler, fetch_rust_src, named_rust_src};
use std::io::{self, Write};
use std::process::ExitCode;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const USAGE: &str = "\
usage: cargo hetacc COMMAND

  doctor       check the toolchain, the driver and the devices, and measure their links
  setup        fetch and build what the toolchain lacks
  explain      say for each loop what runs in parallel, what is copied and what is checked
    --function NAME   only for that function's loops
    --ptx             with the kernels
  profile      run a program, and write a page on where its time went
    --output PATH     the page (default: hetacc-profile.html)
    --program PATH    a program that is built already
  verify       run a program with each loop also run serially, and name the first difference
    --tolerance X     how far floats may differ, relative to their size (default: 1e-4)
    --absolute X      how far they may differ in any case, as a sum that cancels does (default: 0)

The last three pass other options, such as `--example NAME`, to `cargo build`, with `--release`
unless they name a `--profile`. What follows `--` goes to the program.";

fn main() -> ExitCode {
    dispatch().unwrap_or_else(|error| {
        let cause = error.downcast_ref::<io::Error>().map(io::Error::kind);
        if cause != Some(io::ErrorKind::BrokenPipe) {
            eprintln!("error: {error}");
        }
        ExitCode::FAILURE
    })
}

fn dispatch() -> Result<ExitCode> {
    // Cargo passes the subcommand's name first.
    let mut words = std::env::args_os().skip(1).peekable();
    words.next_if(|word| word == "hetacc");
    let command = words.next().unwrap_or("help".into());
    let arguments = Arguments::new(words);
    let say = |text| Ok(writeln!(io::stdout(), "{text}").map(|()| ExitCode::SUCCESS)?);
    match &*command.to_string_lossy() {
        _ if arguments.asks_for_help() => say(USAGE),
        "help" | "--help" | "-h" => say(USAGE),
        "--version" | "-V" => say(concat!("cargo-hetacc ", env!("CARGO_PKG_VERSION"))),
        "doctor" => arguments.expect_none().and_then(|()| doctor::run()),
        "setup" => arguments.expect_none().and_then(|()| setup()),
        "explain" => explain::run(arguments),
        "profile" => profile::run(arguments),
        "verify" => verify::run(arguments),
        other => Err(format!("`{other}` is not a command\n\n{USAGE}").into()),
    }
}

fn setup() -> Result<ExitCode> {
    let compiler = Compiler::of_environment()?;
    let named = named_rust_src();
    if fetch_rust_src(&compiler, named.as_deref())?.is_some() {
        eprintln!("Compiling `core` for the GPU, unless that is in the cache.");
    }
    Builder::new(compiler, named.as_deref())?;
    eprintln!("The toolchain is ready. `cargo hetacc doctor` checks the driver and the devices.");
    Ok(ExitCode::SUCCESS)
}

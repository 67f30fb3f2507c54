//! `cargo hetacc doctor`: what this machine has, and what fixes each thing that it lacks.

use crate::Result;
use hetacc_runtime::{Device, tools};
use nvptx_builder::{Compiler, find_rust_src, named_rust_src};
use std::io::{Write, stdout};
use std::process::ExitCode;

const OLDEST_RUST: &str = env!("CARGO_PKG_RUST_VERSION");

#[derive(Default)]
struct Findings {
    text: String,
    problems: usize,
}

impl Findings {
    fn fine(&mut self, what: impl AsRef<str>) {
        self.text += &format!("ok       {}\n", what.as_ref());
    }

    fn problem(&mut self, what: impl std::fmt::Display, fix: impl AsRef<str>) {
        self.text += &format!("PROBLEM  {what}\n         fix: {}\n", fix.as_ref());
        self.problems += 1;
    }
}

pub(crate) fn run() -> Result<ExitCode> {
    let mut findings = Findings::default();
    check_toolchain(&mut findings);
    let devices = check_devices(&mut findings);
    write!(stdout(), "{}", findings.text)?;
    if devices.len() > 1 {
        write!(stdout(), "\n{}", peer_table(&devices))?;
    }
    Ok(ExitCode::from(u8::from(findings.problems != 0)))
}

fn check_toolchain(findings: &mut Findings) {
    let compiler = match Compiler::of_environment() {
        Ok(compiler) => compiler,
        Err(error) => return findings.problem(error, "rustup default stable"),
    };
    let release = compiler.version_field("release");
    let numbers = |text: &str| {
        Vec::from_iter(
            text.split('.')
                .take(2)
                .map(|number| number.parse::<u32>().ok()),
        )
    };
    match numbers(release) >= numbers(OLDEST_RUST) {
        true => findings.fine(format!("rustc {release}")),
        false => findings.problem(
            format!("rustc {release} is older than {OLDEST_RUST}"),
            "rustup update",
        ),
    }
    let named = named_rust_src();
    match find_rust_src(&compiler, named.as_deref()) {
        Ok(Some(library)) => findings.fine(format!("rust-src in {}", library.display())),
        Ok(None) => findings.fine("the GPU's target is installed"),
        Err(_) if let Some(named) = named => findings.problem(
            format!(
                "HETACC_RUST_SRC is {}, which is not the `library` of rust-src",
                named.display()
            ),
            "unset HETACC_RUST_SRC",
        ),
        Err(_) => findings.problem("without rust-src, loops run serially", "cargo hetacc setup"),
    }
    match compiler.cache().scratch() {
        Ok(_) => findings.fine(format!("cache in {}", compiler.cache().root().display())),
        Err(error) => findings.problem(error, "export HETACC_CACHE_DIR=\"$(mktemp -d)\""),
    }
}

/// Returns those that can be measured: of every GPU, and of the devices in `HETACC_DEVICE`.
fn check_devices(findings: &mut Findings) -> Vec<Device> {
    let chosen = std::env::var_os("HETACC_DEVICE").filter(|text| !text.is_empty());
    let chosen = chosen.map_or(Ok(Device::GPU), |text| text.to_string_lossy().parse());
    let chosen = chosen.unwrap_or_else(|error| {
        findings.problem(format!("HETACC_DEVICE: {error}"), "unset HETACC_DEVICE");
        Device::GPU
    });
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    findings.fine(format!("cpu: {threads} threads"));
    let mut devices = Device::ALL.members();
    let asked = if chosen == Device::ALL {
        vec![Device::GPU]
    } else {
        chosen.members()
    };
    for member in asked {
        if ![Device::CPU, Device::SERIAL].contains(&member) && !devices.contains(&member) {
            devices.push(member);
        }
    }
    devices.retain(|device| {
        if is_simulated(device) {
            findings.fine(format!(
                "simulated-{device}: hetacc's simulator, which is no GPU and is not timed"
            ));
            return false;
        }
        let facts = tools::facts(device);
        match &facts {
            Ok(facts) => findings.fine(describe(device, facts)),
            Err(cause) => findings.problem(format!("{device}: {cause}"), fix(cause)),
        }
        facts.is_ok()
    });
    devices
}

fn is_simulated(device: &Device) -> bool {
    device.to_string().starts_with("gpu") && device.is_available() && tools::gpus_are_simulated()
}

fn describe(device: &Device, facts: &tools::Facts) -> String {
    let free = match facts.free_bytes {
        usize::MAX => String::new(),
        bytes => format!(", {:.1} GiB free", bytes as f64 / f64::from(1 << 30)),
    };
    let bandwidth = facts
        .bandwidth
        .map(|bytes| format!(", memory of {:.0} GB/s", bytes as f64 / 1e9));
    let [up, down] = facts.link.map(|speed| speed / 1e9);
    format!(
        "{device}: {}{free}{}\n         link to the host: {up:.1} GB/s up, {down:.1} GB/s down, latency {:.0} µs",
        facts.model,
        bandwidth.unwrap_or_default(),
        facts.latency * 1e6
    )
}

fn fix(cause: &str) -> &'static str {
    const DRIVER: &str = "install NVIDIA's current driver: `sudo apt-get install nvidia-driver` on Debian, or \
                          `sudo ubuntu-drivers install`. Give a container `--gpus all`";
    match cause {
        _ if cause.contains("NVIDIA driver") || cause.contains("the driver has CUDA") => DRIVER,
        _ if cause.contains("compute capability") => {
            "choose a newer GPU in HETACC_DEVICE, or `export HETACC_DEVICE=cpu`"
        }
        _ if std::env::var_os("CUDA_VISIBLE_DEVICES").is_some() => "unset CUDA_VISIBLE_DEVICES",
        _ if cause.contains("there is no GPU") => "unset HETACC_DEVICE",
        _ => "run `nvidia-smi`, which shows the GPUs that the driver sees, and what is using them",
    }
}

fn peer_table(devices: &[Device]) -> String {
    let row = |first: String, cells: &mut dyn Iterator<Item = String>| {
        format!(
            "{first:12}{}\n",
            String::from_iter(cells.map(|cell| format!("{cell:>22}")))
        )
    };
    let cell = |to: &Device, from: &Device| {
        let route = if to.has_peer_access_to(from) {
            "direct"
        } else {
            "by host"
        };
        match (to != from).then(|| tools::speed_between(to, from)) {
            None => String::from("-"),
            Some(Ok(speed)) => format!("{route}, {:.1} GB/s", speed / 1e9),
            Some(Err(cause)) => cause,
        }
    };
    let rows = devices.iter().map(|to| {
        row(
            to.to_string(),
            &mut devices.iter().map(|from| cell(to, from)),
        )
    });
    row(
        String::from("to \\ from"),
        &mut devices.iter().map(Device::to_string),
    ) + &String::from_iter(rows)
}

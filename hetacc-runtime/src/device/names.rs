//! Devices as text.

use super::group::List;
use super::{Device, Kind, Options};
use crate::context::DeviceId;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;

impl fmt::Display for Device {
    /// Without a halo's width or a count of chunks.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = |member: &Option<DeviceId>| member.map_or(String::from("cpu"), DeviceId::name);
        formatter.pad(&match self.0.kind {
            Kind::Serial => String::from("serial"),
            Kind::Cpu => name(&None),
            Kind::One(DeviceId::FIRST_GPU) => String::from("gpu"),
            Kind::One(DeviceId::Emulated(0)) => String::from("emulated"),
            Kind::One(id) => id.name(),
            Kind::Auto(DeviceId::FIRST_GPU) => String::from("auto"),
            Kind::Auto(id) => format!("auto:{}", id.name()),
            Kind::All => String::from("all"),
            Kind::Several(list) => Vec::from_iter(list.members.iter().map(name)).join(","),
        })
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Device({self}")?;
        let Options { halo, chunks } = self.0.options;
        for (name, value) in [("halo", halo), ("chunks", chunks)] {
            if value != 0 {
                write!(formatter, ", {name}: {value}")?;
            }
        }
        formatter.write_str(")")
    }
}

impl Hash for Device {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.to_string().hash(hasher);
    }
}

impl FromStr for Device {
    type Err = ParseDeviceError;

    fn from_str(text: &str) -> Result<Device, ParseDeviceError> {
        let refuse = |flaw| ParseDeviceError {
            text: text.to_owned(),
            flaw,
        };
        let kind = match text.trim() {
            "serial" => Kind::Serial,
            "all" => Kind::All,
            "auto" => Kind::Auto(DeviceId::FIRST_GPU),
            other => match (
                other.strip_prefix("auto:"),
                &members(other.strip_prefix("auto:").unwrap_or(other)).map_err(refuse)?[..],
            ) {
                (Some(_), &[Some(id)]) => Kind::Auto(id),
                (Some(_), _) => return Err(refuse(Flaw::Unknown)),
                (None, [only]) => only.map_or(Kind::Cpu, Kind::One),
                (None, several) => Kind::Several(List::of(several)),
            },
        };
        Ok(Device::of(kind))
    }
}

/// `None` is the CPU.
fn members(list: &str) -> Result<Vec<Option<DeviceId>>, Flaw> {
    let mut members = Vec::new();
    for word in list.split(',').map(str::trim) {
        let member = match word {
            "cpu" => None,
            _ => Some(id(word, |id| !members.contains(&Some(id)))?),
        };
        if members.contains(&member) {
            return Err(Flaw::Repeated);
        }
        members.push(member);
    }
    Ok(members)
}

/// A number that the word leaves out is the lowest that is free.
fn id(word: &str, is_free: impl Fn(DeviceId) -> bool) -> Result<DeviceId, Flaw> {
    let number = |digits: &str| match digits.parse() {
        _ if digits.is_empty() || !digits.bytes().all(|digit| digit.is_ascii_digit()) => {
            Err(Flaw::Unknown)
        }
        Ok(number) if number < DeviceId::MOST => Ok(number),
        _ => Err(Flaw::TooMany),
    };
    let lowest = |id: &dyn Fn(u8) -> DeviceId| {
        (0..DeviceId::MOST)
            .map(id)
            .find(|&id| is_free(id))
            .ok_or(Flaw::TooMany)
    };
    match word.strip_prefix("emulated") {
        Some("") => return lowest(&DeviceId::Emulated),
        Some(digits) => return number(digits).map(DeviceId::Emulated),
        None => {}
    }
    let digits = if word == "gpu" {
        "0"
    } else {
        word.strip_prefix("gpu").unwrap_or(word)
    };
    let (gpu, logical) = digits
        .split_once('.')
        .map_or((digits, None), |(gpu, logical)| (gpu, Some(logical)));
    let gpu = number(gpu)?;
    let on_it = |logical| DeviceId::Gpu {
        number: gpu,
        logical,
    };
    logical.map_or_else(|| lowest(&on_it), |logical| number(logical).map(on_it))
}

/// The text names no [`Device`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseDeviceError {
    text: String,
    flaw: Flaw,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Flaw {
    Unknown,
    Repeated,
    TooMany,
}

impl fmt::Display for ParseDeviceError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = &self.text;
        match self.flaw {
            Flaw::Unknown => write!(formatter, "`{text}` is not a device"),
            Flaw::Repeated => write!(formatter, "`{text}` has one device twice"),
            Flaw::TooMany => write!(
                formatter,
                "`{text}` has a device beyond number {}",
                DeviceId::MOST - 1
            ),
        }?;
        formatter.write_str(
            "; use `gpu`, `cpu`, `serial`, `emulated`, `auto`, `all`, a GPU's number, or a list to \
             split over, such as `0,1`, `0,0`, `emulated,emulated` or `0,cpu`",
        )
    }
}

impl std::error::Error for ParseDeviceError {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_has_one_name_that_parses_to_the_same() {
        let spellings = [
            (" gpu ", "gpu"),
            ("0", "gpu"),
            ("1", "gpu1"),
            ("cpu", "cpu"),
            ("serial", "serial"),
            ("all", "all"),
            ("auto", "auto"),
            ("auto:emulated", "auto:emulated0"),
            ("emulated0", "emulated"),
            ("0,1", "gpu0,gpu1"),
            ("0, 0,gpu", "gpu0,gpu0.1,gpu0.2"),
            ("0,cpu", "gpu0,cpu"),
            (
                "emulated1,emulated,emulated",
                "emulated1,emulated0,emulated2",
            ),
        ];
        for (spelling, name) in spellings {
            let device: Device = spelling.parse().unwrap();
            assert_eq!(
                (device.to_string(), name.parse()),
                (name.into(), Ok(device))
            );
        }
        assert_eq!("0".parse(), Ok(Device::GPU));
    }

    #[test]
    fn anything_else_is_refused() {
        let flaw = |text: &str| text.parse::<Device>().unwrap_err().flaw;
        for text in [
            "",
            "tpu",
            "0,",
            ",",
            "-1",
            "+1",
            "0.",
            "0,serial",
            "0,all",
            "auto,0",
            "auto:",
            "auto:cpu",
            "auto:0,1",
            "auto:auto:0",
            "GPU",
        ] {
            assert_eq!(flaw(text), Flaw::Unknown, "{text}");
        }
        assert_eq!(
            ["cpu,cpu", "0,0.0", "emulated,emulated0"].map(flaw),
            [Flaw::Repeated; 3]
        );
        assert_eq!(
            ["32", "99999", &["0"; 33].join(",")].map(flaw),
            [Flaw::TooMany; 3]
        );
    }
}

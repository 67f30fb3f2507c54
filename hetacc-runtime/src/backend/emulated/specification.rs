//! What the environment makes of each emulated device.

use crate::settings;

pub(super) struct Specification {
    pub(super) capacity: usize,
    /// In iterations a second. `None` is as fast as the host can.
    pub(super) speed: Option<f64>,
    /// The devices that it has a link from. `None` is all.
    pub(super) sources: Option<Vec<u8>>,
    /// Which of its copies and launches fails, counted from 1.
    pub(super) fault: Option<u64>,
    /// Which of its requests it has no memory for, counted from 1.
    pub(super) refusal: Option<u64>,
    pub(super) can_pin: bool,
    /// The most iterations that one launch may have.
    pub(super) watchdog: Option<u64>,
}

impl Specification {
    pub(super) fn from_environment(number: u8) -> Specification {
        let capacities = settings::list(
            "HETACC_EMULATED_MEMORY",
            settings::BYTES,
            settings::parse_bytes,
        );
        let speeds = settings::list(
            "HETACC_EMULATED_SPEED",
            "a positive number of million iterations a second",
            |text| {
                text.parse()
                    .ok()
                    .filter(|speed| (1e-6..1e12).contains(speed))
            },
        );
        let links = settings::list(
            "HETACC_EMULATED_LINKS",
            "a link such as `0>1`, or `0-1` for both ways",
            parse_link,
        );
        let sources = |links: Vec<[(u8, u8); 2]>| {
            let links = links.into_iter().flatten().filter(|&(_, to)| to == number);
            links.map(|(from, _)| from).collect()
        };
        Specification {
            capacity: for_device(capacities, number).unwrap_or(usize::MAX),
            speed: for_device(speeds, number).map(|millions: f64| millions * 1e6),
            sources: links.map(sources),
            fault: operation("HETACC_EMULATED_FAULT", number),
            refusal: operation("HETACC_EMULATED_REFUSAL", number),
            can_pin: settings::switch("HETACC_EMULATED_PINNING").unwrap_or(true),
            watchdog: settings::value(
                "HETACC_EMULATED_WATCHDOG",
                "a number of iterations",
                |text| text.parse().ok(),
            ),
        }
    }
}

/// The one that the variable names for this device.
fn operation(variable: &str, number: u8) -> Option<u64> {
    let pairs = settings::list(
        variable,
        "a device and one of its operations, such as `1:3`",
        |text| pair::<u64>(text, ':').filter(|&(_, operation)| operation != 0),
    );
    (pairs?.into_iter()).find_map(|(device, operation)| (device == number).then_some(operation))
}

/// The last value serves all further devices.
fn for_device<T>(values: Option<Vec<T>>, number: u8) -> Option<T> {
    values?
        .into_iter()
        .take(usize::from(number) + 1)
        .next_back()
}

fn pair<T: std::str::FromStr>(text: &str, separator: char) -> Option<(u8, T)> {
    let (first, second) = text.split_once(separator)?;
    Some((first.trim().parse().ok()?, second.trim().parse().ok()?))
}

fn parse_link(text: &str) -> Option<[(u8, u8); 2]> {
    let both_ways = || pair(text, '-').map(|(a, b)| [(a, b), (b, a)]);
    pair(text, '>').map(|link| [link; 2]).or_else(both_ways)
}

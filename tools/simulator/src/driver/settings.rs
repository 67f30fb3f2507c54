//! What the simulated machine has.

use hetacc_settings::{BYTES, Mistake, parse_bytes, try_value};

/// The simulated machine.
#[derive(Clone, Debug)]
pub struct Settings {
    /// For each device, the group of peers that it is in.
    pub groups: Vec<usize>,
    /// The memory of each.
    pub bytes: usize,
    /// Chooses the order of streams, blocks and warps.
    pub seed: u64,
}

impl Default for Settings {
    /// Two peers, and a device that has none.
    fn default() -> Settings {
        Settings {
            groups: vec![0, 0, 1],
            bytes: 2 << 30,
            seed: 0,
        }
    }
}

/// `2,1` is the default's groups.
fn parse_groups(text: &str) -> Option<Vec<usize>> {
    let mut groups = Vec::new();
    for (group, size) in text.split(',').enumerate() {
        groups.extend(vec![group; size.trim().parse::<u8>().ok()?.into()]);
    }
    Some(groups)
}

impl Settings {
    pub(crate) fn from_environment() -> Result<Settings, Mistake> {
        let default = Settings::default();
        let sizes = "the sizes of groups of peers, each up to 255, such as `2,1`";
        let mut groups =
            try_value("HETACC_SIMULATED_GPUS", sizes, parse_groups)?.unwrap_or(default.groups);
        if let Some(visible) = std::env::var_os("CUDA_VISIBLE_DEVICES") {
            // As with NVIDIA's driver, the list ends at the first entry that is no device.
            let device = |word: &str| groups.get(word.trim().parse::<usize>().ok()?).copied();
            groups = visible
                .to_string_lossy()
                .split(',')
                .map_while(device)
                .collect();
        }
        let seed = try_value(
            "HETACC_SIMULATED_SEED",
            "a whole number of 64 bits with no sign",
            |text| text.parse().ok(),
        )?;
        Ok(Settings {
            groups,
            bytes: try_value("HETACC_SIMULATED_MEMORY", BYTES, parse_bytes)?
                .unwrap_or(default.bytes),
            seed: seed.unwrap_or(default.seed),
        })
    }
}

//! What would most likely make the program faster. Code is between backticks.

use super::analysis::{Analysis, Loop};
use super::html::{bytes, count, percent, seconds};

/// Something that happens this often is a habit of the program's.
const OFTEN: u64 = 10;
/// A kernel that is shorter is mostly its launch.
const SHORT_KERNEL: f64 = 10e-6;

pub(super) struct Advice {
    pub(super) finding: String,
    pub(super) remedy: &'static str,
}

pub(super) fn advise(analysis: &Analysis) -> Vec<Advice> {
    let mut all = Vec::new();
    let mut add = |finding, remedy| all.push(Advice { finding, remedy });
    let downloads = analysis.arrays.iter().flat_map(|array| {
        array
            .downloads
            .iter()
            .map(move |download| (array, download))
    });
    let mut downloads = Vec::from_iter(downloads.filter(|(_, download)| download.count >= OFTEN));
    downloads.sort_by_key(|(_, download)| std::cmp::Reverse(download.bytes));
    for (array, download) in downloads {
        let is_a_loops = analysis
            .loops
            .iter()
            .any(|row| row.about.place == download.place && row.about.devices != ["cpu"]);
        add(
            format!(
                "`{}` came back {} times because of {}, {} in all.",
                array.name,
                count(download.count),
                download.place,
                bytes(download.bytes)
            ),
            match is_a_loops {
                true => {
                    "A slice comes back from each call. If the next loop needs it, keep it in an `Array`."
                }
                false => {
                    "If that line only needs a total or a few elements, mark it as a loop, or read just those, or less often."
                }
            },
        );
    }
    for Loop {
        about,
        time,
        copy_time,
        serial_time,
        ..
    } in &analysis.loops
    {
        let name = format!("The loop in `{}` at {}", about.name, about.place);
        let is_on_devices = about
            .devices
            .iter()
            .all(|name| !["cpu", "serial"].contains(&&**name));
        if !about.parallel && *serial_time > analysis.time / 20.0 {
            add(
                format!("{name} ran serially for {}.", seconds(*serial_time)),
                "The program's standard error says why, and `cargo hetacc explain` what is checked.",
            );
        } else if is_on_devices && *time > 0.0 && *copy_time > 2.0 * time && about.calls >= OFTEN {
            add(
                format!(
                    "{name} spent {} in copies and {} in kernels.",
                    seconds(*copy_time),
                    seconds(*time)
                ),
                "Keep its data in an `Array`, overlap its copies in a `Pipeline`, or let `HETACC_DEVICE=auto` choose.",
            );
        } else if is_on_devices
            && *time > 0.0
            && about.calls >= 100 * OFTEN
            && time / (about.calls as f64) < SHORT_KERNEL
        {
            add(
                format!(
                    "{name} ran {} times, for {} each.",
                    count(about.calls),
                    seconds(time / about.calls as f64)
                ),
                "That is little more than a launch. Give each call more work, or put neighbouring loops side by side so that they fuse.",
            );
        }
        if let Some(cause) = &about.unsplit {
            add(
                format!("{name} ran on one device: {cause}."),
                "Let its outermost loop go through what it writes in order.",
            );
        }
    }
    let outside = (analysis.loops.iter()).fold(analysis.serial, |rest, row| rest - row.serial_time);
    if outside > analysis.time / 2.0 {
        add(
            format!(
                "{} of the run is outside marked loops.",
                percent(outside / analysis.time)
            ),
            "Mark more loops, or overlap that work with the device's in a `Pipeline` or a `Graph`.",
        );
    }
    if analysis.set_up > analysis.time / 4.0 {
        add(
            format!(
                "Starting devices and loading kernels took {}.",
                seconds(analysis.set_up)
            ),
            "That is paid once in a run. `HETACC_DEVICE=auto` starts no GPU for a program that is too short for it.",
        );
    }
    all
}

#[cfg(test)]
mod tests {
    use super::super::analysis::tests::sample;
    use super::*;

    #[test]
    fn advice_names_its_lines() {
        let mut analysis = sample("grid").1;
        let findings = |analysis: &Analysis| {
            Vec::from_iter(advise(analysis).into_iter().map(|advice| advice.finding))
        };
        assert_eq!(
            findings(&analysis),
            [
                "`grid` came back 1,000 times because of grid.rs:41, 2.00 GB in all.",
                "The loop in `grid` at grid.rs:5 ran on one device: grid.",
            ]
        );
        (analysis.loops[0].about.calls, analysis.serial) = (1_000_000, 9.0);
        assert!(
            findings(&analysis)[1].ends_with("grid.rs:5 ran 1,000,000 times, for 4.00 µs each.")
        );
        assert_eq!(
            findings(&analysis)[3],
            "90% of the run is outside marked loops."
        );
        analysis.loops[0].copy_time = 9.0;
        assert!(findings(&analysis)[1].ends_with("spent 9.00 s in copies and 4.00 s in kernels."));
        (
            analysis.loops[0].about.parallel,
            analysis.loops[0].serial_time,
        ) = (false, 8.0);
        assert!(findings(&analysis)[1].ends_with("grid.rs:5 ran serially for 8.00 s."));
        assert_eq!(findings(&analysis).len(), 3);
    }
}

//! What `HETACC_INFO` says about a loop.

use crate::analyse::{Evidence, Sorted};
use crate::instance::{Instance, Loop, Rearranged};
use crate::schedule::{self, Shape};
use hetacc_footprint::Effect;
use std::collections::BTreeSet;

/// Lines that follow the one that names the loop.
pub(crate) fn explanation(found: &Loop) -> String {
    let Some(Rearranged {
        stages, suits_cpu, ..
    }) = &found.rearranged
    else {
        return of_one(found);
    };
    let place = if *suits_cpu { "" } else { "on a device, " };
    let each = stages.iter().enumerate().map(|(number, stage)| {
        let lines = String::from_iter(of_one(stage).lines().map(|line| format!("  {line}\n")));
        match stages.len() {
            1 => format!("  rearranged: {place}where the sizes allow\n{lines}"),
            count => format!(
                "  rearranged: {place}where the sizes allow, as launch {} of {count}\n{lines}",
                number + 1
            ),
        }
    });
    of_one(found) + &String::from_iter(each)
}

/// The line that says what the host runs of it, if anything.
pub(crate) fn stops(instance: &Instance, found: &Loop) -> String {
    let subject = match instance.directive.is_resumed {
        true => "an iteration that",
        false => "the whole call, if an iteration",
    };
    let prints = found
        .analysis
        .output()
        .map(|_| "  on the host: formatting what it prints, after the loop\n");
    let stops = match &instance.host_only {
        _ if !found.stops().is_some_and(|it| it.have_items) => String::new(),
        Some(cause) => format!("  on the host: {subject} {cause}\n"),
        None => format!("  on the host: {subject} leaves the loop\n"),
    };
    stops + prints.unwrap_or_default()
}

fn of_one(found: &Loop) -> String {
    let schedules = schedule::schedules(&found.analysis);
    let schedule = &schedules[0];
    let Loop {
        captures, analysis, ..
    } = found;
    let name = |array: usize| format!("`{}`", captures.arrays[array].name);
    let arrays = |counts: &dyn Fn(Effect) -> bool| {
        let is_used = |array: &usize| {
            (analysis.model.accesses.iter()).any(|it| it.array == *array && counts(it.effect))
        };
        // A shadow has its subject's name.
        let mut seen = BTreeSet::new();
        Vec::from_iter(
            (0..captures.arrays.len())
                .filter(is_used)
                .map(name)
                .filter(|it| seen.insert(it.clone())),
        )
    };
    if let Some(Sorted { sort, array }) = analysis.sorted {
        let method = if sort.key_bytes.is_some() {
            "radix"
        } else {
            "merge"
        };
        return format!("  parallel: a {method} sort of {}\n", name(array));
    }
    let depth = analysis.levels.len();
    let parallel = if depth == 1 {
        "the marked loop".to_owned()
    } else {
        format!("{depth} nested loops")
    };
    let reductions = analysis.reductions.iter().map(|it| {
        format!(
            "{}({}: {})",
            if it.scanned.is_some() {
                "scan"
            } else {
                "reduction"
            },
            it.fold.symbol(),
            it.name
        )
    });
    let checks = match (&analysis.evidence, &found.trusted) {
        (Some(Evidence { arrays, .. }), Some(_)) => {
            let same = ["sizes".to_owned()]
                .into_iter()
                .chain(arrays.iter().map(|&array| name(array)));
            format!(
                "some in each iteration{}, until a device has passed them twice with the same {}",
                if found.inspector.is_some() {
                    " or else in a launch of their own"
                } else {
                    ""
                },
                Vec::from_iter(same).join(" and ")
            )
        }
        _ if analysis.can_panic => "some in each iteration".to_owned(),
        _ => "all once, before the launch".to_owned(),
    };
    let writes = analysis.accesses.iter().any(|access| access.writes);
    let independence = if analysis.has_claim {
        "vouched for"
    } else if analysis.model.vouched != 0 {
        "shown by its types"
    } else if analysis.has_ranks() {
        "its counters get their serial values from a rehearsal"
    } else if found.rehearsal.is_some() {
        "checked as it runs. Where iterations meet, a rehearsal finds the last"
    } else if !analysis.meetings.watched.is_empty() {
        "checked as it runs. Where iterations meet, the call is undone and runs serially"
    } else if analysis.pivots.is_some() {
        "checked in each call, by running first the iterations whose elements all others read"
    } else {
        "checked once for each set of sizes"
    };
    let packed = schedule
        .unit_strides
        .iter()
        .filter(|it| !it.sites.is_empty());
    let tiles = match schedule.shape {
        Shape::Tiles { across, down, .. } => Some(format!(
            "neighbouring threads along loop {} of the nest, and a thread's rows along loop {}",
            across + 1,
            down + 1
        )),
        _ => None,
    };
    let lines = [
        ("parallel", vec![parallel]),
        (
            "serial",
            Vec::from_iter((!analysis.is_straight).then(|| "the loops inside".to_owned())),
        ),
        ("folds", reductions.collect()),
        (
            "private",
            analysis
                .scratch
                .iter()
                .map(|&array| match analysis.is_tracked(array) {
                    true => format!("{} (checked as the loop runs)", name(array)),
                    false => name(array),
                })
                .collect(),
        ),
        ("copied in", arrays(&|effect| effect != Effect::Overwrite)),
        ("copied out", arrays(&|effect| effect != Effect::Read)),
        ("checks", vec![checks]),
        (
            "independence",
            Vec::from_iter(writes.then(|| independence.to_owned())),
        ),
        (
            "vector loads and stores",
            packed.map(|it| name(it.array)).collect(),
        ),
        ("tiles", Vec::from_iter(tiles)),
        (
            "lanes",
            Vec::from_iter(
                schedule
                    .grouping
                    .as_ref()
                    .map(|_| "several threads share each inner reduction".to_owned())
                    .or_else(|| {
                        let has_groups = schedules.iter().any(|it| it.grouping.is_some());
                        has_groups.then(|| {
                            "several threads share each inner loop, where the sizes suit that"
                                .to_owned()
                        })
                    }),
            ),
        ),
    ];
    let lines = lines.into_iter().filter(|(_, parts)| !parts.is_empty());
    lines
        .map(|(label, parts)| format!("  {label}: {}\n", parts.join(", ")))
        .collect()
}

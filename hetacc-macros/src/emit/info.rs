//! What `HETACC_INFO` says about a loop.

use super::Loop;
use crate::model::Target;
use crate::syntax::text;
use hetacc_footprint::Effect;
use std::fmt::Write;

pub(crate) fn info(of: &Loop<'_>) -> String {
    let (model, at) = (&of.model, of.marked.source.for_token.span);
    let mut lines = format!(
        "hetacc: the loop in `{}` at {}:{}\n",
        of.function.name(),
        at.file(),
        at.start().line
    );
    let mut line = |label: &str, parts: Vec<String>| {
        if !parts.is_empty() {
            writeln!(lines, "  {label}: {}", parts.join(", ")).expect("a string takes any text");
        }
    };
    line(
        "parallel",
        model
            .levels
            .iter()
            .map(|level| format!("`{}`", text(&level.source.pat)))
            .collect(),
    );
    line(
        "serial",
        model
            .cut
            .iter()
            .map(|why| format!("the next loop inside, because {why}"))
            .collect(),
    );
    let folds = model.folds.iter().map(|fold| {
        format!(
            "{}({}: {})",
            if fold.is_scan { "scan" } else { "reduction" },
            fold.op.symbol(),
            fold.variable.key
        )
    });
    line("folds", folds.collect());
    let arrays = |keep: &dyn Fn(Effect) -> bool| {
        let is_used = |number| {
            model
                .accesses
                .iter()
                .any(|access| access.target == Target::Array(number) && keep(access.effect))
        };
        let arrays = model.captures.arrays.iter().enumerate();
        arrays
            .filter(|(number, _)| is_used(*number))
            .map(|(_, array)| format!("`{}`", array.key))
            .collect()
    };
    line("copied in", arrays(&|effect| effect != Effect::Overwrite));
    line("copied out", arrays(&|effect| effect != Effect::Read));
    let accesses = |hoisted: bool| {
        let sites = model.accesses.iter().filter(|access| {
            model
                .edits
                .get(&std::ptr::from_ref(access.at))
                .is_none_or(|edit| edit.site().is_some())
        });
        let mut texts: Vec<_> = sites
            .filter(|access| {
                matches!(access.at, syn::Expr::Index(_)) && access.is_hoisted == hoisted
            })
            .map(|access| format!("`{}`", text(access.at)))
            .collect();
        texts.sort();
        texts.dedup();
        texts
    };
    line("bounds checked once, before the launch", accesses(true));
    line("bounds checked in each iteration", accesses(false));
    let writes = model
        .accesses
        .iter()
        .any(|access| matches!(access.effect, Effect::Update | Effect::Overwrite));
    let independence = if of.cx.clauses.independent.is_some() {
        "vouched for"
    } else {
        "checked once for each set of sizes"
    };
    line(
        "independence",
        Vec::from_iter(writes.then(|| String::from(independence))),
    );
    line(
        "vector loads and stores",
        model
            .streams
            .iter()
            .map(|stream| format!("`{}`", model.captures.arrays[stream.array].key))
            .collect(),
    );
    let tiles = model.tiles.iter().map(|tiles| {
        let [across, down] =
            [tiles.across, tiles.down].map(|level| text(&model.levels[level].source.pat));
        format!("neighbouring threads along `{across}`, and a thread's rows along `{down}`")
    });
    line("tiles", tiles.collect());
    line(
        "lanes",
        Vec::from_iter(
            model
                .last_spread
                .map(|_| String::from("several threads share each inner reduction")),
        ),
    );
    line(
        "kernel",
        Vec::from_iter(
            of.generics
                .instances
                .is_empty()
                .then(|| String::from("none, since no instance is listed")),
        ),
    );
    lines
}

//! The list of cases, with their targets.

mod arithmetic;
mod chains;
mod elementwise;
mod grids;
mod latency;
mod matrices;
mod overlap;
mod programs;
mod reductions;
mod threads;
mod transfers;

use crate::case::Target::{self, LeastSpeed, MostExtraSeconds, MostGrowthBytes};
use crate::case::{Case, Group, Setting};
use crate::results::Comparison;
use crate::rig::Rig;

type Run = fn(&Rig) -> Comparison;

pub(crate) struct Runnable {
    pub(crate) case: Case,
    pub(crate) run: Run,
}

impl Runnable {
    fn with(mut self, setting: Setting) -> Runnable {
        self.case.setting = setting;
        self
    }
}

impl Group {
    fn alike(name: &'static str, least_mean: Option<f64>) -> Group {
        Group {
            name,
            has_mean: true,
            least_mean,
        }
    }

    fn mixed(name: &'static str) -> Group {
        Group {
            has_mean: false,
            ..Group::alike(name, None)
        }
    }

    fn case(
        self,
        name: &str,
        baseline: Option<&'static str>,
        target: Option<Target>,
        run: Run,
    ) -> Runnable {
        let case = Case {
            name: name.to_owned(),
            group: self,
            baseline,
            setting: Setting::default(),
            target,
        };
        Runnable { case, run }
    }
}

/// Each loop in `f32` and in `f64`.
macro_rules! loops {
    ($($module:ident::$name:ident),* $(,)?) => {
        [$((stringify!($name), $module::$name::<f32> as Run, $module::$name::<f64> as Run)),*]
    };
}

const LOOPS: &[(&str, Run, Run)] = &loops![
    elementwise::add,
    elementwise::triad,
    elementwise::blend,
    grids::stencil2d,
    grids::stencil3d,
    grids::transpose,
    reductions::sum,
    reductions::dot,
    reductions::scan,
    reductions::histogram,
    matrices::matvec,
    matrices::spmv,
    arithmetic::transform,
    arithmetic::nbody,
];

/// In the order of the table.
pub(crate) fn all() -> Vec<Runnable> {
    let mut cases = Vec::new();
    let mut variant = |suffix: &str, group: Group, least: Option<f64>, setting: Setting| {
        for &(name, single, double) in LOOPS {
            let run = if suffix == "f64" { double } else { single };
            let baseline = (!setting.on_cpu).then_some(name);
            let case = group.case(
                &format!("{name}/{suffix}"),
                baseline,
                least.map(LeastSpeed),
                run,
            );
            cases.push(case.with(setting));
        }
    };
    let full = Setting::default();
    let variants = Group::alike("variants", None);
    let half = Setting {
        halvings: 1,
        ..full
    };
    let on_cpu = Setting {
        halvings: 2,
        on_cpu: true,
        ..full
    };
    variant("f32", Group::alike("kernels", Some(0.98)), Some(0.9), full);
    variant("f64", variants, Some(0.85), half);
    variant("odd", variants, Some(0.85), Setting { odd: true, ..half });
    variant(
        "offset",
        variants,
        Some(0.85),
        Setting { offset: 1, ..half },
    );
    variant("cpu", Group::alike("cpu", Some(1.0)), None, on_cpu);
    // An offset of a whole body leaves the bodies aligned.
    cases.retain(|runnable| runnable.case.name != "nbody/offset");

    let overhead = |name, most, run| {
        Group::mixed("overhead")
            .case(name, None, Some(MostExtraSeconds(most)), run)
            .with(on_cpu)
    };
    cases.push(overhead("small/cpu", 100e-9, latency::small_on_cpu));
    cases.push(overhead("independence/cpu", 2e-6, latency::independence));
    cases.extend(others());
    cases.extend(with_fast_math());
    cases
}

fn with_fast_math() -> [Runnable; 3] {
    let cases: [(_, _, Run); 3] = [
        ("transform", 0.9, arithmetic::transform::<f32>),
        ("nbody", 0.9, arithmetic::nbody::<f32>),
        ("matmul", 0.5, matrices::matmul),
    ];
    cases.map(|(name, least, run)| {
        let target = Some(LeastSpeed(least));
        let setting = Setting {
            fast_math: true,
            ..Setting::default()
        };
        Group::mixed("fast")
            .case(&format!("{name}/fast"), Some(name), target, run)
            .with(setting)
    })
}

#[rustfmt::skip]
fn others() -> [Runnable; 18] {
    let [overhead, programs, data, chains] = ["overhead", "programs", "data", "chains"].map(Group::mixed);
    let least = |speed| Some(LeastSpeed(speed));
    [
        overhead.case("tiny/gpu", Some("tiny"), least(1.0 / 1.5), latency::tiny_on_gpu),
        programs.case("copy", Some("copy"), None, elementwise::copy),
        programs.case("chain", Some("chain"), least(1.5), elementwise::chain),
        programs.case("matmul/exact", Some("matmul"), None, matrices::matmul),
        programs.case("jacobi", Some("jacobi"), least(0.95), programs::jacobi),
        programs.case("cg", Some("cg"), least(0.95), programs::conjugate_gradient),
        chains.case("sort/keys", Some("sort_keys"), least(0.7), chains::sort_keys),
        chains.case("sort/pairs", Some("sort_pairs"), least(0.7), chains::sort_pairs),
        chains.case("sort/compared", Some("sort_compared"), least(0.7), chains::sort_compared),
        chains.case("filter", Some("filter"), least(0.85), chains::filter),
        chains.case("least", Some("least"), least(0.85), chains::least),
        data.case("vec/ordinary", Some("add_ordinary"), least(4.0), transfers::add_from_vecs),
        data.case("vec/staged", Some("add_staged"), None, transfers::add_from_vecs),
        data.case("pinned/streams", Some("add_pinned"), least(0.9), transfers::add_from_pinned),
        data.case("limit/vec", Some("link"), least(0.7), transfers::stream_from_vecs),
        data.case("limit/pinned", Some("link"), least(0.7), transfers::stream_from_pinned),
        data.case("overlap", None, least(1.0 / 1.15), overlap::overlap),
        data.case("threads", Some("threads"), Some(MostGrowthBytes(1 << 20)), threads::many_calls),
    ]
}

//! Times the examples `molecular_dynamics` and `graph_search` on a GPU, beside hand-written CUDA and `rayon`, and checks that all agree.
//!
//! Each time is the median of several calls, on data that stays where it is. An argument names the folder that has the peers' `broad`.

mod by_hand;
#[path = "../compare/data.rs"]
#[expect(dead_code, reason = "only the peers' arguments need it")]
mod data;
#[path = "../../examples/molecular_dynamics/fluid.rs"]
mod fluid;
#[path = "../../examples/graph_search/graph.rs"]
mod graph;
#[path = "../broad/peers.rs"]
#[expect(unused_imports, reason = "every input here is an `Array`")]
mod peers;

use fluid::Fluid;
use graph::Graph;
use hetacc::{Array, Device, offload};
use peers::{Arguments, Peers};
use std::error::Error;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

type Result<T = ()> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

const WORKLOADS: [&str; 3] = ["molecular_dynamics", "breadth_first_search", "page_rank"];
const CALLS: usize = 7;
const ATOMS_ACROSS: usize = 100;
const GRAPH_SCALE: u32 = 22;
const RANK_STEPS: usize = 20;

fn median(mut times: Vec<Duration>) -> f64 {
    times.sort();
    times[times.len() / 2].as_secs_f64() * 1e3
}

fn finished(start: Instant) -> Duration {
    Device::current().wait();
    start.elapsed()
}

fn on_cpu<T>(mut work: impl FnMut() -> T) -> (f64, T) {
    let mut call = |_| {
        let start = Instant::now();
        let result = work();
        (start.elapsed(), result)
    };
    let (times, mut results): (Vec<_>, Vec<_>) = (0..CALLS).map(&mut call).unzip();
    (median(times), results.pop().expect("there are calls"))
}

fn in_cuda<T: Copy>(
    libraries: &Path,
    workload: &str,
    arguments: &Arguments<'_>,
    output: Vec<T>,
) -> (f64, Vec<T>) {
    let ways = Peers::load(libraries, workload)
        .ways(arguments, &mut Array::from(output.clone()).view_mut(..));
    let timed = ways.iter().map(|way| {
        let mut output = Array::from(output.clone());
        let times = (0..CALLS).map(|_| way.time(arguments, &mut output.view_mut(..), 1));
        let time = median(times.collect());
        println!("{workload:22}{time:9.3} ms   {}", way.label);
        (time, output.into_vec())
    });
    timed
        .min_by(|one, other| one.0.total_cmp(&other.0))
        .expect("it has a peer")
}

#[offload]
fn simulate() -> (f64, Vec<fluid::Particle>) {
    let mut fluid = Fluid::new(ATOMS_ACROSS);
    let mut times = Vec::new();
    while times.len() < CALLS {
        let start = Instant::now();
        fluid.step();
        times.push(finished(start));
    }
    (median(times), fluid.particles)
}

#[offload]
fn survey(graph: &Graph) -> ((f64, Vec<u32>), (f64, Vec<f32>)) {
    let (mut distances, mut ranks) = (Vec::new(), Vec::new());
    let (mut searches, mut rankings) = (Vec::new(), Vec::new());
    while searches.len() < CALLS {
        let start = Instant::now();
        distances = graph.distances(0);
        searches.push(finished(start));
        let start = Instant::now();
        ranks = graph.ranks(RANK_STEPS);
        rankings.push(finished(start));
    }
    ((median(searches), distances), (median(rankings), ranks))
}

/// The sides are hetacc, CUDA and `rayon`.
fn row<T>(name: &str, sides: [(f64, Vec<T>); 3], agree: impl Fn(&T, &T) -> bool) {
    let [(own, result), (cuda, others), (rayon, more)] = sides;
    for others in [others, more] {
        assert!(
            result.len() == others.len()
                && result
                    .iter()
                    .zip(&others)
                    .all(|(one, other)| agree(one, other)),
            "{name} differs"
        );
    }
    println!(
        "{name:22}{own:9.3} ms   CUDA{cuda:9.3} ms ({:.2})   rayon{rayon:9.3} ms ({:.1})",
        cuda / own,
        rayon / own
    );
}

fn main() -> Result {
    if cfg!(debug_assertions) || !Device::GPU.is_available() || peers::nvcc::version().is_none() {
        return Err("this needs a release build, a GPU and nvcc".into());
    }
    let sources = std::env::args().skip(1).find(|it| it != "--bench");
    let sources = sources.map_or(
        Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/cuda"),
        PathBuf::from,
    );
    let libraries = tempfile::tempdir()?;
    let libraries = libraries.path();
    peers::build(&sources.join("broad"), &WORKLOADS, libraries)?;
    let [dynamics, search, ranking] = WORKLOADS;

    let Fluid {
        mut particles,
        space,
        ..
    } = Fluid::new(ATOMS_ACROSS);
    let arguments = Arguments::of::<f32>(&[])
        .sizes(&[space.cells as usize])
        .number(space.side.into());
    let cuda = in_cuda(libraries, dynamics, &arguments, particles.clone());
    let (rayon, ()) = on_cpu(|| by_hand::step(&mut particles, space));
    let sides = [Device::GPU.run(simulate), cuda, (rayon, particles)];
    row(dynamics, sides, |one, other| {
        one.velocity.abs_diff_eq(other.velocity, 1e-2)
    });

    let graph = &Graph::skewed(GRAPH_SCALE);
    let (distances, ranks) = Device::GPU.run(|| survey(graph));
    let [starts, targets] = [&graph.starts, &graph.targets].map(|it| Array::from(it.clone()));
    let arguments = Arguments::of::<f32>(&[&starts, &targets]).sizes(&[RANK_STEPS]);
    let cuda = in_cuda(libraries, search, &arguments, vec![0; graph.len()]);
    row(
        search,
        [distances, cuda, on_cpu(|| by_hand::distances(graph))],
        u32::eq,
    );
    let cuda = in_cuda(libraries, ranking, &arguments, vec![0.0; graph.len()]);
    let sides = [ranks, cuda, on_cpu(|| by_hand::ranks(graph, RANK_STEPS))];
    row(ranking, sides, |one, other| {
        (one - other).abs() <= 1e-2 * one
    });
    Ok(())
}

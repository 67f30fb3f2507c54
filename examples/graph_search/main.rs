//! Breadth-first search and PageRank on a skewed graph. It is plain Rust apart from `#[offload]`.
//!
//! The argument is the logarithm of the number of vertices.

mod graph;

use graph::{Graph, UNREACHED};
use hetacc::{Device, offload};
use std::error::Error;

const STEPS: usize = 20;

#[offload]
fn survey(graph: &Graph) -> (Vec<u32>, Vec<f32>) {
    (graph.distances(0), graph.ranks(STEPS))
}

fn main() -> Result<(), Box<dyn Error>> {
    let scale = std::env::args()
        .nth(1)
        .map_or(Ok(13), |text| text.parse())?;
    let graph = Graph::skewed(scale);
    let ((distances, ranks), report) = hetacc::observe(|| survey(&graph));
    println!("{report}");
    let reached = || distances.iter().filter(|&&it| it != UNREACHED);
    println!(
        "vertex 0 has {} edges and the rank {:.4}, and reaches {} of {} vertices within {} steps",
        graph.neighbours(0).len(),
        ranks[0],
        reached().count(),
        graph.len(),
        reached().max().unwrap_or(&0)
    );

    let (serial_distances, serial_ranks) = Device::SERIAL.run(|| survey(&graph));
    assert!(distances == serial_distances);
    // The reduction adds in another order.
    let is_close = |(rank, serial): (&f32, &f32)| (rank - serial).abs() <= 1e-3 * serial;
    assert!(ranks.iter().zip(&serial_ranks).all(is_close));
    println!("both are the serial program's");
    Ok(())
}

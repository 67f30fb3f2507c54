//! The plate of `heat`, with a band of its rows on each rank. The argument is its side.
//!
//! Build it with `--features mpi`, and start it with `mpirun -n 2`.

#[path = "heat/plate.rs"]
mod plate;

use hetacc::cluster::{self, Band};
use hetacc::{Device, observe};
use mpi::Threading;
use mpi::traits::Communicator;
use plate::Plate;

/// A multiple of each halo's width.
const STEPS: usize = 24;

fn main() {
    // hetacc starts threads, none of which calls MPI.
    let (universe, threading) =
        mpi::initialize_with_threading(Threading::Funneled).expect("MPI starts only once");
    assert!(
        threading >= Threading::Funneled,
        "this MPI allows no other threads"
    );
    let world = universe.world();
    let side = plate::side();
    let rank = world.rank();
    let ranks = world.size();
    let device = cluster::device(&world);

    for halo in [1, 4] {
        let band = Band::new(&world, side, side, halo);
        let mut plate = Plate::new(side, band.held());
        // Each step spoils one more row of a halo, so its own rows stay right for `halo` steps.
        let mut round = || {
            for _ in 0..STEPS / halo {
                (0..halo).for_each(|_| plate.step());
                band.exchange(&mut plate.now);
            }
        };
        // The first round uploads the plate.
        device.run(&mut round);
        let ((), report) = device.run(|| observe(round));

        let [up, down] =
            [report.bytes_to_device, report.bytes_to_host].map(|all| all as usize / STEPS);
        println!(
            "rank {rank} of {ranks}, halo {halo}: rows {:?} on {}, {up} bytes up and {down} down in a step",
            band.own(),
            report.loops[0].devices.join(", "),
        );
        let halo_rows = band.held().len() - band.own().len();
        let halo_bytes = halo_rows * side * size_of::<f64>() / halo;
        assert!(up.max(down) <= halo_bytes, "more than halos crossed");

        if let Some(found) = band.gather(&plate.now) {
            let mut whole = Plate::new(side, 0..side);
            Device::SERIAL.run(|| (0..2 * STEPS).for_each(|_| whole.step()));
            assert!(found == whole.now.into_vec(), "the ranks give other bits");
            println!("halo {halo}: {ranks} ranks give the serial bits");
        }
    }
}

//! Two ways to count: `atomic` for many bins, and a reduction of a fixed array for few.

use hetacc::offload;

const N: usize = 1 << 22;
const BANDS: usize = 16;

/// All iterations update one copy of the bins.
#[offload(atomic(bins))]
fn count_levels(pixels: &[u8], bins: &mut [u32]) {
    for &pixel in pixels {
        bins[pixel as usize] += 1;
    }
}

/// Each thread counts in a copy of its own, and the copies are added up.
#[offload(reduction(+: bins))]
fn count_bands(pixels: &[u8]) -> [u32; BANDS] {
    let mut bins = [0; BANDS];
    for &pixel in pixels {
        bins[pixel as usize * BANDS / 256] += 1;
    }
    bins
}

fn main() {
    let mut random = fastrand::Rng::with_seed(1);
    let bell_shaped = |_| (0..4).map(|_| random.u8(..64)).sum();
    let pixels: Vec<u8> = (0..N).map(bell_shaped).collect();
    let mut levels = vec![0; 256];

    let (bands, report) = hetacc::observe(|| {
        count_levels(&pixels, &mut levels);
        count_bands(&pixels)
    });
    println!("{report}");

    let mut expected = vec![0; 256];
    for &pixel in &pixels {
        expected[usize::from(pixel)] += 1;
    }
    assert_eq!(levels, expected);
    for (band, levels) in expected.chunks(256 / BANDS).enumerate() {
        let count = bands[band];
        assert_eq!(count, levels.iter().sum::<u32>(), "band {band}");
        let bar = "#".repeat(count as usize * 300 / N);
        println!("{:3} {count:7} {bar}", band * levels.len());
    }
    println!("both counts of {N} pixels are exact");
}

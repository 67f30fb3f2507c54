//! A 2-D convolution of a padded image, whose radius is known only at run time. `v` and `u` count
//! the filter's rows and columns.

use super::prelude::*;

fn by_hand(image: &[f32], filter: &[f32], out: &mut [f32], n: usize, radius: usize) {
    let side = 2 * radius + 1;
    let width = n + 2 * radius;
    out.par_chunks_mut(n).enumerate().for_each(|(y, row)| {
        row.fill(0.0);
        for (tap, &weight) in filter.iter().enumerate() {
            let line = &image[(y + tap / side) * width + tap % side..];
            row.iter_mut()
                .zip(line)
                .for_each(|(out, pixel)| *out += weight * pixel);
        }
    });
}

macro_rules! spellings {
    ($module:ident $(, $clause:ident)?) => {
        pub(super) mod $module {
            use super::*;

            #[offload($($clause)?)]
            fn yxvu(
                image: &Array<f32>,
                filter: &Array<f32>,
                out: &mut Array<f32>,
                n: usize,
                radius: usize,
            ) {
                let side = 2 * radius + 1;
                let width = n + 2 * radius;
                for y in 0..n {
                    for x in 0..n {
                        let mut sum = 0.0;
                        for v in 0..side {
                            for u in 0..side {
                                sum += filter[v * side + u] * image[(y + v) * width + x + u];
                            }
                        }
                        out[y * n + x] = sum;
                    }
                }
            }

            #[offload($($clause)?)]
            fn xyvu(
                image: &Array<f32>,
                filter: &Array<f32>,
                out: &mut Array<f32>,
                n: usize,
                radius: usize,
            ) {
                let side = 2 * radius + 1;
                let width = n + 2 * radius;
                for x in 0..n {
                    for y in 0..n {
                        let mut sum = 0.0;
                        for v in 0..side {
                            for u in 0..side {
                                sum += filter[v * side + u] * image[(y + v) * width + x + u];
                            }
                        }
                        out[y * n + x] = sum;
                    }
                }
            }

            #[offload($($clause)?)]
            fn yvux(
                image: &Array<f32>,
                filter: &Array<f32>,
                out: &mut Array<f32>,
                n: usize,
                radius: usize,
            ) {
                let side = 2 * radius + 1;
                let width = n + 2 * radius;
                out.fill(0.0);
                for y in 0..n {
                    for v in 0..side {
                        for u in 0..side {
                            for x in 0..n {
                                out[y * n + x] +=
                                    filter[v * side + u] * image[(y + v) * width + x + u];
                            }
                        }
                    }
                }
            }

            #[offload($($clause)?)]
            fn vuyx(
                image: &Array<f32>,
                filter: &Array<f32>,
                out: &mut Array<f32>,
                n: usize,
                radius: usize,
            ) {
                let side = 2 * radius + 1;
                let width = n + 2 * radius;
                out.fill(0.0);
                for v in 0..side {
                    for u in 0..side {
                        for y in 0..n {
                            for x in 0..n {
                                out[y * n + x] +=
                                    filter[v * side + u] * image[(y + v) * width + x + u];
                            }
                        }
                    }
                }
            }

            #[offload($($clause)?)]
            fn iter(
                image: &Array<f32>,
                filter: &Array<f32>,
                out: &mut Array<f32>,
                n: usize,
                radius: usize,
            ) {
                let side = 2 * radius + 1;
                let width = n + 2 * radius;
                for (y, row) in out.chunks_mut(n).enumerate() {
                    for (x, out) in row.iter_mut().enumerate() {
                        let lines = filter.chunks(side).zip(image[y * width..].chunks(width));
                        *out = lines.fold(0.0, |sum, (weights, line)| {
                            weights
                                .iter()
                                .zip(&line[x..])
                                .fold(sum, |sum, (w, pixel)| sum + w * pixel)
                        });
                    }
                }
            }

            #[offload($($clause)?)]
            fn grid(image: &Grid<f32>, filter: &Grid<f32>, out: &mut Grid<f32>) {
                for y in 0..out.rows {
                    for x in 0..out.columns {
                        let mut sum = 0.0;
                        for v in 0..filter.rows {
                            for u in 0..filter.columns {
                                sum += filter[(v, u)] * image[(y + v, x + u)];
                            }
                        }
                        out[(y, x)] = sum;
                    }
                }
            }

            pub(crate) fn run(rig: &Rig) -> Outcome {
                let [n, radius] = rig.size([4096, 4], [2048, 4], [37, 2]);
                let image = Grid::random(n + 2 * radius, n + 2 * radius, 1);
                let filter = Grid::random(2 * radius + 1, 2 * radius + 1, 2);
                let pixels = &image.cells;
                let weights = &filter.cells;
                let mut contest =
                    Contest::new(rig, Grid::filled(n, n, f32::NAN), rig.exact_or(1e-5));
                contest.cuda(&[pixels, weights], &[n, radius]);
                contest.rayon(|c| by_hand(pixels, weights, c, n, radius));
                contest.spelling("index", |c| yxvu(pixels, weights, &mut c.cells, n, radius));
                contest.spelling("iter", |c| iter(pixels, weights, &mut c.cells, n, radius));
                contest.spelling("grid", |c| grid(&image, &filter, c));
                contest.spelling("xyvu", |c| xyvu(pixels, weights, &mut c.cells, n, radius));
                contest.spelling("yvux", |c| yvux(pixels, weights, &mut c.cells, n, radius));
                contest.spelling("vuyx", |c| vuyx(pixels, weights, &mut c.cells, n, radius));
                contest.run()
            }
        }
    };
}

spellings!(exact);
spellings!(fast, fast_math);

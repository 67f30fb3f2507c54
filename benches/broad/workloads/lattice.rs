//! A step of the D2Q9 lattice Boltzmann method on a periodic grid, whose cells are arrays.

use super::prelude::*;

type Cell = [f32; 9];

const CX: [isize; 9] = [0, 1, 0, -1, 0, 1, -1, -1, 1];
const CY: [isize; 9] = [0, 0, 1, 0, -1, 1, 1, -1, -1];
const AXIS: f32 = 1.0 / 9.0;
const DIAGONAL: f32 = 1.0 / 36.0;
const WEIGHTS: Cell = [
    4.0 / 9.0,
    AXIS,
    AXIS,
    AXIS,
    AXIS,
    DIAGONAL,
    DIAGONAL,
    DIAGONAL,
    DIAGONAL,
];
const OMEGA: f32 = 1.2;

/// Where a population with this velocity was a step ago.
fn upwind(at: usize, velocity: isize, len: usize) -> usize {
    (at + len).wrapping_add_signed(-velocity) % len
}

/// Relaxes the populations towards their equilibrium.
fn collide(mut f: Cell) -> Cell {
    let density: f32 = f.iter().sum();
    let ux = (f[1] - f[3] + f[5] - f[6] - f[7] + f[8]) / density;
    let uy = (f[2] - f[4] + f[5] + f[6] - f[7] - f[8]) / density;
    let rest = 1.0 - 1.5 * (ux * ux + uy * uy);
    for q in 0..9 {
        let along = CX[q] as f32 * ux + CY[q] as f32 * uy;
        let equilibrium = WEIGHTS[q] * density * (rest + 3.0 * along + 4.5 * along * along);
        f[q] += OMEGA * (equilibrium - f[q]);
    }
    f
}

fn by_hand(from: &[Cell], to: &mut [Cell], width: usize, height: usize) {
    to.par_chunks_mut(width).enumerate().for_each(|(y, row)| {
        let rows = CY.map(|cy| &from[upwind(y, cy, height) * width..][..width]);
        for (x, cell) in row.iter_mut().enumerate() {
            let right = if x + 1 == width { 0 } else { x + 1 };
            let left = if x == 0 { width - 1 } else { x - 1 };
            let columns = [right, x, left];
            *cell = collide(std::array::from_fn(|q| {
                rows[q][columns[(CX[q] + 1) as usize]][q]
            }));
        }
    });
}

#[offload]
fn index(from: &Array<Cell>, to: &mut Array<Cell>, width: usize, height: usize) {
    for y in 0..height {
        for x in 0..width {
            let mut f = [0.0; 9];
            for q in 0..9 {
                let from_x = upwind(x, CX[q], width);
                let from_y = upwind(y, CY[q], height);
                f[q] = from[from_y * width + from_x][q];
            }
            to[y * width + x] = collide(f);
        }
    }
}

#[offload]
fn xy(from: &Array<Cell>, to: &mut Array<Cell>, width: usize, height: usize) {
    for x in 0..width {
        for y in 0..height {
            let mut f = [0.0; 9];
            for q in 0..9 {
                let from_x = upwind(x, CX[q], width);
                let from_y = upwind(y, CY[q], height);
                f[q] = from[from_y * width + from_x][q];
            }
            to[y * width + x] = collide(f);
        }
    }
}

#[offload]
fn iter(from: &Array<Cell>, to: &mut Array<Cell>, width: usize, height: usize) {
    to.iter_mut().enumerate().for_each(|(at, cell)| {
        let x = at % width;
        let y = at / width;
        *cell = collide(std::array::from_fn(|q| {
            from[upwind(y, CY[q], height) * width + upwind(x, CX[q], width)][q]
        }));
    });
}

#[offload]
fn grid(from: &Grid<Cell>, to: &mut Grid<Cell>) {
    for y in 0..from.rows {
        for x in 0..from.columns {
            let mut f = [0.0; 9];
            for q in 0..9 {
                let from_x = upwind(x, CX[q], from.columns);
                let from_y = upwind(y, CY[q], from.rows);
                f[q] = from[(from_y, from_x)][q];
            }
            to[(y, x)] = collide(f);
        }
    }
}

pub(super) fn run(rig: &Rig) -> Outcome {
    let [width, height] = rig.size([4096, 2048], [1024, 1024], [37, 21]);
    let from = Grid::new(height, width, |at| {
        std::array::from_fn(|q| WEIGHTS[q] * (1.0 + 0.1 * uniform::<f32>(1, at * 9 + q)))
    });
    let mut contest = Contest::new(rig, Grid::filled(height, width, [f32::NAN; 9]), 0.0);
    contest.cuda(&[&from.cells], &[width, height]);
    contest.rayon(|to| by_hand(&from.cells, to, width, height));
    contest.spelling("index", |to| {
        index(&from.cells, &mut to.cells, width, height)
    });
    contest.spelling("iter", |to| iter(&from.cells, &mut to.cells, width, height));
    contest.spelling("grid", |to| grid(&from, to));
    contest.spelling("xy", |to| xy(&from.cells, &mut to.cells, width, height));
    contest.run()
}

//! Finite volumes of second order, with a dye that the gas carries along. The square wraps around
//! from left to right, and has a floor and a ceiling.

use crate::gas::{Conserved, Primitive, flux, slope};
use hetacc::offload;
use std::f64::consts::TAU;

/// The cells beyond each edge.
const HALO: usize = 2;
const COURANT: f64 = 0.4;

#[derive(Clone, Copy)]
struct Mesh {
    side: usize,
    /// With the halos.
    width: usize,
}

impl Mesh {
    fn at(self, row: usize, column: usize) -> usize {
        row * self.width + column
    }

    fn inside(self) -> std::ops::Range<usize> {
        HALO..HALO + self.side
    }

    fn field<T: Copy + Default>(self) -> Vec<T> {
        vec![T::default(); self.width * self.width]
    }
}

pub(crate) struct Solver {
    mesh: Mesh,
    pub(crate) time: f64,
    gas: Vec<Conserved>,
    /// Its mass in a unit of volume.
    dye: Vec<f64>,
    /// The two at the step's start.
    old_gas: Vec<Conserved>,
    old_dye: Vec<f64>,
    primitive: Vec<Primitive>,
    tint: Vec<f64>,
    slopes_x: Vec<Primitive>,
    slopes_y: Vec<Primitive>,
    /// Through each cell's left face, and its lower one.
    flux_x: Vec<Conserved>,
    flux_y: Vec<Conserved>,
    dye_flux_x: Vec<f64>,
    dye_flux_y: Vec<f64>,
}

impl Solver {
    /// A dense, dyed stream that runs against the gas above and below it, and is slightly disturbed.
    pub(crate) fn new(side: usize) -> Solver {
        let mesh = Mesh {
            side,
            width: side + 2 * HALO,
        };
        let mut solver = Solver {
            mesh,
            time: 0.0,
            gas: mesh.field(),
            dye: mesh.field(),
            old_gas: mesh.field(),
            old_dye: mesh.field(),
            primitive: mesh.field(),
            tint: mesh.field(),
            slopes_x: mesh.field(),
            slopes_y: mesh.field(),
            flux_x: mesh.field(),
            flux_y: mesh.field(),
            dye_flux_x: mesh.field(),
            dye_flux_y: mesh.field(),
        };
        let centre = |index: usize| ((index - HALO) as f64 + 0.5) / side as f64;
        for row in mesh.inside() {
            let y = centre(row);
            let stream = 0.5 * (((y - 0.3) / 0.01).tanh() - ((y - 0.7) / 0.01).tanh());
            for column in mesh.inside() {
                let wobble = 0.02 * (2.0 * TAU * centre(column)).sin() * (0.5 * TAU * y).sin();
                let state = Primitive {
                    density: 1.0 + stream,
                    velocity: [stream - 0.5, wobble],
                    pressure: 2.5,
                };
                solver.gas[mesh.at(row, column)] = state.conserved();
                solver.dye[mesh.at(row, column)] = stream * state.density;
            }
        }
        solver
    }

    /// One step of Heun's method.
    #[offload]
    pub(crate) fn step(&mut self) {
        self.remember();
        self.prepare();
        let dt = COURANT / (self.mesh.side as f64 * self.fastest_signal());
        self.advance(dt);
        self.prepare();
        self.advance(dt);
        self.average();
        self.time += dt;
    }

    #[offload]
    fn prepare(&mut self) {
        self.wrap_sides();
        self.mirror_walls();
        self.derive();
    }

    #[offload]
    fn advance(&mut self, dt: f64) {
        self.reconstruct();
        self.find_fluxes();
        self.carry_dye();
        self.apply_fluxes(dt * self.mesh.side as f64);
    }

    #[offload]
    fn remember(&mut self) {
        for at in 0..self.gas.len() {
            self.old_gas[at] = self.gas[at];
        }
        for at in 0..self.dye.len() {
            self.old_dye[at] = self.dye[at];
        }
    }

    #[offload]
    fn wrap_sides(&mut self) {
        let mesh = self.mesh;
        for row in mesh.inside() {
            for column in 0..HALO {
                self.gas[mesh.at(row, column)] = self.gas[mesh.at(row, column + mesh.side)];
                self.dye[mesh.at(row, column)] = self.dye[mesh.at(row, column + mesh.side)];
            }
        }
        for row in mesh.inside() {
            for column in HALO..2 * HALO {
                self.gas[mesh.at(row, column + mesh.side)] = self.gas[mesh.at(row, column)];
                self.dye[mesh.at(row, column + mesh.side)] = self.dye[mesh.at(row, column)];
            }
        }
    }

    #[offload]
    fn mirror_walls(&mut self) {
        let mesh = self.mesh;
        let top = HALO + self.mesh.side;
        for depth in 0..HALO {
            for column in 0..mesh.width {
                let to = mesh.at(HALO - 1 - depth, column);
                let from = mesh.at(HALO + depth, column);
                self.gas[to] = self.gas[from].mirrored();
                self.dye[to] = self.dye[from];
            }
        }
        for depth in 0..HALO {
            for column in 0..mesh.width {
                let to = mesh.at(top + depth, column);
                let from = mesh.at(top - 1 - depth, column);
                self.gas[to] = self.gas[from].mirrored();
                self.dye[to] = self.dye[from];
            }
        }
    }

    #[offload]
    fn derive(&mut self) {
        for at in 0..self.gas.len() {
            self.primitive[at] = self.gas[at].primitive();
        }
        for at in 0..self.gas.len() {
            self.tint[at] = self.dye[at] / self.gas[at].mass;
        }
    }

    #[offload(reduction(max: fastest))]
    fn fastest_signal(&self) -> f64 {
        let mut fastest: f64 = 0.0;
        for state in &self.primitive {
            let [u, v] = state.velocity;
            fastest = fastest.max(u.abs().max(v.abs()) + state.sound_speed());
        }
        fastest
    }

    #[offload]
    fn reconstruct(&mut self) {
        let mesh = self.mesh;
        let state = &self.primitive;
        for row in 1..mesh.width - 1 {
            for column in 1..mesh.width - 1 {
                let at = mesh.at(row, column);
                self.slopes_x[at] = state[at].slopes(state[at - 1], state[at + 1]);
            }
        }
        for row in 1..mesh.width - 1 {
            for column in 1..mesh.width - 1 {
                let at = mesh.at(row, column);
                self.slopes_y[at] =
                    state[at].slopes(state[at - mesh.width], state[at + mesh.width]);
            }
        }
    }

    #[offload]
    fn find_fluxes(&mut self) {
        let mesh = self.mesh;
        let state = &self.primitive;
        for row in mesh.inside() {
            for column in HALO..=HALO + mesh.side {
                let left = mesh.at(row, column - 1);
                let right = mesh.at(row, column);
                self.flux_x[right] = flux(
                    state[left].along(self.slopes_x[left], 0.5),
                    state[right].along(self.slopes_x[right], -0.5),
                    0,
                );
            }
        }
        for row in HALO..=HALO + mesh.side {
            for column in mesh.inside() {
                let below = mesh.at(row - 1, column);
                let above = mesh.at(row, column);
                self.flux_y[above] = flux(
                    state[below].along(self.slopes_y[below], 0.5),
                    state[above].along(self.slopes_y[above], -0.5),
                    1,
                );
            }
        }
    }

    #[offload]
    fn carry_dye(&mut self) {
        let mesh = self.mesh;
        let tint = &self.tint;
        for row in mesh.inside() {
            for column in HALO..=HALO + mesh.side {
                let at = mesh.at(row, column);
                self.dye_flux_x[at] = upwind(
                    self.flux_x[at].mass,
                    [tint[at - 2], tint[at - 1], tint[at], tint[at + 1]],
                );
            }
        }
        for row in HALO..=HALO + mesh.side {
            for column in mesh.inside() {
                let at = mesh.at(row, column);
                let up = mesh.width;
                self.dye_flux_y[at] = upwind(
                    self.flux_y[at].mass,
                    [tint[at - 2 * up], tint[at - up], tint[at], tint[at + up]],
                );
            }
        }
    }

    /// `rate` is the time step over a cell's side.
    #[offload]
    fn apply_fluxes(&mut self, rate: f64) {
        let mesh = self.mesh;
        for row in mesh.inside() {
            for column in mesh.inside() {
                let at = mesh.at(row, column);
                let out = self.flux_x[at + 1] - self.flux_x[at] + self.flux_y[at + mesh.width]
                    - self.flux_y[at];
                self.gas[at] = self.gas[at] - out * rate;
            }
        }
        for row in mesh.inside() {
            for column in mesh.inside() {
                let at = mesh.at(row, column);
                let out = self.dye_flux_x[at + 1] - self.dye_flux_x[at]
                    + self.dye_flux_y[at + mesh.width]
                    - self.dye_flux_y[at];
                self.dye[at] -= out * rate;
            }
        }
    }

    #[offload]
    fn average(&mut self) {
        for (new, old) in self.gas.iter_mut().zip(&self.old_gas) {
            *new = (*new + *old) * 0.5;
        }
        for (new, old) in self.dye.iter_mut().zip(&self.old_dye) {
            *new = 0.5 * (*new + *old);
        }
    }

    /// The mass, the energy and the dye in the square.
    #[offload(reduction(+: mass, energy, dye))]
    pub(crate) fn totals(&self) -> [f64; 3] {
        let mesh = self.mesh;
        let mut mass = 0.0;
        let mut energy = 0.0;
        let mut dye = 0.0;
        for row in mesh.inside() {
            for column in mesh.inside() {
                let at = mesh.at(row, column);
                mass += self.gas[at].mass;
                energy += self.gas[at].energy;
                dye += self.dye[at];
            }
        }
        [mass, energy, dye].map(|total| total / (mesh.side * mesh.side) as f64)
    }

    /// The dye's share of each cell, from the top row down.
    #[offload]
    pub(crate) fn picture(&self) -> Vec<f64> {
        let mesh = self.mesh;
        let side = self.mesh.side;
        let mut picture = vec![0.0; side * side];
        for row in 0..side {
            for column in 0..side {
                let at = mesh.at(HALO + side - 1 - row, HALO + column);
                picture[row * side + column] = self.dye[at] / self.gas[at].mass;
            }
        }
        picture
    }
}

/// The dye that goes with a flux of mass, from the tints of the two cells on each side of its face.
fn upwind(mass: f64, [far_left, left, right, far_right]: [f64; 4]) -> f64 {
    match mass >= 0.0 {
        true => mass * (left + 0.5 * slope(far_left, left, right)),
        false => mass * (right - 0.5 * slope(left, right, far_right)),
    }
}

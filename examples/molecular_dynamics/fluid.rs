//! A Lennard-Jones fluid in a periodic box, in reduced units.

use glam::{IVec3, Vec3};
use hetacc::offload;

/// Atoms that are further apart do not feel each other.
pub(crate) const CUTOFF: f32 = 2.5;
pub(crate) const TIME_STEP: f32 = 0.004;
const DENSITY: f32 = 0.8;

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub(crate) struct Particle {
    pub(crate) position: Vec3,
    pub(crate) velocity: Vec3,
    pub(crate) force: Vec3,
}

/// A cube, cut into cells that are at least as wide as the cutoff.
#[derive(Clone, Copy)]
pub(crate) struct Space {
    pub(crate) side: f32,
    /// Along each side.
    pub(crate) cells: i32,
}

impl Space {
    pub(crate) fn cell_of(self, position: Vec3) -> IVec3 {
        let scaled = position * (self.cells as f32 / self.side);
        scaled.as_ivec3().min(IVec3::splat(self.cells - 1))
    }

    pub(crate) fn number(self, cell: IVec3) -> usize {
        ((cell.z * self.cells + cell.y) * self.cells + cell.x) as usize
    }

    /// The cell that lies there in the box, and how far its image is from it.
    pub(crate) fn image(self, cell: IVec3) -> (usize, Vec3) {
        let turns = cell.map(|at| i32::from(at >= self.cells) - i32::from(at < 0));
        (
            self.number(cell - turns * self.cells),
            turns.as_vec3() * self.side,
        )
    }

    pub(crate) fn wrap(self, position: Vec3) -> Vec3 {
        position - (position / self.side).floor() * self.side
    }
}

/// On an atom at this offset from another.
pub(crate) fn force_at(offset: Vec3) -> Vec3 {
    let squared = offset.length_squared();
    if squared == 0.0 || squared >= CUTOFF * CUTOFF {
        return Vec3::ZERO;
    }
    let inverse = 1.0 / squared;
    let sixth = inverse * inverse * inverse;
    offset * (48.0 * inverse * sixth * (sixth - 0.5))
}

pub(crate) struct Fluid {
    pub(crate) particles: Vec<Particle>,
    pub(crate) space: Space,
    /// The positions, cell by cell.
    sorted: Vec<Vec3>,
    /// Where each cell starts among those, and where the last ends.
    starts: Vec<u32>,
    next: Vec<u32>,
}

impl Fluid {
    /// A cubic lattice with so many atoms along each side, at random speeds.
    pub(crate) fn new(across: usize) -> Fluid {
        let spacing = DENSITY.cbrt().recip();
        let side = across as f32 * spacing;
        let cells = (side / CUTOFF) as usize;
        assert!(cells >= 3, "the box is too small for its cutoff");
        let mut random = fastrand::Rng::with_seed(1);
        let particle = |at: usize| {
            let place = [at % across, at / across % across, at / across / across];
            Particle {
                position: Vec3::from(place.map(|it| (it as f32 + 0.5) * spacing)),
                velocity: Vec3::from([(); 3].map(|()| 4.0 * random.f32() - 2.0)),
                force: Vec3::ZERO,
            }
        };
        Fluid {
            particles: (0..across.pow(3)).map(particle).collect(),
            space: Space {
                side,
                cells: cells as i32,
            },
            sorted: vec![Vec3::ZERO; across.pow(3)],
            starts: vec![0; cells.pow(3) + 1],
            next: vec![0; cells.pow(3) + 1],
        }
    }

    /// One step of the leapfrog method.
    #[offload]
    pub(crate) fn step(&mut self) {
        self.sort_into_cells();
        self.find_forces();
        let space = self.space;
        for particle in &mut self.particles {
            particle.velocity += particle.force * TIME_STEP;
            particle.position = space.wrap(particle.position + particle.velocity * TIME_STEP);
        }
    }

    /// A counting sort.
    #[offload]
    fn sort_into_cells(&mut self) {
        let space = self.space;
        self.next.fill(0);
        for particle in &self.particles {
            self.next[space.number(space.cell_of(particle.position))] += 1;
        }
        let mut total = 0;
        for (start, &count) in self.starts.iter_mut().zip(&self.next) {
            *start = total;
            total += count;
        }
        self.next.copy_from_slice(&self.starts);
        for particle in &self.particles {
            let cell = space.number(space.cell_of(particle.position));
            let slot = self.next[cell];
            self.next[cell] += 1;
            self.sorted[slot as usize] = particle.position;
        }
    }

    #[offload]
    fn find_forces(&mut self) {
        let space = self.space;
        for particle in &mut self.particles {
            let home = space.cell_of(particle.position);
            let mut force = Vec3::ZERO;
            for near in 0..27 {
                let (cell, shift) =
                    space.image(home + IVec3::new(near % 3, near / 3 % 3, near / 9) - 1);
                let position = particle.position - shift;
                for &other in
                    &self.sorted[self.starts[cell] as usize..self.starts[cell + 1] as usize]
                {
                    force += force_at(position - other);
                }
            }
            particle.force = force;
        }
    }
}

//! The benchmark's random sparse matrix, which the host builds.

/// A square matrix in compressed rows.
pub(crate) struct Matrix {
    /// Where each row starts in the other two arrays, and then where the last one ends.
    pub(crate) starts: Vec<u32>,
    pub(crate) columns: Vec<u32>,
    pub(crate) values: Vec<f64>,
}

/// Positions and their values.
type Sparse = Vec<(u32, f64)>;

impl Matrix {
    /// A weighted sum of the outer products of `n` random vectors, with a shifted diagonal.
    pub(crate) fn generate(n: u32, per_vector: usize, shift: f64) -> Matrix {
        let mut random = Random(314_159_265);
        random.draw();
        let mut rows: Vec<Sparse> = (0..n).map(|i| vec![(i, 0.1 - shift)]).collect();
        for i in 0..n {
            let mut vector = random.vector(n, per_vector);
            vector.retain(|&(at, _)| at != i);
            vector.push((i, 0.5));
            let weight = 0.1f64.powf(f64::from(i) / f64::from(n));
            for &(row, left) in &vector {
                let term = |&(column, right): &(u32, f64)| (column, weight * left * right);
                rows[row as usize].extend(vector.iter().map(term));
            }
        }
        Matrix::compress(rows)
    }

    /// Adds up the terms that share a place.
    fn compress(rows: Vec<Sparse>) -> Matrix {
        let mut starts = vec![0];
        let mut columns = Vec::new();
        let mut values = Vec::new();
        for mut row in rows {
            row.sort_by_key(|&(column, _)| column);
            for terms in row.chunk_by(|a, b| a.0 == b.0) {
                columns.push(terms[0].0);
                values.push(terms.iter().map(|(_, term)| term).sum());
            }
            starts.push(columns.len() as u32);
        }
        Matrix {
            starts,
            columns,
            values,
        }
    }
}

/// The generator that the benchmark prescribes.
struct Random(u64);

impl Random {
    fn draw(&mut self) -> f64 {
        const MODULUS: u64 = 1 << 46;
        self.0 = self.0.wrapping_mul(1_220_703_125) % MODULUS;
        self.0 as f64 / MODULUS as f64
    }

    fn vector(&mut self, n: u32, nonzeros: usize) -> Sparse {
        let mut vector = Sparse::new();
        while vector.len() < nonzeros {
            let value = self.draw();
            let at = (self.draw() * f64::from(n.next_power_of_two())) as u32;
            if at < n && vector.iter().all(|&(taken, _)| taken != at) {
                vector.push((at, value));
            }
        }
        vector
    }
}

use hetacc::offload;

#[offload]
fn simulate(u: &mut Vec<f64>, steps: usize) -> f64 {
    let mut next = u.clone();
    let mut energy = 0.0;
    for step in 0..steps {
        for i in 1..u.len() - 1 {
            next[i] = 0.5 * (u[i - 1] + u[i + 1]) + step as f64;
        }
        std::mem::swap(u, &mut next);
        for x in u.iter() {
            energy += x * x;
        }
    }
    for x in &u[..2] {
        print!("{x} ");
    }
    energy
}

#[offload]
fn cheapest_paths(cost: &mut [u32], width: usize) {
    for y in 1..cost.len() / width {
        for x in 0..width {
            cost[y * width + x] += cost[(y - 1) * width + x];
        }
    }
}

#[offload]
fn twice(cost: &mut [u32]) {
    for round in 0..2 {
        cheapest_paths(cost, 2);
        print!("{round} ");
    }
}

#[offload]
fn eliminate(a: &mut [f64], n: usize) {
    for k in 0..n {
        for i in k + 1..n {
            let factor = a[i * n + k] / a[k * n + k];
            for j in k..n {
                a[i * n + j] -= factor * a[k * n + j];
            }
        }
    }
}

#[offload]
fn pivot(rows: &mut [Vec<f64>]) {
    for k in 0..rows.len() - 1 {
        rows.swap(k, k + 1);
        for row in &mut rows[k + 1..] {
            row[k] = 0.0;
        }
    }
}

fn main() {
    let mut matrix = [2.0, 1.0, 4.0, 5.0];
    let mut cost = [1; 6];
    let (energy, report) = hetacc::observe(|| {
        let energy = simulate(&mut vec![4.0, 0.0, 0.0, 0.0], 2);
        twice(&mut cost);
        eliminate(&mut matrix, 2);
        let mut rows = [vec![1.0, 2.0], vec![3.0, 4.0]];
        pivot(&mut rows);
        assert_eq!(rows, [[3.0, 4.0], [0.0, 2.0]]);
        energy
    });
    println!("{energy} {cost:?} {matrix:?}");
    for row in report.loops {
        assert!(row.parallel && row.devices == ["emulated0"]);
        println!("{}:{} {}", row.name, row.line, row.calls);
    }
}

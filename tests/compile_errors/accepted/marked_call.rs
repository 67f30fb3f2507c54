use hetacc::offload;

#[offload]
fn step(x: &mut [f32]) {
    for i in 0..x.len() {
        x[i] *= 0.5;
    }
}

#[offload]
fn simulate(x: &mut [f32]) {
    for _ in 0..100 {
        step(x);
    }
}

#[offload]
fn each_row(x: &mut [f32]) {
    for row in x.chunks_mut(8) {
        step(row);
    }
}

fn main() {}

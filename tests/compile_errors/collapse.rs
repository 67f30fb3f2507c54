use hetacc::offload;

#[offload(collapse(3))]
fn too_deep(n: usize, o: &mut [f32]) {
    for i in 0..n {
        for j in 0..n {
            o[i * n + j] = 0.0;
        }
    }
}

#[offload(collapse(2))]
fn inner_recurrence(n: usize, o: &mut [f32]) {
    for i in 0..n {
        for j in 1..n {
            o[i * n + j] += o[i * n + j - 1];
        }
    }
}

fn main() {}

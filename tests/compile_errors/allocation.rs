use hetacc::offload;

#[offload]
fn in_the_body(x: &mut [f32]) {
    for i in 0..x.len() {
        let scratch = vec![x[i]; i + 1];
        x[i] = scratch[i / 2];
    }
}

fn outer(n: usize) -> usize {
    middle(n) + 1
}

fn middle(n: usize) -> usize {
    inner(n) * 2
}

fn inner(n: usize) -> usize {
    let mut divisors: Vec<usize> = (1..n).filter(|d| n % d == 0).collect();
    divisors.pop().unwrap_or(0)
}

#[offload]
fn three_calls_deep(x: &mut [usize]) {
    for i in 0..x.len() {
        x[i] = outer(i);
    }
}

fn main() {}

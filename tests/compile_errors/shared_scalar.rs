use hetacc::offload;

#[offload]
fn total(x: &[f64]) -> f64 {
    let mut total = 0.0;
    for i in 0..x.len() {
        total += x[i];
    }
    total
}

#[offload]
fn last(n: usize) -> usize {
    let mut last = 0;
    for i in 0..n {
        last = last / 2 + i;
    }
    last
}

fn bump(count: &mut u32) {
    *count += 1;
}

#[offload]
fn through_a_helper(n: usize) -> u32 {
    let mut count = 0;
    for _ in 0..n {
        bump(&mut count);
    }
    count
}

#[offload]
fn through_a_reference(x: &[f64], peak: &mut f64) {
    for i in 0..x.len() {
        *peak = peak.max(x[i]);
    }
}

fn main() {}

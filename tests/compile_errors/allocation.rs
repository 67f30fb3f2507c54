use hetacc::offload;

fn partitions(n: usize) -> usize {
    let parts: Vec<usize> = (0..n).map(partitions).collect();
    parts.iter().sum::<usize>() + 1
}

#[offload]
fn in_a_recursion(x: &mut [usize]) {
    for i in 0..x.len() {
        x[i] = partitions(i);
    }
}

#[offload]
fn beside_another_mistake(x: &mut [usize]) {
    for i in 1..x.len() {
        let scratch = vec![x[i]; i + 1];
        x[i] = scratch[i / 2] + x[i - 1];
    }
}

fn main() {}

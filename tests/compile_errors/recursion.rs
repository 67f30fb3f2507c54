use hetacc::offload;

fn fibonacci(n: u32) -> u32 {
    if n < 2 { n } else { fibonacci(n - 1) + fibonacci(n - 2) }
}

#[offload]
fn table(x: &mut [u32]) {
    for i in 0..x.len() {
        x[i] = fibonacci(x[i]);
    }
}

fn main() {}

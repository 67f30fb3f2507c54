use hetacc::offload;

#[offload]
fn all_in_one(a: &mut [f64], index: &[usize], o: &mut [f64]) -> (f64, u32) {
    let mut total = 0.0;
    let mut count = 0;
    for i in 1..a.len() {
        a[i] = a[i - 1];
        total += a[i];
        count += 1;
        o[index[i]] = 2.0;
        std::thread::yield_now();
    }
    (total, count)
}

fn main() {}

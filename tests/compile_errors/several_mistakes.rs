use hetacc::offload;

#[offload(copyin(a), vector)]
fn all_at_once(a: &mut [f64], index: &[usize], o: &mut [f64]) -> f64 {
    let mut total = 0.0;
    for i in 0..a.len() {
        a[i] = 1.0;
        total += a[i];
        o[index[i]] = 2.0;
        if index[i] == 0 {
            break;
        }
    }
    for i in 1..o.len() {
        o[i] = o[i - 1];
    }
    total
}

// The function still exists, so its callers add no errors.
fn caller() -> f64 {
    all_at_once(&mut [], &[], &mut [])
}

fn main() {}

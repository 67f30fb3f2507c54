use hetacc::offload;

#[offload]
fn filtered(x: &mut [i32]) {
    for value in x.iter_mut().filter(|value| **value > 0) {
        *value = 0;
    }
}

#[offload]
fn over_a_set(keys: &std::collections::BTreeSet<usize>) {
    for key in keys {
        assert!(*key > 0);
    }
}

fn main() {}

use hetacc::offload;

#[offload]
fn recurrence(x: &[f64], a: &mut [f64]) {
    for i in 1..a.len() {
        a[i] = a[i - 1] + x[i];
    }
}

#[offload]
fn permutation(a: &[f64], index: &[usize], o: &mut [Vec<f64>]) {
    for i in 0..a.len() {
        o[index[i]][0] = a[i];
    }
}

#[offload]
fn histogram(key: &[usize], h: &mut [f32]) {
    for i in 0..key.len() {
        h[key[i]] += 1.0;
    }
}

#[offload]
fn one_element(x: &[f64], out: &mut [f64]) {
    for i in 0..x.len() {
        out[0] = x[i];
    }
}

fn total(x: &[f64]) -> f64 {
    x.iter().sum()
}

#[offload]
fn whole_array_that_is_written(x: &mut [f64]) {
    for i in 0..x.len() {
        x[i] /= total(x);
    }
}

#[offload]
fn set_and_clear(key: &[usize], flags: &mut [u32]) {
    for &key in key {
        flags[key] |= 1;
        flags[key + 1] &= !1;
    }
}

#[offload(atomic(bounds))]
fn clamp_in_turn(key: &[usize], bounds: &mut [u32]) {
    for &key in key {
        bounds[key] = bounds[key].max(5);
        bounds[key / 2] = bounds[key / 2].min(3);
    }
}

fn main() {}

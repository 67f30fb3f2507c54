use hetacc::offload;

#[offload(scan(+: kept))]
fn guard_reads_the_scan(x: &[i32], out: &mut [i32]) {
    let mut kept = 0;
    for i in 0..x.len() {
        if kept < 10 {
            out[kept] = x[i];
            kept += 1;
        }
    }
}

#[offload(scan(+: sum))]
fn two_updates(x: &[i32], out: &mut [i32]) {
    let mut sum = 0;
    for i in 0..x.len() {
        sum += x[i];
        out[i] = sum;
        sum += 1;
    }
}

#[offload(scan(+: sum))]
fn increment_reads_a_write(x: &[i32], out: &mut [i32]) {
    let mut sum = 0;
    for i in 0..x.len() {
        out[i] = sum + x[i];
        sum += out[i];
    }
}

#[offload(atomic(h))]
fn reads_a_bin(key: &[usize], h: &mut [u32], out: &mut [u32]) {
    for i in 0..key.len() {
        out[i] = h[key[i]];
        h[key[i]] += out[i] / 2;
    }
}

#[offload(atomic(h))]
fn multiplies_a_bin(key: &[usize], h: &mut [u32]) {
    for i in 0..key.len() {
        h[key[i]] *= 2;
    }
}

fn main() {}

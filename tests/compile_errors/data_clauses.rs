use hetacc::offload;

#[offload(copyin(a), copyout(a))]
fn both_directions(a: &mut [f32]) {
    for i in 0..a.len() {
        a[i] *= 2.0;
    }
}

#[offload(copyin(a))]
fn writes_its_input(a: &mut [f32]) {
    for i in 0..a.len() {
        a[i] = 0.0;
    }
}

#[offload(copyout(b))]
fn names_nothing(a: &mut [f32]) {
    for i in 0..a.len() {
        a[i] = 0.0;
    }
}

#[offload(copyout(a[0..10]))]
fn names_a_section(a: &mut [f32]) {
    for i in 0..10 {
        a[i] = 0.0;
    }
}

fn main() {}

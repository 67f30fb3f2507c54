use hetacc::offload;

#[offload(instances(U = f32))]
fn no_such_parameter<T: Copy>(value: T, out: &mut [T]) {
    for i in 0..out.len() {
        out[i] = value;
    }
}

fn main() {}

use hetacc::offload;

#[inline(never)]
fn helper(x: f32, y: f32) -> f32 {
    x * y + x / (y * y.sqrt())
}

#[offload]
fn map(x: &mut [f32], y: &mut [f32], z: f32) {
    #[offload(fast_math)]
    for value in x.iter_mut() {
        *value = helper(z, *value);
    }
    #[offload(fast_math)]
    for value in x.iter_mut() {
        *value = value.sin();
    }
    #[offload]
    for value in y.iter_mut() {
        *value = helper(z, *value).sin();
    }
}

fn main() {
    map(&mut [1.0], &mut [2.0], 3.0);
}

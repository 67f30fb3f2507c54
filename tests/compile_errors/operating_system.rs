use hetacc::offload;

#[offload]
fn prints(x: &[f32]) {
    for i in 0..x.len() {
        println!("{}", x[i]);
    }
}

fn seconds() -> f32 {
    std::time::Instant::now().elapsed().as_secs_f32()
}

#[offload]
fn reads_the_clock(x: &mut [f32]) {
    for i in 0..x.len() {
        x[i] = seconds();
    }
}

fn main() {}

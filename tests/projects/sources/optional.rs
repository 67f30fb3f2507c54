#[cfg_attr(feature = "gpu", hetacc::offload)]
fn double_thrice(x: &mut [u32]) {
    for _ in 0..3 {
        #[cfg_attr(feature = "gpu", hetacc::offload)]
        for value in x.iter_mut() {
            *value *= 2;
        }
    }
}

fn main() {
    let mut x = [1; 100];
    #[cfg(feature = "gpu")]
    let launches = format!(" after {} launches", hetacc::observe(|| double_thrice(&mut x)).1.launches);
    #[cfg(not(feature = "gpu"))]
    let launches = {
        double_thrice(&mut x);
        ""
    };
    println!("{}{launches}", x[99]);
}

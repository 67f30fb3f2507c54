use with_library::shapes::Square;

#[hetacc::offload]
fn areas(out: &mut [u32]) {
    for i in 0..out.len() {
        out[i] = Square(i as u32).area() + with_library::one!();
    }
}

#[cfg_attr(test, test)]
fn main() {
    let mut out = [0; 3];
    let (_, report) = hetacc::observe(|| {
        areas(&mut out);
        with_library::increment(&mut out);
    });
    assert_eq!(report.launches, 2);
    println!("{out:?}");
}

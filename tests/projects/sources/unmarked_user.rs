use with_library::generic::{Field, Offset, add};

struct Ten;

impl Offset for Ten {
    fn offset(&self) -> u32 {
        10
    }
}

fn main() {
    let mut field = Field { values: vec![1, 2, 3] };
    let mut floats = Field { values: vec![0.5] };
    let (sum, report) = hetacc::observe(|| {
        field.scale(2, "twice");
        floats.scale(3.0, ());
        add::<2>(&mut field.values, || 50);
        Ten.shifted_sum(&field)
    });
    assert_eq!(report.launches, 4);
    println!("{:?} {:?} {sum}", field.values, floats.values);
}

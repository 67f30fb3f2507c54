pub mod shapes {
    #[derive(Clone, Copy)]
    pub struct Square(pub u32);

    impl Square {
        pub fn area(self) -> u32 {
            self.0 * self.0 * crate::UNIT
        }

        pub fn save(self) -> std::io::Result<()> {
            std::fs::write("square.txt", self.0.to_string())
        }
    }
}

#[cfg(feature = "extra")]
const UNIT: u32 = 1001;
#[cfg(not(feature = "extra"))]
const UNIT: u32 = 1;

pub const ONE: u32 = 1;

#[macro_export]
macro_rules! one {
    () => {
        $crate::ONE
    };
}

#[hetacc::offload]
pub fn increment(x: &mut [u32]) {
    for i in 0..x.len() {
        x[i] += 1;
    }
}

/// No loop below uses a parameter that is left to the caller.
pub mod generic {
    use std::fmt::Debug;
    use std::ops::MulAssign;

    pub struct Field<T> {
        pub values: Vec<T>,
    }

    impl<T> Field<T>
    where
        T: Copy + MulAssign,
    {
        #[hetacc::offload(instances(T = u32, T = f64))]
        pub fn scale<Label: Debug>(&mut self, factor: T, label: Label) -> String {
            for i in 0..self.values.len() {
                self.values[i] *= factor;
            }
            format!("{label:?}")
        }
    }

    #[hetacc::offload(instances(N = 2))]
    pub fn add<const N: u32>(x: &mut [u32], more: impl Fn() -> u32) {
        let more = more();
        for value in x.iter_mut() {
            *value += N * more;
        }
    }

    pub trait Offset {
        fn offset(&self) -> u32;

        #[hetacc::offload]
        fn shifted_sum(&self, field: &Field<u32>) -> u32 {
            let (offset, mut sum) = (self.offset(), 0);
            for value in &field.values {
                sum += value + offset;
            }
            sum
        }
    }
}

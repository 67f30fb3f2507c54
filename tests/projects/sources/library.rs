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

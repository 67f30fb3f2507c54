//! What a loop may ask of an `ndarray` array. Its elements cross in row-major order.

/// The lengths of an array's axes.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Shape<const AXES: usize>(pub [usize; AXES]);

impl<const AXES: usize> Shape<AXES> {
    /// Where an element lies in row-major order.
    #[inline(always)]
    #[track_caller]
    pub fn flatten(&self, index: impl Into<[usize; AXES]>, checked: bool) -> usize {
        let (mut flat, mut inside) = (0usize, true);
        let index = index.into();
        unrolled!(6: AXES, |axis| {
            flat = flat.wrapping_mul(self.0[axis]).wrapping_add(index[axis]);
            inside &= index[axis] < self.0[axis];
        });
        if checked && !inside {
            panic!("ndarray: index out of bounds");
        }
        flat
    }

    /// The lengths of the axes.
    #[inline(always)]
    pub fn shape(&self) -> &[usize] {
        &self.0
    }

    /// The number of axes.
    #[inline(always)]
    pub fn ndim(&self) -> usize {
        AXES
    }
}

impl Shape<1> {
    /// The length of the one axis.
    #[inline(always)]
    pub fn dim(&self) -> usize {
        self.0[0]
    }
}

impl Shape<2> {
    /// The length of the first axis.
    #[inline(always)]
    pub fn nrows(&self) -> usize {
        self.0[0]
    }

    /// The length of the second axis.
    #[inline(always)]
    pub fn ncols(&self) -> usize {
        self.0[1]
    }
}

macro_rules! dim_as_tuple {
    ($($axes:literal => $tuple:ty,)*) => {$(
        impl Shape<$axes> {
            /// The lengths of the axes.
            #[inline(always)]
            pub fn dim(&self) -> $tuple {
                self.0.into()
            }
        }
    )*};
}

dim_as_tuple! {
    2 => (usize, usize),
    3 => (usize, usize, usize),
    4 => (usize, usize, usize, usize),
    5 => (usize, usize, usize, usize, usize),
    6 => (usize, usize, usize, usize, usize, usize),
}

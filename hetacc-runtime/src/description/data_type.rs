//! Compares and prints plain data from a description of its type, which passes over padding and shows each float.

/// What a build records about a type.
#[derive(Clone, Copy)]
pub enum DataType {
    /// Of so many bytes.
    Float(usize),
    /// An integer of so many bytes.
    Signed(usize),
    /// The same without a sign, a `char`, or an enum without fields.
    Unsigned(usize),
    /// `bool`
    Bool,
    /// An element, its size, and the number of those.
    Array(&'static DataType, usize, usize),
    /// Its name, and the name, the offset and the type of each field.
    Struct(&'static str, &'static [(&'static str, usize, DataType)]),
    /// The offset and the size of its tag, and its variants. One with no value of the tag is for all others.
    Enum(usize, usize, &'static [(Option<i128>, DataType)]),
    /// Bytes that may not be initialised, such as a union's.
    Opaque,
}

/// A float may differ by either.
#[derive(Clone, Copy)]
pub(crate) struct Tolerance {
    pub(crate) relative: f64,
    pub(crate) absolute: f64,
}

/// A number in a value, or the position of an enum's variant.
#[derive(Clone, Copy, PartialEq)]
enum Leaf {
    Float(f64),
    Exact(u128),
}

/// # Safety
///
/// So many bytes there are initialised.
unsafe fn integer(place: *const u8, bytes: usize) -> u128 {
    let mut all = [0; 16];
    // SAFETY: so many bytes at `place` are initialised, and no more are copied than `all` has.
    unsafe { place.copy_to_nonoverlapping(all.as_mut_ptr(), bytes.min(all.len())) };
    u128::from_le_bytes(all)
}

impl DataType {
    /// Its variant, with the position of that, or else itself.
    ///
    /// # Safety
    ///
    /// `value` points to a valid one, which need not be aligned.
    unsafe fn variant(self, value: *const u8) -> (usize, DataType) {
        let DataType::Enum(offset, bytes, variants) = self else {
            return (0, self);
        };
        // SAFETY: a valid enum has its tag at that offset.
        let tag = unsafe { integer(value.add(offset), bytes) };
        let is_it = |value: i128| {
            (value as u128 ^ tag)
                .checked_shl(128 - 8 * bytes as u32)
                .is_none_or(|differences| differences == 0)
        };
        let position = variants
            .iter()
            .position(|(known, _)| known.is_some_and(is_it));
        let position = position.or_else(|| variants.iter().position(|(known, _)| known.is_none()));
        position.map_or((0, DataType::Opaque), |position| {
            (position, variants[position].1)
        })
    }

    /// # Safety
    ///
    /// As for `variant`.
    unsafe fn leaves(self, value: *const u8, leaves: &mut Vec<Leaf>) {
        // SAFETY: `value` points to a valid one of this type, so each number, field and element is valid at the
        // offset that the type gives. No read needs alignment.
        unsafe {
            match self {
                DataType::Float(4) => {
                    leaves.push(Leaf::Float(value.cast::<f32>().read_unaligned().into()))
                }
                DataType::Float(_) => {
                    leaves.push(Leaf::Float(value.cast::<f64>().read_unaligned()))
                }
                DataType::Signed(bytes) | DataType::Unsigned(bytes) => {
                    leaves.push(Leaf::Exact(integer(value, bytes)))
                }
                DataType::Bool => leaves.push(Leaf::Exact(integer(value, 1))),
                DataType::Array(element, stride, count) => {
                    (0..count).for_each(|at| element.leaves(value.add(at * stride), leaves))
                }
                DataType::Struct(_, fields) => fields
                    .iter()
                    .for_each(|(_, offset, field)| field.leaves(value.add(*offset), leaves)),
                DataType::Enum(..) => {
                    let (position, variant) = self.variant(value);
                    leaves.push(Leaf::Exact(position as u128));
                    variant.leaves(value, leaves);
                }
                DataType::Opaque => {}
            }
        }
    }

    /// # Safety
    ///
    /// `value` points to a valid one, which need not be aligned.
    pub(crate) unsafe fn floats(self, value: *const u8) -> impl Iterator<Item = f64> {
        let mut leaves = Vec::new();
        // SAFETY: `value` points to a valid one of this type.
        unsafe { self.leaves(value, &mut leaves) };
        leaves.into_iter().filter_map(|leaf| {
            if let Leaf::Float(float) = leaf {
                Some(float)
            } else {
                None
            }
        })
    }

    /// Whether the first is the second, but for rounding. Each float counts as at least as large as `scale`.
    ///
    /// # Safety
    ///
    /// Both point to valid ones, which need not be aligned.
    pub(crate) unsafe fn agree(
        self,
        values: [*const u8; 2],
        scale: f64,
        tolerance: Tolerance,
    ) -> bool {
        let [found, expected] = values.map(|value| {
            let mut leaves = Vec::new();
            // SAFETY: each of the two points to a valid one of this type.
            unsafe { self.leaves(value, &mut leaves) };
            leaves
        });
        let agree = |pair: (&Leaf, &Leaf)| match pair {
            (Leaf::Float(found), Leaf::Float(expected)) => {
                is_near(*found, *expected, scale, tolerance)
            }
            (found, expected) => found == expected,
        };
        found.len() == expected.len() && found.iter().zip(&expected).all(agree)
    }

    /// Much as a derived `Debug` would.
    ///
    /// # Safety
    ///
    /// `value` points to a valid one, which need not be aligned.
    pub(crate) unsafe fn print(self, value: *const u8) -> String {
        // SAFETY: `value` points to a valid one of this type, so each number, field and element is valid at the
        // offset that the type gives. No read needs alignment.
        unsafe {
            match self.variant(value).1 {
                DataType::Float(4) => format!("{:?}", value.cast::<f32>().read_unaligned()),
                DataType::Float(_) => format!("{:?}", value.cast::<f64>().read_unaligned()),
                DataType::Signed(bytes) => ((integer(value, bytes) << (128 - 8 * bytes))
                    .cast_signed()
                    >> (128 - 8 * bytes))
                    .to_string(),
                DataType::Unsigned(bytes) => integer(value, bytes).to_string(),
                DataType::Bool => (integer(value, 1) != 0).to_string(),
                DataType::Array(element, stride, count) => {
                    format!(
                        "[{}]",
                        Vec::from_iter((0..count).map(|at| element.print(value.add(at * stride))))
                            .join(", ")
                    )
                }
                DataType::Struct(name, []) => name.to_owned(),
                DataType::Struct(name, fields) => {
                    let is_tuple = fields[0]
                        .0
                        .starts_with(|first: char| first.is_ascii_digit());
                    let parts = fields.iter().map(|(label, offset, field)| {
                        match field.print(value.add(*offset)) {
                            text if is_tuple => text,
                            text => format!("{label}: {text}"),
                        }
                    });
                    let parts = Vec::from_iter(parts).join(", ");
                    match is_tuple {
                        true => format!("{}({parts})", name.split('(').next().unwrap_or_default()),
                        false => format!("{name} {{ {parts} }}"),
                    }
                }
                DataType::Enum(..) | DataType::Opaque => "..".to_owned(),
            }
        }
    }

    /// The positions at which two arrays of `len` elements of so many bytes differ. In one of floats, each counts
    /// as at least as large as the median, since a small one may be what is left of a cancellation.
    ///
    /// # Safety
    ///
    /// Both point to so many valid ones.
    pub(crate) unsafe fn differences(
        self,
        [found, expected]: [*const u8; 2],
        bytes: usize,
        len: usize,
        tolerance: Tolerance,
    ) -> Vec<usize> {
        // SAFETY: every position is below `len`, so both arrays have a valid element there.
        unsafe {
            let sample = (0..len)
                .step_by(len / 1024 + 1)
                .filter(|_| matches!(self, DataType::Float(_)));
            let scale = usual_size(sample.flat_map(|at| self.floats(expected.add(at * bytes))));
            let is_number = matches!(
                self,
                DataType::Float(_) | DataType::Signed(_) | DataType::Unsigned(_)
            );
            let agree = |at: &usize| {
                let values = [found, expected].map(|first| first.add(at * bytes));
                is_number && integer(values[0], bytes) == integer(values[1], bytes)
                    || self.agree(values, scale, tolerance)
            };
            (0..len).filter(|at| !agree(at)).collect()
        }
    }
}

/// Where most are one huge value, such as `f32::MAX` for "none", that is left out.
fn usual_size(floats: impl Iterator<Item = f64>) -> f64 {
    let mut sizes = Vec::from_iter(floats.map(f64::abs).filter(|size| size.is_finite()));
    sizes.sort_unstable_by(f64::total_cmp);
    sizes.dedup();
    sizes
        .get(sizes.len().saturating_sub(1) / 2)
        .copied()
        .unwrap_or(0.0)
}

fn is_near(found: f64, serial: f64, scale: f64, tolerance: Tolerance) -> bool {
    match serial.is_finite() {
        true => {
            (found - serial).abs()
                <= (tolerance.relative * serial.abs().max(scale)).max(tolerance.absolute)
        }
        false => found == serial || found.is_nan() && serial.is_nan(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[repr(C, u8)]
    #[derive(Clone, Copy)]
    #[allow(dead_code, reason = "its fields are read as bytes")]
    enum Reading {
        Missing,
        Taken(f32, u32),
    }

    const READING: DataType = DataType::Enum(
        0,
        1,
        &[
            (Some(0), DataType::Struct("Missing", &[])),
            (
                Some(1),
                DataType::Struct(
                    "Taken",
                    &[
                        ("0", 4, DataType::Float(4)),
                        ("1", 8, DataType::Unsigned(4)),
                    ],
                ),
            ),
        ],
    );

    fn differ<T>(data_type: DataType, found: &[T], serial: &[T]) -> Vec<usize> {
        let tolerance = Tolerance {
            relative: 1e-3,
            absolute: 1e-30,
        };
        // SAFETY: each test describes its type, and has equally many of both.
        unsafe {
            data_type.differences(
                [found, serial].map(|it| it.as_ptr().cast()),
                size_of::<T>(),
                serial.len(),
                tolerance,
            )
        }
    }

    #[test]
    fn floats_may_differ_by_the_tolerance_and_nothing_else_may() {
        let serial = [1.0, 1.0, 0.0, f32::NAN, f32::INFINITY, f32::INFINITY, 2.0];
        let found = [1.0005, 1.002, 1e-5, f32::NAN, f32::INFINITY, 1e38, f32::NAN];
        assert_eq!(differ(DataType::Float(4), &found, &serial), [1, 5, 6]);
        let doubles = |found: &[f64], serial| differ(DataType::Float(8), found, serial);
        assert_eq!(doubles(&[1e-31], &[-1e-31]), [0; 0]);
        assert_eq!(doubles(&[1e30, 1e30, 2.0], &[1e30, 1e30, 1.0]), [2]);
        assert_eq!(doubles(&[1e-20, 2e-20], &[1e-20, 1e-20]), [1]);
        assert_eq!(
            differ(
                DataType::Array(&DataType::Float(8), 8, 2),
                &[[2e30, 2.0]],
                &[[2e30, 1.0]]
            ),
            [0]
        );
        assert_eq!(
            differ(DataType::Unsigned(8), &[7, u64::MAX - 1], &[7, u64::MAX]),
            [1]
        );
    }

    #[test]
    fn other_types_are_compared_and_printed_number_by_number() {
        let serial = [Reading::Taken(1.0, 100_000); 4];
        let found = [
            Reading::Taken(1.0001, 100_000),
            Reading::Taken(1.1, 100_000),
            Reading::Taken(1.0, 100_001),
            Reading::Missing,
        ];
        assert_eq!(differ(READING, &found, &serial), [1, 2, 3]);
        // SAFETY: that is its type.
        let printed = [1, 3].map(|at| unsafe { READING.print((&raw const found[at]).cast()) });
        assert_eq!(printed, ["Taken(1.1, 100000)", "Missing"]);
    }
}

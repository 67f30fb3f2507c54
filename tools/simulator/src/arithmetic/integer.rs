//! Instructions on integers, bits and predicates.

use hetacc_ptx::{Class, Type};

use super::{Operation, Update};

/// How the low bits of a register are read.
#[derive(Clone, Copy)]
pub(super) struct Integer {
    bits: u32,
    mask: u64,
    /// The sign's bit, or zero if it is unsigned.
    sign: u64,
}

impl Integer {
    pub(super) fn new(kind: Type) -> Integer {
        Integer {
            bits: kind.bits,
            mask: u64::MAX >> (64 - kind.bits),
            sign: u64::from(kind.class == Class::Signed) << (kind.bits - 1),
        }
    }

    /// Compares as an unsigned number in the way that `x` does.
    fn key(self, x: u64) -> u64 {
        (x & self.mask) ^ self.sign
    }

    pub(super) fn extend(self, x: u64) -> u64 {
        self.key(x).wrapping_sub(self.sign)
    }

    pub(super) fn value(self, x: u64) -> i128 {
        i128::from(self.key(x)) - i128::from(self.sign)
    }

    /// The least value and the greatest.
    pub(super) fn limits(self) -> [i128; 2] {
        [self.sign, !self.sign].map(|x| self.value(x))
    }

    fn high_product(self, a: u64, b: u64) -> u64 {
        (self.value(a).wrapping_mul(self.value(b)) >> self.bits) as u64
    }

    fn wide_product(self, a: u64, b: u64) -> u64 {
        self.extend(a).wrapping_mul(self.extend(b))
    }

    fn least(self, a: u64, b: u64) -> u64 {
        if self.key(a) < self.key(b) { a } else { b }
    }

    fn greatest(self, a: u64, b: u64) -> u64 {
        if self.key(a) > self.key(b) { a } else { b }
    }

    fn shift_right(self, a: u64, count: u64) -> u64 {
        (self.value(a) >> (count as u32).min(64)) as u64
    }

    fn extract(self, a: u64, position: u64, length: u64) -> u64 {
        match (length & 0xff).min(64) as u32 {
            0 => 0,
            bits => {
                let class = if self.sign == 0 {
                    Class::Bits
                } else {
                    Class::Signed
                };
                Integer::new(Type { class, bits }).extend(self.shift_right(a, position & 0xff))
            }
        }
    }
}

/// What a load of `kind` does to the bits that it has read.
pub(crate) fn extension(kind: Type) -> impl Fn(u64) -> u64 + Copy {
    let integer = Integer::new(kind);
    move |x| integer.extend(x)
}

fn shift_left(a: u64, count: u64) -> u64 {
    a.checked_shl(count as u32).unwrap_or(0)
}

/// The two low words as one number, with `high` above.
fn joined(low: u64, high: u64) -> u64 {
    high << 32 | low & 0xffff_ffff
}

fn permute(a: u64, b: u64, selectors: u64) -> u64 {
    let bytes = joined(a, b).to_le_bytes();
    let pick = |place: usize| {
        let selector = (selectors >> (4 * place)) as usize;
        let byte = bytes[selector & 7];
        match selector & 8 {
            0 => byte,
            _ => (byte.cast_signed() >> 7).cast_unsigned(),
        }
    };
    u32::from_le_bytes(std::array::from_fn(pick)).into()
}

pub(super) fn find(mnemonic: &str, modifiers: &[&str], kind: Type) -> Option<Operation> {
    let int = Integer::new(kind);
    let Integer { bits, mask, .. } = int;
    Some(match (mnemonic, modifiers) {
        ("and", []) => Operation::new(|[a, b]| a & b),
        ("or", []) => Operation::new(|[a, b]| a | b),
        ("xor", []) => Operation::new(|[a, b]| a ^ b),
        ("not", []) => Operation::new(|[a]| !a),
        _ if kind.class == Class::Predicate => return None,
        ("add", []) => Operation::new(|[a, b]| a.wrapping_add(b)),
        ("sub", []) => Operation::new(|[a, b]| a.wrapping_sub(b)),
        ("neg", []) => Operation::new(|[a]| a.wrapping_neg()),
        ("abs", []) => Operation::new(move |[a]| int.value(a).unsigned_abs() as u64),
        ("min", []) => Operation::new(move |[a, b]| int.least(a, b)),
        ("max", []) => Operation::new(move |[a, b]| int.greatest(a, b)),
        ("mul", ["lo"]) => Operation::new(|[a, b]| a.wrapping_mul(b)),
        ("mul", ["hi"]) => Operation::new(move |[a, b]| int.high_product(a, b)),
        ("mul", ["wide"]) => Operation::new(move |[a, b]| int.wide_product(a, b)),
        ("mad", ["lo"]) => Operation::new(|[a, b, c]| a.wrapping_mul(b).wrapping_add(c)),
        ("mad", ["hi"]) => Operation::new(move |[a, b, c]| int.high_product(a, b).wrapping_add(c)),
        ("mad", ["wide"]) => {
            Operation::new(move |[a, b, c]| int.wide_product(a, b).wrapping_add(c))
        }
        // PTX leaves the result for a divisor of zero open.
        ("div", []) => Operation::new(move |[a, b]| {
            int.value(a).checked_div(int.value(b)).unwrap_or(-1) as u64
        }),
        ("rem", []) => Operation::new(move |[a, b]| {
            int.value(a).checked_rem(int.value(b)).unwrap_or(-1) as u64
        }),
        ("shl", []) => Operation::new(|[a, count]| shift_left(a, count)),
        ("shr", []) if int.sign == 0 => {
            Operation::new(move |[a, count]| (a & mask).checked_shr(count as u32).unwrap_or(0))
        }
        ("shr", []) => Operation::new(move |[a, count]| int.shift_right(a, count)),
        ("shf", &[direction @ ("l" | "r"), mode @ ("wrap" | "clamp")]) if bits == 32 => {
            let is_left = direction == "l";
            let wraps = mode == "wrap";
            Operation::new(move |[a, b, count]| {
                let count = if wraps {
                    count as u32 % 32
                } else {
                    (count as u32).min(32)
                };
                joined(a, b) >> if is_left { 32 - count } else { count }
            })
        }
        ("popc", []) => Operation::new(move |[a]| (a & mask).count_ones().into()),
        ("clz", []) => Operation::new(move |[a]| ((a & mask).leading_zeros() - (64 - bits)).into()),
        ("brev", []) => Operation::new(move |[a]| a.reverse_bits() >> (64 - bits)),
        ("bfe", []) => {
            Operation::new(move |[a, position, length]| int.extract(a, position, length))
        }
        ("bfi", []) => Operation::new(|[field, a, position, length]| {
            let place = shift_left(!shift_left(u64::MAX, length & 0xff), position & 0xff);
            a & !place | shift_left(field, position & 0xff) & place
        }),
        ("prmt", []) if bits == 32 => Operation::new(|[a, b, selectors]| permute(a, b, selectors)),
        ("setp", ["eq"]) => Operation::new(move |[a, b]| ((a ^ b) & mask == 0).into()),
        ("setp", ["ne"]) => Operation::new(move |[a, b]| ((a ^ b) & mask != 0).into()),
        ("setp", ["lt"]) => Operation::new(move |[a, b]| (int.key(a) < int.key(b)).into()),
        ("setp", ["le"]) => Operation::new(move |[a, b]| (int.key(a) <= int.key(b)).into()),
        ("setp", ["gt"]) => Operation::new(move |[a, b]| (int.key(a) > int.key(b)).into()),
        ("setp", ["ge"]) => Operation::new(move |[a, b]| (int.key(a) >= int.key(b)).into()),
        _ => return None,
    })
}

/// Of two operands and a carry: their sum or difference, and the carry or borrow out of it.
pub(crate) fn carry(subtracts: bool, kind: Type) -> [Operation; 2] {
    let Integer { bits, mask, .. } = Integer::new(kind);
    let exact = move |[a, b, carry]: [u64; 3]| {
        let term = i128::from(b & mask) + i128::from(carry & 1);
        i128::from(a & mask) + if subtracts { -term } else { term }
    };
    [
        Operation::new(move |sources| exact(sources) as u64),
        Operation::new(move |sources| (exact(sources) >> bits) as u64),
    ]
}

pub(super) fn find_update(name: &str, kind: Type) -> Option<Update> {
    let int = Integer::new(kind);
    Some(match name {
        "add" => Box::new(|[old, b, _], _| old.wrapping_add(b)),
        "and" => Box::new(|[old, b, _], _| old & b),
        "or" => Box::new(|[old, b, _], _| old | b),
        "xor" => Box::new(|[old, b, _], _| old ^ b),
        "min" => Box::new(move |[old, b, _], _| int.least(old, b)),
        "max" => Box::new(move |[old, b, _], _| int.greatest(old, b)),
        "exch" => Box::new(|[_, b, _], _| b),
        "cas" => Box::new(move |[old, b, c], _| if int.key(old) == int.key(b) { c } else { old }),
        _ => return None,
    })
}

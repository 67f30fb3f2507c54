//! `cvt`, between integers and floats of any width.

use half::f16;
use hetacc_ptx::{Class, Type};

use super::Operation;
use super::float::{from_single, single};
use super::integer::Integer;

fn rounding_to_whole(modifier: &str) -> Option<fn(f64) -> f64> {
    Some(match modifier {
        "rni" => f64::round_ties_even,
        "rzi" => f64::trunc,
        "rmi" => f64::floor,
        "rpi" => f64::ceil,
        _ => return None,
    })
}

pub(super) fn find(modifiers: &[&str], to: Type, from: Type) -> Option<Operation> {
    match ([to, from].map(|it| (it.class, it.bits)), modifiers) {
        ([(Class::Float, 32), (Class::Float, 16)], []) => {
            return Some(Operation::new(|[a]| {
                from_single(f16::from_bits(a as u16).to_f32())
            }));
        }
        ([(Class::Float, 16), (Class::Float, 32)], ["rn"]) => {
            return Some(Operation::new(|[a]| {
                f16::from_f32(single(a)).to_bits().into()
            }));
        }
        _ => {}
    }
    let is_known = |kind: Type| match kind.class {
        Class::Float => matches!(kind.bits, 32 | 64),
        Class::Signed | Class::Unsigned => kind.bits <= 64,
        Class::Bits | Class::Predicate => false,
    };
    if !is_known(to) || !is_known(from) {
        return None;
    }
    let source = Integer::new(from);
    let result = Integer::new(to);
    // An `f64` holds every `f32`.
    let read = move |bits| match from.bits {
        32 => single(bits).into(),
        _ => f64::from_bits(bits),
    };
    let write = move |x: f64| match to.bits {
        32 => from_single(x as f32),
        _ => x.to_bits(),
    };
    let floats = [to, from].map(|kind| kind.class == Class::Float);
    Some(match (floats, modifiers) {
        ([false, false], []) => Operation::new(move |[a]| result.extend(source.extend(a))),
        ([true, false], ["rn"]) => Operation::new(move |[a]| match to.bits {
            32 => from_single(source.value(a) as f32),
            _ => (source.value(a) as f64).to_bits(),
        }),
        ([true, true], []) if to.bits >= from.bits => Operation::new(move |[a]| write(read(a))),
        ([true, true], ["rn"]) if to.bits < from.bits => Operation::new(move |[a]| write(read(a))),
        ([true, true], [mode]) if to == from => {
            let round = rounding_to_whole(mode)?;
            Operation::new(move |[a]| write(round(read(a))))
        }
        ([false, true], [mode]) => {
            let round = rounding_to_whole(mode)?;
            let [least, greatest] = result.limits();
            let for_nan = u64::from(from.bits == 64 || to.bits == 64) << (to.bits - 1);
            Operation::new(move |[a]| match read(a) {
                x if x.is_nan() => result.extend(for_nan),
                x => (round(x) as i128).clamp(least, greatest) as u64,
            })
        }
        _ => return None,
    })
}

//! The registers of one call of a function, in all lanes of a warp.

use crate::Fault;
use crate::arithmetic::{Lanes, Operation, WARP, lanes_of};
use crate::fault::fail;
use crate::memory::Word;
use crate::program::{Function, Register, Source};

/// What registers are kept in, which one call leaves to the next.
#[derive(Default)]
pub(super) struct Room {
    values: Vec<Lanes>,
    /// As for memory, but they hold only in the lanes of `undefined`.
    differences: Vec<Lanes>,
    undefined: Vec<u32>,
    /// Likewise, the lanes in which [`Word::is_unwritten`] holds.
    unwritten: Vec<u32>,
}

pub(super) struct Registers<'a> {
    constants: &'a [Lanes],
    pub(super) room: Room,
}

/// The lanes in which `holds` is true of the value.
pub(super) fn lanes_where(values: &Lanes, holds: impl Fn(u64) -> bool) -> u32 {
    let bits = values.iter().enumerate();
    bits.fold(0, |mask, (lane, &value)| {
        mask | u32::from(holds(value)) << lane
    })
}

impl<'a> Registers<'a> {
    pub(super) fn new(function: &'a Function, mut room: Room) -> Self {
        let count = function.registers.max(room.values.len());
        room.values.resize(count, [0; WARP]);
        room.differences.resize(count, [0; WARP]);
        room.unwritten.resize(count, 0);
        room.undefined.clear();
        room.undefined.resize(function.registers, 0);
        let constants = &function.constants;
        Registers { constants, room }
    }

    #[inline]
    pub(super) fn values(&self, source: Source) -> &Lanes {
        match source {
            Source::Register(register) => &self.room.values[register as usize],
            Source::Constant(index) => &self.constants[index as usize],
        }
    }

    #[inline]
    fn undefined(&self, source: Source) -> u32 {
        match source {
            Source::Register(register) => self.room.undefined[register as usize],
            Source::Constant(_) => 0,
        }
    }

    #[inline]
    pub(super) fn word(&self, source: Source, lane: usize) -> Word {
        let value = self.values(source)[lane];
        match source {
            Source::Register(register) if self.undefined(source) >> lane & 1 != 0 => Word {
                value,
                difference: self.room.differences[register as usize][lane],
                is_unwritten: self.room.unwritten[register as usize] >> lane & 1 != 0,
            },
            _ => Word::with_twin(value, value),
        }
    }

    /// Its values, of which the low `bits` decide `what`, and so must be defined in `lanes`.
    #[inline]
    pub(super) fn decisive(
        &self,
        source: Source,
        lanes: u32,
        bits: u32,
        what: &str,
    ) -> Result<&Lanes, Fault> {
        for lane in lanes_of(self.undefined(source) & lanes) {
            if self.word(source, lane).difference << (64 - bits) != 0 {
                fail!(
                    Uninitialised,
                    "{what} in lane {lane} depends on memory that nothing wrote"
                );
            }
        }
        Ok(self.values(source))
    }

    /// Gives `lanes` defined values.
    #[inline]
    pub(super) fn set(&mut self, register: Register, lanes: u32, values: &Lanes) {
        let target = &mut self.room.values[register as usize];
        match lanes {
            u32::MAX => *target = *values,
            _ => lanes_of(lanes).for_each(|lane| target[lane] = values[lane]),
        }
        self.room.undefined[register as usize] &= !lanes;
    }

    #[inline]
    pub(super) fn set_word(&mut self, register: Register, lane: usize, word: Word) {
        let room = &mut self.room;
        let register = register as usize;
        room.values[register][lane] = word.value;
        room.undefined[register] &= !(1 << lane);
        if word.difference != 0 {
            room.differences[register][lane] = word.difference;
            room.undefined[register] |= 1 << lane;
            room.unwritten[register] &= !(1 << lane);
            room.unwritten[register] |= u32::from(word.is_unwritten) << lane;
        }
    }

    #[inline]
    pub(super) fn compute(
        &mut self,
        operation: &Operation,
        sources: [Source; 4],
        to: Register,
        lanes: u32,
    ) {
        let values = operation.apply(sources.map(|source| self.values(source)));
        let undefined = sources.iter().fold(0, |any, &it| any | self.undefined(it));
        if undefined & lanes == 0 {
            return self.set(to, lanes, &values);
        }
        let twins: [Lanes; 4] =
            sources.map(|source| std::array::from_fn(|lane| self.word(source, lane).twin()));
        let twins = operation.apply(twins.each_ref());
        for lane in lanes_of(lanes) {
            let mut word = Word::with_twin(values[lane], twins[lane]);
            word.is_unwritten = sources.iter().any(|&it| self.word(it, lane).is_unwritten);
            self.set_word(to, lane, word);
        }
    }
}

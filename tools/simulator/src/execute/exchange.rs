//! Shuffles, votes and warp barriers.
//!
//! Each lane names a set of members, and waits until all of them that have not ended are at an
//! instruction of the same kind with the same set. That need not be the same instruction.

use super::frames::Frames;
use super::ordering::{Clock, Horizons};
use super::paths::{Path, Paths, State};
use crate::Fault;
use crate::arithmetic::{WARP, lanes_of};
use crate::fault::fail;
use crate::memory::Word;
use crate::program::{Exchange, Register, Source, Step};

/// What a waiting lane has brought.
#[derive(Clone, Copy, Default)]
struct Arrival {
    meeting: Option<(Exchange, u32)>,
    word: Word,
    /// The lane whose word a shuffle gives it.
    partner: usize,
}

fn operands(path: &Path, frames: &Frames<'_>) -> (Exchange, Source, [Source; 3], Register) {
    match frames.frames[path.place.frame].function.steps[path.place.step] {
        Step::Exchange {
            kind,
            members,
            sources,
            to,
        } => (kind, members, sources, to),
        _ => unreachable!("a path waits at its exchange"),
    }
}

fn partner(kind: Exchange, lane: usize, operand: u64, bounds: u64) -> usize {
    let [operand, clamp, segment] = [operand, bounds, bounds >> 8].map(|it| it as usize % WARP);
    let first = lane & segment;
    let limit = lane & segment | clamp & !segment;
    let other = match kind {
        Exchange::Up => lane.checked_sub(operand).filter(|&other| other >= limit),
        Exchange::Down => Some(lane + operand).filter(|&other| other <= limit),
        Exchange::Butterfly => Some(lane ^ operand).filter(|&other| other <= limit),
        Exchange::Index => Some(first | operand & !segment).filter(|&other| other <= limit),
        _ => None,
    };
    other.unwrap_or(lane)
}

fn arrivals(paths: &Paths, frames: &Frames<'_>) -> Result<[Arrival; WARP], Fault> {
    let mut arrivals = [Arrival::default(); WARP];
    for path in paths
        .0
        .iter()
        .filter(|path| path.state == State::AtExchange)
    {
        let (kind, members, [value, operand, bounds], _) = operands(path, frames);
        let registers = &frames.frames[path.place.frame].registers;
        let members = registers.decisive(members, path.lanes, 32, "a set of lanes")?;
        let operands = registers.values(operand);
        let bounds = registers.values(bounds);
        for lane in lanes_of(path.lanes) {
            let members = members[lane] as u32;
            if members >> lane & 1 == 0 {
                fail!(
                    Synchronisation,
                    "lane {lane} is not among its members {members:#x}"
                );
            }
            arrivals[lane] = Arrival {
                meeting: Some((kind, members)),
                word: registers.word(value, lane),
                partner: partner(kind, lane, operands[lane], bounds[lane]),
            };
        }
    }
    Ok(arrivals)
}

/// The result of a vote among `group`.
fn vote(kind: Exchange, group: u32, arrivals: &[Arrival; WARP]) -> Word {
    let result = |read: fn(Word) -> u64| {
        let votes = lanes_of(group).map(|lane| (read(arrivals[lane].word) & 1) << lane);
        match (kind, votes.sum()) {
            (Exchange::All, ballot) => u64::from(ballot == u64::from(group)),
            (Exchange::Any, ballot) => u64::from(ballot != 0),
            (_, ballot) => ballot,
        }
    };
    Word::with_twin(result(|word| word.value), result(Word::twin))
}

/// Carries out each exchange at which all its members that are `live` have arrived.
pub(super) fn complete(
    paths: &mut Paths,
    frames: &mut Frames<'_>,
    live: u32,
    horizons: &mut Horizons,
    clock: &mut Clock,
) -> Result<(), Fault> {
    let mut waiting = paths.lanes_in(State::AtExchange);
    if waiting == 0 {
        return Ok(());
    }
    let arrivals = arrivals(paths, frames)?;
    while let Some(first) = lanes_of(waiting).next() {
        let meeting = arrivals[first].meeting;
        let arrived = lanes_of(waiting).filter(|&lane| arrivals[lane].meeting == meeting);
        let group = arrived.fold(0, |group, lane| group | 1 << lane);
        waiting &= !group;
        let Some((kind, members)) = meeting.filter(|(_, members)| members & live == group) else {
            continue;
        };
        let common = match kind {
            Exchange::Synchronise => {
                horizons.synchronise(members, clock);
                Some(Word::default())
            }
            Exchange::Ballot | Exchange::All | Exchange::Any => Some(vote(kind, group, &arrivals)),
            _ => None,
        };
        for path in paths.0.iter().filter(|path| path.lanes & group != 0) {
            let (.., to) = operands(path, frames);
            let registers = &mut frames.frames[path.place.frame].registers;
            for lane in lanes_of(path.lanes & group) {
                let partner = arrivals[lane].partner;
                let shuffled = match group >> partner & 1 {
                    0 => Word::UNWRITTEN,
                    _ => arrivals[partner].word,
                };
                registers.set_word(to, lane, common.unwrap_or(shuffled));
            }
        }
        paths.resume(State::AtExchange, group, 1);
    }
    Ok(())
}

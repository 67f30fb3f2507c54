//! Turns each instruction into steps.
//!
//! A function here gives `None` for a form that it does not know. Every modifier must be understood.

use std::ops::Range;

use hetacc_ptx::{Class, Instruction, Operand, Space, Statement, Type};

use super::builder::Builder;
use super::step::{Access, Callee, Exchange, Source, Special, Step};
use super::symbols::Symbol;
use crate::Fault;
use crate::arithmetic::{self, Operation};
use crate::fault::fail;
use crate::memory::{Strength, window};

const WORD: Type = Type {
    class: Class::Bits,
    bits: 32,
};

pub(super) fn body(builder: &mut Builder<'_>, block: &[Statement]) -> Result<(), Fault> {
    builder.enter(block);
    statements(builder, block)?;
    builder.leave();
    Ok(())
}

fn statements(builder: &mut Builder<'_>, list: &[Statement]) -> Result<(), Fault> {
    for statement in list {
        match statement {
            Statement::Instruction(instruction) => {
                builder.start(instruction);
                if guarded(builder, instruction).is_none() {
                    fail!(Unknown, "the instruction `{instruction}`");
                }
            }
            Statement::Label(name) => {
                let label = builder
                    .label(name)
                    .expect("a block's labels are bound first");
                builder.put_label(label);
            }
            Statement::Variable(variable) => builder.declare(variable)?,
            Statement::Block(inner) => body(builder, inner)?,
            Statement::Assembly(inner) => statements(builder, inner)?,
            Statement::Comment(_)
            | Statement::Prototype(..)
            | Statement::BranchTargets(..)
            | Statement::Pragma(_)
            | Statement::Location(_) => {}
        }
    }
    Ok(())
}

/// A guard becomes a branch, so no other step has one.
fn guarded(builder: &mut Builder<'_>, instruction: &Instruction) -> Option<()> {
    let Some(guard) = &instruction.guard else {
        return unguarded(builder, instruction);
    };
    let predicate = builder.source(guard, WORD)?;
    let after = builder.new_label();
    if let ("bra" | "bra.uni", [target]) = (instruction.opcode.as_str(), &instruction.operands[..])
    {
        let target = builder.label(target.name()?)?;
        builder.push(Step::Branch(predicate, [after, target]));
    } else {
        let taken = builder.new_label();
        builder.push(Step::Branch(predicate, [after, taken]));
        builder.put_label(taken);
        unguarded(builder, instruction)?;
    }
    builder.put_label(after);
    Some(())
}

fn unguarded(builder: &mut Builder<'_>, instruction: &Instruction) -> Option<()> {
    let mut modifiers = Vec::from_iter(instruction.opcode.split('.').skip(1));
    let mut types = Vec::new();
    while let Some(kind) = modifiers.last().and_then(|word| Type::named(word)) {
        types.insert(0, kind);
        modifiers.pop();
    }
    if types.iter().any(|kind| kind.bits > 64) {
        return None;
    }
    let mnemonic = instruction.mnemonic();
    let operands = &instruction.operands[..];
    let step = match (mnemonic, &modifiers[..], &types[..], operands) {
        ("bra", [] | ["uni"], [], [target]) => Step::Jump(builder.label(target.name()?)?),
        ("brx", ["idx"] | ["idx", "uni"], [], [index, table]) => {
            let Symbol::Targets(names) = builder.symbol(table.name()?)? else {
                return None;
            };
            let targets = names.iter().map(|name| builder.label(name));
            let targets = targets.collect::<Option<_>>()?;
            Step::Switch(builder.source(index, WORD)?, targets)
        }
        ("call", [] | ["uni"], [], _) => call(builder, operands)?,
        ("ret", [] | ["uni"], [], []) => Step::Return,
        ("exit", [], [], []) => Step::Exit,
        ("trap", [], [], []) => Step::Trap,
        ("barrier" | "bar", ["sync"], [], [Operand::Integer(0)]) => Step::Barrier,
        ("bar", ["warp", "sync"], [], [members]) => {
            let members = builder.source(members, WORD)?;
            Step::Exchange {
                kind: Exchange::Synchronise,
                members,
                sources: [members; 3],
                to: builder.new_register(),
            }
        }
        ("shfl" | "vote", ["sync", mode], [_], _) => exchange(builder, mnemonic, mode, operands)?,
        ("mma", ..) => return super::product::multiply_add(builder, &instruction.opcode, operands),
        ("fence", ["acq_rel" | "sc", "gpu" | "sys"], [], []) => Step::Fence,
        ("membar", ["gl" | "sys"], [], []) => Step::Fence,
        // It cannot fail, whatever the address.
        ("prefetch", ["global", "L1" | "L2"], [], [Operand::Address(_)]) => return Some(()),
        ("ld" | "st" | "atom" | "red", _, &[kind], _) => {
            memory_access(builder, mnemonic, &modifiers, kind, operands)?
        }
        ("cvta", [.., space], [Type { bits: 64, .. }], [to, from]) => {
            let base = match Space::named(space)? {
                Space::Shared => window::SHARED,
                Space::Local => window::LOCAL,
                Space::Parameter => window::PARAMETER,
                _ => 0,
            };
            let change = match modifiers[..] {
                [_] => base,
                ["to", _] => base.wrapping_neg(),
                _ => return None,
            };
            let from = builder.source(from, types[0])?;
            let to = builder.destination(to)?;
            return builder.compute(
                to,
                Operation::new(move |[at]| at.wrapping_add(change)),
                &[from],
            );
        }
        ("add" | "sub", ["cc"], &[kind], _) | ("addc" | "subc", [] | ["cc"], &[kind], _) => {
            return with_carry(builder, mnemonic, !modifiers.is_empty(), kind, operands);
        }
        ("mov", [], &[kind], [Operand::Vector(parts), from]) => {
            return unpack(builder, kind, parts, from);
        }
        ("mov", [], &[kind], [to, Operand::Vector(parts)]) => {
            return pack(builder, kind, to, parts);
        }
        ("mov", [], [_], [to, Operand::Name(name)]) if let Some(special) = special(name) => {
            Step::Special(special, builder.destination(to)?)
        }
        (_, _, &[.., kind], [to, from @ ..]) => {
            let operation = Operation::find(mnemonic, &modifiers, &types)?;
            let from = sources(builder, from, kind)?;
            let to = builder.destination(to)?;
            return builder.compute(to, operation, &from);
        }
        _ => return None,
    };
    builder.push(step);
    Some(())
}

fn sources(builder: &mut Builder<'_>, operands: &[Operand], kind: Type) -> Option<Vec<Source>> {
    operands.iter().map(|it| builder.source(it, kind)).collect()
}

fn special(name: &str) -> Option<Special> {
    let (name, dimension) = name.split_once('.').unwrap_or((name, "x"));
    let dimension = ["x", "y", "z"].iter().position(|&it| it == dimension)?;
    Some(match name {
        "%tid" => Special::Thread(dimension),
        "%ntid" => Special::Threads(dimension),
        "%ctaid" => Special::Block(dimension),
        "%nctaid" => Special::Blocks(dimension),
        "%laneid" => Special::Lane,
        _ => return None,
    })
}

fn unpack(builder: &mut Builder<'_>, kind: Type, parts: &[Operand], from: &Operand) -> Option<()> {
    let from = builder.source(from, kind)?;
    let bits = (kind.bits as usize).checked_div(parts.len())?;
    parts.iter().enumerate().try_for_each(|(index, part)| {
        let to = builder.destination(part)?;
        builder.compute(
            to,
            Operation::new(move |[all]| all >> (index * bits)),
            &[from],
        )
    })
}

fn pack(builder: &mut Builder<'_>, kind: Type, to: &Operand, parts: &[Operand]) -> Option<()> {
    let bits = kind.bits.checked_div(parts.len() as u32)?;
    let join = move |parts: &[u64]| {
        let parts = parts.iter().rev();
        parts.fold(0, |high, part| high << bits | part & ((1 << bits) - 1))
    };
    let operation = match parts.len() {
        2 => Operation::new(move |parts: [u64; 2]| join(&parts)),
        4 => Operation::new(move |parts: [u64; 4]| join(&parts)),
        _ => return None,
    };
    let from = sources(builder, parts, Type { bits, ..kind })?;
    let to = builder.destination(to)?;
    builder.compute(to, operation, &from)
}

fn with_carry(
    builder: &mut Builder<'_>,
    mnemonic: &str,
    sets_carry: bool,
    kind: Type,
    operands: &[Operand],
) -> Option<()> {
    let (to, from) = operands.split_first()?;
    let mut from = sources(builder, from, kind)?;
    from.push(match mnemonic.ends_with('c') {
        true => Source::Register(builder.carry),
        false => builder.constant(0),
    });
    let [result, carry] = arithmetic::carry(mnemonic.starts_with("sub"), kind);
    // Either destination may be one of the sources.
    let result = builder.computed(result, &from)?;
    if sets_carry {
        builder.compute(builder.carry, carry, &from)?;
    }
    let to = builder.destination(to)?;
    builder.compute(to, Operation::new(|[result]| result), &[result])
}

fn exchange(
    builder: &mut Builder<'_>,
    mnemonic: &str,
    mode: &str,
    operands: &[Operand],
) -> Option<Step> {
    let (to, from) = operands.split_first()?;
    let kind = match (mnemonic, mode) {
        ("vote", "ballot") => Exchange::Ballot,
        ("vote", "all") => Exchange::All,
        ("vote", "any") => Exchange::Any,
        ("shfl", "idx") => Exchange::Index,
        ("shfl", "bfly") => Exchange::Butterfly,
        ("shfl", "up") => Exchange::Up,
        ("shfl", "down") => Exchange::Down,
        _ => return None,
    };
    let (sources, members) = match (mnemonic, &sources(builder, from, WORD)?[..]) {
        ("vote", &[predicate, members]) => ([predicate; 3], members),
        ("shfl", &[value, lane, bounds, members]) => ([value, lane, bounds], members),
        _ => return None,
    };
    Some(Step::Exchange {
        kind,
        members,
        sources,
        to: builder.destination(to)?,
    })
}

fn call(builder: &mut Builder<'_>, operands: &[Operand]) -> Option<Step> {
    let (before, rest) = operands.split_at(operands.iter().position(|it| it.name().is_some())?);
    let variables = |list: Option<&Operand>| -> Option<Vec<Range<usize>>> {
        let Some(Operand::List(names)) = list else {
            return Some(Vec::new());
        };
        let variable = |name: &Operand| match builder.symbol(name.name()?)? {
            Symbol::Local(bytes) => Some(bytes),
            _ => None,
        };
        names.iter().map(variable).collect()
    };
    Some(Step::Call {
        results: variables(before.first())?,
        arguments: variables(rest.get(1))?,
        callee: match builder.symbol(rest[0].name()?)? {
            Symbol::Function(index) => Callee::Direct(index),
            Symbol::Register(register) => Callee::Indirect(Source::Register(register)),
            _ => return None,
        },
    })
}

/// The elements of a vector of `count`, which may be one.
fn parts(operand: &Operand, count: usize) -> Option<&[Operand]> {
    let parts = match operand {
        Operand::Vector(parts) => parts,
        single => std::slice::from_ref(single),
    };
    (parts.len() == count).then_some(parts)
}

fn memory_access(
    builder: &mut Builder<'_>,
    mnemonic: &str,
    modifiers: &[&str],
    element: Type,
    operands: &[Operand],
) -> Option<Step> {
    let is_update = matches!(mnemonic, "atom" | "red");
    let (destination, operands) =
        operands.split_at_checked(usize::from(matches!(mnemonic, "ld" | "atom")))?;
    let [Operand::Address(address), values @ ..] = operands else {
        return None;
    };
    let mut access = Access {
        address: builder.address(address)?,
        element,
        strength: if is_update {
            Strength::Device
        } else {
            Strength::Weak
        },
        is_coherent: true,
        observes: !destination.is_empty(),
    };
    let mut space = None;
    let mut count = 1;
    let mut update = None;
    for &modifier in modifiers {
        match modifier {
            "volatile" | "gpu" | "sys" => access.strength = Strength::Device,
            "cta" => access.strength = Strength::Block,
            "relaxed" | "weak" => {}
            "nc" if mnemonic == "ld" => access.is_coherent = false,
            "v2" => count = 2,
            "v4" => count = 4,
            "param" => space = Some(access.address.space.unwrap_or(builder.parameter_space())),
            "const" => space = Some(Space::Global),
            "global" | "shared" | "local" => space = Space::named(modifier),
            name if is_update => update = Some((name, arithmetic::find_update(name, element)?)),
            _ => return None,
        }
    }
    // A variable is only in its own space, and its name may stand for its generic address.
    if space
        .zip(access.address.space)
        .is_some_and(|(stated, real)| stated != real)
    {
        return None;
    }
    access.address.space = access.address.space.or(space);
    Some(match (mnemonic, destination, values) {
        ("ld", [to], []) => {
            let to = parts(to, count)?.iter().map(|to| builder.destination(to));
            Step::Load(access, to.collect::<Option<_>>()?)
        }
        ("st", [], [from]) => Step::Store(access, sources(builder, parts(from, count)?, element)?),
        _ => {
            let (name, update) = update.filter(|_| count == 1)?;
            let operands = match (name == "cas", &sources(builder, values, element)?[..]) {
                (false, &[operand]) => [operand; 2],
                (true, &[expected, new]) => [expected, new],
                _ => return None,
            };
            let to = match destination {
                [to] => Some(builder.destination(to)?),
                _ => None,
            };
            Step::Update {
                access,
                update,
                operands,
                to,
            }
        }
    })
}

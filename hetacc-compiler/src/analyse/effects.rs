//! What memory each instruction touches: a points-to analysis, and a list of what has no other effect.
//!
//! An array has another address on a device. That changes nothing while its pointers are only offset,
//! loaded from, stored to, and compared with each other, so any other use of one is refused.
//!
//! Invariant: a function that passes has no effect but its [`Touch`]es and its panics.

use super::body::Body;
use crate::captures::{RESULT, array_name};
use crate::ir::{Instruction, Op, Site, Type, Value};
use crate::math;
use crate::refusal::{Cause, Located};
use nvptx_builder::ptx::demangle;
use std::collections::{HashMap, HashSet};

/// The intrinsics, after `llvm.`, that touch no memory and give the same bits on a GPU.
const PURE: &str = "abs assume bitreverse bswap ceil copysign ctlz ctpop cttz experimental.noalias fabs \
    floor fma fptosi.sat fptoui.sat fshl fshr is.fpclass lifetime maximumnum maxnum minimumnum minnum \
    rint roundeven sadd scmp smax smin smul sqrt ssub uadd ucmp umax umin umul usub";

/// What a pointer points into: its provenance.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Object {
    Array(usize),
    /// The variable that this `alloca` makes.
    Stack(Site),
    /// Memory that cannot change, or none.
    Constant,
    Unknown,
}

/// A read or a write of an array or the stack.
pub(super) struct Touch<'a> {
    pub(super) site: Site,
    pub(super) object: Object,
    pub(super) address: &'a Value,
    pub(super) bytes: Value,
    /// What its address must be a multiple of, for speed.
    pub(super) align: u64,
    pub(super) writes: bool,
}

pub(super) fn touches<'a>(
    body: &Body<'a>,
    constants: &HashSet<String>,
) -> Result<Vec<Touch<'a>>, Located> {
    // LLVM would end the process for want of a library, wherever in the module such a call is.
    let is_too_wide = |name: &&String| name.starts_with("@llvm.fpto") && name.contains("i128");
    if let Some(name) = constants.iter().filter(is_too_wide).min() {
        return Err(Cause::UnknownCall(name[1..].to_owned()).into());
    }
    let pointers = Pointers::of(body);
    let mut touches = Vec::new();
    for (site, instruction) in body.instructions() {
        let is_static = |name: &&String| name.starts_with('@') && !constants.contains(*name);
        let found = match instruction.mentions.iter().find(is_static) {
            Some(name) => Err(Cause::Static(demangle(name[1..].trim_matches('"')))),
            None => pointers.touches(site, instruction),
        };
        touches.extend(found.map_err(|cause| cause.at(instruction))?);
    }
    touches.retain(|touch| touch.object != Object::Constant);
    Ok(touches)
}

struct Pointers<'b, 'a> {
    body: &'b Body<'a>,
    /// A pointer that is only ever null or undefined has none.
    objects: HashMap<String, Object>,
}

impl<'b, 'a> Pointers<'b, 'a> {
    fn of(body: &'b Body<'a>) -> Self {
        let parameters = body.function.parameters.iter();
        let hosts = parameters.filter(|it| it.declaration.starts_with("ptr"));
        let mut objects = HashMap::from_iter(hosts.map(|it| (it.name.clone(), Object::Unknown)));
        objects
            .extend((0..body.captures.arrays.len()).map(|it| (array_name(it), Object::Array(it))));
        let mut pointers = Pointers { body, objects };
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for (site, instruction) in body.instructions() {
                if let (Some(name), Some(object)) = (&instruction.result, pointers.result(site)) {
                    has_changed |= pointers.objects.insert(name.clone(), object) != Some(object);
                }
            }
        }
        pointers
    }

    fn object(&self, value: &Value) -> Option<Object> {
        match value {
            Value::Local(name) => self.objects.get(name).copied(),
            Value::Constant(_) => Some(Object::Constant),
            _ => None,
        }
    }

    fn result(&self, site: Site) -> Option<Object> {
        let join = |values: &mut dyn Iterator<Item = &Value>| {
            let objects = values.filter_map(|value| self.object(value));
            objects.reduce(|one, other| if one == other { one } else { Object::Unknown })
        };
        match &self.body.function[site].op {
            Op::Alloca(_) => Some(Object::Stack(site)),
            Op::Address { base, .. } => self.object(base),
            Op::Cast {
                from: Type::Pointer,
                to: Type::Pointer,
                value,
                ..
            } => self.object(value),
            Op::Phi {
                ty: Type::Pointer,
                incoming,
            } => join(&mut incoming.iter().map(|(it, _)| it)),
            Op::Select {
                ty: Type::Pointer,
                then,
                otherwise,
                ..
            } => join(&mut [then, otherwise].into_iter()),
            Op::Cast {
                to: Type::Pointer, ..
            }
            | Op::Load {
                ty: Type::Pointer, ..
            } => Some(Object::Unknown),
            _ => None,
        }
    }

    /// What a pointer points into, or the one that an integer was converted from.
    fn behind(&self, value: &Value) -> Option<Object> {
        match self.body.definition(value) {
            Some((
                _,
                Op::Cast {
                    from: Type::Pointer,
                    value,
                    ..
                },
            )) => self.object(value),
            _ => self.object(value),
        }
    }

    /// Refuses pointers that mean something else on a device, or nothing.
    fn may_escape(&self, value: &Value) -> Result<(), Cause> {
        match self.behind(value) {
            Some(Object::Array(array)) => Err(Cause::Address(
                self.body.captures.arrays[array].name.clone(),
            )),
            Some(Object::Unknown) => Err(Cause::UnknownPointer),
            Some(Object::Constant) if self.object(value).is_none() => Err(Cause::ConstantAddress),
            _ => Ok(()),
        }
    }

    fn touch(
        &self,
        site: Site,
        address: &'a Value,
        bytes: Value,
        align: u64,
    ) -> Result<Touch<'a>, Cause> {
        let object = self.object(address).filter(|it| *it != Object::Unknown);
        Ok(Touch {
            site,
            object: object.ok_or(Cause::UnknownPointer)?,
            address,
            bytes,
            align,
            writes: false,
        })
    }

    /// LLVM may know that one element is aligned to far more than its size.
    fn scalar(
        &self,
        site: Site,
        address: &'a Value,
        ty: &Type,
        align: u64,
    ) -> Result<Touch<'a>, Cause> {
        let natural = 1 << (ty.bytes() | align).trailing_zeros();
        self.touch(site, address, Value::Int(ty.bytes().into()), natural)
    }

    fn write(&self, touch: Touch<'a>) -> Result<Touch<'a>, Cause> {
        match touch.object {
            Object::Array(array) if !self.body.captures.arrays[array].is_exclusive => Err(
                Cause::SharedWrite(self.body.captures.arrays[array].name.clone()),
            ),
            _ => Ok(Touch {
                writes: true,
                ..touch
            }),
        }
    }

    fn touches(&self, site: Site, instruction: &'a Instruction) -> Result<Vec<Touch<'a>>, Cause> {
        let is_in_array = |value| matches!(self.behind(value), Some(Object::Array(_)));
        let are_in_one_array =
            |left, right| is_in_array(left) && self.behind(left) == self.behind(right);
        let is_constant = |value| self.behind(value) == Some(Object::Constant);
        match &instruction.op {
            _ if instruction.text.contains("ptrtoint (") => return Err(Cause::ConstantAddress),
            Op::Binary {
                opcode,
                left,
                right,
                ..
            } if opcode == "sub" && is_constant(left) && is_constant(right) => {}
            Op::Unknown => return Err(Cause::UnknownInstruction(instruction.text.clone())),
            Op::Load { ty, address, align } => {
                return Ok(vec![self.scalar(site, address, ty, *align)?]);
            }
            Op::Store {
                ty,
                value,
                address,
                align,
            } => {
                self.may_escape(value)?;
                return Ok(vec![self.write(self.scalar(site, address, ty, *align)?)?]);
            }
            Op::Call { callee, arguments } => return self.call(site, callee, arguments),
            Op::Compare { left, right, .. } if are_in_one_array(left, right) => {}
            Op::Binary {
                opcode,
                left,
                right,
                ..
            } if opcode == "sub" && are_in_one_array(left, right) => {}
            Op::Compare {
                predicate,
                right: Value::Null,
                ..
            } if ["eq", "ne"].contains(&&**predicate) => {}
            // A pointer's own uses are judged where it is used.
            Op::Cast {
                from: Type::Pointer,
                ..
            } => {}
            Op::Phi {
                ty: Type::Pointer, ..
            }
            | Op::Select {
                ty: Type::Pointer, ..
            } if self.result(site) != Some(Object::Unknown) => {}
            Op::Address { offsets, .. } => {
                (offsets.iter()).try_for_each(|offset| self.may_escape(&offset.index))?;
            }
            _ => (instruction.mentions.iter())
                .try_for_each(|name| self.may_escape(&Value::Local(name.clone())))?,
        }
        Ok(Vec::new())
    }

    fn call(
        &self,
        site: Site,
        callee: &str,
        arguments: &'a [(Type, Value)],
    ) -> Result<Vec<Touch<'a>>, Cause> {
        let is_intrinsic = |name: &str| {
            let rest = callee
                .strip_prefix("llvm.")
                .and_then(|it| it.strip_prefix(name));
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        if let [
            (_, to),
            (_, from),
            (Type::Int(64), bytes),
            (_, Value::Int(0)),
        ] = arguments
            && ["memcpy", "memmove", "memset"]
                .into_iter()
                .any(is_intrinsic)
        {
            self.may_escape(bytes)?;
            let touch = |address| self.touch(site, address, bytes.clone(), 1);
            let read = (!is_intrinsic("memset")).then(|| touch(from));
            return read.into_iter().chain([self.write(touch(to)?)]).collect();
        }
        let next = Site {
            position: site.position + 1,
            ..site
        };
        // The linker has seen to it that a function which never returns can only panic.
        let panics = self.body.function[next].op == Op::Unreachable && !callee.starts_with("llvm.");
        let is_pure = PURE.split_whitespace().any(is_intrinsic) || math::stand_in(callee).is_some();
        if !(panics || is_pure || callee.starts_with(RESULT)) {
            return Err(Cause::UnknownCall(demangle(callee)));
        }
        (arguments.iter()).try_for_each(|(_, value)| self.may_escape(value))?;
        Ok(Vec::new())
    }
}

//! What memory each instruction touches: a points-to analysis, and a list of what has no other effect.
//!
//! An array has another address on a device. That changes nothing while its pointers are only offset,
//! loaded from, stored to, and compared with each other, so any other use of one is refused. The
//! exceptions are a panic's message, and an array that nothing can write, which then counts as read whole.
//!
//! Invariant: a function that passes has no effect but its [`Touch`]es and its panics.

use super::body::Body;
use crate::captures::{Array, RESULT, UPDATE, array_name};
use crate::fold::CHECKED;
use crate::ir::{BlockId, Instruction, Module, Offset, Op, Site, Type, Value};
use crate::math;
use crate::refusal::{Cause, Located, Problems};
use crate::symbols::{MARKERS, PRINT};
use nvptx_builder::ptx::demangle;
use std::collections::{HashMap, HashSet};

/// The intrinsics, after `llvm.`, that touch no memory and give the same bits on a GPU.
const PURE: &str = "abs assume bitreverse bswap ceil copysign ctlz ctpop cttz experimental.noalias fabs \
    floor fma fptosi.sat fptoui.sat fshl fshr is.fpclass lifetime maximumnum maxnum minimumnum minnum \
    rint roundeven sadd scmp sideeffect smax smin smul sqrt ssub uadd ucmp umax umin umul usub";

/// What a pointer points into: its provenance.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Object {
    Array(usize),
    /// The variable that this `alloca` makes.
    Stack(Site),
    /// Memory that cannot change, or none.
    Constant,
    /// Any of the exposed variables, a constant, or an array whose pointer was put into a variable.
    Local,
    /// One of several of the above.
    Several,
    /// The total of a reduction that has its updates in memory, or the output.
    Total,
    Unknown,
}

/// A read or a write of an array or the stack.
#[derive(Clone)]
pub(super) struct Touch<'a> {
    pub(super) site: Site,
    pub(super) object: Object,
    pub(super) address: &'a Value,
    pub(super) bytes: Value,
    pub(super) kind: Kind,
    /// What its address must be a multiple of, for speed.
    pub(super) align: u64,
    pub(super) writes: bool,
    /// Where the instruction's pointer is a choice, how it comes to be this one.
    pub(super) choice: Option<Choice<'a>>,
}

/// How an instruction touches memory.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Plain,
    Atomic,
    /// It hands the address to a panic, which may read the element there.
    Element,
    /// It hands the address to code that may read anywhere in the array.
    Whole,
}

/// What a function does to memory.
pub(super) struct Effects<'a> {
    pub(super) touches: Vec<Touch<'a>>,
    /// The variables that a pointer to [`Object::Local`] may reach.
    pub(super) exposed: Vec<Site>,
    /// The calls that may panic and also return.
    pub(super) fallible: Vec<Site>,
}

/// One of the pointers that a `select` or a `phi` chooses from.
#[derive(Clone)]
pub(super) struct Choice<'a> {
    /// It is chosen only if this block runs,
    pub(super) block: BlockId,
    /// and these conditions have these values.
    pub(super) conditions: Vec<(&'a Value, bool)>,
    /// What is added to it afterwards.
    pub(super) offsets: Vec<Offset>,
}

pub(super) fn effects<'a>(
    body: &Body<'a>,
    module: &Module,
    problems: &mut Problems,
) -> Result<Effects<'a>, Located> {
    let constants = &module.constants;
    // LLVM would end the process for want of a library, wherever in the module such a call is.
    let is_too_wide = |name: &&String| name.starts_with("@llvm.fpto") && name.contains("i128");
    if let Some(name) = constants.iter().filter(is_too_wide).min() {
        return Err(Cause::of_call(&name[1..]).into());
    }
    let pointers = Pointers::of(body, module);
    let mut touches = Vec::new();
    for (site, instruction) in body.instructions() {
        let is_static = |name: &&String| name.starts_with('@') && !constants.contains(*name);
        let found = match instruction.mentions.iter().find(is_static) {
            Some(name) => Err(Cause::Static(demangle(name[1..].trim_matches('"')))),
            None => pointers.touches(site, instruction),
        };
        let resolved = found.and_then(|found| {
            found
                .into_iter()
                .try_for_each(|it| pointers.resolve(it, &mut touches))
        });
        problems.extend(resolved.err().map(|cause| cause.at(instruction)));
    }
    touches.retain(|touch| touch.object != Object::Constant);
    let mut exposed = Vec::new();
    let mut fallible = Vec::new();
    for (site, instruction) in body
        .instructions()
        .filter(|(site, _)| !body.cfg.is_doomed[site.block])
    {
        let is_helper = instruction
            .call()
            .is_some_and(|(callee, _)| module.helpers.contains(callee));
        fallible.extend((is_helper || instruction.calls(CHECKED)).then_some(site));
        let handed = match &instruction.op {
            Op::Store { value, .. } => Vec::from_iter(value.local()),
            Op::Cast {
                to: Type::Pointer,
                value,
                ..
            } => pointers.variables_behind(value).unwrap_or_default(),
            Op::Phi { .. } | Op::Select { .. } if pointers.result(site) != Some(Object::Local) => {
                continue;
            }
            Op::Phi { .. } | Op::Select { .. } => {
                instruction.mentions.iter().map(String::as_str).collect()
            }
            _ if is_helper => instruction.mentions.iter().map(String::as_str).collect(),
            _ => continue,
        };
        exposed.extend(handed.into_iter().filter_map(|name| match pointers.objects.get(name)? {
            Object::Stack(variable) if !matches!(&body.function[*variable].op, Op::Alloca(ty) if ty.bytes() == 0) => Some(*variable),
            _ => None,
        }));
    }
    Ok(Effects {
        touches,
        exposed,
        fallible,
    })
}

impl<'a> Touch<'a> {
    fn of_total(site: Site, address: &'a Value) -> Touch<'a> {
        Touch {
            site,
            object: Object::Total,
            address,
            bytes: Value::Int(0),
            kind: Kind::Plain,
            align: 1,
            writes: true,
            choice: None,
        }
    }
}

impl Object {
    /// Whether it is the iteration's own, or cannot change.
    pub(super) fn is_local(self) -> bool {
        matches!(self, Object::Stack(_) | Object::Constant | Object::Local)
    }
}

struct Pointers<'b, 'a> {
    body: &'b Body<'a>,
    module: &'b Module,
    /// The arrays whose pointers are put into variables, or are given to helpers.
    escaped: Vec<usize>,
    /// A pointer that is only ever null or undefined has none.
    objects: HashMap<String, Object>,
}

impl<'b, 'a> Pointers<'b, 'a> {
    fn of(body: &'b Body<'a>, module: &'b Module) -> Self {
        let parameters = body.function.parameters.iter();
        let hosts = parameters.filter(|it| it.declaration.starts_with("ptr"));
        let mut objects = HashMap::from_iter(hosts.map(|it| (it.name.clone(), Object::Unknown)));
        objects
            .extend((0..body.captures.arrays.len()).map(|it| (array_name(it), Object::Array(it))));
        let mut pointers = Pointers {
            body,
            module,
            objects,
            escaped: Vec::new(),
        };
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for (site, instruction) in body.instructions() {
                if let (Some(name), Some(object)) = (&instruction.result, pointers.result(site)) {
                    has_changed |= pointers.objects.insert(name.clone(), object) != Some(object);
                }
            }
        }
        for (_, instruction) in body
            .instructions()
            .filter(|(site, _)| !body.cfg.is_doomed[site.block])
        {
            let handed = match &instruction.op {
                Op::Store { value, .. } => vec![value],
                Op::Call { callee, arguments } if module.helpers.contains(callee) => {
                    arguments.iter().map(|(_, value)| value).collect()
                }
                _ => continue,
            };
            for value in handed {
                if let Some(Object::Array(array)) = pointers.behind(value)
                    && !pointers.escaped.contains(&array)
                {
                    pointers.escaped.push(array);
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
            objects.reduce(|one, other| match (one, other) {
                _ if one == other => one,
                (Object::Unknown, _) | (_, Object::Unknown) => Object::Unknown,
                _ if one.is_local() && other.is_local() => Object::Local,
                _ => Object::Several,
            })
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
            // No pointer of the host's is ever stored.
            Op::Load {
                ty: Type::Pointer,
                address,
                ..
            } => Some(if self.object(address)?.is_local() {
                Object::Local
            } else {
                Object::Unknown
            }),
            Op::Cast {
                to: Type::Pointer,
                value,
                ..
            } => Some(match self.variables_behind(value) {
                Some(variables) if !variables.is_empty() => Object::Local,
                _ => Object::Unknown,
            }),
            // A helper is given nothing else, but for arrays that have escaped.
            Op::Call { .. } | Op::Extract { .. }
                if self.body.function[site].ty == Some(Type::Pointer) =>
            {
                Some(Object::Local)
            }
            _ => None,
        }
    }

    /// The pointers to variables of which this integer is one, unless it is a constant, as an empty `Vec`'s pointer is. rustc
    /// returns a buffer in such integers. `None` if it may be anything else.
    fn variables_behind(&self, value: &Value) -> Option<Vec<&'a str>> {
        let mut variables = Vec::new();
        let mut seen = HashSet::new();
        let mut pending = vec![value];
        while let Some(value) = pending.pop() {
            if matches!(value, Value::Int(_) | Value::Undefined) || !seen.insert(value.local()?) {
                continue;
            }
            match self.body.definition(value)?.1 {
                Op::Phi { incoming, .. } => pending.extend(incoming.iter().map(|(it, _)| it)),
                Op::Select {
                    then, otherwise, ..
                } => pending.extend([then, otherwise]),
                Op::Cast {
                    from: Type::Pointer,
                    value,
                    ..
                } if self.object(value).is_none_or(Object::is_local) => {
                    variables.extend(value.local())
                }
                _ => return None,
            }
        }
        Some(variables)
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
            Some(Object::Array(array)) => {
                Err(Cause::Escape(self.body.captures.arrays[array].name.clone()))
            }
            Some(Object::Several | Object::Unknown) => Err(Cause::UnknownPointer),
            Some(Object::Constant) if self.object(value).is_none() => Err(Cause::ConstantAddress),
            Some(Object::Local) if let Some(&array) = self.escaped.first() => {
                Err(Cause::Escape(self.body.captures.arrays[array].name.clone()))
            }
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
            kind: Kind::Plain,
            writes: false,
            choice: None,
        })
    }

    /// What may be read through a value that is put into a variable, or passed to a panic.
    fn hand_on(&self, site: Site, value: &'a Value) -> Result<Option<Touch<'a>>, Cause> {
        let is_doomed = self.body.cfg.is_doomed[site.block];
        let kind = match self.behind(value) {
            Some(Object::Local) => return Ok(None),
            Some(Object::Array(_))
                if is_doomed && self.object(value).is_some() && !self.is_half_of_a_slice(site) =>
            {
                Kind::Element
            }
            Some(Object::Array(array))
                if is_doomed || self.body.captures.arrays[array].is_frozen =>
            {
                Kind::Whole
            }
            _ => return self.may_escape(value).map(|()| None),
        };
        let object = self.behind(value).expect("it is an array");
        Ok(Some(Touch {
            site,
            object,
            address: value,
            bytes: Value::Int(0),
            kind,
            align: 1,
            writes: false,
            choice: None,
        }))
    }

    /// Whether a length is stored just after the pointer that this stores, or may be passed beside it.
    fn is_half_of_a_slice(&self, site: Site) -> bool {
        match &self.body.function[site].op {
            Op::Store { .. } => self
                .body
                .function
                .stored_after(site)
                .is_some_and(|it| self.object(it).is_none()),
            Op::Call { arguments, .. } => arguments.iter().any(|(ty, _)| *ty == Type::Int(64)),
            _ => true,
        }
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

    /// Adds a touch for each object that this one may be of.
    fn resolve(&self, touch: Touch<'a>, touches: &mut Vec<Touch<'a>>) -> Result<(), Cause> {
        const MOST_CHOICES: usize = 64;
        let cfg = &self.body.cfg;
        let arrays = &self.body.captures.arrays;
        let mut pending = vec![touch];
        let known = touches.len();
        while let Some(touch) = pending
            .pop()
            .filter(|_| touches.len() < known + MOST_CHOICES)
        {
            let mut choice = (touch.choice.clone()).unwrap_or(Choice {
                block: touch.site.block,
                conditions: Vec::new(),
                offsets: Vec::new(),
            });
            // A null pointer has no object, and is never followed.
            let mut arm = |address: &'a Value, choice| {
                pending.extend(self.object(address).map(|object| Touch {
                    object,
                    address,
                    choice: Some(choice),
                    ..touch.clone()
                }));
            };
            match (touch.object, self.body.definition(touch.address)) {
                (object, _) if object != Object::Several && self.body.is_std_update(touch.site) => {
                    match object {
                        Object::Array(array)
                            if touch.choice.is_none()
                                && arrays[array]
                                    .atomic_bytes
                                    .is_some_and(|it| touch.bytes == Value::Int(it.into())) =>
                        {
                            touches.push(touch)
                        }
                        _ => return Err(Cause::UnknownInstruction("atomicrmw ".to_owned())),
                    }
                }
                (Object::Array(array), _) if touch.writes && !arrays[array].is_exclusive => {
                    return Err(Cause::SharedWrite(arrays[array].name.clone()));
                }
                (Object::Several, Some((_, Op::Address { base, offsets }))) => {
                    choice.offsets.extend_from_slice(offsets);
                    arm(base, choice);
                }
                (
                    Object::Several,
                    Some((
                        _,
                        Op::Select {
                            condition,
                            then,
                            otherwise,
                            ..
                        },
                    )),
                ) => {
                    for (address, holds) in [(then, true), (otherwise, false)] {
                        let conditions = [&choice.conditions[..], &[(condition, holds)]].concat();
                        arm(
                            address,
                            Choice {
                                conditions,
                                ..choice.clone()
                            },
                        );
                    }
                }
                (Object::Several, Some((phi, Op::Phi { incoming, .. })))
                    if cfg.loops.iter().all(|it| it.header != phi.block) =>
                {
                    for (address, from) in incoming {
                        // The scope of an earlier loop's block is not the access's.
                        let is_near = cfg.loop_of[*from] == cfg.loop_of[touch.site.block];
                        let block = if is_near { *from } else { choice.block };
                        arm(
                            address,
                            Choice {
                                block,
                                ..choice.clone()
                            },
                        );
                    }
                }
                (Object::Several, _) => return Err(Cause::UnknownPointer),
                _ => touches.push(touch),
            }
        }
        if touches.len() < known + MOST_CHOICES {
            Ok(())
        } else {
            Err(Cause::UnknownPointer)
        }
    }

    fn touches(&self, site: Site, instruction: &'a Instruction) -> Result<Vec<Touch<'a>>, Cause> {
        let is_in_array = |value| matches!(self.behind(value), Some(Object::Array(_)));
        // Two arrays may overlap on the host, and never do on a device.
        let is_local =
            |value| self.escaped.len() <= 1 && self.behind(value).is_some_and(Object::is_local);
        let is_escaped = |value| matches!(self.behind(value), Some(Object::Array(array)) if self.escaped == [array]);
        let are_in_one_array = |left, right| {
            is_in_array(left) && self.behind(left) == self.behind(right)
                || [[left, right], [right, left]]
                    .into_iter()
                    .any(|[one, other]| {
                        self.behind(one) == Some(Object::Local)
                            && is_local(one)
                            && (is_local(other) || is_escaped(other))
                    })
        };
        let is_constant = |value| self.behind(value) == Some(Object::Constant);
        match &instruction.op {
            _ if instruction.text.contains("ptrtoint (") => return Err(Cause::ConstantAddress),
            Op::Binary {
                opcode,
                left,
                right,
                ..
            } if opcode == "sub" && is_constant(left) && is_constant(right) => {}
            Op::Unknown => return Err(Cause::of_unknown(instruction)),
            Op::Load { ty, address, align } => {
                return Ok(vec![self.scalar(site, address, ty, *align)?]);
            }
            Op::Store {
                ty,
                value,
                address,
                align,
            } => {
                let write = Touch {
                    writes: true,
                    ..self.scalar(site, address, ty, *align)?
                };
                if !write.object.is_local() {
                    self.may_escape(value)?;
                }
                return Ok(self
                    .hand_on(site, value)?
                    .into_iter()
                    .chain([write])
                    .collect());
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
            Op::Compare { left, right, .. } | Op::Binary { left, right, .. } => {
                [left, right].into_iter().try_for_each(|operand| {
                    match self.may_escape(operand) {
                        Err(Cause::Escape(name)) => Err(Cause::Address(name)),
                        other => other,
                    }
                })?;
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
            return read
                .into_iter()
                .chain([Ok(Touch {
                    writes: true,
                    ..touch(to)?
                })])
                .collect();
        }
        if let Some(Ok(number)) = callee.strip_prefix(UPDATE).map(str::parse::<usize>) {
            let [(_, place), (ty, operand), ..] = arguments else {
                unreachable!("an update has its operands")
            };
            self.may_escape(operand)?;
            return Ok(vec![
                match self.body.captures.updates.all[number].variable {
                    None => Touch {
                        writes: true,
                        kind: Kind::Atomic,
                        ..self.scalar(site, place, ty, ty.bytes())?
                    },
                    Some(_) => Touch::of_total(site, place),
                },
            ]);
        }
        if callee.starts_with(PRINT) {
            arguments[1..]
                .iter()
                .try_for_each(|(_, value)| self.may_escape(value))?;
            return Ok(vec![Touch::of_total(site, &arguments[0].1)]);
        }
        let next = Site {
            position: site.position + 1,
            ..site
        };
        // The linker has seen to it that a function which never returns can only panic.
        if self.body.function[next].op == Op::Unreachable && !callee.starts_with("llvm.") {
            return arguments
                .iter()
                .filter_map(|(_, value)| self.hand_on(site, value).transpose())
                .collect();
        }
        let is_ours = [RESULT, CHECKED, MARKERS]
            .iter()
            .any(|prefix| callee.starts_with(prefix));
        let is_pure = PURE.split_whitespace().any(is_intrinsic)
            || math::stand_in(callee).is_some()
            || is_ours;
        // One that could not be inlined reaches no memory but through its arguments.
        let is_helper = self.module.helpers.contains(callee) && !self.module.rest.contains(" asm ");
        if !is_pure && !is_helper {
            return Err(Cause::of_call(callee));
        } else if let Some(array) = self.unfit_for_helpers().filter(|_| is_helper) {
            return Err(Cause::Escape(array.to_owned()));
        }
        let mut touches = Vec::new();
        for (_, value) in arguments {
            match is_helper && matches!(self.object(value), Some(Object::Array(_))) {
                true => touches.extend(self.hand_on(site, value)?),
                false if is_helper && self.object(value) == Some(Object::Local) => {}
                false => self.may_escape(value)?,
            }
        }
        let given = arguments
            .iter()
            .filter(|(ty, _)| is_helper && *ty == Type::Pointer)
            .take(1);
        let anywhere = |(_, address): &'a (Type, Value)| {
            let object = Object::Local;
            let bytes = Value::Int(0);
            Touch {
                site,
                object,
                address,
                bytes,
                kind: Kind::Whole,
                align: 1,
                writes: true,
                choice: None,
            }
        };
        touches.extend(given.map(anywhere));
        Ok(touches)
    }

    /// The name of an escaped array that a helper, whose code is not read, could tell from a copy.
    fn unfit_for_helpers(&self) -> Option<&str> {
        let escaped = || {
            self.escaped
                .iter()
                .map(|&it| &self.body.captures.arrays[it])
        };
        let compares = || {
            ["icmp eq ptr", "icmp ne ptr"]
                .iter()
                .any(|it| self.module.rest.contains(it))
        };
        let may_overlap = |array: &&Array| {
            escaped()
                .filter(|other| {
                    (&other.data_type, other.element_bytes)
                        == (&array.data_type, array.element_bytes)
                })
                .count()
                > 1
        };
        let unfit = escaped()
            .find(|array| !array.is_frozen || !array.is_plain || may_overlap(array) && compares());
        unfit.map(|array| &*array.name)
    }
}

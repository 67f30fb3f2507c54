//! Gives a closed form to two counters that go as a column and a row do: wrap-around variables.
//!
//! An iterator over a grid's cells starts each step with `if x >= width { x = 0; y += 1 }`, and then moves `x` on. So
//! after that test in step `k`, `x` is `(x0 + k) % width` and `y` is `y0 + (x0 + k) / width`.
//!
//! This leaves out the overflow of `y` in the step that ends the loop, which takes 2^32 rows.

use crate::cfg::{Cfg, Loop};
use crate::ir::{BlockId, Edits, Function, Instruction, Op, Site, Type, Value};
use std::collections::HashMap;

/// Narrower counters could overflow in that last step, and wider ones in the closed form.
const COUNTER: Type = Type::Int(32);

/// A `phi` of the header, or 0, plus a constant.
type Form<'f> = (Option<&'f str>, i128);

/// What a step computes, for one answer of the test, from there to the loop's next decision.
#[derive(Default)]
struct Path<'f> {
    blocks: Vec<BlockId>,
    forms: HashMap<&'f str, Form<'f>>,
    /// The blocks that it may panic in.
    panics: Vec<BlockId>,
}

struct Search<'s, 'f> {
    function: &'f Function,
    cfg: &'s Cfg,
    natural: Loop,
    definitions: &'s HashMap<&'f str, Site>,
}

/// Rewrites the first such pair, if there is any.
pub(super) fn close(function: &Function, cfg: &Cfg) -> Option<Function> {
    let definitions = &function.definitions();
    cfg.loops.iter().find_map(|&natural| {
        let search = Search {
            function,
            cfg,
            natural,
            definitions,
        };
        let is_in_each_step = |(site, _): &(Site, _)| {
            cfg.loop_of[site.block] == cfg.loop_of[natural.header]
                && cfg.dominates(site.block, natural.latch)
        };
        function
            .instructions()
            .filter(is_in_each_step)
            .find_map(|(site, test)| search.close(site.block, test))
    })
}

impl<'f> Path<'f> {
    fn form(&self, value: &Value) -> Option<Form<'f>> {
        match value {
            Value::Int(value) => Some((None, *value)),
            _ => self.forms.get(value.local()?).copied(),
        }
    }

    /// A bit has the form of its value as a number.
    fn evaluate(&self, op: &Op) -> Option<Form<'f>> {
        let bit = |value| Some(self.form(value).filter(|(phi, _)| phi.is_none())?.1 & 1);
        match op {
            Op::Binary {
                opcode,
                ty: COUNTER,
                left,
                right,
                ..
            } if opcode == "add" => match (self.form(left)?, self.form(right)?) {
                ((phi, one), (None, other)) | ((None, one), (phi, other)) => {
                    Some((phi, one + other))
                }
                _ => None,
            },
            Op::Binary {
                opcode,
                ty: Type::Int(1),
                left,
                right,
                ..
            } if opcode == "xor" => Some((None, bit(left)? ^ bit(right)?)),
            Op::Cast {
                opcode,
                from: Type::Int(1),
                value,
                ..
            } if opcode == "zext" => Some((None, bit(value)?)),
            Op::Select {
                condition,
                then,
                otherwise,
                ..
            } => self.form(if bit(condition)? == 1 {
                then
            } else {
                otherwise
            }),
            Op::Phi { incoming, .. } => self.form(
                &incoming
                    .iter()
                    .find(|(_, from)| Some(from) == self.blocks.last())?
                    .0,
            ),
            _ => None,
        }
    }
}

impl<'f> Search<'_, 'f> {
    /// The values before the loop and after a step, of each counter that the header has.
    fn counters(&self) -> impl Iterator<Item = (&'f str, &'f Value, &'f Value)> {
        self.function
            .instructions_in(self.natural.header)
            .filter_map(|(_, phi)| {
                let Op::Phi {
                    ty: COUNTER,
                    incoming,
                } = &phi.op
                else {
                    return None;
                };
                let from = |block| Some(&incoming.iter().find(|(_, from)| *from == block)?.0);
                Some((
                    phi.result.as_deref()?,
                    from(self.natural.preheader)?,
                    from(self.natural.latch)?,
                ))
            })
    }

    fn path(&self, mut block: BlockId, test: &'f str, holds: bool) -> Path<'f> {
        let mut path = Path::default();
        path.forms
            .extend(self.counters().map(|(name, ..)| (name, (Some(name), 0))));
        path.forms.insert(test, (None, holds.into()));
        loop {
            for (_, instruction) in self.function.instructions_in(block) {
                let form = path.evaluate(&instruction.op);
                path.forms.extend(instruction.result.as_deref().zip(form));
            }
            path.blocks.push(block);
            let successors = &self.function.blocks[block].successors;
            let answer = match &self.function[self.function.terminator(block)].op {
                Op::Branch { condition } => path.form(condition),
                _ => None,
            };
            block = match (answer, &successors[..]) {
                (Some((None, bit)), [then, otherwise]) => {
                    *if bit & 1 == 1 { then } else { otherwise }
                }
                (_, &[only]) => only,
                (_, &[panic, next] | &[next, panic]) if self.cfg.is_doomed[panic] => {
                    path.panics.push(panic);
                    next
                }
                _ => return path,
            };
            if self.cfg.loops.iter().any(|natural| natural.header == block) {
                return path;
            }
        }
    }

    /// The form of a value that may be computed after the path's end.
    fn later(&self, path: &Path<'f>, value: &Value) -> Option<Form<'f>> {
        path.form(value)
            .or_else(|| path.evaluate(&self.function[*self.definitions.get(value.local()?)?].op))
    }

    fn close(&self, block: BlockId, test: &'f Instruction) -> Option<Function> {
        let Op::Compare {
            predicate,
            ty: COUNTER,
            left,
            right,
        } = &test.op
        else {
            return None;
        };
        let (column, width, stays_if) = match predicate.as_str() {
            "ult" | "uge" => (left, right, predicate == "ult"),
            "ugt" | "ule" => (right, left, predicate == "ugt"),
            _ => return None,
        };
        let is_before = |site: &Site| self.cfg.dominates(site.block, self.natural.preheader);
        width
            .local()
            .and_then(|name| self.definitions.get(name))
            .is_none_or(is_before)
            .then_some(())?;
        let test = test.result.as_deref()?;
        let stays = self.path(block, test, stays_if);
        let wraps = self.path(block, test, !stays_if);
        let forms = |value: &Value| Some([self.later(&stays, value)?, self.later(&wraps, value)?]);
        let (x, first_x, _) = self.counters().find(|&(name, _, next)| {
            Some(name) == column.local() && forms(next) == Some([(Some(name), 1), (None, 1)])
        })?;
        let (y, first_y, _) = self
            .counters()
            .find(|&(name, _, next)| forms(next) == Some([(Some(name), 0), (Some(name), 1)]))?;
        let prefix = format!("%odometer.{}", self.function.instructions().count());
        let mut function = self.function.clone();
        let mut closed = Vec::new();
        let roles = [
            ("x", [(Some(x), 0), (None, 0)]),
            ("y", [(Some(y), 0), (Some(y), 1)]),
        ];
        for name in stays.forms.keys() {
            let found = forms(&Value::Local((*name).to_owned()));
            if let Some((role, _)) = roles.iter().find(|(_, wanted)| Some(*wanted) == found) {
                closed.push(*name);
                let users = function
                    .blocks
                    .iter_mut()
                    .flat_map(|block| &mut block.instructions);
                users
                    .filter(|user| user.mentions.iter().any(|it| it == name))
                    .for_each(|user| user.rename(name, &format!("{prefix}.{role}")));
            }
        }
        let mut edits = self.without_detour(&stays, &wraps, y, &closed, &prefix)?;
        let code = |lines: String| {
            let instruction = |line: &str| {
                let (name, text) = line.trim().split_once(" = ").expect("each has a result");
                Instruction::written(Some(name), text.to_owned())
            };
            Vec::from_iter(lines.replace('$', &prefix).lines().map(instruction))
        };
        // With a width of 0, each step starts a row.
        edits.insert(
            self.function.terminator(self.natural.preheader),
            code(format!(
                "$.given = zext i32 {width} to i64
            $.empty = icmp eq i64 $.given, 0
            $.width = select i1 $.empty, i64 1, i64 $.given
            $.first = zext i32 {first_x} to i64
            $.inside = icmp ult i64 $.first, $.given
            $.start = select i1 $.inside, i64 $.first, i64 $.width
            $.top = zext i32 {first_y} to i64"
            )),
        );
        let header = self.natural.header;
        let [preheader, latch] = [self.natural.preheader, self.natural.latch]
            .map(|block| &self.function.blocks[block].label);
        let (after_phis, _) = self
            .function
            .instructions_in(header)
            .find(|(_, it)| !matches!(it.op, Op::Phi { .. }))?;
        edits.insert(
            after_phis,
            code(format!(
                "$.cell = phi i64 [ $.start, {preheader} ], [ $.next, {latch} ]
            $.next = add i64 $.cell, 1
            $.column = urem i64 $.cell, $.width
            $.rows = udiv i64 $.cell, $.width
            $.row = add i64 $.top, $.rows
            $.overflows = icmp ugt i64 $.row, {}
            $.x = trunc i64 $.column to i32
            $.y = trunc i64 $.row to i32",
                u32::MAX
            )),
        );
        Some(function.edited(edits))
    }

    /// Has each step take the path that stays in its row. The other may do nothing more but check that `y` fits, which
    /// moves into the iteration.
    fn without_detour(
        &self,
        stays: &Path<'f>,
        wraps: &Path<'f>,
        y: &str,
        closed: &[&str],
        prefix: &str,
    ) -> Option<Edits> {
        let mut edits = Edits::default();
        let function = self.function;
        let end = *stays
            .blocks
            .last()
            .filter(|&end| Some(end) == wraps.blocks.last())?;
        if stays.blocks == wraps.blocks {
            return Some(edits);
        }
        let ([fork, _], [_, detour, _]) = (&stays.blocks[..], &wraps.blocks[..]) else {
            return None;
        };
        let is_harmless = |(_, it): (Site, &Instruction)| match &it.op {
            Op::Compare {
                predicate,
                left,
                right: Value::Int(-1),
                ..
            } => predicate == "eq" && left.local() == Some(y),
            op => matches!(
                op,
                Op::Binary { ty: COUNTER, .. } | Op::Branch { .. } | Op::Jump
            ),
        };
        let is_closed = |(_, it): (Site, &Instruction)| {
            !matches!(it.op, Op::Phi { .. })
                || it
                    .result
                    .as_deref()
                    .is_some_and(|name| closed.contains(&name))
        };
        (function.instructions_in(*detour).all(is_harmless)
            && function.instructions_in(end).all(is_closed))
        .then_some(())?;
        edits.replace(function.terminator(*fork), vec![function.jump(end)]);
        if let [panic] = wraps.panics[..] {
            let is_inside = |&&to: &&BlockId| {
                self.cfg.loop_of[to] == self.cfg.loop_of[*fork]
                    && self.cfg.predecessors[to] == [end]
            };
            let block = *function.blocks[end].successors.iter().find(is_inside)?;
            let fits = format!("{prefix}.fits");
            let check = format!(
                "br i1 {prefix}.overflows, label {}, label {fits}",
                function.blocks[panic].label
            );
            edits.insert(
                Site { block, position: 0 },
                vec![Instruction::written(None, check), Instruction::label(&fits)],
            );
        }
        Some(edits)
    }
}

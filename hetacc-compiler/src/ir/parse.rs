//! Reads a function from the text that LLVM prints after its pass `instnamer`.

use super::tokens::{bracketed, items, node_number, text, tokens};
use super::types::Named;
use super::{Block, BlockId, Function, Instruction, Module, Offset, Op, Parameter, Type, Value};
use std::collections::{HashMap, HashSet};

const BINARY: [&str; 18] = [
    "add", "sub", "mul", "udiv", "sdiv", "urem", "srem", "shl", "lshr", "ashr", "and", "or", "xor",
    "fadd", "fsub", "fmul", "fdiv", "frem",
];
const CASTS: [&str; 13] = [
    "trunc",
    "zext",
    "sext",
    "fptrunc",
    "fpext",
    "fptoui",
    "fptosi",
    "uitofp",
    "sitofp",
    "ptrtoint",
    "ptrtoaddr",
    "inttoptr",
    "bitcast",
];
const PURE: [&str; 6] = [
    "fneg",
    "extractelement",
    "insertelement",
    "shufflevector",
    "insertvalue",
    "extractvalue",
];
/// Promises that rustc or a pass has added. A function means the same without them.
pub(super) const FLAGS: [&str; 16] = [
    "nuw", "nsw", "nusw", "exact", "disjoint", "nneg", "samesign", "inbounds", "nnan", "ninf",
    "nsz", "arcp", "contract", "afn", "reassoc", "fast",
];

impl Module {
    /// `None` unless `module` defines the function `name`.
    pub(crate) fn parse(module: &str, name: &str) -> Option<Module> {
        let mut rest = String::new();
        let mut constants = HashSet::new();
        let mut named = Named::new();
        let mut definition = None;
        let mut helpers = HashSet::new();
        let mut lines = module.lines();
        while let Some(line) = lines.next() {
            let is_item = ["%", "@", "define ", "declare "]
                .iter()
                .any(|it| line.starts_with(it));
            let words = if is_item { tokens(line) } else { Vec::new() };
            let symbol = words.iter().find(|word| word.starts_with('@'));
            match (&words[..], symbol) {
                (["define", ..], Some(symbol)) if unquoted(symbol) == name => {
                    let body = Vec::from_iter(lines.by_ref().take_while(|line| *line != "}"));
                    definition = Some((line, body));
                    continue;
                }
                ([name, "=", "type", definition @ ..], _) => {
                    named.insert(name, definition.to_vec());
                }
                ([kind @ ("define" | "declare"), ..], Some(symbol)) => {
                    helpers.extend((*kind == "define").then(|| unquoted(symbol).to_owned()));
                    constants.insert(symbol.to_string());
                }
                ([symbol, "=", rest @ ..], _)
                    if rest.contains(&"constant") && !rest.contains(&"external") =>
                {
                    constants.insert(symbol.to_string());
                }
                _ => {}
            }
            rest.extend([line, "\n"]);
        }
        let (head, body) = definition?;
        Some(Module {
            function: function(head, &body, &named)?,
            rest,
            constants,
            helpers,
        })
    }

    /// The text of a constant that is a string.
    pub(crate) fn string(&self, constant: &Value) -> Option<String> {
        let symbol = constant.to_string();
        let start = format!("{} = ", symbol.rsplit(' ').next()?);
        let line = self.rest.lines().find(|line| line.starts_with(&start))?;
        let mut escaped = line.split_once(" c\"")?.1.split('"').next()?.bytes();
        let mut bytes = Vec::new();
        while let Some(byte) = escaped.next() {
            bytes.push(match byte {
                b'\\' => match escaped.next()? {
                    b'\\' => b'\\',
                    high => u8::from_str_radix(str::from_utf8(&[high, escaped.next()?]).ok()?, 16)
                        .ok()?,
                },
                plain => plain,
            });
        }
        String::from_utf8(bytes).ok()
    }
}

fn unquoted(symbol: &str) -> &str {
    symbol[1..].trim_matches('"')
}

pub(super) fn function(head: &str, body: &[&str], named: &Named<'_>) -> Option<Function> {
    let words = tokens(head);
    let name = words.iter().position(|word| word.starts_with('@'))?;
    let (parameters, after) = bracketed(&words[name + 1..])?;
    let parameters = items(parameters).into_iter().map(|parameter| {
        let (name, declaration) = parameter.split_last()?;
        Some(Parameter {
            name: name.to_string(),
            declaration: text(head, declaration).to_owned(),
        })
    });
    let blocks = split_into_blocks(body)?;
    let reader = Reader {
        named,
        labels: (blocks.iter().zip(0..))
            .map(|((label, _), block)| (label.as_str(), block))
            .collect(),
    };
    Some(Function {
        name: words[name].to_owned(),
        parameters: parameters.collect::<Option<_>>()?,
        blocks: (blocks
            .iter()
            .map(|(label, lines)| reader.block(label, lines)))
        .collect::<Option<_>>()?,
        subprogram: debug_node(after),
    })
}

/// Each block's label, and a line for each instruction.
fn split_into_blocks(body: &[&str]) -> Option<Vec<(String, Vec<String>)>> {
    let mut blocks: Vec<(String, Vec<String>)> = Vec::new();
    for line in body {
        let is_debug_record = line.trim_start().starts_with("#dbg_");
        let continues_a_switch = line.starts_with("    ") || line.starts_with("  ]");
        match tokens(line).first() {
            None => {}
            _ if is_debug_record => {}
            Some(label) if !line.starts_with(' ') => {
                blocks.push((format!("%{}", label.strip_suffix(':')?), Vec::new()));
            }
            _ if continues_a_switch => blocks.last_mut()?.1.last_mut()?.push_str(line),
            _ => blocks.last_mut()?.1.push(line.to_string()),
        }
    }
    Some(blocks)
}

/// The `DILocation` of the instruction on this line.
pub(crate) fn node_of(line: &str) -> Option<u32> {
    debug_node(&tokens(line))
}

fn debug_node(words: &[&str]) -> Option<u32> {
    node_number(words.windows(2).find(|pair| pair[0] == "!dbg")?[1])
}

struct Reader<'a> {
    named: &'a Named<'a>,
    labels: HashMap<&'a str, BlockId>,
}

impl Reader<'_> {
    fn block(&self, label: &str, lines: &[String]) -> Option<Block> {
        let terminator = tokens(lines.last()?);
        let targets = terminator.windows(2).filter(|pair| pair[0] == "label");
        Some(Block {
            label: label.to_owned(),
            instructions: lines.iter().map(|line| self.instruction(line)).collect(),
            successors: (targets.map(|pair| self.labels.get(pair[1]).copied()))
                .collect::<Option<_>>()?,
        })
    }

    fn instruction(&self, line: &str) -> Instruction {
        let words = tokens(line);
        let (result, words) = match &words[..] {
            [result, "=", rest @ ..] => (Some(result.to_string()), rest),
            all => (None, all),
        };
        let is_attachment = |pair: &[&str]| pair[0] == "," && pair[1].starts_with('!');
        let end = words.windows(2).position(is_attachment);
        let (words, attachments) = words.split_at(end.unwrap_or(words.len()));
        let is_value =
            |word: &&&str| word.starts_with(['%', '@']) && !self.labels.contains_key(**word);
        let op = self.op(line, words).unwrap_or(Op::Unknown);
        Instruction {
            ty: result.as_ref().and_then(|_| self.result_type(&op, words)),
            result,
            op,
            text: text(line, words).to_owned(),
            mentions: words
                .iter()
                .filter(is_value)
                .map(|it| it.to_string())
                .collect(),
            location: debug_node(attachments),
        }
    }

    fn op(&self, line: &str, words: &[&str]) -> Option<Op> {
        let words = words.strip_prefix(&["tail"]).unwrap_or(words);
        let (&opcode, rest) = words.split_first()?;
        let (flags, rest) = rest.split_at(rest.iter().take_while(|it| FLAGS.contains(it)).count());
        let typed = |words| self.typed(line, words);
        Some(match (opcode, &items(rest)[..]) {
            (_, [first, second]) if BINARY.contains(&opcode) => {
                let (ty, left) = typed(first)?;
                Op::Binary {
                    opcode: if flags.contains(&"disjoint") {
                        "add"
                    } else {
                        opcode
                    }
                    .to_owned(),
                    ty,
                    left,
                    right: value(line, second),
                    is_exact: flags.contains(&"exact"),
                }
            }
            ("fcmp", [[predicate, first @ ..], second]) => {
                let (ty, left) = typed(first)?;
                Op::FloatCompare {
                    predicate: predicate.to_string(),
                    ty,
                    left,
                    right: value(line, second),
                }
            }
            ("icmp", [[predicate, first @ ..], second]) => {
                let (ty, left) = typed(first)?;
                Op::Compare {
                    predicate: predicate.to_string(),
                    ty,
                    left,
                    right: value(line, second),
                }
            }
            (_, [operand]) if CASTS.contains(&opcode) || opcode == "freeze" => {
                let to = operand.iter().rposition(|word| *word == "to");
                let (from, value) = typed(&operand[..to.unwrap_or(operand.len())])?;
                Op::Cast {
                    opcode: opcode.to_owned(),
                    to: Type::parse(&operand[to.map_or(0, |to| to + 1)..], self.named)?.0,
                    from,
                    value,
                }
            }
            ("select", [condition, then, otherwise]) => {
                let (ty, then) = typed(then)?;
                Op::Select {
                    ty,
                    condition: typed(condition)?.1,
                    then,
                    otherwise: typed(otherwise)?.1,
                }
            }
            ("phi", _) => self.phi(line, rest)?,
            ("extractvalue", [aggregate, [index]]) => Op::Extract {
                aggregate: typed(aggregate)?.1,
                index: index.parse().ok()?,
            },
            ("getelementptr", [element, base, indices @ ..]) => {
                self.address(line, element, base, indices)?
            }
            ("alloca", [ty, ["align", _]]) => Op::Alloca(Type::parse(ty, self.named)?.0),
            ("load", [ty, address, ["align", align]]) => Op::Load {
                ty: Type::parse(ty, self.named)?.0,
                address: typed(address)?.1,
                align: align.parse().ok()?,
            },
            ("store", [stored, address, ["align", align]]) => {
                let (ty, value) = typed(stored)?;
                Op::Store {
                    ty,
                    value,
                    address: typed(address)?.1,
                    align: align.parse().ok()?,
                }
            }
            ("call", _) => self.call(line, rest)?,
            _ if PURE.contains(&opcode) => Op::Pure,
            ("br", [condition, _, _]) => Op::Branch {
                condition: typed(condition)?.1,
            },
            ("br" | "switch", _) => Op::Jump,
            ("ret", [["void"]]) => Op::Return,
            ("unreachable", []) => Op::Unreachable,
            _ => return None,
        })
    }

    fn result_type(&self, op: &Op, words: &[&str]) -> Option<Type> {
        let first = |words: &[&str]| {
            (0..words.len()).find_map(|at| Some(Type::parse(&words[at..], self.named)?.0))
        };
        Some(match op {
            Op::Binary { ty, .. }
            | Op::Select { ty, .. }
            | Op::Phi { ty, .. }
            | Op::Load { ty, .. } => ty.clone(),
            Op::Cast { to, .. } => to.clone(),
            Op::Address { .. } | Op::Alloca(_) => Type::Pointer,
            Op::Compare { ty, .. } | Op::FloatCompare { ty, .. } => match ty {
                Type::Vector(count, _) => Type::Vector(*count, Box::new(Type::Int(1))),
                _ => Type::Int(1),
            },
            // An attribute such as `range(i8 0, 2)` may come first.
            Op::Call { .. } => {
                let head = &words[..words.iter().position(|word| word.starts_with('@'))?];
                first(&head[head.iter().rposition(|word| *word == ")").unwrap_or(0)..])?
            }
            _ => match (words[0], first(words)?, op) {
                (_, Type::Struct { fields, .. }, Op::Extract { index, .. }) => {
                    fields.get(*index as usize)?.clone()
                }
                ("extractelement", Type::Vector(_, element), _) => *element,
                ("shufflevector", Type::Vector(_, element), _) => {
                    match first(items(words).last()?)? {
                        Type::Vector(count, _) => Type::Vector(count, element),
                        _ => return None,
                    }
                }
                ("fneg" | "insertelement" | "insertvalue", ty, _) => ty,
                _ => return None,
            },
        })
    }

    fn typed(&self, line: &str, words: &[&str]) -> Option<(Type, Value)> {
        let (ty, rest) = Type::parse(words, self.named)?;
        Some((ty, value(line, rest)))
    }

    fn phi(&self, line: &str, words: &[&str]) -> Option<Op> {
        let (ty, rest) = Type::parse(words, self.named)?;
        let incoming = items(rest).into_iter().map(|pair| match pair {
            ["[", from @ .., ",", label, "]"] => {
                Some((value(line, from), *self.labels.get(label)?))
            }
            _ => None,
        });
        let incoming = incoming.collect::<Option<_>>()?;
        Some(Op::Phi { ty, incoming })
    }

    fn address(
        &self,
        line: &str,
        element: &[&str],
        base: &[&str],
        indices: &[&[&str]],
    ) -> Option<Op> {
        let (Type::Pointer, base) = self.typed(line, base)? else {
            return None;
        };
        let mut within = Type::Array(0, Box::new(Type::parse(element, self.named)?.0));
        let mut offsets = Vec::new();
        for index in indices {
            let (ty @ Type::Int(_), index) = self.typed(line, index)? else {
                return None;
            };
            let (index, scale, inner) = match (&within, index) {
                (Type::Array(_, element), index) => (index, element.stride(), &**element),
                (Type::Struct { fields, .. }, Value::Int(field)) => {
                    let field = usize::try_from(field).ok()?;
                    (Value::Int(1), within.offset_of(field), fields.get(field)?)
                }
                _ => return None,
            };
            let scale = scale.into();
            offsets.push(Offset { ty, index, scale });
            within = inner.clone();
        }
        Some(Op::Address { base, offsets })
    }

    fn call(&self, line: &str, words: &[&str]) -> Option<Op> {
        let is_callee = |pair: &[&str]| pair[0].starts_with(['%', '@']) && pair[1] == "(";
        let [callee, rest @ ..] = &words[words.windows(2).position(is_callee)?..] else {
            return None;
        };
        let arguments = items(bracketed(rest)?.0).into_iter();
        let arguments = arguments.filter(|argument| argument[0] != "metadata");
        Some(Op::Call {
            callee: callee
                .starts_with('@')
                .then(|| unquoted(callee).to_owned())?,
            arguments: (arguments.map(|argument| self.typed(line, argument)))
                .collect::<Option<_>>()?,
        })
    }
}

/// An argument's attributes come before its value.
fn value(line: &str, words: &[&str]) -> Value {
    match words.last().copied().unwrap_or_default() {
        "null" => Value::Null,
        "undef" | "poison" => Value::Undefined,
        "true" => Value::Int(-1),
        "false" => Value::Int(0),
        last if last.starts_with('%') => Value::Local(last.to_owned()),
        last => (last.parse().map(Value::Int))
            .unwrap_or_else(|_| Value::Constant(text(line, words).to_owned())),
    }
}

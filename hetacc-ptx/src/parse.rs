//! The grammar, by recursive descent.

use std::str::FromStr;

use crate::scanner::{Error, Scanner};
use crate::syntax::{
    Attribute, Extent, Function, Instruction, Item, Module, Operand, Signature, Space, Statement,
    Type, Variable,
};

/// The comments that LLVM puts around inline assembly.
pub(crate) const ASSEMBLY_MARKS: [&str; 2] = ["begin inline asm", "end inline asm"];

impl FromStr for Module {
    type Err = Error;

    fn from_str(text: &str) -> Result<Module, Error> {
        let input = &mut Scanner::new(text);
        let mut module = Module::default();
        if !input.eat_directive("version") {
            return Err(input.error("`.version`"));
        }
        module.header.version = input.word()?.into();
        while input.peek() != 0 {
            if input.eat_directive("target") {
                module.header.target = separated(input, name)?;
            } else if input.eat_directive("address_size") {
                module.header.address_size = Some(input.count()?);
            } else if input.eat_directive("file") {
                let number = input.count()?;
                let mut path = input.string()?;
                // A folder may come before the file's name.
                if input.peek() == b'"' {
                    path = input.string()?;
                }
                module.files.insert(number, path);
            } else if input.eat_directive("section") {
                input.skip_braces()?;
            } else if input.peek() == b'.' {
                module.items.push(item(input)?);
            } else {
                // A label between the sections of debug information.
                input.word()?;
                input.expect(b':')?;
            }
        }
        Ok(module)
    }
}

/// Reads a part of a function's body.
pub fn statements(text: &str) -> Result<Vec<Statement>, Error> {
    statements_until(&mut Scanner::new(text), End::Text, false)
}

fn name(input: &mut Scanner<'_>) -> Result<String, Error> {
    input.word().map(String::from)
}

/// One or more, with commas between them.
fn separated<'a, T>(
    input: &mut Scanner<'a>,
    read: fn(&mut Scanner<'a>) -> Result<T, Error>,
) -> Result<Vec<T>, Error> {
    let mut found = Vec::with_capacity(4);
    loop {
        found.push(read(input)?);
        if !input.eat(b',') {
            return Ok(found);
        }
    }
}

/// Any number, up to the mark `end`.
fn list<'a, T>(
    input: &mut Scanner<'a>,
    read: fn(&mut Scanner<'a>) -> Result<T, Error>,
    end: u8,
) -> Result<Vec<T>, Error> {
    if input.eat(end) {
        return Ok(Vec::new());
    }
    let found = separated(input, read)?;
    input.expect(end).map(|()| found)
}

fn item(input: &mut Scanner<'_>) -> Result<Item, Error> {
    let is_linkage = |word| matches!(word, "visible" | "extern" | "weak" | "common");
    let linkage = input.directive(|word| is_linkage(word).then(|| word.to_owned()));
    let is_entry = input.eat_directive("entry");
    if !is_entry && !input.eat_directive("func") {
        let variable = variable(input)?;
        input.expect(b';')?;
        return Ok(Item::Variable(Variable {
            linkage,
            ..variable
        }));
    }
    let (name, signature) = signature(input)?;
    let body = if input.eat(b';') {
        None
    } else {
        input.expect(b'{')?;
        Some(statements_until(input, End::Brace, false)?)
    };
    Ok(Item::Function(Function {
        linkage,
        is_entry,
        name,
        signature,
        body,
    }))
}

fn signature(input: &mut Scanner<'_>) -> Result<(String, Signature), Error> {
    let variables = |input: &mut Scanner<'_>| match input.eat(b'(') {
        true => list(input, variable, b')'),
        false => Ok(Vec::new()),
    };
    let results = variables(input)?;
    let name = name(input)?;
    let parameters = variables(input)?;
    let mut attributes = Vec::new();
    while let Some(name) = input.directive(|word| Some(word.to_owned())) {
        let values = match input.peek() {
            b'0'..=b'9' => separated(input, Scanner::count)?,
            _ => Vec::new(),
        };
        attributes.push(Attribute { name, values });
    }
    let signature = Signature {
        results,
        parameters,
        attributes,
    };
    Ok((name, signature))
}

fn alignment(input: &mut Scanner<'_>) -> Result<Option<usize>, Error> {
    (input.eat_directive("align").then(|| input.count())).transpose()
}

fn variable(input: &mut Scanner<'_>) -> Result<Variable, Error> {
    let space = (input.directive(Space::named)).ok_or_else(|| input.error("a state space"))?;
    let align = alignment(input)?;
    let element = (input.directive(Type::named)).ok_or_else(|| input.error("a type"))?;
    let pointee = match input.eat_directive("ptr") {
        true => Some((input.directive(Space::named), alignment(input)?)),
        false => None,
    };
    let (name, extent) = declarator(input)?;
    let initialiser = input.eat(b'=').then(|| operand(input)).transpose()?;
    Ok(Variable {
        linkage: None,
        space,
        align,
        element,
        pointee,
        name,
        extent,
        initialiser,
    })
}

fn declarator(input: &mut Scanner<'_>) -> Result<(String, Extent), Error> {
    let name = name(input)?;
    let extent = if input.eat(b'<') {
        let count = input.count()?;
        input.expect(b'>').map(|()| Extent::Numbered(count))?
    } else if input.eat(b'[') {
        let count = (input.peek() != b']').then(|| input.count()).transpose()?;
        input.expect(b']').map(|()| Extent::Array(count))?
    } else {
        Extent::Scalar
    };
    Ok((name, extent))
}

#[derive(Clone, Copy, PartialEq)]
enum End {
    Text,
    Brace,
    Assembly,
}

fn statements_until(
    input: &mut Scanner<'_>,
    end: End,
    keeps_comments: bool,
) -> Result<Vec<Statement>, Error> {
    let mut found = Vec::new();
    loop {
        if let Some(comment) = input.comment() {
            if comment == ASSEMBLY_MARKS[0] {
                let assembly = statements_until(input, End::Assembly, true)?;
                found.push(Statement::Assembly(assembly));
            } else if comment == ASSEMBLY_MARKS[1] && end == End::Assembly {
                return Ok(found);
            } else if keeps_comments {
                found.push(Statement::Comment(comment.into()));
            }
            continue;
        }
        match (input.peek(), end) {
            (0, End::Text) => return Ok(found),
            (0 | b'}', End::Brace) => return input.expect(b'}').map(|()| found),
            (b'{', _) => {
                input.expect(b'{')?;
                let block = statements_until(input, End::Brace, keeps_comments)?;
                found.push(Statement::Block(block));
            }
            (b'.', _) => directive(input, &mut found)?,
            _ => found.push(instruction_or_label(input)?),
        }
    }
}

fn directive(input: &mut Scanner<'_>, found: &mut Vec<Statement>) -> Result<(), Error> {
    if input.eat_directive("loc") {
        let place = [input.count()?, input.count()?, input.count()?];
        found.push(Statement::Location(place));
        // What it was inlined into.
        input.rest_of_line();
        return Ok(());
    }
    if input.eat_directive("pragma") {
        found.push(Statement::Pragma(input.string()?));
        return input.expect(b';');
    }
    let mut next = variable(input)?;
    while input.eat(b',') {
        found.push(Statement::Variable(next.clone()));
        (next.name, next.extent) = declarator(input)?;
    }
    found.push(Statement::Variable(next));
    input.expect(b';')
}

fn instruction_or_label(input: &mut Scanner<'_>) -> Result<Statement, Error> {
    let guard = match input.eat(b'@') {
        true => Some(term(input)?),
        false => None,
    };
    let word = name(input)?;
    if guard.is_some() || !input.eat(b':') {
        return Ok(Statement::Instruction(Instruction {
            guard,
            opcode: word,
            operands: list(input, operand, b';')?,
        }));
    }
    if input.eat_directive("callprototype") {
        let (_, signature) = signature(input)?;
        input.expect(b';')?;
        Ok(Statement::Prototype(word, signature))
    } else if input.eat_directive("branchtargets") {
        Ok(Statement::BranchTargets(word, list(input, name, b';')?))
    } else {
        Ok(Statement::Label(word))
    }
}

fn operand(input: &mut Scanner<'_>) -> Result<Operand, Error> {
    let mut found = term(input)?;
    loop {
        found = match input.peek() {
            b'(' => {
                input.expect(b'(')?;
                let argument = operand(input)?;
                input.expect(b')')?;
                Operand::Applied(Box::new([found, argument]))
            }
            b'|' => {
                input.expect(b'|')?;
                Operand::Pair(Box::new([found, term(input)?]))
            }
            b'+' | b'-' => {
                input.eat(b'+');
                match term(input)? {
                    Operand::Integer(offset) => Operand::Offset(Box::new(found), offset),
                    _ => return Err(input.error("an integer")),
                }
            }
            _ => return Ok(found),
        };
    }
}

fn term(input: &mut Scanner<'_>) -> Result<Operand, Error> {
    let first = input.peek();
    if !matches!(first, b'[' | b'{' | b'(' | b'!' | b'-') {
        let word = input.word()?;
        return match first {
            b'0'..=b'9' => number(word).ok_or_else(|| input.error("a number")),
            _ => Ok(Operand::Name(word.into())),
        };
    }
    input.expect(first)?;
    Ok(match first {
        b'[' => {
            let address = operand(input)?;
            input.expect(b']')?;
            Operand::Address(Box::new(address))
        }
        b'{' => Operand::Vector(list(input, operand, b'}')?),
        b'(' => Operand::List(list(input, operand, b')')?),
        b'!' => Operand::Not(Box::new(term(input)?)),
        _ => match term(input)? {
            Operand::Integer(value) => Operand::Integer(value.wrapping_neg()),
            Operand::Double(bits) => Operand::Double(bits ^ 1 << 63),
            _ => return Err(input.error("a number")),
        },
    })
}

fn number(word: &str) -> Option<Operand> {
    let integer = |digits: &str, radix| {
        let value = u64::from_str_radix(digits.strip_suffix('U').unwrap_or(digits), radix).ok()?;
        Some(Operand::Integer(value.cast_signed()))
    };
    match word.as_bytes() {
        [b'0', b'f' | b'F', ..] => (u32::from_str_radix(&word[2..], 16).ok()).map(Operand::Single),
        [b'0', b'd' | b'D', ..] => (u64::from_str_radix(&word[2..], 16).ok()).map(Operand::Double),
        [b'0', b'x' | b'X', ..] => integer(&word[2..], 16),
        [b'0', b'b' | b'B', ..] => integer(&word[2..], 2),
        [b'0', b'0'..=b'9', ..] => integer(word, 8),
        _ => {
            integer(word, 10).or_else(|| Some(Operand::Double(word.parse::<f64>().ok()?.to_bits())))
        }
    }
}

//! Splits PTX text into items, and finds what each one refers to.

use super::{Item, Kind, Module, fast_math, for_each_name};
use crate::Error;

impl Module {
    /// Reads a module as LLVM prints it, with any declarations that `global_asm!` added.
    pub fn parse(text: &str) -> Result<Module, Error> {
        let mut module = Module::default();
        let (mut pending, mut depth, mut body_start) = (String::new(), 0usize, None);
        for line in text.lines() {
            if pending.is_empty() && module.read_directive(line.trim()) {
                continue;
            }
            let is_mark = depth > 0 && (line.ends_with(" inline asm") || fast_math::is_mark(line));
            let bytes = line.as_bytes();
            let (mut start, mut at) = (0, 0);
            while at < bytes.len() {
                let mut ends_item = false;
                match bytes[at] {
                    b'/' if bytes.get(at + 1) == Some(&b'/') => break,
                    b'{' => {
                        let so_far = || format!("{pending}{}", &line[start..at]);
                        if depth == 0 && !so_far().contains('=') {
                            body_start = Some(so_far().len());
                        }
                        depth += 1;
                    }
                    b'}' => {
                        depth = depth.checked_sub(1).ok_or_else(|| unreadable(line))?;
                        ends_item = depth == 0 && body_start.is_some();
                    }
                    b';' => ends_item = depth == 0,
                    _ => {}
                }
                at += 1;
                if ends_item {
                    pending.push_str(&line[start..at]);
                    let body = pending.split_off(body_start.take().unwrap_or(pending.len()));
                    module.add(std::mem::take(&mut pending).trim(), body)?;
                    start = at;
                }
            }
            let rest = if is_mark {
                line
            } else {
                line[start..at].trim_end()
            };
            if !rest.is_empty() {
                pending.push_str(rest);
                pending.push('\n');
            }
        }
        if !pending.is_empty() || module.header.is_empty() {
            return Err(unreadable(&pending));
        }
        module.link();
        Ok(module)
    }

    /// Takes a line if it is a directive that ends without a semicolon.
    fn read_directive(&mut self, line: &str) -> bool {
        let (directive, rest) = line.split_once([' ', '\t']).unwrap_or((line, ""));
        match directive {
            ".version" | ".target" | ".address_size" => self.header += &format!("{line}\n"),
            ".file" => {
                let mut parts = rest.split('"');
                let number = parts.next().and_then(|number| number.trim().parse().ok());
                let name = parts
                    .step_by(2)
                    .last()
                    .map(|name| name.replace("\\\\", "\\"));
                self.files.extend(number.zip(name));
            }
            _ => return false,
        }
        true
    }

    fn add(&mut self, head: &str, body: String) -> Result<(), Error> {
        if head.starts_with(".section") || head.starts_with(".pragma") {
            return Ok(());
        }
        let has = |directive| {
            head.split_whitespace()
                .take(3)
                .any(|word| word == directive)
        };
        let kind = if has(".entry") || has(".func") {
            match (body.is_empty(), has(".entry")) {
                (true, _) => Kind::Undefined,
                (false, true) => Kind::Entry,
                (false, false) => Kind::Function,
            }
        } else if has(".extern") && !has(".shared") {
            Kind::Undefined
        } else {
            Kind::Variable
        };
        let mut name = None;
        for_each_name(head, |at, word| {
            // A function's result is declared before its name, in parentheses.
            if name.is_none() && head[..at].matches('(').count() == head[..at].matches(')').count()
            {
                name = Some(word.to_owned());
            }
        });
        let name = name.ok_or_else(|| unreadable(head))?;
        let item = Item {
            name,
            kind,
            head: head.to_owned(),
            body,
            calls: vec![],
            addresses: vec![],
        };
        match self.by_name.get(&item.name) {
            Some(_) if kind == Kind::Undefined => {}
            Some(&declared) => self.items[declared] = item,
            None => {
                self.by_name.insert(item.name.clone(), self.items.len());
                self.items.push(item);
            }
        }
        Ok(())
    }

    fn link(&mut self) {
        for (index, item) in self.items.iter_mut().enumerate() {
            let is_variable = item.kind == Kind::Variable;
            let text = if is_variable { &item.head } else { &item.body };
            let (mut calls, mut addresses) = (Vec::new(), Vec::new());
            for_each_name(text, |at, word| {
                let Some(&target) = self.by_name.get(word) else {
                    return;
                };
                let before = text[..at].rsplit(';').next().unwrap_or("");
                let mut words = before.split_whitespace();
                let is_call = words.any(|word| word == "call" || word == "call.uni");
                let list: &mut Vec<_> = if is_call { &mut calls } else { &mut addresses };
                if !list.contains(&target) && (is_call || target != index || !is_variable) {
                    list.push(target);
                }
            });
            (item.calls, item.addresses) = (calls, addresses);
        }
    }
}

fn unreadable(text: &str) -> Error {
    Error::Invalid(format!(
        "cannot read the PTX at `{}`",
        text.lines().next().unwrap_or("")
    ))
}

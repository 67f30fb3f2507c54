//! A function's body, line by line.

/// The most that the rewrites need to know of a line.
pub(super) struct Line<'a> {
    pub(super) text: &'a str,
    /// Empty in inline assembly, so that no rewrite matches it.
    pub(super) opcode: &'a str,
    /// The destination first.
    pub(super) operands: Vec<&'a str>,
}

impl<'a> Line<'a> {
    pub(super) fn all(body: &'a str) -> Vec<Line<'a>> {
        let mut in_assembly = false;
        let read = |text: &'a str| {
            if text.ends_with(" inline asm") {
                in_assembly = text.contains("begin");
            }
            let code = text.trim().trim_end_matches(';');
            let split = code.split_once([' ', '\t']).filter(|_| !in_assembly);
            let (opcode, operands) = split.unwrap_or_default();
            Line {
                text,
                opcode,
                operands: operands.split(',').map(str::trim).collect(),
            }
        };
        body.lines().map(read).collect()
    }

    /// Whether the code below can be reached without running the code above.
    pub(super) fn is_label(&self) -> bool {
        self.text.ends_with(':')
    }

    /// Each mention of a register.
    pub(super) fn registers(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        registers(self.text)
    }

    /// At least the registers that it writes.
    pub(super) fn written(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let is_plain = !self.opcode.is_empty() && !self.text.contains('{');
        registers(if is_plain {
            self.operands[0]
        } else {
            self.text
        })
    }
}

fn registers(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_ascii_alphanumeric() && !matches!(letter, '%' | '_'))
        .filter(|word| word.starts_with('%'))
}

/// The registers that the rewrites add to one function.
#[derive(Default)]
pub(super) struct Temporaries {
    count: usize,
}

impl Temporaries {
    /// A new register for an `f32` or an `f64`.
    pub(super) fn fresh(&mut self, float: &str) -> String {
        self.count += 1;
        format!("%{float}_{}", self.count - 1)
    }

    pub(super) fn declare_in(&self, body: &str) -> String {
        let declarations = ["f32", "f64"]
            .into_iter()
            .filter(|float| body.contains(&format!("%{float}_")))
            .map(|float| format!("\n\t.reg .{float} %{float}_<{}>;", self.count));
        body.replacen('{', &format!("{{{}", String::from_iter(declarations)), 1)
    }
}

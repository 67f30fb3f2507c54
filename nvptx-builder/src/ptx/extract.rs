//! Writes one entry and what it reaches as a module of its own.

use std::collections::HashMap;

use super::graph::{self, Graph};
use super::{
    Defect, Item, Kernel, Kind, Module, Roles, demangle, fast_math, for_each_name, narrowing,
    remainder, saturation,
};

impl Module {
    /// Cuts out the entry `name`, with an exact float `%`. Private symbols and labels are numbered
    /// afresh, so other entries affect the text only through how LLVM optimised shared code.
    ///
    /// Where the entry has the line `// fast_math` as inline assembly, float arithmetic outside
    /// assembly is fused and approximated, and each line `// fast_math: code` becomes that code.
    pub fn extract(&self, name: &str, roles: &Roles<'_>) -> Result<Kernel, Defect> {
        let entry = self
            .by_name
            .get(name)
            .copied()
            .filter(|&index| self.items[index].kind == Kind::Entry);
        let entry = entry.ok_or(Defect::NoEntry)?;
        let emptied = roles
            .formatter
            .and_then(|name| self.by_name.get(name).copied());
        let mut graph = Graph {
            module: self,
            emptied,
        };
        let mut reached = Vec::new();
        graph.reach(entry, &mut reached);
        if !graph.pointed_at(&reached).is_empty() {
            graph.emptied = None;
            reached.clear();
            graph.reach(entry, &mut reached);
        }
        self.check(&graph, &reached)?;
        let bodies = self.final_bodies(&graph, &mut reached, roles)?;
        let is_distrusted =
            |index: &&usize| self.distrusted.contains(index) && graph.emptied != Some(**index);
        if let Some(&index) = reached.iter().find(is_distrusted) {
            return Err(Defect::SignExtendedIndex(self.items[index].name.clone()));
        }
        Ok(Kernel {
            ptx: self.print(entry, &reached, &bodies),
            symbols: reached
                .iter()
                .map(|&index| self.items[index].name.clone())
                .collect(),
            parameter_bytes: graph::parameter_bytes(&self.items[entry]),
            private_bytes: graph.deepest(entry, &mut HashMap::new()),
            stack_bytes: graph.stack_bytes(entry, &reached),
        })
    }

    fn check(&self, graph: &Graph<'_>, reached: &[usize]) -> Result<(), Defect> {
        let items = reached.iter().map(|&index| &self.items[index]);
        let undefined: Vec<_> = items
            .filter(|item| item.kind == Kind::Undefined)
            .map(|item| item.name.clone())
            .collect();
        if !undefined.is_empty() {
            return Err(Defect::Undefined(undefined));
        }
        // Reporting a panic can panic, in principle. That cycle is not the program's recursion.
        match graph.cycle(reached, |item| !item.head.contains(".noreturn")) {
            Some(index) => Err(Defect::Recursion(self.items[index].name.clone())),
            None => Ok(()),
        }
    }

    /// The bodies that differ from the module's. What they newly call is added to `reached`.
    fn final_bodies(
        &self,
        graph: &Graph<'_>,
        reached: &mut Vec<usize>,
        roles: &Roles<'_>,
    ) -> Result<HashMap<usize, String>, Defect> {
        let mut bodies = HashMap::new();
        let (original, mut next) = (reached.len(), 0);
        while let Some(&index) = reached.get(next) {
            let item = &self.items[index];
            next += 1;
            if graph.emptied == Some(index) {
                bodies.insert(index, "{\n\tret;\n}".to_owned());
                continue;
            }
            let inexact = || Defect::InexactRemainder(item.name.clone());
            let Some(exact) = remainder::rewrite(&item.body, roles).map_err(|_| inexact())? else {
                continue;
            };
            if next > original
                || [roles.remainder_f32, roles.remainder_f64].contains(&item.name.as_str())
            {
                return Err(inexact());
            }
            for callee in exact.callees {
                let found = self
                    .by_name
                    .get(callee)
                    .ok_or_else(|| Defect::Undefined(vec![callee.to_owned()]))?;
                graph.reach(*found, reached);
            }
            bodies.insert(index, exact.body);
        }
        if reached.len() > original {
            self.check(graph, reached)?;
        }
        Ok(bodies)
    }

    fn print(&self, entry: usize, reached: &[usize], bodies: &HashMap<usize, String>) -> String {
        let mut names = HashMap::new();
        for (number, &index) in reached.iter().enumerate() {
            let item = &self.items[index];
            let name = if index == entry {
                "kernel".to_owned()
            } else {
                stable_name(item, number)
            };
            names.insert(item.name.as_str(), name);
        }
        let of_kind = |kind| {
            reached
                .iter()
                .map(|&index| (index, &self.items[index]))
                .filter(move |(_, item)| item.kind == kind)
        };
        // An installed target's libraries bring debug information, whose tables are not kept.
        let mut ptx = format!("{}\n", self.header.replace(", debug", ""));
        for (_, function) in of_kind(Kind::Function) {
            ptx += &rename(&format!("{};\n", function.head), function, &names);
        }
        for (_, variable) in of_kind(Kind::Variable) {
            ptx += &rename(&format!("{}\n", variable.head), variable, &names);
        }
        let is_fast = fast_math::is_asked_for(&self.items[entry].body);
        for (index, function) in of_kind(Kind::Function).chain(of_kind(Kind::Entry)) {
            let lines = bodies.get(&index).unwrap_or(&function.body).lines();
            let code: Vec<_> = lines
                .filter(|line| line.split_whitespace().next() != Some(".loc"))
                .filter(|line| is_fast || !fast_math::is_mark(line))
                .collect();
            let mut body = saturation::rewrite(code.join("\n"));
            if is_fast {
                body = fast_math::rewrite(&body);
            }
            let body = narrowing::rewrite(&body);
            ptx += &rename(&format!("\n{}\n{body}\n", function.head), function, &names);
        }
        ptx
    }
}

/// Names that the compiler made up hold hashes and counts of the whole crate.
fn stable_name(item: &Item, number: usize) -> String {
    let path = demangle(&item.name);
    if path == item.name
        && !["alloc_", "vtable", "__unnamed", "switch_"]
            .iter()
            .any(|prefix| path.starts_with(prefix))
    {
        return path;
    }
    if item.kind == Kind::Variable {
        return format!("data_{number}");
    }
    let outside_arguments = path.split("::<").next().unwrap_or(&path);
    let last = outside_arguments.rsplit("::").next().unwrap_or(&path);
    let word: String = last
        .chars()
        .filter(|&letter| letter.is_ascii_alphabetic() || letter == '_')
        .collect();
    format!("fn_{word}_{number}")
}

fn rename(text: &str, owner: &Item, names: &HashMap<&str, String>) -> String {
    let mut renamed = String::with_capacity(text.len());
    let mut prototypes = HashMap::new();
    let mut copied = 0;
    for_each_name(text, |at, word| {
        let new = if let Some(name) = names.get(word) {
            name.clone()
        } else if let Some(parameter) = word
            .strip_prefix(&owner.name)
            .filter(|rest| rest.starts_with("_param_"))
        {
            format!("{}{parameter}", names[owner.name.as_str()])
        } else if let Some((_, block)) = word
            .strip_prefix("$L__BB")
            .and_then(|rest| rest.split_once('_'))
        {
            format!("$L__BB_{block}")
        } else if word.starts_with("__local_depot") {
            "__local_depot".to_owned()
        } else if word.starts_with("prototype_") {
            let count = prototypes.len();
            format!("prototype_{}", prototypes.entry(word).or_insert(count))
        } else {
            return;
        };
        renamed.push_str(&text[copied..at]);
        renamed.push_str(&new);
        copied = at + word.len();
    });
    renamed + &text[copied..]
}

//! Writes one entry and what it reaches as a module of its own.

use std::collections::HashMap;

use hetacc_ptx::{Function, Statement};

use super::code::code;
use super::finish::Findings;
use super::graph::{self, Graph};
use super::names::Names;
use super::{Defect, Item, Kernel, Kind, Module, Roles, remainder};

/// How an instruction for tensor cores starts. A kernel with one is made for compute capability 9.0 and later.
const WIDE_PRODUCT: &str = "mma.sync.aligned";

impl Module {
    /// Cuts out the entry `name`, with an exact float `%`. Private symbols and labels are numbered
    /// afresh, so other entries affect the text only through how LLVM optimised shared code.
    ///
    /// Where the entry has the line `// fast_math` as inline assembly, float arithmetic outside
    /// assembly is fused and approximated, and each line `// fast_math: code` becomes that code.
    ///
    /// One of its [`constants`](Kernel::constants) named `entry_maxntid` gives the entry that
    /// directive, and likewise for any other.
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
            stack_check: roles
                .stack_check
                .and_then(|(name, bytes)| Some((*self.by_name.get(name)?, bytes))),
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
        let (mut module, findings) = self.assemble(&reached, bodies, roles);
        let mut ptx = module.to_string();
        if ptx.contains(WIDE_PRODUCT) {
            module.header.version = "7.8".to_owned();
            module.header.target = vec!["sm_90".to_owned()];
            ptx = module.to_string();
        }
        Ok(Kernel {
            ptx,
            can_panic: findings.can_panic,
            constants: findings.constants,
            symbols: reached
                .iter()
                .map(|&index| self.items[index].name().to_owned())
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
            .map(|item| item.name().to_owned())
            .collect();
        if !undefined.is_empty() {
            return Err(Defect::Undefined(undefined));
        }
        // Reporting a panic can panic, in principle. That cycle is not the program's recursion.
        let returns = |item: &Item| {
            (item.function()).is_none_or(|it| it.signature.attribute("noreturn").is_none())
        };
        match graph.cycle(reached, returns) {
            Some(index) => Err(Defect::Recursion(self.items[index].name().to_owned())),
            None => Ok(()),
        }
    }

    /// The bodies that differ from the module's. What they newly call is added to `reached`.
    fn final_bodies(
        &self,
        graph: &Graph<'_>,
        reached: &mut Vec<usize>,
        roles: &Roles<'_>,
    ) -> Result<HashMap<usize, Vec<Statement>>, Defect> {
        let mut bodies = HashMap::new();
        let original = reached.len();
        let mut next = 0;
        while let Some(&index) = reached.get(next) {
            let item = &self.items[index];
            next += 1;
            if graph.emptied == Some(index) {
                bodies.insert(index, code("ret;"));
                continue;
            }
            let inexact = || Defect::InexactRemainder(item.name().to_owned());
            let Some(exact) = remainder::rewrite(item.body(), roles).map_err(|_| inexact())? else {
                continue;
            };
            if next > original || [roles.remainder_f32, roles.remainder_f64].contains(&item.name())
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

    fn assemble<'a>(
        &self,
        reached: &[usize],
        mut bodies: HashMap<usize, Vec<Statement>>,
        roles: &Roles<'a>,
    ) -> (hetacc_ptx::Module, Findings<'a>) {
        let names = Names::new(reached.iter().map(|&index| &self.items[index]));
        let mut functions = Vec::new();
        let mut variables = Vec::new();
        for index in reached {
            match &self.items[*index].syntax {
                hetacc_ptx::Item::Variable(variable) => variables.push(variable.clone()),
                hetacc_ptx::Item::Function(function) => functions.push(Function {
                    body: bodies.remove(index).or_else(|| function.body.clone()),
                    ..declaration(function)
                }),
            }
        }
        functions.sort_by_key(|function| function.is_entry);
        let findings = Findings::of(&functions, roles.context);
        for function in &mut functions {
            findings.finish(function);
            names.rename_in(function);
        }
        variables.retain(|variable| findings.can_panic || variable.name != roles.context);
        for variable in &mut variables {
            variable.rename(&mut |name| names.rename_symbol(name));
        }

        let callees = functions.iter().filter(|function| !function.is_entry);
        let mut items = Vec::from_iter(callees.map(declaration).map(hetacc_ptx::Item::Function));
        items.extend(variables.into_iter().map(hetacc_ptx::Item::Variable));
        items.extend(functions.into_iter().map(hetacc_ptx::Item::Function));
        let mut module = hetacc_ptx::Module {
            header: self.header.clone(),
            items,
            ..Default::default()
        };
        module.header.target.retain(|option| option != "debug");
        (module, findings)
    }
}

fn declaration(function: &Function) -> Function {
    Function {
        linkage: function.linkage.clone(),
        is_entry: function.is_entry,
        name: function.name.clone(),
        signature: function.signature.clone(),
        body: None,
    }
}

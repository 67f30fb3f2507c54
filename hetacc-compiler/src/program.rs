//! Takes a crate's bitcode, and then each of its loops, as far as the analysis.

use crate::captures::{self, COMBINE, Layout, RESULT, UPDATE, Updates};
use crate::fold::{CHECKED, Fold};
use crate::inference;
use crate::instance::{Instance, Loop};
use crate::ir::{self, Metadata, Op, Value};
use crate::link::{self, Dependencies, MARKERS, Panics, Rlib};
use crate::normalise;
use crate::refusal::{Cause, Located, Refusal};
use crate::workers::in_shares;
use crate::{Directive, Error};
use hetacc_cargo::HostBuild;
use hetacc_llvm::{Context, Module};
use nvptx_builder::ptx::demangle;
use nvptx_builder::{Builder, Digest};
use std::collections::HashMap;

/// The start of the path of each instance of the runtime's function that calls a loop's closure.
const ENTRY: &str = "hetacc_runtime::entry::entry::<";
/// Part of the symbol of the function that a marked loop is handed to.
const OFFLOAD: &str = "14hetacc_runtime5entry7offload";
/// An entry starts with a call of it, which has the closure's identity and the directive.
const DECLARE: &str = "hetacc_runtime::entry::hooks::declare";

/// Of one loop, by `normalise`. One that leaves its pattern in place would never end.
const MOST_REWRITES: usize = 4;

/// What rustc needs, after the crate's own arguments, to write the bitcode.
pub const FLAGS: [&str; 6] = [
    "-Cno-prepopulate-passes",
    "-Ccodegen-units=1",
    // Only then are there markers of variables' lifetimes, and copies of other crates' generics.
    "-Copt-level=2",
    "-Cdebuginfo=2",
    // A function that nothing here calls still has its loops checked, and may be another crate's to call.
    "-Clink-dead-code",
    // It puts the generic arguments into an entry's symbol.
    "-Csymbol-mangling-version=v0",
];

/// What a crate's loops reach of its own IR.
pub struct Program {
    bitcode: Vec<u8>,
    /// The same, with the debug information that has the types.
    text: String,
    entries: Vec<String>,
}

impl Program {
    /// From the bitcode of the crate that `host` compiles.
    pub fn read(host: &HostBuild, bitcode: &[u8]) -> Result<Program, Error> {
        let context = Context::new(host.compiler()?.sysroot())?;
        let mut module = context.parse(bitcode)?;
        let mut entries = module.definitions();
        entries.retain(|symbol| {
            symbol.contains("5entry5entry") && demangle(symbol).starts_with(ENTRY)
        });
        module.forget_roots();
        module.keep_only(|name| entries.iter().any(|entry| entry == name))?;
        module.remove_unwinding()?;
        Ok(Program {
            bitcode: module.bitcode(),
            text: module.to_string(),
            entries,
        })
    }

    /// An edit that no loop reaches leaves it alone, unless that moves their lines.
    pub fn digest(&self) -> Digest {
        let lines = self
            .text
            .lines()
            .skip_while(|line| !line.starts_with("target "));
        let mut stable = String::with_capacity(self.text.len());
        for line in lines {
            // The macro is not optimised, so only the few lines that may be a file's are searched.
            let may_be_file = line.starts_with('!') && line.ends_with("\")");
            let file = may_be_file.then(|| line.split_once(", checksumkind: "));
            stable.push_str(file.flatten().map_or(line, |(file, _)| file));
            stable.push('\n');
        }
        Digest::of(stable)
    }

    /// Whether it has no loop.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }
}

/// Analyses the loops of the crate that `host` compiles.
pub fn analyse(host: &HostBuild, program: Program) -> Result<Vec<Instance>, Error> {
    let Program {
        bitcode,
        text: with_types,
        mut entries,
    } = program;
    let builder = Builder::for_host(host.compiler()?);
    let compiler = builder.compiler();
    let context = &Context::new(compiler.sysroot())?;
    let module = context.parse(&bitcode)?;
    let types = Types {
        metadata: Metadata::of(&with_types),
        subprograms: Metadata::subprograms(&with_types),
    };
    let panics = Panics::of(&module, &with_types, &types.metadata, &builder)?;
    let libraries = ["alloc", "core"].map(|name| Rlib::find(&builder.library_folder(), name));
    let libraries = libraries.into_iter().collect::<Result<Vec<_>, _>>()?;
    let mut dependencies = Dependencies::new(host);
    let mut instances = Vec::new();
    // Only a loop that is refused shows which of the functions that it names it really needs.
    while !entries.is_empty() {
        let mut linked = module.clone();
        link::complete(
            context,
            &mut linked,
            &entries,
            &libraries,
            &dependencies,
            &panics,
        )?;
        let bitcode = linked.bitcode();
        let attempts = in_shares(&std::mem::take(&mut entries), |share| {
            let context = &Context::new(compiler.sysroot())?;
            let entries = Vec::from_iter(share.iter().map(|&entry| entry.clone()));
            let mut module = context.parse(&bitcode)?;
            link::flatten(&mut module, &entries)?;
            let modules = link::split(module, &entries)?.into_iter().zip(entries);
            modules
                .map(|(module, entry)| instance(context, module, entry, &types))
                .collect()
        })?;
        let lacking = attempts.iter().flat_map(|(_, lacking)| lacking);
        let has_more = lacking
            .filter(|symbol| dependencies.add(context, compiler, symbol))
            .count()
            != 0;
        for (mut instance, lacking) in attempts {
            if has_more && lacking.iter().any(|symbol| dependencies.has(symbol)) {
                entries.push(instance.symbol);
                continue;
            }
            let missing = lacking.iter().find_map(|symbol| {
                Some(Cause::Missing(
                    demangle(symbol),
                    dependencies.failure(symbol)?.to_owned(),
                ))
            });
            if let (Err(refusal), Some(cause)) = (&mut instance.verdict, missing) {
                refusal.cause = cause;
            }
            instances.push(instance);
        }
    }
    crate::fusion::check(&mut instances);
    Ok(instances)
}

/// The debug information that has the closures' layouts.
struct Types<'a> {
    metadata: Metadata<'a>,
    subprograms: HashMap<&'a str, u32>,
}

impl Types<'_> {
    /// What an entry's parameter points to. Its type's list starts with the result's.
    fn closure(&self, entry: &str) -> Option<Layout<'_>> {
        let signature = self
            .metadata
            .node(*self.subprograms.get(entry)?)?
            .node("type")?;
        Layout(*signature.list("types").last()?).target()
    }
}

/// Also gives what a refused one lacks.
fn instance(
    context: &Context,
    module: Module<'_>,
    symbol: String,
    types: &Types<'_>,
) -> Result<(Instance, Vec<String>), Error> {
    let unreadable =
        |what| Error::Toolchain(format!("cannot find the {what} of `{}`", demangle(&symbol)));
    let mut body = parse(&module, &symbol)?;
    let (identity, directive) = take_declaration(&mut body).ok_or_else(|| unreadable("clauses"))?;
    let closure = types.closure(&symbol).ok_or_else(|| unreadable("types"))?;
    // The debug information still has each function that was inlined.
    let calls_marked = body.rest.contains(OFFLOAD);
    let reader = Reader {
        context,
        symbol: &symbol,
        closure,
        directive: &directive,
    };
    let mut native = None;
    if module.declarations().iter().any(|name| name == COMBINE) {
        let mut inlined = context.parse(body.to_string().as_bytes())?;
        link::inline_joins(context, &mut inlined)?;
        link::flatten(&mut inlined, std::slice::from_ref(&symbol))?;
        native = reader.read(parse(&inlined, &symbol)?)?.ok();
    }
    let verdict = native.map_or_else(|| reader.read(body), |found| Ok(Ok(found)))?;
    let lacking = verdict
        .as_ref()
        .err()
        .map_or(Vec::new(), |(_, lacking)| lacking.clone());
    Ok((
        Instance {
            verdict: verdict.map_err(|(refusal, _)| refusal),
            symbol,
            directive,
            identity,
            calls_marked,
        },
        lacking,
    ))
}

/// Takes one entry from its inlined code to its analysis.
struct Reader<'r> {
    context: &'r Context,
    symbol: &'r str,
    closure: Layout<'r>,
    directive: &'r Directive,
}

struct Refused {
    refusal: Refusal,
    /// The symbols that the loop lacks.
    lacking: Vec<String>,
    /// The clauses to try next.
    inferred: Option<Directive>,
}

impl Reader<'_> {
    /// A refusal comes with the symbols that the loop lacks.
    fn read(&self, body: ir::Module) -> Result<Result<Loop, (Refusal, Vec<String>)>, Error> {
        let mut next = Some(self.directive.clone());
        let mut refused = None::<(Refusal, Vec<String>)>;
        while let Some(directive) = next {
            let Refused {
                refusal,
                lacking,
                inferred,
            } = match self.read_under(body.clone(), &directive)? {
                Ok(found) => return Ok(Ok(found)),
                Err(refused) => refused,
            };
            next = inferred;
            let earlier = refused.filter(|_| inference::is_a_wrong_guess(&refusal.cause));
            refused = Some((earlier.map_or(refusal, |(earlier, _)| earlier), lacking));
        }
        Ok(Err(refused.expect("it has been read once")))
    }

    fn read_under(
        &self,
        mut body: ir::Module,
        directive: &Directive,
    ) -> Result<Result<Loop, Refused>, Error> {
        let updates = captures::find_updates(&mut body, self.closure, directive);
        let (mut body, mut module) = self.simplified(&body)?;
        let mut captures = updates
            .and_then(|updates| captures::promote(&mut body, self.closure, updates, directive));
        if let Ok(found) = &mut captures {
            (body, module) = self.simplified(&body)?;
            for _ in 0..MOST_REWRITES {
                let Some(function) = normalise::rewritten(&body.function) else {
                    break;
                };
                (body, module) = self.simplified(&ir::Module { function, ..body })?;
            }
            let has_pools = captures::add_pools(&mut body, self.closure, found);
            if has_pools == Ok(true) {
                (body, module) = self.simplified(&body)?;
            }
            if let Err(cause) = has_pools.and_then(|_| Ok(read_joins(&mut found.updates, &body)?)) {
                captures = Err(cause);
            }
        }
        let mut inferred = None;
        let analysed = captures.and_then(|captures| {
            let analysis = crate::analyse::analyse(&body, &captures, directive).inspect_err(
                |Located(cause, _)| {
                    inferred = inference::infer(directive, cause, &body.function, &captures)
                },
            )?;
            let is_ours = |name: &str| {
                [RESULT, UPDATE, CHECKED, MARKERS]
                    .iter()
                    .any(|prefix| name.starts_with(prefix))
            };
            link::foreign_effect(&module, is_ours)
                .map_or(Ok((captures, analysis)), |cause| Err(cause.into()))
        });
        Ok(match analysed {
            Ok((captures, analysis)) => Ok(Loop::new(body, captures, analysis)),
            Err(Located(cause, location)) => {
                let place = location.and_then(|location| Metadata::of(&body.rest).place(location));
                Err(Refused {
                    refusal: Refusal { cause, place },
                    lacking: module.declarations(),
                    inferred,
                })
            }
        })
    }

    fn simplified(&self, body: &ir::Module) -> Result<(ir::Module, Module<'_>), Error> {
        let mut module = self.context.parse(body.to_string().as_bytes())?;
        link::simplify(&mut module)?;
        Ok((parse(&module, self.symbol)?, module))
    }
}

/// Looks into the functions of reductions. Each update has one of its own, and those with the same code become one.
fn read_joins(updates: &mut Updates, body: &ir::Module) -> Result<(), Cause> {
    let mut known = HashMap::new();
    for update in &mut updates.all {
        let (Fold::Custom(custom), Some(variable)) = (&mut update.fold, update.variable) else {
            continue;
        };
        let Some(ir::Module { function: join, .. }) = ir::Module::parse(&body.rest, &custom.join)
        else {
            continue;
        };
        let code = || join.instructions().map(|(_, instruction)| instruction);
        let can_panic = code().any(|it| it.op == Op::Unreachable);
        let saturates = |it: &ir::Instruction| {
            [
                "llvm.sadd.sat",
                "llvm.ssub.sat",
                "llvm.usub.sat",
                "llvm.smul.fix",
            ]
            .iter()
            .any(|name| it.calls(name))
                || it.calls("llvm.smul.with.overflow") && !can_panic
        };
        if code().any(saturates) {
            return Err(Cause::NotAssociative(
                updates.variables[variable].name.clone(),
            ));
        }
        custom.compares = code().any(|it| matches!(it.op, Op::FloatCompare { .. }));
        custom.join = known
            .entry(Vec::from_iter(code().map(|it| it.text.clone())))
            .or_insert_with(|| custom.join.clone())
            .clone();
    }
    Ok(())
}

fn take_declaration(body: &mut ir::Module) -> Option<(u64, Directive)> {
    let (site, arguments) = body
        .function
        .instructions()
        .find_map(|(site, it)| match &it.op {
            Op::Call { callee, arguments } if demangle(callee) == DECLARE => {
                Some((site, arguments))
            }
            _ => None,
        })?;
    let [(_, Value::Int(identity)), (_, text), _] = &arguments[..] else {
        return None;
    };
    let declaration = (
        *identity as u64,
        serde_json::from_str(&body.string(text)?).ok()?,
    );
    body.function.blocks[site.block]
        .instructions
        .remove(site.position);
    Some(declaration)
}

fn parse(module: &Module<'_>, entry: &str) -> Result<ir::Module, Error> {
    ir::Module::parse(&module.to_string(), entry)
        .ok_or_else(|| Error::Toolchain(format!("cannot read the IR of `{}`", demangle(entry))))
}

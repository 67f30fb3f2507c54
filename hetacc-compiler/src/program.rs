//! Takes a crate's bitcode, and then each of its loops, as far as the analysis.

use crate::captures::{COMBINE, Layout};
use crate::cfg::Cfg;
use crate::instance::Instance;
use crate::ir::{self, Metadata, Op, Value};
use crate::link::{self, Dependencies, Growths, Panics, Rlib};
use crate::reader::{Reader, Reading, parse};
use crate::refusal::{Cause, MANY_MARKED, Severity};
use crate::symbols::{ITEM, OFFLOAD};
use crate::workers::in_shares;
use crate::{Directive, Error, printing, statics, stops};
use hetacc_cargo::HostBuild;
use hetacc_llvm::{Context, Module};
use nvptx_builder::ptx::demangle;
use nvptx_builder::{Builder, Digest};
use std::collections::HashMap;

/// The start of the path of each instance of the runtime's function that calls a loop's closure.
const ENTRY: &str = "hetacc_runtime::entry::entry::<";
/// An entry starts with a call of it, which has the closure's identity and the directive.
const DECLARE: &str = "hetacc_runtime::entry::hooks::declare";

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
        formatters: formatters(&with_types),
    };
    let panics = Panics::of(&module, &with_types, &types.metadata, &builder)?;
    let growths = Growths::of(&with_types, &types.metadata);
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
            &growths,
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
    formatters: HashMap<&'a str, u32>,
}

/// For each function that may be a format's argument's, the location of a store of its address.
fn formatters(module: &str) -> HashMap<&str, u32> {
    let stores = module.lines().filter_map(|line| {
        Some((
            line.strip_prefix("  store ptr @")?.split_once(", ptr ")?.0,
            line,
        ))
    });
    let formatting = stores.filter(|(symbol, _)| symbol.contains("3fmt"));
    formatting
        .filter_map(|(symbol, line)| Some((symbol.trim_matches('"'), ir::node_of(line)?)))
        .collect()
}

impl Types<'_> {
    /// What the function with this name formats. One that only another crate defines is known by the argument that it is stored in.
    fn formatted(&self, name: &str) -> Option<Layout<'_>> {
        let symbol = name.strip_prefix('@')?.trim_matches('"');
        if let Some(&own) = self.subprograms.get(symbol) {
            let types = self.metadata.node(own)?.node("type")?.list("types");
            return Layout(*types.get(1)?).target();
        }
        let location = self.metadata.node(*self.formatters.get(symbol)?)?;
        let mut scopes = std::iter::successors(location.node("scope"), |it| it.node("scope"));
        let constructor = scopes.find(|it| it.text("name").is_some()).map(Layout)?;
        constructor
            .parameter(0)
            .filter(|_| constructor.name().starts_with("new_"))
    }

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
fn instance<'c>(
    context: &'c Context,
    mut module: Module<'c>,
    symbol: String,
    types: &Types<'_>,
) -> Result<(Instance, Vec<String>), Error> {
    let unreadable =
        |what| Error::Toolchain(format!("cannot find the {what} of `{}`", demangle(&symbol)));
    let enters = module
        .declarations()
        .iter()
        .any(|name| name == link::ENTERED);
    if enters {
        module.ignore_calls(|name| name == link::ENTERED)?;
    }
    let mut body = parse(&module, &symbol)?;
    let (identity, directive) = take_declaration(&mut body).ok_or_else(|| unreadable("clauses"))?;
    let flattened = |body: ir::Module| {
        let mut module = context.parse(body.to_string().as_bytes())?;
        link::flatten(&mut module, std::slice::from_ref(&symbol))?;
        parse(&module, &symbol)
    };
    let mut always_leaves = false;
    if directive.is_resumed {
        match stops::at_jumps(&body) {
            Some(stopping) => {
                body = flattened(stopping)?;
                module = context.parse(body.to_string().as_bytes())?;
            }
            None => always_leaves = true,
        }
    }
    if module
        .declarations()
        .iter()
        .any(|name| name == link::REDIRECT)
        && let Some(cfg) = Cfg::of(&body.function)
    {
        body = flattened(ir::Module {
            function: statics::complete(&body.function, &cfg),
            ..body
        })?;
        body = flattened(ir::Module {
            function: statics::redirect(&body.function),
            ..body
        })?;
    }
    let once_statics = statics::once_statics(&body.function, &module)?;
    let closure = types.closure(&symbol).ok_or_else(|| unreadable("types"))?;
    // The debug information still has each function that was inlined.
    let calls_marked = enters
        || [OFFLOAD, MANY_MARKED]
            .iter()
            .any(|name| body.rest.contains(name));
    let reader = Reader {
        context,
        symbol: &symbol,
        closure,
        directive: &directive,
        appends: &[],
    };
    let combines = module.declarations().iter().any(|name| name == COMBINE);
    let mut verdict = match always_leaves {
        true => Err((Cause::Jump.into(), Vec::new())),
        false => read(&reader, body.clone(), combines)?,
    };
    let lacking = verdict
        .as_ref()
        .err()
        .map_or(Vec::new(), |(_, lacking)| lacking.clone());
    let mut host_only = None;
    if verdict.is_err() && directive.may_stop && !always_leaves {
        let mut printing = directive.clone();
        printing.inferred.prints = true;
        let recorded = printing::recorded(&body, &|name| types.formatted(name));
        let recorded = recorded.map(&flattened).transpose()?;
        // A stop costs nothing where it is not reached, so prints are recorded only if they cannot be avoided.
        let attempts = [
            stops::at_host_code(&body).map(|(body, cause)| (body, &directive, Some(cause))),
            recorded.clone().map(|body| (body, &printing, None)),
            recorded
                .and_then(|it| stops::at_host_code(&it))
                .map(|(body, cause)| (body, &printing, Some(cause))),
        ];
        let is_avoidable = attempts[0].is_some();
        for (body, directive, cause) in
            attempts
                .into_iter()
                .flatten()
                .take(if is_avoidable { 1 } else { 2 })
        {
            match read(
                &Reader {
                    directive,
                    ..reader
                },
                flattened(body)?,
                combines,
            )? {
                Ok(found) if found.doubt.is_none() && !found.only_prints() => {
                    (verdict, host_only) = (Ok(found), cause);
                    break;
                }
                Err(other) if other.0.cause.severity() == Severity::Mistake => verdict = Err(other),
                // The search for loops must still learn that this one is the host's.
                _ => {}
            }
        }
    }
    Ok((
        Instance {
            verdict: verdict.map_err(|(refusal, _)| refusal),
            symbol,
            directive,
            identity,
            calls_marked,
            once_statics,
            host_only,
        },
        lacking,
    ))
}

/// One that `combines` by a function is first read with that as plain code.
fn read(reader: &Reader<'_>, mut body: ir::Module, combines: bool) -> Result<Reading, Error> {
    let &Reader {
        context,
        symbol,
        directive,
        ..
    } = reader;
    if directive.is_resumed {
        let mut module = context.parse(body.to_string().as_bytes())?;
        module.ignore_calls(|name| name == ITEM)?;
        body = parse(&module, symbol)?;
    }
    let mut native = None;
    if combines {
        let mut inlined = context.parse(body.to_string().as_bytes())?;
        link::inline_joins(context, &mut inlined)?;
        link::flatten(&mut inlined, &[symbol.to_owned()])?;
        native = reader.read(parse(&inlined, symbol)?)?.ok();
    }
    Ok(
        match native.map_or_else(|| reader.read(body), |found| Ok(Ok(found)))? {
            Ok(found)
                if directive.is_resumed
                    && !stops::counts_items(&found.body.function, &found.analysis) =>
            {
                Err((Cause::NoLoop.into(), Vec::new()))
            }
            reading => reading,
        },
    )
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

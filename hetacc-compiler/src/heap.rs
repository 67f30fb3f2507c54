//! Has an iteration allocate from an arena among its own variables, so that the analysis sees only a local array.
//!
//! The arena is a stack: freeing its last block or its only one gives that room back. A GPU interleaves its threads' arenas, as it
//! does all their variables.
//!
//! Invariant: an iteration stops if it ends with a block that it has not freed, or frees one from elsewhere. So no pointer into the arena outlasts it.

use crate::captures::Buffer;
use crate::cfg::{Cfg, LoopId};
use crate::ir::{BlockId, Edits, Function, Instruction, Module, Op, Site, Value};
use crate::stops;
use crate::symbols::STOP;
use hetacc_kernels::frame::HEAP_BYTES;
use hetacc_kernels::record::OUT_OF_HEAP;
use nvptx_builder::ptx::demangle;

/// What each of the allocator's functions takes first: the arena, how much of it is used, and how many blocks are.
const STATE: &str = "ptr %hetacc.arena, ptr %hetacc.top, ptr %hetacc.blocks";
const FAILURES: [&str; 2] = [
    "alloc::raw_vec::handle_error",
    "alloc::alloc::handle_alloc_error",
];
/// No element on a device is aligned to more.
const ALIGN: usize = 16;

/// The loop with its own allocator, whose functions are yet to be inlined. `None` if no iteration allocates.
pub(crate) fn with_arena(body: &Module) -> Option<Module> {
    let function = &body.function;
    let cfg = Cfg::of(function)?;
    let mut edits = Edits::default();
    let mut blocks = Vec::new();
    // A `Vec` that the loop consumes is freed after it.
    let inside = function
        .instructions()
        .filter(|(site, _)| cfg.loop_of[site.block].is_some());
    for (site, instruction) in inside {
        if let Some(code) = replacement(instruction) {
            blocks.extend((!code.is_empty() && !cfg.is_doomed[site.block]).then_some(site.block));
            edits.replace(site, code);
        }
    }
    let first = *blocks.first()?;
    let owner = cfg
        .loops_around(first)
        .find(|&id| blocks.iter().all(|&it| cfg.contains(id, it)))?;
    // A panic's message may be made outside that loop.
    edits
        .replacements
        .retain(|site, _| cfg.contains(owner, site.block));
    let all = Vec::from_iter(edits.replacements.keys().map(|site| site.block));
    let mut around = std::iter::successors(Some(first), |&block| cfg.dominator(block));
    let start = around.find(|&it| {
        cfg.loop_of[it] == Some(owner) && all.iter().all(|&block| cfg.dominates(it, block))
    })?;
    let lines = |texts: &[&str]| {
        Vec::from_iter(
            texts
                .iter()
                .map(|&it| Instruction::written(None, it.to_owned())),
        )
    };
    let size = if body.rest.contains("@llvm.lifetime.start.p0(ptr") {
        ""
    } else {
        "i64 -1, "
    };
    edits.insert(
        function.after_phis(start),
        lines(&[&format!(
            "call void @llvm.lifetime.start.p0({size}ptr %hetacc.arena)"
        )]),
    );
    let header = function.after_phis(cfg.loops[owner].header);
    edits.insert(
        header,
        lines(&[
            "store i64 0, ptr %hetacc.top",
            "store i64 0, ptr %hetacc.blocks",
        ]),
    );
    for end in ends_of_iteration(function, &cfg, owner) {
        edits.insert(
            end,
            lines(&["call void @hetacc.heap.end(ptr %hetacc.blocks)"]),
        );
    }
    edits.prologue = lines(&[
        &format!("%hetacc.arena = alloca [{HEAP_BYTES} x i8], align {ALIGN}"),
        "%hetacc.top = alloca i64",
        "%hetacc.blocks = alloca i64",
    ]);
    Some(Module {
        function: function.edited(edits),
        rest: [&*body.rest, &stops::declaration(&body.rest), &definitions()].concat(),
        ..body.clone()
    })
}

/// Whether it asks for a block at once whose size only a call knows. That may well be a whole field's.
pub(crate) fn has_sized_block(function: &Function) -> bool {
    let mut calls = function.instructions().filter_map(|(_, it)| it.call());
    calls.any(|(callee, arguments)| {
        matches!(allocator(callee).as_deref(), Some("alloc" | "alloc_zeroed"))
            && !matches!(arguments[0].1, Value::Int(_))
    })
}

/// Which of the global allocator's functions this is.
fn allocator(symbol: &str) -> Option<String> {
    let path = symbol.contains("__rust_").then(|| demangle(symbol))?;
    Some(path.strip_prefix("__rustc::__rust_")?.to_owned())
}

fn replacement(instruction: &Instruction) -> Option<Vec<Instruction>> {
    let (callee, arguments) = instruction.call()?;
    let listed = String::from_iter(
        arguments
            .iter()
            .map(|(ty, value)| format!(", {ty} {value}")),
    );
    let text = match (Buffer::grown_by(callee), allocator(callee).as_deref()) {
        (
            Some(Buffer {
                element_bytes,
                align,
                capacity,
                first,
            }),
            _,
        ) => {
            // As in `alloc`, so that a capacity is the serial one.
            let least = match element_bytes {
                1 => 8,
                ..=1024 => 4,
                _ => 1,
            };
            format!(
                "call void @hetacc.heap.grow({STATE}, ptr {}, i64 {capacity}, i64 {first}, i64 {element_bytes}, i64 {align}, i64 {least})",
                arguments[0].1
            )
        }
        (_, Some(name @ ("alloc" | "alloc_zeroed" | "realloc"))) => {
            format!("call ptr @hetacc.heap.{name}({STATE}{listed})")
        }
        (_, Some("dealloc")) => format!("call void @hetacc.heap.dealloc({STATE}{listed})"),
        (_, Some(name)) if name.starts_with("no_alloc_shim") => return Some(Vec::new()),
        // The serial loop has the panic for a capacity that overflows.
        _ if callee.contains("5alloc") && FAILURES.contains(&&*demangle(callee)) => {
            format!("call void @{STOP}(i64 {})", OUT_OF_HEAP.cast_signed())
        }
        _ => return None,
    };
    Some(vec![Instruction {
        location: instruction.location,
        ..Instruction::written(instruction.result.as_deref(), text)
    }])
}

/// Its back edge, and the start of each block that it leaves to. No other edge leads to such a block.
fn ends_of_iteration(function: &Function, cfg: &Cfg, id: LoopId) -> Vec<Site> {
    let is_exit = |&&block: &&BlockId| {
        !cfg.contains(id, block)
            && cfg.predecessors[block]
                .iter()
                .any(|&from| cfg.contains(id, from))
            && function[function.terminator(block)].op != Op::Unreachable
    };
    let exits = cfg
        .order
        .iter()
        .filter(is_exit)
        .map(|&block| function.after_phis(block));
    exits
        .chain([function.terminator(cfg.loops[id].latch)])
        .collect()
}

fn definitions() -> String {
    let exhausted = OUT_OF_HEAP.cast_signed();
    format!(
        "define internal void @hetacc.heap.require(i1 %holds) alwaysinline {{
          br i1 %holds, label %go, label %stop
        stop:
          call void @{STOP}(i64 {exhausted})
          unreachable
        go:
          ret void
        }}
        define internal void @hetacc.heap.end(ptr %blocks) alwaysinline {{
          %count = load i64, ptr %blocks
          %is_empty = icmp eq i64 %count, 0
          call void @hetacc.heap.require(i1 %is_empty)
          ret void
        }}
        define internal ptr @hetacc.heap.alloc({STATE}, i64 %bytes, i64 %align) alwaysinline {{
          %is_aligned = icmp ule i64 %align, {ALIGN}
          call void @hetacc.heap.require(i1 %is_aligned)
          %start = load i64, ptr %hetacc.top
          %room = sub i64 {HEAP_BYTES}, %start
          %fits = icmp ule i64 %bytes, %room
          call void @hetacc.heap.require(i1 %fits)
          %end = call i64 @hetacc.heap.after(i64 %start, i64 %bytes)
          store i64 %end, ptr %hetacc.top
          %count = load i64, ptr %hetacc.blocks
          %more = add i64 %count, 1
          store i64 %more, ptr %hetacc.blocks
          %block = getelementptr inbounds i8, ptr %hetacc.arena, i64 %start
          ret ptr %block
        }}
        define internal i64 @hetacc.heap.after(i64 %start, i64 %bytes) alwaysinline {{
          %last = add i64 %start, %bytes
          %padded = add i64 %last, {mask}
          %end = and i64 %padded, -{ALIGN}
          ret i64 %end
        }}
        define internal ptr @hetacc.heap.alloc_zeroed({STATE}, i64 %bytes, i64 %align) alwaysinline {{
          %block = call ptr @hetacc.heap.alloc({STATE}, i64 %bytes, i64 %align)
          call void @llvm.memset.p0.i64(ptr align {ALIGN} %block, i8 0, i64 %bytes, i1 false)
          ret ptr %block
        }}
        define internal void @hetacc.heap.dealloc({STATE}, ptr %block, i64 %bytes, i64 %align) alwaysinline {{
          %address = ptrtoint ptr %block to i64
          %origin = ptrtoint ptr %hetacc.arena to i64
          %start = sub i64 %address, %origin
          %is_own = icmp ult i64 %start, {HEAP_BYTES}
          call void @hetacc.heap.require(i1 %is_own)
          %count = load i64, ptr %hetacc.blocks
          %fewer = sub i64 %count, 1
          store i64 %fewer, ptr %hetacc.blocks
          %top = load i64, ptr %hetacc.top
          %end = call i64 @hetacc.heap.after(i64 %start, i64 %bytes)
          %is_last = icmp eq i64 %end, %top
          %lower = select i1 %is_last, i64 %start, i64 %top
          %is_only = icmp eq i64 %fewer, 0
          %new = select i1 %is_only, i64 0, i64 %lower
          store i64 %new, ptr %hetacc.top
          ret void
        }}
        define internal ptr @hetacc.heap.realloc({STATE}, ptr %old, i64 %bytes, i64 %align, i64 %wanted) alwaysinline {{
          call void @hetacc.heap.dealloc({STATE}, ptr %old, i64 %bytes, i64 %align)
          %new = call ptr @hetacc.heap.alloc({STATE}, i64 %wanted, i64 %align)
          %stays = icmp eq ptr %new, %old
          br i1 %stays, label %done, label %move
        move:
          %kept = call i64 @llvm.umin.i64(i64 %bytes, i64 %wanted)
          call void @llvm.memmove.p0.p0.i64(ptr align {ALIGN} %new, ptr align {ALIGN} %old, i64 %kept, i1 false)
          br label %done
        done:
          ret ptr %new
        }}
        define internal void @hetacc.heap.grow({STATE}, ptr %buffer, i64 %capacity.at, i64 %first.at, i64 %size, i64 %align, i64 %least) alwaysinline {{
          %capacity.field = getelementptr inbounds i8, ptr %buffer, i64 %capacity.at
          %first.field = getelementptr inbounds i8, ptr %buffer, i64 %first.at
          %capacity = load i64, ptr %capacity.field
          %twice = shl i64 %capacity, 1
          %grown = call i64 @llvm.umax.i64(i64 %twice, i64 %least)
          %wanted = mul i64 %grown, %size
          store i64 %grown, ptr %capacity.field
          %is_new = icmp eq i64 %capacity, 0
          br i1 %is_new, label %new, label %old
        new:
          %fresh = call ptr @hetacc.heap.alloc({STATE}, i64 %wanted, i64 %align)
          store ptr %fresh, ptr %first.field
          ret void
        old:
          %first = load ptr, ptr %first.field
          %bytes = mul i64 %capacity, %size
          %moved = call ptr @hetacc.heap.realloc({STATE}, ptr %first, i64 %bytes, i64 %align, i64 %wanted)
          store ptr %moved, ptr %first.field
          ret void
        }}\n",
        mask = ALIGN - 1
    )
}

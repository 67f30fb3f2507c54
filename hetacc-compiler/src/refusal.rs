//! Why a loop cannot run in parallel.

use crate::ir::Instruction;
use serde::{Deserialize, Serialize};
use std::fmt;

/// Stands for each function that is too large to inline.
pub(crate) const TOO_LARGE: &str = "hetacc_too_large";
/// The same for one that reaches too many marked loops.
pub(crate) const MANY_MARKED: &str = "hetacc_many_marked";

/// A loop that was not shown to have independent iterations, or that a device cannot run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refusal {
    /// What the loop does.
    pub cause: Cause,
    /// Its line and column in the loop's file, if those are known.
    pub place: Option<(u32, u32)>,
    /// The loop's further mistakes.
    pub others: Vec<Refusal>,
}

impl From<Cause> for Refusal {
    fn from(cause: Cause) -> Refusal {
        Refusal {
            cause,
            place: None,
            others: Vec::new(),
        }
    }
}

/// The kinds of [`Refusal`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cause {
    /// It calls this function, whose effects are not known.
    UnknownCall(String),
    /// It calls a function whose address is data.
    IndirectCall,
    /// It uses the heap, where an arena cannot serve.
    Allocation,
    /// It adds to this collection.
    Growth(String),
    /// It has this instruction, whose effects are not known.
    UnknownInstruction(String),
    /// It uses this static, which can change.
    Static(String),
    /// It reads or writes through a pointer whose memory has no known extent.
    UnknownPointer,
    /// It compares or computes with an address in this array, which is another on a device.
    Address(String),
    /// It keeps such an address or passes it on, where its uses cannot be followed.
    Escape(String),
    /// It copies or replaces a pointer in this array, which is another on a device.
    Relinked(String),
    /// It writes into a map in this.
    MapWrite(String),
    /// It makes a number of the address of a function or a constant, which is another on a device.
    ConstantAddress,
    /// It writes this through a shared reference.
    SharedWrite(String),
    /// An iteration needs what an earlier one left in this variable, or in an iterator.
    Carried(Option<String>),
    /// It draws from this random generator, or from its thread's.
    Generator(Option<String>),
    /// It updates this float, and lacks this clause, which allows another order.
    Ordered(String, String),
    /// The number of its iterations is not known when it starts.
    Uncounted,
    /// rustc refuses it as a closure, with this error.
    NoClosure(String),
    /// A jump leaves it, and the host cannot take it up there.
    Jump,
    /// It stops at its result, and the items after that would show if they were taken.
    Overrun,
    /// Its result depends on the order of its items, which its crate chooses.
    Unordered,
    /// It is a sort that does this.
    Unsortable(String),
    /// The code is not one loop.
    NoLoop,
    /// Each iteration writes an element of this array that a neighbouring iteration uses.
    Recurrence(String, Dependence),
    /// The same, where the elements are a row apart, unless rows turn out to be empty.
    RowRecurrence(String, Dependence),
    /// Its iterations meet in this array for all sizes that were tried. It has code all the same.
    Meeting(String),
    /// Nothing in an index at which it writes this array tells iterations apart, and it does not read the array.
    ComputedIndex(String),
    /// The same, for an array that it reads too.
    Reused(String),
    /// All iterations write the same element of this array, and none reads it.
    SameIndex(String),
    /// It writes this array, which `copyin` names.
    ReadOnly(String),
    /// A clause names this, and the loop does more with it than to update it with one operator.
    Misused(String),
    /// It uses the values of these atomic counters, and those cannot be worked out beforehand.
    Counter(String),
    /// An increment of this scan depends on a running value, or on what the loop has written.
    Increment(String),
    /// It indexes this array by a scan and in another way.
    Unscanned(String),
    /// The index at which it writes this array comes from arithmetic that the footprint does not know.
    UnknownIndex(String),
    /// Its updates of this saturate, or check for overflow as they go up and down.
    NotAssociative(String),
    /// It updates elements of this array with operators whose order matters.
    MixedUpdates(String),
    /// This flag guards code that may panic, and the loop cannot be run again.
    Guard(String),
    /// It calls this function of a library's, whose code could not be had for this reason.
    Missing(String, String),
    /// It stands for several loops, which are better apart for this reason.
    Unfused(String),
    /// Its kernel is past a limit of a GPU's.
    Unfit(String),
    /// Only so many loops are in its nest, and `collapse` asks for more.
    Shallow(usize),
    /// Its code could not be made.
    Generation(String),
}

/// How two iterations meet in an element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Dependence {
    /// The later reads what the earlier has written.
    Flow,
    /// The later writes what the earlier has read.
    Anti,
    /// Both write it.
    Output,
}

/// What a build is to make of a [`Cause`], from the gravest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// The loop can never run in parallel as it is written.
    Mistake,
    /// It may be hetacc that falls short, or the toolchain. The loop runs serially, with a warning.
    Limit,
    /// Only the serial order gives this build's result. That is a warning, also under `HETACC_STRICT`.
    Serial,
}

impl Cause {
    /// Whether it says only that iterations of the marked loop use the same elements.
    pub(crate) fn is_a_meeting(&self) -> bool {
        matches!(
            self,
            Cause::Reused(_)
                | Cause::SameIndex(_)
                | Cause::Recurrence(..)
                | Cause::RowRecurrence(..)
        )
    }

    /// The array in which iterations seem to meet, if a check as the loop runs may find that they do not.
    pub(crate) fn scattered(&self) -> Option<&str> {
        match self {
            Cause::ComputedIndex(name)
            | Cause::Reused(name)
            | Cause::UnknownIndex(name)
            | Cause::Counter(name)
            | Cause::Meeting(name) => Some(name),
            _ => None,
        }
    }

    /// Whether another build may do better.
    pub fn is_transient(&self) -> bool {
        matches!(self, Cause::Missing(..) | Cause::Generation(_))
    }

    /// Whether it lies in the loop, so that no better hetacc would run that in parallel.
    pub fn rules_out_parallelism(&self) -> bool {
        self.severity() == Severity::Mistake
            || matches!(self, Cause::RowRecurrence(..) | Cause::Relinked(_))
    }

    /// What a build is to make of it.
    pub fn severity(&self) -> Severity {
        match self {
            Cause::UnknownCall(_)
            | Cause::Allocation
            | Cause::Growth(_)
            | Cause::Static(_)
            | Cause::SharedWrite(_)
            | Cause::Carried(Some(_))
            | Cause::Ordered(..)
            | Cause::Generator(_)
            | Cause::Recurrence(..)
            | Cause::ComputedIndex(_)
            | Cause::Reused(_)
            | Cause::SameIndex(_)
            | Cause::ReadOnly(_)
            | Cause::Increment(_)
            | Cause::Unscanned(_)
            | Cause::Shallow(_)
            | Cause::Jump
            | Cause::Overrun
            | Cause::Unordered
            | Cause::Unsortable(_)
            | Cause::Unfit(_) => Severity::Mistake,
            Cause::UnknownInstruction(_)
            | Cause::UnknownPointer
            | Cause::Escape(_)
            | Cause::Relinked(_)
            | Cause::MapWrite(_)
            | Cause::MixedUpdates(_)
            | Cause::IndirectCall
            | Cause::RowRecurrence(..)
            | Cause::Meeting(_)
            | Cause::ConstantAddress
            | Cause::Carried(None)
            | Cause::Uncounted
            | Cause::NoLoop
            | Cause::NoClosure(_)
            | Cause::Misused(_)
            | Cause::Counter(_)
            | Cause::UnknownIndex(_)
            | Cause::Missing(..)
            | Cause::Generation(_) => Severity::Limit,
            Cause::Address(_) | Cause::NotAssociative(_) | Cause::Guard(_) | Cause::Unfused(_) => {
                Severity::Serial
            }
        }
    }

    /// What to write instead.
    pub fn help(&self) -> String {
        String::from(match self {
            Cause::UnknownCall(_) | Cause::UnknownInstruction(_) => {
                "do that before or after the loop"
            }
            Cause::IndirectCall => {
                "take the function as an `impl Fn`, or the object as an `impl Trait`"
            }
            Cause::Allocation => "use a fixed array, or a slice that is allocated before the loop",
            Cause::Growth(_) => {
                "only `push` plain data onto a `Vec`, and use its elements after the loop"
            }
            Cause::Static(_) => {
                "read it into a variable before the loop, or gather its updates in a variable and apply them afterwards"
            }
            Cause::UnknownPointer => "take slices or references before the loop, and use those",
            Cause::Address(_) | Cause::ConstantAddress => {
                "compare indices. `str`'s `count` and `contains` may use addresses too, and a loop over `bytes()` does not"
            }
            Cause::Relinked(_) => {
                "work out indices in the loop, and move the pointers before or after it"
            }
            Cause::MapWrite(_) => "keep the values in a `Vec`, and their indices in the map",
            Cause::Escape(_) => "keep the index or a copy of the element",
            Cause::SharedWrite(_) => "take it as a `&mut`, with no `Cell`, and write through that",
            Cause::Carried(Some(name)) => {
                return format!(
                    "declare it inside the loop, and work it out from the loop's variable. If it only gathers a result, add \
                     `reduction(..: {name})`. If each iteration sets it before reading it, add `private({name})`"
                );
            }
            Cause::Carried(None) => {
                "loop over a range, and work that value out from the loop's variable"
            }
            Cause::Generator(_) => "seed a generator in each iteration, from the loop's variable",
            Cause::Ordered(_, clause) => {
                return format!("add `{clause}`, which allows another order");
            }
            Cause::Uncounted | Cause::NoLoop => {
                "loop over a range or a slice, with an `if` in place of a filter. Collect any other items first"
            }
            Cause::Recurrence(_, dependence) | Cause::RowRecurrence(_, dependence) => {
                match dependence {
                    Dependence::Flow => {
                        "keep a running sum in a variable, as a scan. If the old values are meant, read them from a copy"
                    }
                    Dependence::Anti => "read from a copy that is made before the loop",
                    Dependence::Output => {
                        "have each iteration gather what goes into its own element"
                    }
                }
            }
            Cause::Meeting(_) => "if the old values are meant, read them from a copy",
            Cause::ComputedIndex(name) => {
                return format!(
                    "write `unsafe(independent)` if no two iterations have the same index, or `private({})` if it is each one's scratch",
                    root(name)
                );
            }
            Cause::Reused(name) => {
                let name = root(name);
                return format!(
                    "add `private({name})` if each iteration sets what it reads there, or leaves that as it was. Write \
                     `unsafe(independent)` if no two iterations have the same index"
                );
            }
            Cause::SameIndex(_) => "assign to a variable, and store that after the loop",
            Cause::NoClosure(_) => {
                "give each variable that it assigns a value before the loop, and let no macro leave it"
            }
            Cause::Jump => {
                "loop over a range or a slice, leave it only under a condition, and `.await` before or after it"
            }
            Cause::Overrun => "let its closures only compute, with loops that have a bound",
            Cause::Unordered => {
                "go through `iter`, `iter_mut` or `indexed_iter`, which have one order"
            }
            Cause::Unsortable(_) => "sort plain keys, each with its element's index",
            Cause::ReadOnly(_) => "name it in `copy(..)`",
            Cause::Misused(_) => {
                "write each update as `v += e` or its like, with one operator, and read the variable only after \
                 the loop. A running value needs `scan`"
            }
            Cause::Counter(_) => {
                "only add to them, outside inner loops, and let no update depend on what one gives"
            }
            Cause::Increment(_) => "compute it from the loop's inputs, before any write",
            Cause::Unscanned(_) => "write the filtered values to an array of their own",
            Cause::UnknownIndex(_) => {
                "use `+ - * / %`, or write `unsafe(independent)` if no two iterations can meet"
            }
            Cause::NotAssociative(_) => "use a wider integer, or wrapping arithmetic",
            Cause::MixedUpdates(_) => "give each operator an array or a field of its own",
            Cause::Guard(_) => "put the guard and what it guards into one update",
            Cause::Missing(..) => "mark that function `#[inline]`, or call it before the loop",
            Cause::Unfused(_) => "nothing needs to change",
            Cause::Unfit(_) => "keep large tables and scratch in slices of their own",
            Cause::Shallow(_) => {
                "lower `collapse`, or give the inner loops bounds that the outer ones do not change"
            }
            Cause::Generation(_) => "try another version of Rust",
        })
    }
}

/// It follows the words "the loop".
impl fmt::Display for Cause {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&match self {
            Cause::UnknownCall(name) => format!("calls `{name}`, which cannot run on a device"),
            Cause::Counter(name) => format!("uses the values of `{name}` as it updates them, and those cannot be worked out beforehand"),
            Cause::IndirectCall => "calls a function through a pointer".into(),
            Cause::Allocation => "allocates where a device cannot, such as in a recursion".into(),
            Cause::Growth(name) => format!("adds to `{name}`, which a device cannot grow"),
            Cause::UnknownInstruction(text) if ["cmpxchg ", "atomicrmw ", "load atomic ", "store atomic "].iter().any(|it| text.starts_with(it)) => "uses a lock, or an atomic in a way that a device cannot".into(),
            Cause::UnknownInstruction(text) => format!("has an operation that hetacc cannot run on a device (`{text}`)"),
            // A thread-local's own name comes before the ones that its macro makes.
            Cause::Static(name) => format!("uses `{}`, a static that can change", name.split("::{").next().unwrap_or(name)),
            Cause::UnknownPointer => "follows a pointer to memory whose extent is not known".into(),
            Cause::Address(name) => format!("depends on an address in `{name}`, and a device works on a copy"),
            Cause::Escape(name) => format!("keeps a reference into `{name}` where it cannot be followed"),
            Cause::Relinked(name) => format!("moves or replaces a pointer in `{name}`"),
            Cause::MapWrite(name) => format!("changes a map in `{name}`"),
            Cause::ConstantAddress => "depends on the address of a constant or a function".into(),
            Cause::SharedWrite(name) => format!("writes `{name}` through a shared reference"),
            Cause::Carried(Some(name)) => format!("passes `{name}` from one iteration to the next"),
            Cause::Carried(None) => "passes a value from one iteration to the next".into(),
            Cause::Generator(Some(name)) => format!("draws from `{name}`, a random generator that all iterations share"),
            Cause::Generator(None) => "draws from its thread's random generator, which all iterations share".into(),
            Cause::Meeting(name) => format!("has iterations that meet in `{name}` for all sizes that hetacc tried"),
            Cause::Reused(name) => format!("reads and writes elements of `{name}` that other iterations may use too"),
            Cause::SameIndex(name) => format!("writes the same element of `{name}` in each iteration"),
            Cause::Ordered(name, _) => format!("updates the float `{name}`, whose bits depend on the order"),
            Cause::Uncounted => "has a number of iterations that is not known when it starts".into(),
            Cause::NoClosure(error) => format!("cannot be a closure: {error}"),
            Cause::Jump => "may be left early, by `break`, `return`, `?` or the like".into(),
            Cause::Overrun => "stops at its result, but the items after that have effects or may never end".into(),
                        Cause::Unordered => "depends on the order of its items, which `ndarray` chooses by their layout".into(),
            Cause::NoLoop => "has effects or checks outside its iterations".into(),
            Cause::Recurrence(name, _) | Cause::RowRecurrence(name, _) => format!("writes an element of `{name}` that another iteration uses"),
            Cause::ComputedIndex(name) => format!("writes `{name}` at an index that other iterations may have too"),
            Cause::ReadOnly(name) => format!("writes `{name}`, which `copyin` says that it only reads"),
            Cause::Misused(name) => format!("does more with `{name}` than the updates that its clause allows"),
            Cause::Increment(name) => {
                format!("has an increment of the scan `{name}` that depends on a running value, or on what it has written")
            }
            Cause::Unscanned(name) => format!("indexes `{name}` by a scan and in another way, so iterations may meet"),
            Cause::UnknownIndex(name) => format!("writes `{name}` at an index whose arithmetic hetacc cannot follow"),
            Cause::NotAssociative(name) => format!("updates `{name}` with arithmetic that saturates or may overflow, so the order matters"),
            Cause::MixedUpdates(name) => format!("updates `{name}` with different operators, so the order matters"),
            Cause::Guard(name) => format!("has code that may panic, which `{name}` skips once it has its answer"),
            Cause::Missing(name, why) => format!("calls `{name}`, whose code is not to be had: {why}"),
            Cause::Unfused(why) | Cause::Unsortable(why) => why.clone(),
            Cause::Unfit(why) => format!("cannot run on a device: {why}"),
            Cause::Shallow(depth) => format!("can run in parallel only to a depth of {depth}"),
            Cause::Generation(why) => format!("cannot be compiled for a device: {why}"),
        })
    }
}

/// What a clause names for this array: the one that it lies in, for rows behind links.
pub(crate) fn root(name: &str) -> &str {
    name.split('[').next().unwrap_or(name)
}

/// A [`Cause`] at a `DILocation`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Located(pub(crate) Cause, pub(crate) Option<u32>);

/// What the stages have found wrong with a loop. Each goes on where it can, so that one build shows it all.
pub(crate) type Problems = Vec<Located>;

impl Cause {
    /// The variable or the array that an inferred clause could be about.
    pub(crate) fn subject(&self) -> Option<&String> {
        match self {
            Cause::Carried(name) => name.as_ref(),
            Cause::Recurrence(name, _)
            | Cause::ComputedIndex(name)
            | Cause::Reused(name)
            | Cause::SameIndex(name)
            | Cause::Ordered(name, _) => Some(name),
            _ => None,
        }
    }

    /// That of a call of a function that the module lacks.
    pub(crate) fn of_call(symbol: &str) -> Cause {
        let name = nvptx_builder::ptx::demangle(symbol);
        match name.trim_start_matches('<').split([':', '.']).next() {
            Some(MANY_MARKED) => Cause::Unfit(
                "the functions that it calls have more than eight marked loops".to_owned(),
            ),
            Some(TOO_LARGE) => Cause::Unfit("it is too large, with all that it calls".to_owned()),
            Some(crate::symbols::GROW) => Cause::Allocation,
            Some("llvm") => Cause::UnknownInstruction(name),
            Some("__rustc") if name.contains("alloc") => Cause::Allocation,
            Some("core") => Cause::Missing(name, "another crate has compiled it".to_owned()),
            _ => Cause::UnknownCall(name),
        }
    }

    /// That of an instruction that is not understood.
    pub(crate) fn of_unknown(instruction: &Instruction) -> Cause {
        match instruction.text.starts_with("call ") && !instruction.text.contains(['@', '"']) {
            true => Cause::IndirectCall,
            false => Cause::UnknownInstruction(instruction.text.clone()),
        }
    }

    pub(crate) fn at(self, instruction: &Instruction) -> Located {
        Located(self, instruction.location)
    }
}

impl From<Cause> for Located {
    fn from(cause: Cause) -> Located {
        Located(cause, None)
    }
}

//! Where a function's host code mentions its variables, and where its loops lie among that.

mod walk;

use super::Formats;
use crate::function::{Function, Marks};
use crate::syntax::{Declared, Key};
use proc_macro2::{Ident, Span};
use std::collections::{HashMap, HashSet};
use std::ops::Range;
use syn::{Block, Expr, Local, PatIdent, Stmt};

/// A position in the order of the source.
pub(super) type Tick = usize;

#[derive(Default)]
pub(crate) struct Survey<'f> {
    pub(super) frames: Vec<Frame<'f>>,
    /// The expressions that the probe may be asked about.
    pub(super) numbers: HashMap<*const Expr, usize>,
    /// Each mention that is an expression, by that without its parentheses, with what the probe is asked about.
    pub(super) places: HashMap<*const Expr, (&'f Expr, Place, Tick)>,
    pub(super) bindings: HashMap<*const PatIdent, Binding<'f>>,
    /// Those of all frames, and of the closures that have no statement.
    pub(super) calls: Vec<&'f Expr>,
    /// The operands of assignments' arithmetic that are neither places nor literals.
    pub(super) operands: Vec<&'f Expr>,
    /// The function's `self`.
    pub(super) receiver: Option<Ident>,
    pub(super) is_receiver_mutable: bool,
    /// Whether it makes a raw pointer, or has `unsafe` code.
    pub(super) may_have_pointers: bool,
    /// Those of the bindings.
    pub(super) names: HashSet<String>,
    pub(super) statements: HashMap<*const Stmt, Range<Tick>>,
    /// By the regions' numbers.
    pub(super) regions: HashMap<usize, Range<Tick>>,
    /// The calls of macros that format, each with its parsed form.
    pub(super) formats: Vec<(&'f syn::Macro, &'f Block)>,
}

/// Code that runs from start to end on one thread, with no `.await` unless it has no guards: the
/// function, a closure, an `async` block, or a region in one that awaits.
#[derive(Default)]
pub(super) struct Frame<'f> {
    pub(super) start: Tick,
    /// The start of the function, closure or `async` block that it is or lies in. A borrow from
    /// before that lasts to its end.
    pub(super) body: Tick,
    /// Whether it is a closure or a block with `move`.
    pub(super) moves: bool,
    pub(super) is_function: bool,
    /// Whether it has an `.await`, or a macro that may have one.
    pub(super) suspends: bool,
    pub(super) awaits: Vec<(Tick, Span)>,
    pub(super) units: Vec<Unit<'f>>,
    pub(super) mentions: Vec<Mention<'f>>,
    /// Each comes before those inside it.
    pub(super) events: Vec<Event<'f>>,
    /// The marked loops that are in no frame inside it.
    pub(super) loops: Vec<Placed<'f>>,
}

/// Code that statements can be put in front of.
pub(super) struct Unit<'f> {
    pub(super) anchor: Anchor<'f>,
    /// The statements that it lies in or is, outermost first.
    pub(super) steps: Vec<Step<'f>>,
    /// The units around it that may still use what they mention once it has run.
    pub(super) around: Vec<usize>,
}

/// Code that may be a link.
pub(super) struct Event<'f> {
    pub(super) code: EventCode<'f>,
    pub(super) unit: usize,
    /// After its own mentions.
    pub(super) end: Tick,
}

#[derive(Clone, Copy)]
pub(super) enum EventCode<'f> {
    /// A call, an assignment, a `return` or an `if`.
    Expr(&'f Expr),
    /// With the statement after it.
    Local(&'f Local, Option<&'f Stmt>),
}

impl<'f> Event<'f> {
    pub(super) fn expr(&self) -> Option<&'f Expr> {
        match self.code {
            EventCode::Expr(expr) => Some(expr),
            EventCode::Local(..) => None,
        }
    }

    pub(super) fn local(&self) -> Option<(&'f Local, Option<&'f Stmt>)> {
        match self.code {
            EventCode::Local(local, next) => Some((local, next)),
            EventCode::Expr(_) => None,
        }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Anchor<'f> {
    Statement(&'f Stmt),
    Expr(&'f Expr),
    /// Each turn of a `while let`.
    Turn(&'f Expr),
}

pub(super) struct Binding<'f> {
    pub(super) name: &'f Ident,
    /// The statement after its `let`, with the start of their frame.
    pub(super) next: Option<(Tick, Step<'f>)>,
    pub(super) tick: Tick,
    pub(super) is_mutable: bool,
    pub(super) local: Option<&'f Local>,
    /// The mentions in the value that its pattern takes apart.
    pub(super) source: Option<Range<Tick>>,
    pub(super) is_parameter: bool,
}

/// The variable that a place starts at.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Root {
    Binding(*const PatIdent),
    Receiver,
    /// Any of its name: it is in a macro's arguments, was declared out of sight, or depends on `cfg`.
    Unknown,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Place {
    pub(super) root: Root,
    pub(super) key: Key,
}

pub(super) struct Mention<'f> {
    pub(super) tick: Tick,
    pub(super) unit: usize,
    pub(super) span: Span,
    pub(super) what: Use<'f>,
}

#[derive(Clone)]
pub(super) enum Use<'f> {
    Place(Place, Form<'f>),
    /// A marked loop.
    Loop(usize),
    /// A macro that may declare this name anew.
    Declares(String),
    Anything,
    /// Code that may follow a raw pointer.
    Unsafe,
}

/// How a place is mentioned. The expression is what the probe can tell the use of.
#[derive(Clone, Copy)]
pub(super) enum Form<'f> {
    Whole(Option<&'f Expr>),
    /// Behind a `&`.
    Borrowed(&'f Expr),
    /// As the receiver of `len` or `is_empty`.
    Length(Option<&'f Expr>),
    /// In this indexing expression.
    Indexed(&'f Expr),
    /// As what a pattern is matched with. The probe can tell only its type.
    Pattern(&'f Expr),
    /// By a closure that may take the whole variable, and drop it. One without `move` does so only
    /// to move this field out of a `Box`.
    Taken(Option<&'f Expr>),
}

/// A marked loop, with the statements that it lies in, outermost first.
pub(super) struct Placed<'f> {
    pub(super) number: usize,
    pub(super) tick: Tick,
    pub(super) unit: usize,
    pub(super) steps: Vec<Step<'f>>,
}

#[derive(Clone, Copy)]
pub(super) struct Step<'f> {
    pub(super) block: &'f Block,
    pub(super) statement: &'f Stmt,
    /// Whether the statement has a host loop around the next step.
    pub(super) repeats: bool,
}

impl<'f> Survey<'f> {
    pub(crate) fn of(
        function: &'f Function,
        marks: &Marks<'f>,
        formats: &'f Formats,
    ) -> Survey<'f> {
        walk::survey(function, marks, formats)
    }

    pub(super) fn ticks(&self, statement: &Stmt) -> Range<Tick> {
        self.statements[&std::ptr::from_ref(statement)].clone()
    }

    /// One in a closure is listed for each frame around it.
    pub(super) fn mentions(&self) -> impl Iterator<Item = &Mention<'f>> + Clone {
        self.frames.iter().flat_map(|frame| &frame.mentions)
    }

    pub(super) fn events(&self) -> impl Iterator<Item = &Event<'f>> {
        self.frames.iter().flat_map(|frame| &frame.events)
    }

    pub(super) fn bindings_in_order(&self) -> Vec<(Root, &Binding<'f>)> {
        let mut all = Vec::from_iter(
            self.bindings
                .iter()
                .map(|(&pattern, binding)| (Root::Binding(pattern), binding)),
        );
        all.sort_by_key(|(_, binding)| binding.tick);
        all
    }

    pub(super) fn binding(&self, root: Root) -> Option<&Binding<'f>> {
        match root {
            Root::Binding(binding) => self.bindings.get(&binding),
            _ => None,
        }
    }
}

impl Binding<'_> {
    pub(super) fn is_initialised(&self) -> bool {
        self.local.is_none_or(|local| local.init.is_some())
    }

    pub(super) fn can_be_assigned(&self) -> bool {
        self.is_mutable || !self.is_initialised()
    }
}

impl Root {
    pub(super) fn of(scope: &[Declared<'_>], name: &proc_macro2::Ident) -> Root {
        let Some(found) = Declared::find(scope, name) else {
            return Root::Unknown;
        };
        let may_be_removed = |local: &Local| crate::edits::may_remove(&local.attrs);
        match scope[found] {
            Declared::Variable(_, Some(local))
                if may_be_removed(local) && Declared::find(&scope[..found], name).is_some() =>
            {
                Root::Unknown
            }
            Declared::Variable(binding, _) => Root::Binding(binding),
            Declared::Receiver => Root::Receiver,
            _ => Root::Unknown,
        }
    }
}

impl Place {
    /// Whether one of the two may lie in the other.
    pub(super) fn overlaps(&self, other: &Place) -> bool {
        let roots = [self.root, other.root];
        (self.root == other.root || roots.contains(&Root::Unknown)) && self.key.overlaps(&other.key)
    }
}

impl<'f> Form<'f> {
    pub(super) fn site(self) -> Option<&'f Expr> {
        match self {
            Form::Whole(site) | Form::Length(site) => site,
            Form::Borrowed(site) | Form::Pattern(site) => Some(site),
            Form::Indexed(Expr::Index(indexed)) => Some(&indexed.expr),
            Form::Indexed(_) | Form::Taken(_) => None,
        }
    }
}

//! The guard of one variable, and which node that stands for.

use super::tree::Node;
use crate::entry::hooks;
use std::cell::{Cell, OnceCell, RefCell};
use std::panic::Location;
use std::rc::Rc;

/// The fields that lead from a variable to a place.
pub(super) type Path = &'static [&'static str];

/// The device copies of all that one variable reaches.
pub struct ResidencyGuard {
    /// The node that ends with it.
    home: OnceCell<Rc<Node>>,
    target: RefCell<Target>,
    ending: Ending,
    end: &'static Location<'static>,
    /// The `writes` of its node when a callee got the chance to point the variable elsewhere.
    lent_at: Cell<usize>,
}

/// A node that another name has too.
#[derive(Clone)]
pub(super) struct Alias {
    pub(super) node: Rc<Node>,
    /// Whether this name is only for some elements, or for a view. To move that moves no buffer.
    pub(super) is_view: bool,
}

#[derive(Default)]
enum Target {
    #[default]
    Home,
    Alias(Alias),
    /// The variable may point anywhere, so its loops keep nothing.
    Unknown,
}

#[derive(Clone, Copy)]
enum Ending {
    Download,
    /// The memory is freed next, unread.
    Abandon,
    /// The value is returned, unless a panic has begun since this was noted.
    Return {
        was_panicking: bool,
    },
}

impl ResidencyGuard {
    /// `is_plain` says that the variable frees its buffers without reading them. The caller's line is taken for the end of
    /// its scope.
    #[track_caller]
    #[inline]
    pub fn new(is_plain: bool) -> ResidencyGuard {
        ResidencyGuard::ending(if is_plain {
            Ending::Abandon
        } else {
            Ending::Download
        })
    }

    /// For a value on its way from one variable to another. What is left in it at the end has been freed.
    #[track_caller]
    #[inline]
    pub fn temporary() -> ResidencyGuard {
        ResidencyGuard::ending(Ending::Abandon)
    }

    /// For the value that a function returns.
    #[track_caller]
    #[inline]
    pub(super) fn returned(to: Option<Rc<Node>>) -> ResidencyGuard {
        let was_panicking = !hooks::is_compiled() && std::thread::panicking();
        let guard = ResidencyGuard::ending(Ending::Return { was_panicking });
        if let Some(node) = to {
            guard.stand_for(Some(Alias {
                node,
                is_view: false,
            }));
        }
        guard
    }

    #[track_caller]
    #[inline]
    fn ending(ending: Ending) -> ResidencyGuard {
        ResidencyGuard {
            home: OnceCell::new(),
            target: RefCell::default(),
            ending,
            end: Location::caller(),
            lent_at: Cell::new(0),
        }
    }

    /// Whether it has no node at all.
    #[inline]
    pub(super) fn is_idle(&self) -> bool {
        self.home.get().is_none() && !self.is_shared()
    }

    /// Whether its node may outlast it.
    #[inline]
    pub(super) fn is_shared(&self) -> bool {
        matches!(*self.target.borrow(), Target::Alias(_))
    }

    /// Its node, unless nothing is known yet.
    #[inline]
    pub(super) fn known(&self) -> Option<Alias> {
        match &*self.target.borrow() {
            Target::Home => self.home.get().map(|node| Alias {
                node: Rc::clone(node),
                is_view: false,
            }),
            Target::Alias(alias) => Some(alias.clone()),
            Target::Unknown => None,
        }
    }

    /// Its node, unless it can have none.
    #[inline]
    pub(super) fn alias(&self) -> Option<Alias> {
        // In another marked loop's body, all of this folds away.
        if matches!(*self.target.borrow(), Target::Home) && !hooks::is_compiled() {
            self.home.get_or_init(Rc::default);
        }
        self.known()
    }

    /// Visits the node that it stands for, and the one that ends with it.
    #[inline]
    pub(super) fn each_root(&self, mut visit: impl FnMut(&Node)) {
        if let Some(home) = self.home.get() {
            visit(home);
        }
        if let Target::Alias(alias) = &*self.target.borrow() {
            visit(&alias.node);
        }
    }

    #[inline]
    pub(super) fn stand_for(&self, alias: Option<Alias>) {
        *self.target.borrow_mut() = alias.map_or(Target::Unknown, Target::Alias);
    }

    /// Beside a swap of two variables that are borrows.
    #[inline]
    pub fn exchange(&self, other: &ResidencyGuard) {
        let [own, theirs] = [self, other].map(ResidencyGuard::alias);
        self.stand_for(theirs);
        other.stand_for(own);
    }

    /// Before code that may point the variable elsewhere. `is_parameter` says that it can then borrow from no other variable.
    #[inline]
    #[track_caller]
    pub fn detach(&self, is_parameter: bool) {
        let site = Location::caller().into();
        let open = || {
            self.known()
                .into_iter()
                .for_each(|alias| alias.node.open(true, site))
        };
        open();
        *self.target.borrow_mut() = Target::Unknown;
        if is_parameter
            && self
                .home
                .get()
                .is_none_or(|home| Rc::strong_count(home) == 1)
        {
            *self.target.borrow_mut() = Target::Home;
            open();
        }
    }

    /// Before a callee gets a mutable reference to the variable, which is a borrow.
    #[inline]
    pub(super) fn note_loan(&self) {
        self.lent_at
            .set(self.alias().map_or(0, |alias| alias.node.writes.get()));
    }

    /// After that call.
    #[inline]
    #[track_caller]
    pub fn end_loan(&self, is_parameter: bool) {
        if self
            .known()
            .is_some_and(|alias| alias.node.writes.get() != self.lent_at.get())
        {
            self.detach(is_parameter);
        }
    }

    /// Before the host uses a variable that this one may have been borrowed from. A number can lend only so much.
    #[inline]
    #[track_caller]
    pub fn give_back(&self, is_number: bool) {
        let site = Location::caller().into();
        match self.home.get() {
            Some(home) if is_number => home.each(&mut |node| {
                node.each_buffer(|buffer| {
                    if buffer.coherence.bytes() <= size_of::<u128>() {
                        buffer.open(true, site);
                    }
                })
            }),
            Some(home) => home.open(true, site),
            None => {}
        }
    }

    #[cold]
    fn finish(&mut self) {
        let site = self.end.into();
        let is_read = match self.ending {
            Ending::Download => true,
            Ending::Abandon => false,
            Ending::Return { was_panicking } => was_panicking || !std::thread::panicking(),
        };
        let target = self.target.take();
        if let Some(home) = self.home.get() {
            home.close(is_read.then_some(site));
        }
        // The variable's owner may move a fixed array unseen.
        if let Target::Alias(alias) = target {
            alias.node.release_inline(site);
        }
    }
}

impl Drop for ResidencyGuard {
    #[inline]
    fn drop(&mut self) {
        if !self.is_idle() {
            self.finish();
        }
    }
}

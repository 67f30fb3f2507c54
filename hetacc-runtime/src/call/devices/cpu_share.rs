//! What the CPU does of a call, beside devices.

use super::work_queue::Deck;
use super::{Refusal, Request, Scheme};
use crate::backend::cpu::threads::Pool;
use crate::backend::{Failure, Pass};
use crate::call::Parts;
use crate::call::cpu::OnThreads;
use crate::panic::Panic;
use crate::report::Tally;
use crate::store::Locks;
use crate::trace;
use hetacc_kernels::frame::Launch;
use std::ops::Range;
use std::time::Instant;

pub(super) struct Beside<'a> {
    pub(super) threads: OnThreads<'a>,
    deck: Option<&'a Deck<'a>>,
    /// With the first outermost counter of the parts that had it.
    pub(super) panic: Option<(u64, Panic)>,
    pub(super) tally: Tally,
}

impl<'a> Beside<'a> {
    /// Brings its elements home.
    pub(super) fn new(
        request: Request<'a>,
        scheme: &Scheme,
        deck: Option<&'a Deck<'a>>,
    ) -> Result<Beside<'a>, Refusal> {
        let folding = request.folding;
        // Totals and chunks are those of the devices' parts.
        let threads = match folding.total.size() != 0 || folding.scans() || deck.is_some() {
            true => request.in_parts_of(scheme.grid, false),
            false => request.in_own_parts(rayon_core::current_num_threads())?,
        };
        request.bring_home();
        Ok(Beside {
            threads,
            deck,
            panic: None,
            tally: request.tally("cpu"),
        })
    }

    /// # Safety
    ///
    /// The totals and the prefixes are the pass's, and no copy conflicts with its elements.
    pub(super) unsafe fn run(&mut self, pass: Pass, totals: &Parts, prefixes: &Parts) {
        let grid = self.threads.grid;
        let start = Instant::now();
        let pool = Pool::Crew(rayon_core::current_num_threads());
        let whole = Launch::whole(grid, totals.first(), prefixes.first());
        let mut own = Some(self.threads.request.stretch.outer.clone());
        let mut iterations = 0;
        let mut next = || match self.deck {
            Some(deck) => deck.draw().map(|chunk| chunk.outer.clone()),
            None => own.take(),
        };
        while let Some(outer) = next() {
            let Range { start, end } = grid.parts_at(outer.clone());
            let launch = Launch {
                first_part: start,
                end_part: end,
                ..whole
            };
            iterations += outer.end - outer.start;
            // SAFETY: by the contract, and these parts are the CPU's alone.
            if let Some(panic) = unsafe { self.threads.run(pool, pass, launch) } {
                self.panic = Some((outer.start, panic));
                self.deck.inspect(|deck| deck.call_off());
            }
        }
        trace::ran_on_cpu(self.threads.request.marked, Some(start), false);
        self.tally.iterations = iterations;
        self.tally.ran_on_host(Some(start));
    }

    /// Takes what it has written from the devices, which may have uploaded some of that meanwhile.
    pub(super) fn note_writes(&self, locks: &mut Locks<'_>) -> Result<(), Failure> {
        let request = self.threads.request;
        for (array, part) in request.residents() {
            for offsets in request.stretch.extents[array].written.iter() {
                locks
                    .get(part.store)
                    .hand_to_host(part.at(offsets), request.marked.site())?;
            }
        }
        Ok(())
    }
}

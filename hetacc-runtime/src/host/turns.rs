//! Neighbouring iterations take turns in their inner loop, one step each. That vectorises where
//! the inner loop cannot, such as a float sum that must keep its order.

use std::mem::MaybeUninit;

/// How many iterations take turns: a vector of `f32`s.
pub(super) const GROUP: usize = 8;

/// Which piece of an iteration a call of the body runs. Each repeats the statements before the
/// inner loop, which change nothing.
#[derive(Clone, Copy)]
enum Phase {
    Whole,
    /// Up to the inner loop.
    Start,
    /// One of its steps.
    Step(usize),
    /// What follows it.
    End,
}

/// The variables that the inner loops of a group change. LLVM vectorises from the stores to it, so
/// it must belong to a caller that is not inlined.
pub(super) struct Carried<State> {
    /// Word by word, with the iterations side by side, so that each word makes a vector.
    states: MaybeUninit<[State; GROUP]>,
    /// How many steps each inner loop has, where its iterator can tell.
    steps: [Option<usize>; GROUP],
}

impl<State: Copy> Carried<State> {
    const WORD: usize = align_of::<State>();

    #[cfg_attr(optimised, inline(always))]
    pub(super) fn new() -> Self {
        Carried {
            states: MaybeUninit::uninit(),
            steps: [None; GROUP],
        }
    }

    /// Runs a group's iterations up to the ends of their inner loops, unless those differ in
    /// length. This changes nothing else.
    #[cfg_attr(optimised, inline(always))]
    pub(super) fn run_inner_loops(&mut self, visit: impl Fn(usize, Piece<'_, State>)) -> bool {
        for member in 0..GROUP {
            self.steps[member] = None;
            visit(member, self.piece(Phase::Start, member));
        }
        let steps = self.steps[0].filter(|&own| self.steps == [Some(own); GROUP]);
        // A copy can live in registers, and is known to lie apart from the arrays.
        let mut own = Carried { ..*self };
        for step in 0..steps.unwrap_or(0) {
            macro_rules! turns {
                ($($member:expr),*) => {{ $(visit($member, own.piece(Phase::Step(step), $member));)* }};
            }
            // LLVM would unroll a loop too late to see which loads the turns share.
            if const { !cfg!(optimised) } {
                (0..GROUP).for_each(|member| turns!(member));
            } else {
                turns!(0, 1, 2, 3, 4, 5, 6, 7);
            }
        }
        self.states = own.states;
        steps.is_some()
    }

    /// The rest of an iteration.
    ///
    /// # Safety
    ///
    /// The last call of `run_inner_loops` returned true.
    #[cfg_attr(optimised, inline(always))]
    pub(super) unsafe fn end(&mut self, member: usize) -> Piece<'_, State> {
        self.piece(Phase::End, member)
    }

    #[cfg_attr(optimised, inline(always))]
    fn piece(&mut self, phase: Phase, member: usize) -> Piece<'_, State> {
        Piece {
            phase,
            member,
            carried: Some(self),
            private: 0,
        }
    }

    #[cfg_attr(optimised, inline(always))]
    fn word(&mut self, member: usize, word: usize) -> *mut u8 {
        let first = self.states.as_mut_ptr().cast::<u8>();
        first.wrapping_add((word * GROUP + member) * Self::WORD)
    }
}

/// What one call of a body on the host is to do.
pub struct Piece<'a, State> {
    phase: Phase,
    member: usize,
    carried: Option<&'a mut Carried<State>>,
    private: u32,
}

impl<State: Copy> Piece<'_, State> {
    #[cfg_attr(optimised, inline(always))]
    pub(super) fn whole() -> Self {
        Piece {
            phase: Phase::Whole,
            member: 0,
            carried: None,
            private: 0,
        }
    }

    #[cfg_attr(optimised, inline(always))]
    pub(super) fn with_private(self, private: u32) -> Self {
        Piece { private, ..self }
    }

    /// Whether no other thread uses this `atomic` array.
    #[cfg_attr(optimised, inline(always))]
    pub fn is_private(&self, array: usize) -> bool {
        array < u32::BITS as usize && self.private >> array & 1 != 0
    }

    /// Before the inner loop, gives its variables the values that the last turn left.
    #[cfg_attr(optimised, inline(always))]
    pub fn resume(&mut self, mut state: State) -> State {
        if let (Phase::Step(_) | Phase::End, Some(carried)) = (self.phase, &mut self.carried) {
            let size = Carried::<State>::WORD;
            for word in 0..size_of::<State>() / size {
                let to = (&raw mut state).cast::<u8>().wrapping_add(word * size);
                // SAFETY: both words are in bounds, and the turn that counted the steps went on to
                // `pause` with a whole state.
                unsafe { to.copy_from_nonoverlapping(carried.word(self.member, word), size) };
            }
        }
        state
    }

    /// The items of the inner loop that belong to this turn.
    #[cfg_attr(optimised, inline(always))]
    pub fn items<Items: IntoIterator>(&mut self, items: Items) -> Share<Items::IntoIter> {
        let (items, phase) = (items.into_iter(), self.phase);
        if let (Phase::Start, Some(carried)) = (phase, &mut self.carried) {
            let (least, most) = items.size_hint();
            carried.steps[self.member] = most.filter(|&most| most == least);
        }
        Share { items, phase }
    }

    /// After the inner loop, keeps its variables if this turn ends there, and then returns true.
    #[cfg_attr(optimised, inline(always))]
    pub fn pause(&mut self, state: State) -> bool {
        let (Phase::Start | Phase::Step(_), Some(carried)) = (self.phase, &mut self.carried) else {
            return false;
        };
        let size = Carried::<State>::WORD;
        for word in 0..size_of::<State>() / size {
            let from = (&raw const state).cast::<u8>().wrapping_add(word * size);
            // SAFETY: both words are in bounds.
            unsafe { from.copy_to_nonoverlapping(carried.word(self.member, word), size) };
        }
        true
    }
}

/// One turn's share of an inner loop.
pub struct Share<Items> {
    items: Items,
    phase: Phase,
}

impl<Items: Iterator> Iterator for Share<Items> {
    type Item = Items::Item;

    #[cfg_attr(optimised, inline(always))]
    fn next(&mut self) -> Option<Items::Item> {
        match self.phase {
            Phase::Whole => self.items.next(),
            Phase::Step(step) => {
                self.phase = Phase::End;
                // A way around the step would keep the turns from joining into one block of code.
                Some(self.items.nth(step).expect("the steps were counted"))
            }
            Phase::Start | Phase::End => None,
        }
    }
}

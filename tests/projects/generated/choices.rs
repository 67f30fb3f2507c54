//! The choices that make a program, kept so that it can be shrunk.
//!
//! A generator asks for numbers, and makes zero its simplest choice. Those of each part of the program
//! form a subtree, so a part can be simplified without changing the others. Any tree gives a valid
//! program: a number that it lacks is zero.

use fastrand::Rng;

#[derive(Clone, Default)]
pub(super) struct Tree {
    numbers: Vec<usize>,
    parts: Vec<Tree>,
}

impl Tree {
    /// Each tree that one simplification makes of it.
    pub(super) fn simpler(&self) -> Vec<Tree> {
        let mut simpler = vec![Tree::default()];
        simpler.extend(self.parts.iter().cloned());
        let mut add = |change: &dyn Fn(&mut Tree)| {
            let mut tree = self.clone();
            change(&mut tree);
            simpler.push(tree);
        };
        for (at, &number) in self.numbers.iter().enumerate().filter(|(_, n)| **n != 0) {
            add(&|tree| tree.numbers[at] = 0);
            add(&|tree| tree.numbers[at] = number - 1);
        }
        for (at, part) in self.parts.iter().enumerate() {
            add(&|tree| drop(tree.parts.remove(at)));
            for part in part.simpler() {
                add(&|tree| tree.parts[at] = part.clone());
            }
        }
        simpler
    }
}

pub(super) struct Choices {
    /// Without one, the choices are those of `given`.
    rng: Option<Rng>,
    given: Tree,
    made: Tree,
}

impl Choices {
    pub(super) fn seeded(seed: u64) -> Choices {
        Choices {
            rng: Some(Rng::with_seed(seed)),
            ..Choices::replaying(Tree::default())
        }
    }

    pub(super) fn replaying(given: Tree) -> Choices {
        let rng = None;
        let made = Tree::default();
        Choices { rng, given, made }
    }

    pub(super) fn into_tree(self) -> Tree {
        self.made
    }

    pub(super) fn below(&mut self, count: usize) -> usize {
        let given = self.given.numbers.get(self.made.numbers.len());
        let number = match &mut self.rng {
            Some(rng) => rng.usize(..count),
            None => given.map_or(0, |number| number % count),
        };
        self.made.numbers.push(number);
        number
    }

    /// False is the simpler.
    pub(super) fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == count - 1
    }

    /// The first is the simplest.
    pub(super) fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())]
    }

    /// Makes the choices of one part of the program.
    pub(super) fn part<T>(&mut self, make: impl FnOnce(&mut Choices) -> T) -> T {
        let given = self.given.parts.get(self.made.parts.len());
        let mut part = Choices {
            rng: self.rng.as_mut().map(Rng::fork),
            ..Choices::replaying(given.cloned().unwrap_or_default())
        };
        let made = make(&mut part);
        self.made.parts.push(part.made);
        made
    }
}

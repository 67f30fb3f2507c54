//! Finds a loop's instances among all that the program's crates have registered.

use super::{Compiled, Plan};
use crate::call::Serial;
use crate::marked::{Description, Kernels, Loop};
use crate::panic::Raised;
use hetacc_footprint::Model;
use std::sync::OnceLock;

const NOT_COMPILED: &str = "has no kernel for these generic arguments (put `#[offload(data)]` on the function of \
                            your own crate that calls it, or list them in `instances(..)`)";

/// A marked loop in the source. A generic function's has several instances.
pub struct Site {
    key: u64,
    /// With no model and no kernels.
    bare: Description,
    /// What stands for an instance that no build has seen.
    unknown: OnceLock<Loop>,
    instances: OnceLock<Vec<(&'static Compiled, Loop)>>,
}

impl Site {
    /// The loop in the function `name`, or the one that also does the work of those at the lines `fused_with`.
    /// `raise` panics from the given line of it.
    pub const fn new(
        key: u64,
        name: &'static str,
        file: &'static str,
        line: u32,
        fused_with: &'static [u32],
        raise: fn(Raised) -> !,
    ) -> Site {
        let model = Model {
            nodes: &[],
            scopes: &[],
            nest: 0,
            vouched: 0,
            lengths: &[],
            accesses: &[],
            outputs: &[],
        };
        let bare = Description {
            name,
            file,
            line,
            fused_with,
            model,
            array_names: &[],
            granules: &[],
            access_lines: &[],
            least_depth: 1,
            is_light: false,
            may_skip_steps: true,
            kernels: Kernels::Missing(NOT_COMPILED),
            raise,
        };
        Site {
            key,
            bare,
            unknown: OnceLock::new(),
            instances: OnceLock::new(),
        }
    }

    /// For a loop that the build has not compiled at all, for this cause.
    pub fn uncompiled(&'static self, cause: &'static str) -> Serial {
        Serial::without_code(
            self.unknown.get_or_init(|| {
                Loop::new(Description {
                    kernels: Kernels::Missing(cause),
                    ..self.bare
                })
            }),
            true,
            None,
        )
    }

    #[inline]
    pub(super) fn instance(
        &'static self,
        identity: u64,
        of_twin: impl FnOnce() -> u64,
    ) -> (&'static Loop, Option<&'static Plan>) {
        let instances = self.instances.get_or_init(|| {
            let registered = inventory::iter::<Compiled>().filter(|it| it.site == self.key);
            registered
                .map(|it| (it, Loop::new(self.describe(it))))
                .collect()
        });
        let find = |identity| instances.iter().find(|(it, _)| it.identity == identity);
        match find(identity).or_else(|| find(of_twin())) {
            Some((compiled, marked)) => (marked, compiled.plan.ok()),
            None => (
                self.unknown
                    .get_or_init(|| Loop::new(self.refused(NOT_COMPILED))),
                None,
            ),
        }
    }

    fn describe(&self, compiled: &Compiled) -> Description {
        let bare = self.bare;
        match compiled.plan {
            Ok(plan) => Description {
                model: plan.model,
                array_names: plan.array_names,
                granules: plan.granules,
                access_lines: plan.access_lines,
                least_depth: plan.least_depth,
                is_light: plan.is_light,
                may_skip_steps: plan.may_skip_steps,
                kernels: plan.kernels,
                ..bare
            },
            Err(cause) => self.refused(cause),
        }
    }

    fn refused(&self, cause: &str) -> Description {
        let Description {
            name, file, line, ..
        } = self.bare;
        Description {
            kernels: Kernels::Missing(
                format!("the loop in `{name}` at {file}:{line} {cause}").leak(),
            ),
            ..self.bare
        }
    }
}

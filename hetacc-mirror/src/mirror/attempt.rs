//! Compiles one crate's mirror, again and again, until what is left of it compiles.

use std::path::Path;

use nvptx_builder::{Crate, Diagnostic, Digest, Error, Scratch};

use super::blame::{Blame, Judge};
use super::explain::{Cause, Reason};
use super::render::{Renderer, mirrored};
pub(crate) use super::verdict::Verdicts;
use super::verdict::{self, Action};
use crate::Request;
use crate::source::{Kind, Mark};
use crate::sources::Parsed;

pub(crate) struct Attempt<'a> {
    pub(crate) parsed: &'a Parsed,
    pub(crate) live: &'a [bool],
    pub(crate) verdicts: Verdicts,
    /// Everything about the crate but its files.
    pub(crate) source: Crate,
    pub(crate) work: Scratch,
}

pub(crate) enum Settled<T> {
    Compiled(T),
    /// Errors in marked functions, by entry prefix. Everything else may compile.
    Refused(Vec<(String, Cause)>),
    /// Errors that belong to no item.
    Stuck(Vec<Diagnostic>),
}

impl Attempt<'_> {
    /// Each round gives some item a harsher verdict, and there are three, so this ends.
    pub(crate) fn settle<T>(
        &mut self,
        wanted: Option<&[&Request]>,
        compile: impl Fn(&Crate, &Path) -> Result<T, Error>,
    ) -> Result<Settled<T>, Error> {
        let (tree, folder, stub_prefix) =
            (&self.parsed.tree, self.work.path(), &self.stub_prefix());
        loop {
            let (live, verdicts) = (self.live, &self.verdicts);
            let files = Renderer {
                tree,
                live,
                verdicts,
                wanted,
                stub_prefix,
                folder,
                files: Default::default(),
            }
            .write()?;
            let mut source = Crate {
                root: mirrored(folder, &tree.files[0].path),
                ..self.source.clone()
            };
            // Diagnostics keep the mirror's paths, which tell a function's copy from its stub.
            source.flags.extend([
                "--remap-path-scope=object".into(),
                format!("--remap-path-prefix={}=", folder.display()),
            ]);
            source.flags.extend(files.iter().map(|(path, out)| {
                format!("--remap-path-prefix={}={}", path.display(), out.file.shown)
            }));
            let errors = match compile(&source, folder) {
                Err(Error::Rejected { errors, .. }) => errors,
                compiled => return compiled.map(Settled::Compiled),
            };
            let judge = Judge {
                tree,
                files: &files,
                verdicts,
                wanted: wanted.unwrap_or_default(),
            };
            let (mut found, mut refused) = (Verdicts::new(), Vec::new());
            for error in &errors {
                match judge.blame(error) {
                    Blame::Item(node, verdict)
                        if found
                            .get(&node)
                            .is_none_or(|other| other.action < verdict.action) =>
                    {
                        found.insert(node, verdict);
                    }
                    Blame::Requests(prefixes, (file, line, column), reason) => {
                        let cause = Cause {
                            file,
                            line,
                            column,
                            reason,
                            ..Cause::default()
                        };
                        refused.extend(prefixes.into_iter().map(|prefix| (prefix, cause.clone())));
                    }
                    Blame::Item(..) | Blame::Nothing => {}
                }
            }
            if found.is_empty() {
                return Ok(if refused.is_empty() {
                    Settled::Stuck(errors)
                } else {
                    Settled::Refused(refused)
                });
            }
            // An `impl` may fail only for a member that its trait is about to lose, and a type
            // only for one of its parts. Those get another round first.
            let postponed = |node: usize| {
                let mut parts = tree.nodes[node].children.iter();
                match tree.nodes[node].kind {
                    Kind::Impl { .. } => {
                        parts.any(|&part| verdict::is_withdrawn(tree, &found, part))
                    }
                    Kind::Type => parts.any(|part| found.contains_key(part)),
                    _ => false,
                }
            };
            let due: Vec<_> = found
                .iter()
                .filter(|(node, _)| !postponed(**node))
                .map(|(node, it)| (*node, it.clone()))
                .collect();
            self.verdicts.extend(due);
        }
    }

    /// Why each item that has a verdict has it.
    pub(crate) fn causes(&self) -> Vec<Cause> {
        let (tree, stub_prefix) = (&self.parsed.tree, self.stub_prefix());
        let mut causes = Vec::new();
        for (id, node) in tree
            .nodes
            .iter()
            .enumerate()
            .filter(|(id, _)| self.live[*id])
        {
            let Some(action) = verdict::action(tree, &self.verdicts, id) else {
                continue;
            };
            let file = tree.file_of(id);
            let (line, column, reason) = match self.verdicts.get(&id) {
                Some(verdict) => (
                    tree.lines(id).start() + verdict.line_offset,
                    verdict.column,
                    verdict.reason.clone(),
                ),
                None => (
                    file.position(node.keyword).0,
                    file.position(node.keyword).1,
                    Reason::marked_function(),
                ),
            };
            let names = match &node.kind {
                Kind::Impl { of_trait, .. } => tree
                    .children(id)
                    .map(|member| member.name.clone())
                    .chain(of_trait.clone())
                    .collect(),
                Kind::Opaque => file
                    .words(node.tokens.clone())
                    .filter(|word| word.starts_with(char::is_uppercase))
                    .map(str::to_owned)
                    .collect(),
                _ => vec![node.name.clone()],
            };
            causes.push(Cause {
                names,
                symbol: format!("{stub_prefix}{id}"),
                breaks_users: action > Action::Stub || file.at(node.visibility.end) == "const",
                is_import: matches!(node.kind, Kind::Import { .. } | Kind::ExternCrate),
                is_marked: node.kind == Kind::Function && node.mark != Mark::None,
                is_published: self.parsed.package.published.is_some(),
                file: file.shown.clone(),
                line,
                column,
                reason,
            });
        }
        causes
    }

    /// Two versions of a crate, or a binary and its library, have one name but not one root.
    fn stub_prefix(&self) -> String {
        format!(
            "hetacc_stub_{:.8}_",
            Digest::of(&self.parsed.tree.files[0].shown)
                .and(&self.source.name)
                .to_string()
        )
    }
}

//! Follows `mod` and `include!` from file to file, as rustc does.

use std::path::{Path, PathBuf};

use nvptx_builder::Error;

use super::{Cfgs, File, Input, Kind, Node, NodeId, Tokens, Tree};

/// Modules and includes nested deeper than this are taken to include themselves.
const MAX_DEPTH: usize = 64;

/// What reading a crate depends on, beside its files.
pub(crate) struct Settings<'a> {
    /// Where relative paths start.
    pub(crate) folder: &'a Path,
    pub(crate) cfgs: Cfgs,
    /// The value of an environment variable when the crate was compiled.
    pub(crate) variable: &'a dyn Fn(&str) -> Option<String>,
    /// How `file!()` shows a path.
    pub(crate) shown: &'a dyn Fn(&Path) -> String,
}

pub(super) struct Loader<'a> {
    pub(super) settings: &'a Settings<'a>,
    pub(super) nodes: Vec<Node>,
    pub(super) markers: Vec<String>,
    /// The macros whose expansion may hold a mark.
    pub(super) marking_macros: Vec<String>,
    /// A file's place is empty while it is being read.
    files: Vec<Option<File>>,
    open_files: Vec<PathBuf>,
}

/// Where items are being read.
#[derive(Clone)]
pub(super) struct Scope<'a> {
    pub(super) file: &'a File,
    pub(super) file_index: usize,
    pub(super) parent: NodeId,
    /// Where the path in a `#[path]` starts.
    folder: PathBuf,
    /// Where `mod name;` looks.
    module_folder: PathBuf,
}

impl Scope<'_> {
    pub(super) fn under(&self, parent: NodeId) -> Self {
        Scope {
            parent,
            ..self.clone()
        }
    }
}

impl Tree {
    pub(crate) fn read(root: &Path, settings: &Settings<'_>) -> Result<Tree, Error> {
        let mut loader = Loader {
            settings,
            nodes: vec![Node::default()],
            markers: vec!["offload".into()],
            marking_macros: Vec::new(),
            files: Vec::new(),
            open_files: Vec::new(),
        };
        loader.module_file(super::ROOT, root, None)?;
        Ok(Tree {
            files: loader.files.into_iter().flatten().collect(),
            nodes: loader.nodes,
            markers: loader.markers,
        })
    }
}

impl Loader<'_> {
    pub(super) fn add(&mut self, scope: &Scope<'_>, node: Node) -> NodeId {
        let id = self.nodes.len();
        self.nodes.push(Node {
            parent: scope.parent,
            file: scope.file_index,
            ..node
        });
        self.nodes[scope.parent].children.push(id);
        id
    }

    /// Reads the items of a module, from its braces or from its file.
    pub(super) fn module(&mut self, scope: &Scope<'_>, module: NodeId) -> Result<(), Error> {
        let Node {
            name,
            attributes,
            body,
            ..
        } = self.nodes[module].clone();
        let is_path = |attribute: &&Tokens| scope.file.at(attribute.start) == "path";
        let path = attributes
            .iter()
            .find(is_path)
            .and_then(|attribute| scope.file.string(attribute.start + 2));
        let (path, folder) = (
            path.map(|path| scope.folder.join(path)),
            scope.module_folder.join(&name),
        );
        let beside = scope.module_folder.join(format!("{name}.rs"));
        match (body, path) {
            (Some(open), path) => {
                let folder = path.unwrap_or(folder);
                let inner = Scope {
                    folder: folder.clone(),
                    module_folder: folder,
                    ..scope.under(module)
                };
                self.module_items(&inner, scope.file.inside(open), None)
            }
            (None, Some(path)) => self.module_file(module, &path, None),
            (None, None) if self.settings.folder.join(&beside).is_file() => {
                self.module_file(module, &beside, Some(folder))
            }
            (None, None) => self.module_file(module, &folder.join("mod.rs"), None),
        }
    }

    fn module_file(
        &mut self,
        module: NodeId,
        path: &Path,
        module_folder: Option<PathBuf>,
    ) -> Result<(), Error> {
        self.in_file(module, path, module_folder, |loader, scope| {
            loader.module_items(scope, 0..scope.file.tokens.len(), Some(scope.file_index))
        })
    }

    fn module_items(
        &mut self,
        scope: &Scope<'_>,
        tokens: Tokens,
        file: Option<usize>,
    ) -> Result<(), Error> {
        let inner = self.settings.cfgs.inner(scope.file, tokens.start);
        self.nodes[scope.parent].kind = Kind::Module {
            file,
            inner: inner.active,
        };
        if inner.disabled {
            Ok(())
        } else {
            self.items(scope, inner.end..tokens.end)
        }
    }

    /// Reads the items of an `include!`. One whose path is not known stays a plain macro call.
    pub(super) fn include(
        &mut self,
        scope: &Scope<'_>,
        call: NodeId,
        open: usize,
    ) -> Result<(), Error> {
        let Some(path) = self.evaluate(scope.file, open + 1) else {
            return Ok(());
        };
        let beside = self
            .open_files
            .last()
            .and_then(|file| file.parent())
            .unwrap_or(Path::new(""));
        self.in_file(call, &beside.join(path), None, |loader, scope| {
            loader.nodes[call].kind = Kind::Include {
                file: scope.file_index,
            };
            loader.items(scope, 0..scope.file.tokens.len())
        })
    }

    fn in_file(
        &mut self,
        parent: NodeId,
        path: &Path,
        module_folder: Option<PathBuf>,
        read: impl FnOnce(&mut Self, &Scope<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        if self.open_files.len() == MAX_DEPTH || self.open_files.iter().any(|open| open == path) {
            return Err(Error::Invalid(format!(
                "{} includes itself",
                path.display()
            )));
        }
        let mut file = File::read(self.settings.folder.join(path), (self.settings.shown)(path))?;
        self.settings.cfgs.hide_other_platforms(&mut file);
        self.survey(&mut file);
        let (file_index, folder) = (
            self.files.len(),
            path.parent().unwrap_or(Path::new("")).to_owned(),
        );
        let module_folder = module_folder.unwrap_or_else(|| folder.clone());
        self.files.push(None);
        self.open_files.push(path.to_owned());
        let result = read(
            self,
            &Scope {
                file: &file,
                file_index,
                parent,
                folder,
                module_folder,
            },
        );
        self.open_files.pop();
        self.files[file_index] = Some(file);
        result
    }

    /// Notes what matters wherever it is written, even in a function's body or in a macro.
    fn survey(&mut self, file: &mut File) {
        for index in 0..file.tokens.len() {
            let argument = || self.evaluate(file, index + 3);
            let input = match file.at(index) {
                "static" => {
                    file.statics.extend(static_type(file, index));
                    continue;
                }
                "offload" if file.at(index + 1) == "as" => {
                    self.markers.extend(file.word(index + 2).map(str::to_owned));
                    continue;
                }
                "caller" => Some(Input::Line),
                "line" if file.at(index + 1) == "!" => Some(Input::Line),
                "env" | "option_env" if file.at(index + 1) == "!" => {
                    argument().map(|name| Input::Variable((self.settings.variable)(&name)))
                }
                "include" | "include_str" | "include_bytes" if file.at(index + 1) == "!" => {
                    argument().map(|path| Input::File(file.path.with_file_name("").join(path)))
                }
                _ => continue,
            };
            file.inputs.extend(input.map(|input| (index, input)));
        }
    }

    /// The value of a string made of literals, `concat!` and `env!`.
    fn evaluate(&self, file: &File, start: usize) -> Option<String> {
        let (name, bang) = file.path_end(start);
        match (name, file.at(bang), file.at(bang + 1)) {
            ("concat", "!", "(") => file
                .arguments(bang + 1)
                .iter()
                .map(|part| self.evaluate(file, part.start))
                .collect(),
            ("env", "!", "(") => (self.settings.variable)(&self.evaluate(file, bang + 2)?),
            _ => file.string(start),
        }
    }
}

/// The type in `static NAME: Type =`, and whether the static is `mut`.
fn static_type(file: &File, keyword: usize) -> Option<(Tokens, bool)> {
    let is_mutable = file.at(keyword + 1) == "mut";
    let name = keyword + 1 + usize::from(is_mutable);
    let colon = name + 1 + usize::from(file.at(name) == "$");
    // `static $name:ident` is a macro's pattern.
    if file.at(colon) != ":"
        || (file.at(name) == "$" && ["ident", "tt"].contains(&file.at(colon + 1)))
    {
        return None;
    }
    let end = file
        .find_in_type(colon + 1, &["=", ";"])
        .filter(|&end| file.at(end) == "=")?;
    let is_pattern = file.at(colon + 1) == "$" && file.at(colon + 3) == ":";
    (!is_pattern && end > colon + 1).then_some((colon + 1..end, is_mutable))
}

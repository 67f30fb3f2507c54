//! A package's `Cargo.toml`, and where the package came from.

use std::fs;
use std::path::{Path, PathBuf};

use nvptx_builder::Error;
use toml::{Table, Value};

use super::layout::file_name;

pub(super) const MANIFEST: &str = "Cargo.toml";

pub(super) struct Manifest {
    pub(super) folder: PathBuf,
    table: Table,
}

impl Manifest {
    pub(super) fn read(folder: &Path) -> Result<Manifest, Error> {
        Ok(Manifest {
            table: read_toml(&folder.join(MANIFEST))?,
            folder: folder.to_owned(),
        })
    }

    pub(super) fn name(&self) -> &str {
        text_at(&self.table, &["package", "name"]).unwrap_or_default()
    }

    pub(super) fn version(&self) -> Result<String, Error> {
        Ok(self.inheritable("version")?.unwrap_or("0.0.0".into()))
    }

    /// That of its library.
    pub(super) fn edition(&self) -> Result<String, Error> {
        match text_at(&self.table, &["lib", "edition"]) {
            Some(edition) => Ok(edition.to_owned()),
            None => Ok(self.inheritable("edition")?.unwrap_or("2015".into())),
        }
    }

    /// A key of `[package]`, which may say `workspace = true`.
    fn inheritable(&self, key: &str) -> Result<Option<String>, Error> {
        if !value_at(&self.table, &["package", key]).is_some_and(Value::is_table) {
            return Ok(text_at(&self.table, &["package", key]).map(str::to_owned));
        }
        let root = text_at(&self.table, &["package", "workspace"]);
        let start = self.folder.join(root.unwrap_or_default());
        for folder in start.ancestors().filter(|folder| is_package(folder)) {
            let table = Manifest::read(folder)?.table;
            if let Some(value) = text_at(&table, &["workspace", "package", key]) {
                return Ok(Some(value.to_owned()));
            }
        }
        let folder = self.folder.display();
        Err(Error::Invalid(format!(
            "no workspace gives {folder} its {key}"
        )))
    }
}

/// The folder of the package that a source file belongs to.
pub(super) fn package_folder(source: &Path) -> Option<&Path> {
    source.ancestors().find(|folder| is_package(folder))
}

fn is_package(folder: &Path) -> bool {
    folder.join(MANIFEST).is_file()
}

/// If cargo has fetched this package, the folder that it unpacked, vendored or checked out.
///
/// That says who wrote a package. It does not say that its files stay the same: they are replaced
/// by `cargo vendor`, and copied and edited for a `[patch]`.
pub(super) fn fetched_folder(package: &Path) -> Option<&Path> {
    let has = |folder: &Path, file: &str| folder.join(file).exists();
    if has(package, ".cargo-checksum.json")
        || has(package, ".cargo-ok") && has(package, "Cargo.toml.orig")
    {
        return Some(package);
    }
    package.ancestors().find(|folder| {
        has(folder, ".cargo-ok") && folder.ancestors().nth(2).map(file_name) == Some("checkouts")
    })
}

pub(super) fn read_toml(file: &Path) -> Result<Table, Error> {
    let text = fs::read_to_string(file).map_err(Error::at(file))?;
    text.parse()
        .map_err(|error| Error::Invalid(format!("{}: {error}", file.display())))
}

pub(super) fn value_at<'a>(table: &'a Table, path: &[&str]) -> Option<&'a Value> {
    let (first, rest) = path.split_first()?;
    (rest.iter()).try_fold(table.get(*first)?, |value, key| value.get(key))
}

fn text_at<'a>(table: &'a Table, path: &[&str]) -> Option<&'a str> {
    value_at(table, path)?.as_str()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edition_of(member: &str) -> String {
        let root = tempfile::tempdir().unwrap();
        let workspace = "[workspace]\npackage = { edition = '2021' }";
        fs::write(root.path().join(MANIFEST), workspace).unwrap();
        let folder = root.path().join("member");
        fs::create_dir(&folder).unwrap();
        fs::write(folder.join(MANIFEST), member).unwrap();
        Manifest::read(&folder).unwrap().edition().unwrap()
    }

    #[test]
    fn the_edition_is_read_in_every_spelling() {
        for (manifest, edition) in [
            ("[package]\nname = 'a'", "2015"),
            ("[package]\n[package.metadata]\nedition = '2024'", "2015"),
            ("package = { edition = '2018' }", "2018"),
            ("\u{feff}[package]\r\n\"edition\" = \"2024\"\r\n", "2024"),
            ("[package]\nedition.workspace = true", "2021"),
            (
                "[package]\nedition = '2024'\n[lib]\nedition = '2018'",
                "2018",
            ),
        ] {
            assert_eq!(edition_of(manifest), edition, "{manifest}");
        }
    }
}

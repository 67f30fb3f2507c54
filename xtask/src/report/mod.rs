//! Makes the tables and the chart of `docs/performance.md` from the benchmark's JSON.

mod chart;
mod lines;
mod tables;

use crate::Result;
use crate::workspace::{Workspace, at, elements};
use serde_json::Value;
use std::fs;
use std::path::Path;

const START: &str = "<!-- `cargo xtask report` writes from here -->\n";
const END: &str = "<!-- to here -->\n";

/// The other tools: each one's name, its JSON, and the source of its loops in `benches/`.
const PEERS: [(&str, &str, &str); 3] = [
    ("GCC OpenACC", "openacc.json", "openacc/loops.c"),
    ("CuPy", "cupy.json", "cupy/loops.py"),
    ("CubeCL", "cubecl.json", "cubecl/src/kernels.rs"),
];

/// One column of the table, and one colour of the chart.
struct Tool {
    name: &'static str,
    /// For each of the loops.
    seconds: Vec<Option<f64>>,
    lines: Vec<String>,
}

struct Run {
    json: Value,
    /// The loops that every tool is measured on.
    loops: Vec<String>,
    /// hetacc, plain CUDA, tuned CUDA and then the peers.
    tools: Vec<Tool>,
}

/// `folder` holds what `run.sh` left there.
pub(crate) fn write(workspace: &Workspace, folder: &Path) -> Result {
    let run = Run::read(folder, &workspace.root.join("benches"))?;
    let [page, picture] = ["md", "svg"].map(|ending| {
        workspace
            .root
            .join("docs/performance")
            .with_extension(ending)
    });
    let text = fs::read_to_string(&page).map_err(at(&page))?;
    fs::write(&page, replace_section(&text, &tables::markdown(&run)))?;
    fs::write(&picture, chart::svg(&run))?;
    println!("Wrote {} and {}.", page.display(), picture.display());
    Ok(())
}

/// A page without the marks gets the section at its end.
fn replace_section(page: &str, section: &str) -> String {
    let (before, rest) = page.split_once(START).unwrap_or((page, ""));
    let after = rest.split_once(END).map_or(rest, |(_, after)| after);
    format!("{}\n\n{START}\n{section}\n{END}{after}", before.trim_end())
}

fn read_json(path: &Path) -> Result<Value> {
    Ok(serde_json::from_slice(&fs::read(path).map_err(at(path))?)?)
}

impl Run {
    fn read(folder: &Path, benches: &Path) -> Result<Run> {
        let json = read_json(&folder.join("bench.json"))?;
        if json["version"] != 2 {
            return Err("bench.json is from another version of the benchmark".into());
        }
        let name = |case: &Value| Some(case["name"].as_str()?.strip_suffix("/f32")?.to_owned());
        let (loops, cases): (Vec<_>, Vec<_>) = elements(&json["cases"])
            .filter_map(|case| Some((name(case)?, case)))
            .unzip();
        let column = |kinds: &[&str]| {
            cases
                .iter()
                .map(|case| seconds(fastest(case, kinds)?))
                .collect()
        };
        let lines = |source: &str| lines::code(&benches.join(source));
        let mut tools = vec![
            Tool {
                name: "hetacc",
                seconds: column(&["hetacc"]),
                lines: lines("compare/loops.rs")?,
            },
            Tool {
                name: "Plain CUDA",
                seconds: column(&["plain"]),
                lines: lines("cuda/plain/loops.cu")?,
            },
            Tool {
                name: "Tuned CUDA",
                seconds: column(&["tuned", "library"]),
                lines: lines::of_tuned(&benches.join("cuda"), &loops)?,
            },
        ];
        for (name, file, source) in PEERS {
            if folder.join(file).exists() {
                let peer = read_json(&folder.join(file))?;
                let time =
                    |(key, case): (&String, &&Value)| match peer.get(key).zip(case.get("size")) {
                        Some((theirs, size)) if theirs["size"] != *size => {
                            Err(format!("{name} ran {key} at another size"))
                        }
                        _ => Ok(seconds(&peer[key])),
                    };
                let seconds = loops
                    .iter()
                    .zip(&cases)
                    .map(time)
                    .collect::<std::result::Result<_, _>>()?;
                tools.push(Tool {
                    name,
                    seconds,
                    lines: lines(source)?,
                });
            }
        }
        Ok(Run { json, loops, tools })
    }

    /// Null where the run has none of that name.
    fn case(&self, name: &str) -> &Value {
        let mut cases = elements(&self.json["cases"]);
        cases
            .find(|case| case["name"] == name)
            .unwrap_or(&Value::Null)
    }
}

const BASELINES: &[&str] = &["plain", "tuned", "library", "ceiling", "host"];

/// A case's fastest side of these kinds.
fn fastest<'a>(case: &'a Value, kinds: &[&str]) -> Option<&'a Value> {
    let sides = elements(&case["baselines"]).chain([&case["hetacc"]]);
    let sides = sides.filter(|side| kinds.iter().any(|kind| side["kind"] == *kind));
    let timed = sides.filter_map(|side| Some((seconds(side)?, side)));
    timed
        .min_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, side)| side)
}

fn seconds(side: &Value) -> Option<f64> {
    side["median_seconds"].as_f64()
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn read(peer_size: &str) -> Result<Run> {
        let side = |kind: &str, seconds: f64| json!({ "kind": kind, "label": kind, "median_seconds": seconds });
        let case = json!({
            "name": "add/f32", "size": "9 f32", "speed": 0.5, "target_met": false,
            "hetacc": side("hetacc", 2e-3),
            "baselines": [side("plain", 4e-3), side("tuned", 3e-3), side("library", 1e-3)],
        });
        let folder = tempfile::tempdir()?;
        let write = |name, json: Value| fs::write(folder.path().join(name), json.to_string());
        write("bench.json", json!({ "version": 2, "cases": [case] }))?;
        write(
            "cupy.json",
            json!({ "add": { "size": peer_size, "median_seconds": 5e-3 } }),
        )?;
        Run::read(
            folder.path(),
            &Path::new(env!("CARGO_MANIFEST_DIR")).join("../benches"),
        )
    }

    #[test]
    fn the_faster_of_tuned_and_library_counts() {
        let text = tables::markdown(&read("9 f32").unwrap());
        let row = "| add | 9 f32 | 2.000 | 4.000 | 1.000 (library) | 5.000 | **0.50** |";
        assert!(text.contains(row), "{text}");
    }

    #[test]
    fn a_peer_at_another_size_is_refused() {
        assert!(read("8 f32").is_err());
    }

    #[test]
    fn a_section_replaces_the_last_one() {
        let page = replace_section("top\n", "old\n") + "bottom\n";
        assert_eq!(replace_section(&page, "new\n"), page.replace("old", "new"));
    }
}

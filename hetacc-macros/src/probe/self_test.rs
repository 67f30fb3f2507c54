//! Probes a small crate whose facts are known.
//!
//! The facts come from the text of rustc's MIR dumps, which is no interface. If that changed, a write
//! could be taken for a read without any error. So no other facts are used unless these are right.

use crate::facts::shape::is_array;
use crate::facts::{Fact, Facts, namesakes};
use hetacc_cargo::HostBuild;
use std::fs;
use std::path::Path;

const SOURCE: &str = "
use std::rc::Rc;
use hetacc_probe::{ask, questions::*, value};

struct HetaccProbe_test_read;
struct HetaccProbe_test_written;
struct HetaccProbe_test_wrapper;
struct HetaccProbe_test_value;
struct HetaccProbe_test_moved;
struct HetaccProbe_test_lent;
struct HetaccProbe_test_behind;
struct HetaccProbe_test_derefed;

trait Size { fn is_empty(self) where Self: Sized {} }
impl Size for &&Vec<u8> {}

macro_rules! place {
    ($name:ident, $place:ident) => {
        **ask::<$name, _>(&$place).pointee().derefs().site()
    };
}

fn sample(read: &[f32], written: &mut Vec<u8>, wrapper: Rc<u8>, bytes: &Vec<u8>) {
    let _ = || {
        place!(HetaccProbe_test_written, written)[0] = place!(HetaccProbe_test_read, read)[0] as u8;
        let _ = &place!(HetaccProbe_test_wrapper, wrapper);
        let _ = (value::<HetaccProbe_test_value, _>(0usize), (&bytes).is_empty(), wrapper.count_ones());
    };
    let _ = |owned: Vec<u8>, mut part: &[u8], pair: Rc<(u8, u8)>| {
        drop(place!(HetaccProbe_test_moved, owned));
        std::mem::take(&mut place!(HetaccProbe_test_lent, part));
        ask::<HetaccProbe_test_behind, _>(&raw const pair.0);
        place!(HetaccProbe_test_derefed, pair).1.count_ones()
    };
}";

pub(super) fn run(host: &HostBuild, support: &Path, folder: &Path) -> Result<(), String> {
    let in_folder = |error| format!("{}: {error}", folder.display());
    let root = folder.join("self_test.rs");
    (fs::create_dir_all(folder).and_then(|()| fs::write(&root, SOURCE))).map_err(in_folder)?;
    let mut check = host.check_command_without_crate(folder);
    check.args(["--crate-type=lib", "--edition=2024"]).arg(root);
    let (errors, mut facts) =
        super::dump(check, support, [].into_iter(), folder).map_err(in_folder)?;
    if let Some(error) = errors.first().filter(|_| facts.is_empty()) {
        return Err(format!(
            "rustc refused to dump a crate's MIR: {}",
            error.message
        ));
    }
    match are_right(&facts.remove("test").unwrap_or_default()) {
        true => Ok(()),
        false => Err(String::from(
            "rustc's dump of MIR has a form that hetacc cannot read",
        )),
    }
}

fn are_right(facts: &Facts) -> bool {
    let holds = |subject: &str, test: fn(&Fact) -> bool| facts.get(subject).is_some_and(test);
    holds("read", |fact| {
        is_array(&fact.ty) && !fact.is_mutated && !fact.derefs
    }) && holds("written", |fact| is_array(&fact.ty) && fact.is_mutated)
        && holds("wrapper", |fact| fact.derefs)
        && holds("value", |fact| fact.ty == "usize")
        && holds("moved", |fact| {
            fact.is_moved && !fact.is_behind_deref && !fact.is_derefed
        })
        && holds("lent", |fact| fact.is_changed_whole && !fact.is_moved)
        && holds("written", |fact| !fact.is_changed_whole)
        && holds("behind", |fact| fact.is_behind_deref)
        && holds("derefed", |fact| fact.is_derefed)
        && namesakes::exist(facts)
        && namesakes::has_deref(facts)
}

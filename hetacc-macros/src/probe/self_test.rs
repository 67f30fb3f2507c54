//! Probes a small crate whose facts are known.
//!
//! The facts come from the text of rustc's MIR dumps, which is no interface. If that changed, a write
//! could be taken for a read without any error. So no other facts are used unless these are right.

use super::facts::{Fact, Facts};
use super::namesakes;
use crate::model::shape::{Core, Shape};
use hetacc_mirror::HostBuild;
use std::fs;
use std::path::Path;

const SOURCE: &str = "
use std::rc::Rc;
use hetacc_probe::{ask, questions::*, value};

struct HetaccProbe_test_read;
struct HetaccProbe_test_written;
struct HetaccProbe_test_pointers;
struct HetaccProbe_test_wrapper;
struct HetaccProbe_test_value;

trait Walk { fn iter(self) where Self: Sized {} }
impl Walk for &Vec<u8> {}

macro_rules! place {
    ($name:ident, $place:ident) => {
        **ask::<$name, _>(&$place).pointee().element().crosses().copies().shares().derefs().site()
    };
}

fn sample(read: &[f32], written: &mut Vec<u8>, pointers: &[&u8], wrapper: Rc<u8>, bytes: &Vec<u8>) {
    let _ = || {
        place!(HetaccProbe_test_written, written)[0] = place!(HetaccProbe_test_read, read)[0] as u8;
        let _ = (&place!(HetaccProbe_test_pointers, pointers), &place!(HetaccProbe_test_wrapper, wrapper));
        let _ = (value::<HetaccProbe_test_value, _>(0usize), bytes.iter(), wrapper.count_ones());
    };
}";

pub(super) fn run(host: &HostBuild, support: &Path, folder: &Path) -> Result<(), String> {
    let in_folder = |error| format!("{}: {error}", folder.display());
    let root = folder.join("self_test.rs");
    (fs::create_dir_all(folder).and_then(|()| fs::write(&root, SOURCE))).map_err(in_folder)?;
    let mut check = host.check_command_without_crate(folder);
    check.args(["--crate-type=lib", "--edition=2024"]).arg(root);
    let (output, mut facts) =
        super::dump(check, support, [].into_iter(), folder).map_err(in_folder)?;
    if !output.status.success() {
        let errors = hetacc_mirror::Diagnostic::errors(&String::from_utf8_lossy(&output.stderr));
        return Err(format!(
            "rustc refused to dump a crate's MIR: {}",
            errors[0].message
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
        is_array(fact) && !fact.is_mutated && fact.crosses && fact.shares
    }) && holds("written", |fact| {
        is_array(fact) && fact.is_mutated && !fact.derefs
    }) && holds("pointers", |fact| fact.copies && !fact.crosses)
        && holds("wrapper", |fact| {
            fact.derefs && !fact.shares && !fact.copies
        })
        && holds("value", |fact| fact.ty == "usize")
        && namesakes::of(facts, "iter") == Some("Walk")
        && namesakes::has_deref(facts)
}

fn is_array(fact: &Fact) -> bool {
    Shape::of(&fact.ty).is_some_and(|shape| matches!(shape.core, Core::Elements(..)))
}

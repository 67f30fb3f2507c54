//! Leaving out what only the host has must not change what the rest means.

use crate::project::{Project, assert_refused, assert_stores, main_of};

#[test]
fn host_only_parts_leave_the_rest_of_a_type_usable() {
    let main = r#"
use std::{collections::HashMap, fs::File, ops::Add};
#[derive(Clone, Debug, serde::Serialize, hetacc::Answer)]
#[serde(rename = "s")]
#[answer]
struct Solver<'a, K> { #[serde(skip)] log: &'a File, seen: HashMap<K, u32>, n: u32 }
impl<K> Solver<'_, K> {
    fn save(&self, to: File) { println!("{}", self.n) }
    fn twice(&self) -> u32 { self.n * 2 }
    fn known(&self) -> u32 { self.seen.len() as u32 }
}
#[derive(Clone, Copy, PartialEq, Default, hetacc::Answer)]
struct Meters(u32);
impl Add for Meters { type Output = Self; fn add(self, other: Self) -> Self { Meters(self.0 + other.0) } }
impl std::io::Write for Meters { fn flush(&mut self) -> std::io::Result<()> { Ok(()) } }
#[hetacc::offload] fn plain() { let save = (Meters(1) + Meters::default()).0; save + Meters::answer() }
#[hetacc::offload] fn field() { unsafe { (*(out as *const Solver<u8>)).twice() } }
#[hetacc::offload] fn host_field() { unsafe { (*(out as *const Solver<u8>)).known() } }
"#;
    let [plain, field, host_field] = Project::new(main).outcomes(["plain", "field", "host_field"]);
    assert_stores(&plain, 4243);
    assert!(main_of(&field).ptx.contains("ld.global"));
    assert_refused(&host_field, 10, "HashMap");
}

#[test]
fn a_failed_item_does_not_give_way_to_a_namesake() {
    let main = r#"
mod fallback { pub fn size() -> u32 { 1 } pub const LIMIT: u32 = 2; pub fn id() -> u32 { 3 } }
use fallback::*;
use std::process::id;
const LIMIT: u32 = size_of::<std::fs::File>() as u32;
fn size() -> impl Into<u32> { println!(); 4u32 }
trait Named { fn code(&self, _: Option<u8>) -> u32 { 5 } }
struct Thing;
impl Named for Thing {}
impl Thing { fn code(&self, _: Option<std::fs::File>) -> u32 { 6 } }
#[hetacc::offload] fn function() { size().into() }
#[hetacc::offload] fn pattern() { match x { LIMIT => 1, _ => 0 } }
#[hetacc::offload] fn import() { id() }
#[hetacc::offload] fn method() { Thing.code(None) }
#[hetacc::offload] fn unharmed() { fallback::size() + 98 }
"#;
    let [function, pattern, import, method, unharmed] =
        Project::new(main).outcomes(["function", "pattern", "import", "method", "unharmed"]);
    assert_refused(&function, 11, "`println!` needs an operating system");
    assert_refused(&pattern, 12, "operating system");
    assert_refused(&import, 13, "operating system");
    assert_refused(&method, 14, "operating system");
    assert_stores(&unharmed, 99);
}

#[test]
fn a_trait_survives_a_method_that_only_the_host_has() {
    let main = "
trait Shape { fn area(&self) -> u32 { 0 } fn save(&self, to: &std::path::Path); }
struct Square;
impl Shape for Square { fn area(&self) -> u32 { 49 } fn save(&self, _: &std::path::Path) {} }
#[hetacc::offload] fn measured() { let save = Square.area(); save }";
    assert_stores(&Project::new(main).outcomes(["measured"])[0], 49);
}

#[test]
fn statics_that_can_change_are_refused() {
    let main = "use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
static mut TOTAL: u32 = 1;
static COUNT: AtomicU32 = AtomicU32::new(2);
static NAMES: &[&str] = &[\"three\"];
thread_local! { static SEED: u32 = 4; }
fn inner() -> u32 { static CALLS: AtomicU32 = AtomicU32::new(5); CALLS.load(Relaxed) }
macro_rules! counter { ($name:ident) => { static $name: AtomicU32 = AtomicU32::new(6); } }
counter!(MADE);
#[hetacc::offload] fn mutable() { unsafe { TOTAL } }
#[hetacc::offload] fn atomic() { COUNT.load(Relaxed) }
#[hetacc::offload] fn local() { SEED.with(|seed| *seed) }
#[hetacc::offload] fn hidden() { inner() }
#[hetacc::offload] fn made() { MADE.load(Relaxed) }
#[hetacc::offload] fn constant() { NAMES[0].len() as u32 }
";
    let [mutable, atomic, local, hidden, made, constant] =
        Project::new(main).outcomes(["mutable", "atomic", "local", "hidden", "made", "constant"]);
    assert_refused(&mutable, 9, "mutable static");
    assert_refused(&atomic, 10, "mutable static");
    assert_refused(&local, 11, "thread-local");
    assert_refused(&hidden, 6, "mutable static");
    assert_refused(&made, 13, "mutable static");
    assert_stores(&constant, 5);
}

#[test]
fn cfgs_and_checks_are_the_hosts() {
    let main = r#"
#[cfg(any(unix, windows))] fn platform() -> u32 { 100 }
#[cfg(not(any(unix, windows)))] fn platform() -> u32 { 0 }
#[hetacc::offload] fn seen() { platform() + 20 * cfg!(all(any(unix, windows), not(target_os = "cuda"))) as u32 + cfg!(debug_assertions) as u32 }
#[hetacc::offload] fn overflow() { x + 1 }
"#;
    let [seen, overflow] = Project::new(main).outcomes(["seen", "overflow"]);
    assert_stores(&seen, 121);
    assert!(main_of(&overflow).symbols.contains("PLACE"));
    let [seen, overflow] = Project::new(main)
        .argument("-O")
        .outcomes(["seen", "overflow"]);
    assert_stores(&seen, 120);
    assert!(!main_of(&overflow).symbols.contains("PLACE"));
}

//! The toolchain's LLVM links and compiles modules, and a mistake is an error.

use hetacc_llvm::{Context, Machine};
use nvptx_builder::Compiler;

fn context() -> Context {
    Context::new(Compiler::of_environment().unwrap().sysroot()).unwrap()
}

const CALLER: &[u8] = b"declare i32 @next(i32)
    define ptx_kernel void @entry(ptr %to) {
        %value = call i32 @next(i32 41)
        store i32 %value, ptr %to
        ret void
    }";
const CALLEE: &[u8] = b"@count = global i32 0
    define i32 @next(i32 %x) noinline \"target-cpu\"=\"x86-64\" {
        %sum = add i32 %x, 1
        ret i32 %sum
    }";

#[test]
fn linked_modules_become_ptx() {
    let context = context();
    let mut module = context.parse(CALLER).unwrap();
    assert_eq!(module.declarations(), ["next"]);
    module.link(context.parse(CALLEE).unwrap()).unwrap();
    assert_eq!(module.mutable_variables(), ["count"]);
    module.keep_only(|name| name == "entry").unwrap();
    module.force_inlining();
    let gpu = Machine::gpu(&context).unwrap();
    module.retarget(&gpu);
    module.optimise(&gpu, "default<O1>").unwrap();
    assert_eq!(module.definitions(), ["entry"]);
    assert!(module.mutable_variables().is_empty());
    let ptx = module.into_assembly(&gpu).unwrap();
    assert!(ptx.contains(".entry entry") && ptx.contains("42;"), "{ptx}");
}

#[test]
fn each_mistake_is_an_error() {
    let context = context();
    let said = |source: &[u8]| context.parse(source).err().unwrap().0;
    assert!(said(b"define nonsense").contains("expected type"));
    let early_use = b"define i32 @f() { %a = add i32 %b, 1  %b = add i32 1, 1  ret i32 %a }";
    assert!(said(early_use).contains("dominate"));
    let mut module = context.parse(CALLEE).unwrap();
    assert!(
        module
            .link(module.clone())
            .unwrap_err()
            .0
            .contains("multiply defined")
    );
    assert!(module.link_needed(b"no bitcode", |_| None).is_err());
    assert!(
        module
            .run_passes("no-such-pass")
            .unwrap_err()
            .0
            .contains("no-such-pass")
    );
    let missing = Context::new("nowhere".as_ref()).err().unwrap();
    assert!(missing.0.contains("has no shared LLVM"));
}

//! From Rust source to single kernels, which `ptxas` checks where it can be found.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use nvptx_builder::ptx::{Defect, Kernel, Module, Roles};
use nvptx_builder::{Builder, Cache, Compiler, Crate, Error};

const ROLES: Roles<'_> = Roles {
    stack_check: None,
    remainder_f32: "exact_f32",
    remainder_f64: "exact_f64",
    formatter: Some("format"),
    context: "context",
};

const PRELUDE: &str = r#"#![no_std]
#![feature(abi_ptx, asm_experimental_arch)]
use core::fmt::Write;
struct Sink;
#[unsafe(no_mangle)] static mut LENGTH: usize = 0;
impl Write for Sink {
    fn write_str(&mut self, text: &str) -> core::fmt::Result { unsafe { LENGTH += text.len() }; Ok(()) }
}
#[unsafe(no_mangle)] #[inline(never)] fn format(info: &core::panic::PanicInfo) { let _ = write!(Sink, "{}", info.message()); }
#[panic_handler] fn panic(info: &core::panic::PanicInfo) -> ! {
    format(info);
    unsafe { core::arch::asm!("exit;", options(noreturn)) }
}
#[unsafe(no_mangle)] fn exact_f32(x: f32, y: f32) -> f32 { x - y }
#[unsafe(no_mangle)] fn exact_f64(x: f64, y: f64) -> f64 { x - y }
macro_rules! entry {
    ($name:ident $parameters:tt $body:block) => { #[unsafe(no_mangle)] extern "ptx-kernel" fn $name $parameters { unsafe { $body } } }
}
"#;

fn compiler() -> Compiler {
    Compiler::new(Path::new("rustc"), Cache::shared()).unwrap()
}

fn builder() -> Builder {
    let rust_src = env::var_os("HETACC_RUST_SRC").map(PathBuf::from);
    Builder::new(compiler(), rust_src.as_deref()).unwrap_or_else(|error| panic!("{error}"))
}

fn compile(source: &str, flags: &[&str]) -> Result<Module, Error> {
    let work = tempfile::tempdir().unwrap();
    fs::write(work.path().join("k.rs"), format!("{PRELUDE}{source}")).unwrap();
    let mut source = Crate::new("k", Path::new("k.rs"));
    source.flags.extend(flags.iter().map(|&flag| flag.into()));
    // Without `link`, rustc skips the optimisation that joins the crates.
    let flags = [
        "--crate-type=staticlib",
        "-Clto=fat",
        "-Ccodegen-units=1",
        "--emit=asm=module.ptx,link=module.a",
    ];
    builder().run(&source, work.path(), &flags)?;
    Module::parse(&fs::read_to_string(work.path().join("module.ptx")).unwrap())
}

fn module(source: &str) -> Module {
    compile(source, &[]).unwrap_or_else(|error| panic!("{error}"))
}

/// Extracts an entry, and assembles it with `HETACC_PTXAS` or the `ptxas` on the `PATH`.
#[track_caller]
fn kernel(module: &Module, entry: &str) -> Kernel {
    let kernel = module
        .extract(entry, &ROLES)
        .unwrap_or_else(|defect| panic!("{entry}: {defect}"));
    let work = tempfile::tempdir().unwrap();
    fs::write(work.path().join("k.ptx"), &kernel.ptx).unwrap();
    let named = env::var_os("HETACC_PTXAS");
    let mut ptxas = Command::new(named.clone().unwrap_or("ptxas".into()));
    match ptxas
        .args(["-O0", "-arch=sm_75", "k.ptx"])
        .current_dir(work.path())
        .output()
    {
        Ok(output) => assert!(
            output.status.success(),
            "{}\n{}",
            String::from_utf8_lossy(&output.stderr),
            kernel.ptx
        ),
        Err(error) if named.is_some() => panic!("HETACC_PTXAS: {error}"),
        Err(_) => eprintln!("skipped: no ptxas to check `{entry}` with"),
    }
    kernel
}

#[test]
fn a_kernel_has_only_what_it_reaches() {
    let source = r#"
core::arch::global_asm!(".shared .align 16 .b8 tile[256]; .shared .b32 spare;");
#[inline(never)] fn look_up(i: u8) -> u64 { [3, 1, 4, 1][i as usize % 4] }
entry!(wanted(flag: u8, out: *mut u64, triple: [u32; 3]) {
    core::arch::asm!("{{ st.shared.u32 [tile], {}; }}", in(reg32) triple[1]);
    for i in 0..flag { out.add(i.into()).write_volatile(look_up(i)) }
});"#;
    let other = "entry!(another(out: *mut u8, i: usize) { *out = b\"abc\"[i] });";
    let alone = kernel(&module(source), "wanted");
    assert!(alone.ptx.contains(".entry kernel(") && alone.ptx.contains("tile[256]"));
    assert!(!alone.ptx.contains("spare") && !alone.symbols.contains("LENGTH"));
    assert_eq!((alone.parameter_bytes, alone.stack_bytes), (28, 0));
    let batch = module(&format!("{other}{source}"));
    assert_eq!(kernel(&batch, "wanted").ptx, alone.ptx);
    assert_eq!(
        batch.extract("look_up", &ROLES).unwrap_err(),
        Defect::NoEntry
    );
}

#[test]
fn debug_information_is_left_out() {
    let source = "entry!(halve(x: *mut f32) { *x %= 0.5 * *x.add(1) });";
    let module = compile(source, &["-Cdebuginfo=1"]).unwrap();
    let ptx = kernel(&module, "halve").ptx;
    assert!(ptx.contains("exact_f32"), "{ptx}");
    assert!(!ptx.contains("debug") && !ptx.contains(".loc\t"), "{ptx}");
}

#[test]
fn formatting_stays_only_where_a_message_has_arguments() {
    let module = module(
        r#"entry!(plain(x: u32) { assert!(x > 0) });
           entry!(formatted(x: f64) { assert!(x > 0.0, "{x:?}") });
           entry!(sliced(text: *const &str, at: usize, out: *mut usize) { *out = (&*text)[at..].len() });"#,
    );
    let plain = kernel(&module, "plain");
    let formatted = kernel(&module, "formatted");
    assert!(
        plain.symbols.contains("format")
            && !plain.symbols.contains("LENGTH")
            && plain.stack_bytes == 0
    );
    assert!(formatted.symbols.contains("LENGTH"));
    assert!(
        (2048..32768).contains(&formatted.stack_bytes),
        "{}",
        formatted.stack_bytes
    );
    assert!(kernel(&module, "sliced").stack_bytes > 0);
}

#[test]
fn undefined_symbols_and_recursion_are_defects() {
    let module = module(
        r#"unsafe extern "C" { fn absent(); static ELSEWHERE: u32; }
           #[inline(never)] fn even(n: u32) -> u32 { if n == 0 { 1 } else { odd(n - 1) * 3 + odd(n / 2) } }
           #[inline(never)] fn odd(n: u32) -> u32 { if n == 0 { 0 } else { even(n - 1) * 5 + even(n / 3) } }
           entry!(undefined(out: *mut u32) { absent(); *out = ELSEWHERE });
           entry!(recursive(out: *mut u32) { *out = even(*out) });"#,
    );
    let undefined = Defect::Undefined(vec!["absent".into(), "ELSEWHERE".into()]);
    assert_eq!(module.extract("undefined", &ROLES).unwrap_err(), undefined);
    assert!(
        module
            .extract("recursive", &ROLES)
            .unwrap_err()
            .to_string()
            .contains("`k::even` is recursive")
    );
}

#[test]
fn every_form_of_float_remainder_becomes_a_call() {
    // Each with the divisor that the call must get, where that is a constant.
    let forms = [
        ("x % y", None),
        ("7.0 % y", None),
        ("-x % -y", None),
        ("-(x % y.abs())", None),
        ("x % (y + y)", None),
        ("x % 1.0", Some(1.0)),
        ("-(-x % -1.0)", Some(1.0)),
        ("y - x * y % 2.0", Some(2.0)),
        ("x % -2.0", Some(2.0)),
        ("x % 0.5", Some(0.5)),
        ("x % 3.0", Some(3.0)),
        ("x % 0.0", Some(0.0)),
    ];
    let entries = |float: &str| -> String {
        let entry = |(i, (form, _))| {
            format!(
                "entry!({float}_{i}(x: {float}, y: {float}, out: *mut {float}) {{ *out = {form} }});"
            )
        };
        forms.into_iter().enumerate().map(entry).collect()
    };
    let module = module(&(entries("f32") + &entries("f64")));
    for float in ["f32", "f64"] {
        for (i, (form, divisor)) in forms.into_iter().enumerate() {
            let ptx = kernel(&module, &format!("{float}_{i}")).ptx;
            assert_eq!(
                ptx.matches(&format!("(remainder), exact_{float},")).count(),
                1,
                "{form}\n{ptx}"
            );
            assert!(
                !ptx.contains("fma.") && !ptx.contains("selp."),
                "{form}\n{ptx}"
            );
            let passed = ptx
                .split("[divisor], ")
                .nth(1)
                .unwrap()
                .split(';')
                .next()
                .unwrap();
            let constant = match passed.split_at(2) {
                ("0f", bits) => Some(f32::from_bits(u32::from_str_radix(bits, 16).unwrap()).into()),
                ("0d", bits) => Some(f64::from_bits(u64::from_str_radix(bits, 16).unwrap())),
                _ => None,
            };
            assert_eq!(constant.map(f64::abs), divisor, "{form}\n{ptx}");
        }
    }
}

#[test]
fn a_truncation_of_unknown_origin_fails_unless_it_is_inline_assembly() {
    let text = |before: &str, after: &str| {
        format!(
            ".version 7.0\n.visible .entry k()\n{{\n{before}\tcvt.rzi.f32.f32 %r2, %r1;\n{after}\tmul.rn.f32 %r3, %r2, %r1;\n}}\n"
        )
    };
    let bare = Module::parse(&text("", "")).unwrap();
    assert_eq!(
        bare.extract("k", &ROLES).unwrap_err(),
        Defect::InexactRemainder("k".into())
    );
    let marked = Module::parse(&text("\t// begin inline asm\n", "\t// end inline asm\n")).unwrap();
    assert!(
        marked
            .extract("k", &ROLES)
            .unwrap()
            .ptx
            .contains("mul.rn.f32")
    );
    assert!(Module::parse(&text("{", "")).is_err());
}

#[test]
fn errors_have_their_code_and_place() {
    let Err(Error::Rejected { errors, .. }) = compile("const X: u8 = true;", &[]) else {
        panic!("it compiled")
    };
    assert_eq!((errors.len(), errors[0].code()), (1, Some("E0308")));
    assert_eq!(
        (
            errors[0].spans[0].line_start,
            errors[0].spans[0].column_start
        ),
        (PRELUDE.lines().count() + 1, 15)
    );
}

#[test]
fn a_library_is_rebuilt_when_any_of_its_files_changes() {
    let folder = tempfile::tempdir().unwrap();
    let builder = builder();
    let root = folder.path().join("lib.rs");
    fs::write(&root, "#![no_std] pub mod part;").unwrap();
    let with_part = |text: &str| {
        fs::write(folder.path().join("part.rs"), text).unwrap();
        builder.library(&Crate::new("parts", &root)).unwrap().path
    };
    let first = with_part("pub fn one() {}");
    assert_ne!(with_part("pub fn two() {}"), first);
    assert_eq!(with_part("pub fn one() {}"), first);
}

#[test]
fn a_missing_or_foreign_rust_src_names_the_fix() {
    if compiler()
        .sysroot()
        .join("lib/rustlib")
        .join(nvptx_builder::TARGET)
        .exists()
    {
        return eprintln!("skipped: the target is installed");
    }
    let folder = tempfile::tempdir().unwrap();
    let compiler = Compiler::new(
        Path::new("rustc"),
        Cache::new(&folder.path().join("cache"), 1 << 30),
    )
    .unwrap();
    let Err(Error::Missing { path, .. }) = Builder::new(compiler.clone(), Some(folder.path()))
    else {
        panic!("it was found")
    };
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, "#![stable(feature = \"old\", since = \"1.60.0\")]").unwrap();
    let message = Builder::new(compiler, Some(folder.path()))
        .unwrap_err()
        .to_string();
    assert!(
        message.contains("Rust 1.60") && message.contains("rustup component add rust-src"),
        "{message}"
    );
}

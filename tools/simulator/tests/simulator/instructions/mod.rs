//! Each instruction gives the results that a real GPU gave.
//!
//! `recorded.txt` has a digest of those for each form. On a machine with a GPU,
//! `cargo test -p hetacc-simulator -- --ignored --nocapture` compares every result, and prints that file.

mod forms;

use cudarc::driver::{CudaContext, LaunchConfig, PushKernelArg};
use cudarc::nvrtc::Ptx;
use hetacc_simulator::Shape;

use crate::rig::{Rig, module};
use forms::{CASES, Form, forms};

const RECORDED: &str = include_str!("recorded.txt");
const THREADS: u32 = 256;
const BLOCKS: u32 = CASES as u32 / THREADS;
/// A case's four operands. Its result replaces the first.
const WORDS: usize = 8;

fn kernel(form: &Form) -> String {
    let mut body = String::from(
        ".reg .b64 slot; .reg .b32 cell; mad.wide.u32 slot, number, 32, data;
         mov.u32 cell, cells; mad.lo.u32 cell, thread, 8, cell;",
    );
    for name in ["a", "b", "c", "d", "e"] {
        body += &format!(
            ".reg .pred {name}1; .reg .b16 {name}16; .reg .b32 {name}32; .reg .b64 {name}64;\n"
        );
    }
    for (name, offset) in [("a", 0), ("b", 8), ("c", 16), ("e", 24)] {
        body += &format!(
            "ld.global.b64 {name}64, [slot+{offset}]; cvt.u32.u64 {name}32, {name}64;
             cvt.u16.u64 {name}16, {name}64; setp.lt.s16 {name}1, {name}16, 0;\n"
        );
    }
    body += "st.shared.b64 [cell], a64;\n";
    body += &form.code;
    let is_written = |register: &str| form.code.contains(&format!(" {register}"));
    body += match ["d64", "d32", "d16"].map(is_written) {
        [true, ..] => "",
        [_, true, _] => "cvt.u64.u32 d64, d32;",
        [.., true] => "cvt.u64.u16 d64, d16;",
        _ => "selp.b64 d64, 1, 0, d1;",
    };
    let cells = format!(".shared .align 8 .b8 cells[{}];", 8 * THREADS);
    module(&cells, &(body + "st.global.b64 [slot], d64;"))
}

/// `run` takes a kernel and its array.
fn results(form: &Form, run: impl FnOnce(&str, &[u32]) -> Vec<u32>) -> Vec<u64> {
    let operands = (0..CASES).flat_map(|case| form.operands.of_case(case));
    let words = Vec::from_iter(operands.flat_map(|bits| [bits as u32, (bits >> 32) as u32]));
    let result = |case: &[u32]| {
        let bits = u64::from(case[0]) | u64::from(case[1]) << 32;
        let is_nan = form.result.is_some_and(|floats| floats.is_nan(bits));
        if is_nan { u64::MAX } else { bits }
    };
    run(&kernel(form), &words)
        .chunks(WORDS)
        .map(result)
        .collect()
}

fn simulated(form: &Form) -> Vec<u64> {
    results(form, |ptx, words| {
        let ran = Rig::new(0).run(ptx, Shape::new(BLOCKS, THREADS), words);
        ran.unwrap_or_else(|fault| panic!("{fault}"))
    })
}

fn record(form: &Form, results: &[u64]) -> String {
    let mix =
        |digest: u64, &bits: &u64| (digest.rotate_left(23) ^ bits).wrapping_mul(0x100_0000_01b3);
    format!("{:016x} {}", results.iter().fold(1, mix), form.code)
}

#[test]
fn each_form_gives_what_a_real_gpu_gave() {
    let recorded = Vec::from_iter(RECORDED.lines().filter(|line| !line.starts_with('#')));
    let forms = forms();
    let differs = |form: &&Form| !recorded.contains(&&*record(form, &simulated(form)));
    let different = Vec::from_iter(forms.iter().filter(differs).map(|form| &form.code));
    assert!(different.is_empty(), "{different:#?}");
    assert_eq!(recorded.len(), forms.len());
}

#[test]
#[ignore = "needs a real GPU"]
fn each_form_gives_what_this_gpu_gives() {
    let context = CudaContext::new(0).unwrap();
    let stream = context.default_stream();
    println!(
        "# Digests of the results of an {}.",
        context.name().unwrap()
    );
    let mut differences = String::new();
    for form in forms() {
        let real = results(&form, |ptx, words| {
            let module = context.load_module(Ptx::from_src(ptx)).expect(ptx);
            let kernel = module.load_function("kernel").unwrap();
            let mut array = stream.clone_htod(words).unwrap();
            let shape = LaunchConfig {
                grid_dim: (BLOCKS, 1, 1),
                block_dim: (THREADS, 1, 1),
                shared_mem_bytes: 0,
            };
            // SAFETY: the kernel takes one array, and each thread uses only its own case's words.
            unsafe { stream.launch_builder(&kernel).arg(&mut array).launch(shape) }.unwrap();
            stream.clone_dtoh(&array).unwrap()
        });
        println!("{}", record(&form, &real));
        let pairs = real.into_iter().zip(simulated(&form)).enumerate();
        for (case, (real, ours)) in pairs.filter(|(_, (real, ours))| real != ours).take(12) {
            let operands = form.operands.of_case(case);
            differences += &format!(
                "{} {operands:x?}: {real:x}, simulated {ours:x}\n",
                form.code
            );
        }
    }
    assert!(differences.is_empty(), "{differences}");
}

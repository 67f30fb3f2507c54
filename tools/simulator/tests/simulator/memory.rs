//! Bounds, alignment, and memory that nothing wrote.

use hetacc_simulator::{Kind, Shape};

use crate::rig::{Rig, each, fault_of, module, outcome};

const TILES: &str = ".shared .align 8 .b8 first[128]; .shared .align 8 .b8 second[128];
                     .global .align 4 .u32 table[2] = {7, 9};";
const LOCAL: &str = ".local .align 8 .b8 depot[32];";

#[test]
fn an_access_must_lie_inside_its_own_variable_or_allocation() {
    for (access, inside, outside) in [
        ("st.global.u32 [data+@], 1;", 0, 4),
        ("st.global.u32 [data+@], 1;", 0, -4),
        ("st.u32 [data+@], 1;", 0, 1_i64 << 40),
        ("ld.global.u32 %r0, [table+@];", 4, 8),
        ("red.global.add.u32 [data+@], 1;", 0, 4),
        ("st.shared.u32 [first+@], 1;", 124, 128),
        ("st.shared.u32 [second+@], 1;", 0, -4),
        ("cvta.shared.u64 %rd0, first; st.u32 [%rd0+@], 1;", 124, 128),
        ("st.local.u32 [depot+@], 1;", 28, 32),
        ("cvta.local.u64 %rd0, depot; st.u32 [%rd0+@], 1;", 28, 32),
        ("ld.param.u32 %r0, [array+@];", 4, 8),
    ] {
        let at = |offset: i64| {
            let body = format!("{LOCAL} {}", access.replace('@', &offset.to_string()));
            outcome(TILES, &body, [1, 1]).err()
        };
        assert_eq!(
            [at(inside), at(outside)],
            [None, Some(Kind::OutOfBounds)],
            "{access}"
        );
    }
}

#[test]
fn an_address_must_be_in_the_space_that_its_instruction_names() {
    for body in [
        "cvta.shared.u64 %rd0, first; st.global.u32 [%rd0], 1;",
        "st.u32 [0], 1;",
    ] {
        assert_eq!(
            outcome(TILES, body, [1, 1]),
            Err(Kind::OutOfBounds),
            "{body}"
        );
    }
}

#[test]
fn an_access_is_aligned_to_its_whole_size() {
    for (body, is_aligned) in [
        ("ld.global.u16 %r0, [data+2];", true),
        ("ld.global.u32 %r0, [data+2];", false),
        ("ld.global.v2.u32 {%r0, %r1}, [data+8];", true),
        ("ld.global.v2.u32 {%r0, %r1}, [data+4];", false),
        // Whatever its neighbours, a variable has only the alignment that it asks for.
        ("ld.global.u64 %rd0, [table];", false),
        ("st.shared.v4.u32 [first], {1, 2, 3, 4};", false),
    ] {
        let expected = (!is_aligned).then_some(Kind::Misaligned);
        assert_eq!(outcome(TILES, body, [1, 4]).err(), expected, "{body}");
    }
}

#[test]
fn what_nothing_wrote_may_not_reach_a_result_a_branch_or_an_address() {
    let sources = [
        "ld.global.u32 %r0, [data+256];",
        "ld.shared.u32 %r0, [first];",
    ];
    let uses = [
        ("st.global.u32 [data], %r0;", true),
        ("add.f32 %r1, %r0, 1.0; st.global.u32 [data], %r1;", true),
        ("red.global.add.u32 [data], %r0;", true),
        ("setp.eq.u32 %p0, %r0, 0; @%p0 ret;", true),
        (
            "and.b32 %r0, %r0, 4; mad.wide.u32 %rd0, %r0, 1, data; ld.u32 %r1, [%rd0];",
            true,
        ),
        (
            "shfl.sync.idx.b32 %r1, %r0, 0, 31, 1; st.global.u32 [data], %r1;",
            true,
        ),
        ("add.u32 %r1, %r0, 1;", false),
        (
            "setp.eq.u32 %p0, thread, 0; selp.b32 %r1, 5, %r0, %p0; st.global.u32 [data], %r1;",
            false,
        ),
        ("and.b32 %r1, %r0, 0; st.global.u32 [data], %r1;", false),
    ];
    for source in sources {
        for (usage, is_fault) in uses {
            let mut rig = Rig::new(0);
            let array = rig.array(&[0; 64], 65);
            let ptx = module(TILES, &format!("{source} {usage}"));
            rig.launch(&ptx, Shape::new(1, 1), array).unwrap();
            let expected = is_fault.then_some(Kind::Uninitialised);
            assert_eq!(fault_of(rig.read(array, 64)), expected, "{source} {usage}");
        }
    }
}

#[test]
fn padding_may_be_copied_but_decides_nothing() {
    let padded = "st.local.u8 [depot], 3; ld.local.u32 %r0, [depot];
                  st.shared.u32 [first], %r0; ld.shared.u32 %r1, [first];";
    let run = |rest: &str| outcome(TILES, &format!("{LOCAL} {padded} {rest}"), [1, 1]);
    let branch = "setp.eq.u32 %p0, %r1, 3; @%p0 st.global.u32 [data], 1;";
    assert_eq!(run("st.global.u32 [data], %r1;").unwrap()[0] & 0xff, 3);
    assert_eq!(
        run(&format!("bfe.u32 %r1, %r1, 0, 8; {branch}")),
        Ok(vec![1])
    );
    assert_eq!(run(branch), Err(Kind::Uninitialised));
}

#[test]
fn a_call_does_not_inherit_the_last_calls_locals() {
    let callee = format!(
        ".func peek(.param .b32 writes) {{ {LOCAL} .reg .pred p; .reg .b32 x;
            ld.param.b32 x, [writes]; setp.ne.u32 p, x, 0; @p st.local.u32 [depot], 0;
            ld.local.u32 x, [depot]; setp.ne.u32 p, x, 0; @p trap; }}"
    );
    let calls = |second: u32| {
        let call =
            |writes| format!("{{ .param .b32 a; st.param.b32 [a], {writes}; call peek, (a); }}");
        outcome(&callee, &(call(1) + &call(second)), [1, 1]).err()
    };
    assert_eq!([calls(1), calls(0)], [None, Some(Kind::Uninitialised)]);
}

#[test]
fn a_copy_may_not_read_what_nothing_wrote() {
    let mut rig = Rig::new(0);
    let array = rig.array(&[5; 10], 11);
    assert_eq!(rig.read(array, 10).unwrap(), [5; 10]);
    assert_eq!(fault_of(rig.read(array, 11)), Some(Kind::Uninitialised));
    assert_eq!(fault_of(rig.read(array + 8, 10)), Some(Kind::OutOfBounds));
}

#[test]
fn a_copy_may_read_what_a_kernel_left_unwritten_when_it_gave_up() {
    for (end, expected) in [("exit;", None), ("ret;", Some(Kind::Uninitialised))] {
        let mut rig = Rig::new(0);
        let array = rig.array(&[], 1);
        rig.launch(&module("", end), Shape::new(1, 1), array)
            .unwrap();
        assert_eq!(fault_of(rig.read(array, 1)), expected);
    }
}

#[test]
fn variables_start_with_their_values_and_may_point_at_each_other() {
    let items = format!(
        "{TILES} .global .align 8 .u64 pointers[2] = {{generic(table), generic(table)+4}};"
    );
    let body = "mov.u64 %rd0, pointers; mad.wide.u32 %rd0, thread, 8, %rd0;
                ld.global.u64 %rd1, [%rd0]; ld.u32 %r0, [%rd1]; st.global.u32 [own], %r0;";
    assert_eq!(
        outcome(&items, body, [1, 2]),
        each(2, |thread| 7 + 2 * thread)
    );
}

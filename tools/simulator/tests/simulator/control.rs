//! Divergence, calls, waiting, and code that cannot be run.

use hetacc_simulator::{Kind, Shape};

use crate::rig::{Rig, each, fault_of, module, outcome};

#[test]
fn lanes_leave_a_loop_one_by_one() {
    let body = "mov.u32 %r0, 0; mov.u32 %r1, 0;
                again: add.u32 %r0, %r0, %r1; add.u32 %r1, %r1, 1;
                setp.le.u32 %p0, %r1, thread; @%p0 bra again;
                st.global.u32 [own], %r0;";
    assert_eq!(outcome("", body, [1, 45]), each(45, |n| n * (n + 1) / 2));
}

#[test]
fn lanes_take_different_targets_of_a_table() {
    let body = "cases: .branchtargets zero, one;
                div.u32 %r0, thread, 2; brx.idx %r0, cases;
                zero: st.global.u32 [own], 10; ret;
                one: st.global.u32 [own], 11;";
    assert_eq!(outcome("", body, [1, 4]), Ok(vec![10, 10, 11, 11]));
    assert_eq!(outcome("", body, [1, 5]), Err(Kind::Trap));
}

const FUNCTIONS: &str = "
    .func (.param .b32 out) twice(.param .b32 x) {
        .reg .b32 r; ld.param.b32 r, [x]; add.u32 r, r, r; st.param.b32 [out], r; ret;
    }
    .func (.param .b32 out) triangle(.param .b32 x) {
        .reg .b32 n, r; .reg .pred p; ld.param.b32 n, [x]; mov.b32 r, 0;
        setp.eq.u32 p, n, 0; @p bra done;
        { .param .b32 a; .param .b32 b; sub.u32 r, n, 1; st.param.b32 [a], r;
          call (b), triangle, (a); ld.param.b32 r, [b]; }
        done: add.u32 r, r, n; st.param.b32 [out], r; ret;
    }
    .func other() { ret; }";

fn call(even: &str, odd: &str, argument: &str) -> Result<Vec<u32>, Kind> {
    let body = format!(
        "and.b32 %r0, thread, 1; setp.eq.u32 %p0, %r0, 0; selp.b64 %rd0, {even}, {odd}, %p0;
         {{ .param .b32 a; .param .b32 b; st.param.b32 [a], {argument};
            shape: .callprototype (.param .b32 _) _ (.param .b32 _);
            call (b), %rd0, (a), shape; ld.param.b32 %r1, [b]; }}
         st.global.u32 [own], %r1;"
    );
    outcome(FUNCTIONS, &body, [1, 20])
}

#[test]
fn lanes_call_different_functions_to_different_depths() {
    let expected = each(20, |n| if n % 2 == 0 { 2 * n } else { n * (n + 1) / 2 });
    assert_eq!(call("twice", "triangle", "thread"), expected);
}

#[test]
fn a_call_needs_a_function_with_its_signature_and_room_on_the_stack() {
    for (odd, argument) in [("0", "1"), ("other", "1"), ("triangle", "1000")] {
        assert_eq!(call("twice", odd, argument), Err(Kind::Trap), "{odd}");
    }
    assert_eq!(outcome("", "trap;", [1, 1]), Err(Kind::Trap));
}

#[test]
fn lanes_may_meet_at_different_shuffles_and_barriers() {
    let meet =
        "shfl.sync.bfly.b32 %r0, thread, 1, 31, -1; barrier.sync 0; st.global.u32 [own], %r0; ret;";
    let body = format!(
        "and.b32 %r1, thread, 1; setp.eq.u32 %p0, %r1, 0; @%p0 bra even; {meet} even: {meet}"
    );
    assert_eq!(outcome("", &body, [1, 64]), each(64, |thread| thread ^ 1));
}

#[test]
fn nobody_waits_for_a_thread_that_has_ended_but_it_has_no_value() {
    let run = |rest: &str| {
        outcome(
            "",
            &format!("setp.ge.u32 %p0, thread, 3; @%p0 exit; {rest}"),
            [1, 40],
        )
    };
    let ballot = "barrier.sync 0; vote.sync.ballot.b32 %r0, !%p0, -1; st.global.u32 [own], %r0;";
    assert_eq!(
        run(ballot),
        each(40, |thread| if thread < 3 { 0b111 } else { 0 })
    );
    let shuffle = "shfl.sync.bfly.b32 %r0, thread, 1, 31, -1; setp.eq.u32 %p1, %r0, 0; @%p1 ret;";
    assert_eq!(run(shuffle), Err(Kind::Uninitialised));
}

#[test]
fn a_wait_that_cannot_end_is_a_fault() {
    for body in [
        "bar.warp.sync 1;",
        "setp.eq.u32 %p0, thread, 0; @%p0 barrier.sync 0; bar.warp.sync -1;",
        "setp.eq.u32 %p0, thread, 0; @%p0 vote.sync.any.pred %p1, %p0, -1; @!%p0 bar.warp.sync -1;",
        "spin: ld.volatile.global.u32 %r0, [data]; setp.eq.u32 %p0, %r0, 0; @%p0 bra spin;",
    ] {
        assert_eq!(
            outcome("", body, [1, 2]),
            Err(Kind::Synchronisation),
            "{body}"
        );
    }
}

#[test]
fn a_block_may_wait_for_all_earlier_blocks_but_not_for_all_later_ones() {
    let in_turn = |turn: &str| {
        let body = format!(
            "{turn} wait: ld.relaxed.gpu.u32 %r0, [data]; setp.ne.u32 %p0, %r0, %r1; @%p0 bra wait;
             red.global.add.u32 [data], 1;"
        );
        outcome("", &body, [200, 1]).map(|words| words[0])
    };
    assert_eq!(in_turn("mov.u32 %r1, block;"), Ok(200));
    assert_eq!(
        in_turn("sub.u32 %r1, 199, block;"),
        Err(Kind::Synchronisation)
    );
}

#[test]
fn threads_and_blocks_have_three_coordinates() {
    let body = "mov.u32 %r0, %ctaid.y; mov.u32 %r1, %ntid.z; mov.u32 %r2, %tid.z; mov.u32 %r3, %tid.y;
                mad.lo.u32 %r0, %r0, %r1, %r2; mad.lo.u32 %r0, %r0, 5, %r3; mad.lo.u32 %r0, %r0, 3, thread;
                mad.wide.u32 own, %r0, 4, data; mov.u32 %r4, %laneid; st.global.u32 [own], %r4;";
    let shape = Shape {
        blocks: [1, 2, 1],
        threads: [3, 5, 4],
    };
    let lanes = Rig::new(0)
        .run(&module("", body), shape, &[99; 120])
        .unwrap();
    assert_eq!(Ok(lanes), each(120, |number| number % 60 % 32));
}

#[test]
fn what_is_not_known_is_an_error_even_where_no_thread_gets_there() {
    for unknown in [
        "tanh.approx.f32 %r0, %r1;",
        "add.rz.f32 %r0, %r1, %r2;",
        "add.sat.s32 %r0, %r1, %r2;",
        "add.u32 %r0, %r1;",
        "add.u32 %r8, %r1, %r2;",
        "ld.acquire.gpu.u32 %r0, [data];",
        "ld.v2.u32 %r0, [data];",
        "mov.u32 %r0, %clock;",
        "barrier.sync 1;",
        "bra nowhere;",
        "call absent;",
        "add.u32 %r0 %r1;",
    ] {
        let loaded = Rig::new(0).load(0, &module("", &format!("ret; {unknown}")));
        assert_eq!(fault_of(loaded), Some(Kind::Unknown), "{unknown}");
    }
}

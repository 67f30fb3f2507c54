//! Threads that meet in memory, with and without what orders them.

use hetacc_simulator::{Kind, Shape};

use crate::rig::{Rig, each, module, outcome};

const TILE: &str = ".shared .align 4 .b8 tile[256];";

/// Each thread writes its slot, and then reads that of the thread whose number differs by `bits`.
fn swap(between: &str, bits: u32) -> Result<Vec<u32>, Kind> {
    let body = format!(
        "mov.u32 %r0, tile; mad.lo.u32 %r1, thread, 4, %r0;
         st.shared.u32 [%r1], 0; barrier.sync 0; st.shared.u32 [%r1], thread;
         {between}
         xor.b32 %r1, thread, {bits}; mad.lo.u32 %r1, %r1, 4, %r0;
         ld.shared.u32 %r2, [%r1]; st.global.u32 [own], %r2;"
    );
    outcome(TILE, &body, [2, 64])
}

#[test]
fn a_barrier_orders_a_block_and_a_warps_barrier_only_its_members() {
    let swapped = |bits| each(128, move |number| (number % 64) ^ bits);
    let halves = "and.b32 %r3, thread, 16; shl.b32 %r3, 0xffff, %r3; bar.warp.sync %r3;";
    assert_eq!(swap("barrier.sync 0;", 32), swapped(32));
    assert_eq!(swap("bar.warp.sync -1;", 16), swapped(16));
    assert_eq!(swap(halves, 8), swapped(8));
    for (between, bits) in [
        ("", 1),
        ("", 32),
        ("bar.warp.sync -1;", 32),
        (halves, 16),
        ("shfl.sync.idx.b32 %r3, thread, 0, 31, -1;", 1),
    ] {
        assert_eq!(swap(between, bits), Err(Kind::Race), "{between} {bits}");
    }
}

#[test]
fn accesses_race_unless_both_read_or_both_are_atomic() {
    let weak = ["ld.global.u32 %r0, [data];", "st.global.u32 [data], 1;"];
    let strong = [
        "ld.volatile.global.u32 %r0, [data];",
        "red.global.add.u32 [data], 1;",
    ];
    let for_block = "st.relaxed.cta.global.u32 [data], 1;";
    for (first, second, races) in [
        (weak[0], weak[0], false),
        (weak[0], weak[1], true),
        (weak[1], weak[1], true),
        (weak[0], strong[1], true),
        (strong[0], weak[1], true),
        (strong[0], strong[1], false),
        (strong[1], strong[1], false),
        (for_block, for_block, true),
        ("st.global.u8 [data+3], 1;", weak[0], true),
        (
            "st.global.u8 [data+3], 1;",
            "st.global.u16 [data], 1;",
            false,
        ),
    ] {
        // A barrier does nothing for two blocks.
        let body =
            format!("setp.eq.u32 %p0, block, 0; @%p0 {first} barrier.sync 0; @!%p0 {second}");
        let expected = races.then_some(Kind::Race);
        assert_eq!(
            outcome("", &body, [2, 1]).err(),
            expected,
            "{first} {second}"
        );
    }
    assert_eq!(outcome("", weak[1], [1, 2]), Err(Kind::Race));
    assert_eq!(outcome("", for_block, [1, 2]), Ok(vec![1, 0]));
}

#[test]
fn a_write_races_with_a_distant_reader_among_many() {
    let body = "ld.global.u32 %r0, [data]; bar.warp.sync -1;
                setp.eq.u32 %p0, number, 0; @%p0 st.global.u32 [data], 1;";
    assert!(outcome("", body, [1, 32]).is_ok());
    assert_eq!(outcome("", body, [1, 33]), Err(Kind::Race));
}

#[test]
fn a_non_coherent_load_may_not_follow_a_store() {
    let body = "st.global.u32 [own], 1; ld.global.nc.u32 %r0, [own];";
    assert_eq!(outcome("", body, [1, 1]), Err(Kind::Race));
}

#[test]
fn a_lock_needs_both_its_fences() {
    let count = |acquire: &str, release: &str| {
        let body = format!(
            "spin: atom.global.cas.b32 %r0, [data], 0, 1; setp.ne.u32 %p0, %r0, 0; @%p0 bra spin;
             {acquire}
             ld.global.u32 %r1, [data+4]; add.u32 %r1, %r1, 1; st.global.u32 [data+4], %r1;
             {release}
             atom.global.exch.b32 %r0, [data], 0;"
        );
        outcome("", &body, [3, 40]).map(|words| words[1])
    };
    let fence = "fence.acq_rel.gpu;";
    assert_eq!(count(fence, fence), Ok(120));
    assert_eq!([count("", fence), count(fence, "")], [Err(Kind::Race); 2]);
}

#[test]
fn a_signal_after_a_barrier_lets_another_block_overwrite_but_not_read() {
    let relay = |before: &str, after: &str| {
        let body = format!(
            "setp.eq.u32 %p0, block, 0; @!%p0 bra wait;
             {before} barrier.sync 0; st.relaxed.gpu.u32 [data], 1; ret;
             wait: ld.relaxed.gpu.u32 %r0, [data]; setp.eq.u32 %p1, %r0, 0; @%p1 bra wait; {after}"
        );
        outcome("", &body, [2, 1]).err()
    };
    let [read, write] = ["ld.global.u32 %r1, [data+4];", "st.global.u32 [data+4], 2;"];
    assert_eq!(
        [relay(read, write), relay(write, read)],
        [None, Some(Kind::Race)]
    );
}

#[test]
fn the_seed_chooses_the_order_of_blocks_and_of_warps() {
    let tickets = module(
        "",
        "atom.global.add.u32 %r0, [data+1024], 1; st.global.u32 [own], %r0;",
    );
    for shape in [Shape::new(8, 32), Shape::new(1, 256)] {
        let order = |seed| Rig::new(seed).run(&tickets, shape, &[0; 257]).unwrap();
        assert_eq!(order(1), order(1));
        assert_ne!(order(1), order(2));
        let mut sorted = order(1);
        sorted.sort();
        assert!(sorted.into_iter().eq(0..=256));
    }
}

//! The analysis and the schedule, on small texts of IR.

use crate::Directive;
use crate::analyse::{Analysis, analyse};
use crate::captures::{Array, Captures, Input, Length, Owner, Source};
use crate::fold::{Fold, Operation, Operator};
use crate::ir::{Module, Type};
use crate::refusal::Cause;
use crate::schedule::{Role, Schedule, Shape, Steps, Work, schedules};
use hetacc_footprint::{Footprint, Integer, Ranges};

/// A function of `%n`, `%m` and two arrays of `%len` four-byte elements, `%a` and `%b`. Its blocks
/// may branch to `%done` and `%panic`, and may leave `%result` in the captured variable `%total`.
fn analysed(blocks: &str) -> Result<Analysis, Cause> {
    let names = ["n", "m", "len", "total"];
    let input = |name: &str| Input {
        name: name.to_owned(),
        source: Source::Bytes(Vec::new(), 8),
        integer: Some(Integer {
            bits: 64,
            signed: false,
        }),
        ty: Type::Int(64),
        data_type: String::new(),
    };
    let array = |name: &str| Array {
        name: name.to_owned(),
        first: Vec::new(),
        length: Length::Input(2),
        is_frozen: false,
        is_plain: true,
        has_cells: false,
        atomic_bytes: None,
        shows_strides: false,
        owner: Owner::Plain,
        pool: None,
        data_type: String::new(),
        element_bytes: 4,
        is_exclusive: true,
    };
    let captures = Captures {
        inputs: names.map(input).into(),
        arrays: ["a", "b"].map(array).into(),
        ..Captures::default()
    };
    let result = if blocks.contains("%result") {
        "call void @hetacc.result.3(i64 %result)"
    } else {
        ""
    };
    let code = format!(
        "start:\n{blocks}\ndone:\n{result}\nret void\npanic:\ncall void @panic()\nunreachable"
    );
    let word = |word: &str| {
        let name = word
            .trim_end_matches([',', ')'])
            .strip_prefix('%')
            .unwrap_or_default();
        let position = |names: &[&str]| names.iter().position(|it| *it == name);
        let input = position(&names).map(|it| format!("input.{it}"));
        let parameter = input.or(position(&["a", "b"]).map(|it| format!("array.{it}")));
        parameter.map_or(word.to_owned(), |parameter| word.replace(name, &parameter))
    };
    let line = |line: &str| {
        let indent = if line.ends_with(':') { "" } else { "  " };
        format!(
            "{indent}{}\n",
            Vec::from_iter(line.split_whitespace().map(word)).join(" ")
        )
    };
    let text = format!(
        "declare void @panic()\ndeclare void @hetacc.result.3(i64)\n\
         declare i32 @hetacc.marker.reduced.u32(i32)\ndeclare i64 @llvm.uadd.with.overflow.i64(i64, i64)\ndefine void @f() {{\n{}}}",
        String::from_iter(code.lines().map(line))
    );
    let directive = Directive {
        depth: 2,
        ..Directive::default()
    };
    let mut problems = Vec::new();
    analyse(
        &Module::parse(&text, "f").unwrap(),
        &captures,
        &directive,
        &mut problems,
    )
    .map_err(|last| problems.into_iter().next().unwrap_or(last).0)
}

/// `for COUNTER in 0..BOUND { BODY }`, which starts in the block `from` and goes on to `exit`. The body's last
/// block is `COUNTER.latch`, and `phis` join its header.
fn counted(counter: &str, bound: &str, from: &str, exit: &str, phis: &str, body: &str) -> String {
    format!(
        "br label %{counter}.header
        {counter}.header:
        %{counter} = phi i64 [ 0, %{from} ], [ %{counter}.next, %{counter}.latch ]
        {phis}
        %{counter}.goes_on = icmp ult i64 %{counter}, {bound}
        br i1 %{counter}.goes_on, label %{counter}.body, label %{exit}
        {counter}.body:
        {body}
        br label %{counter}.latch
        {counter}.latch:
        %{counter}.next = add nuw i64 %{counter}, 1
        br label %{counter}.header"
    )
}

fn single(phis: &str, body: &str) -> Result<Analysis, Cause> {
    analysed(&counted("i", "%n", "start", "done", phis, body))
}

/// `for i in 0..n { for j in 0..BOUND { INNER } AFTER }`
fn double(bound: &str, inner: &str, after: &str) -> Analysis {
    let inner = counted("j", bound, "i.body", "after", "", inner);
    single("", &format!("{inner}\nafter:\n{after}")).unwrap()
}

/// `ARRAY[INDEX] = 0`
fn store(array: &str, index: &str) -> String {
    format!(
        "%to.{array} = getelementptr inbounds i32, ptr %{array}, i64 {index}\nstore i32 0, ptr %to.{array}, align 4\n"
    )
}

fn footprint(analysis: &Analysis, n_m_len: [i128; 3]) -> Footprint {
    let inputs = Vec::from_iter(analysis.model.inputs.iter().map(|&input| n_m_len[input]));
    hetacc_footprint::analyse(&analysis.model.borrowed(), &inputs).unwrap()
}

fn fast(analysis: &Analysis) -> Schedule {
    schedules(analysis).remove(0)
}

const ROW_MAJOR: &str = "%row = mul i64 %i, %m\n%at = add i64 %row, %j\n";
const CHECK: &str = "%fits = icmp ult i64 %i, %m\nbr i1 %fits, label %fine, label %panic\nfine:\n";

#[test]
fn a_store_in_each_iteration_replaces_its_elements() {
    let analysis = single("", &store("a", "%i")).unwrap();
    let found = footprint(&analysis, [100, 0, 128]);
    assert_eq!((found.depth, found.in_bounds), (1, true));
    assert_eq!(found.arrays[0].replaced, Ranges::from(0..100));
    let schedule = fast(&analysis);
    assert_eq!(
        schedule.shape,
        Shape::Line {
            width: 4,
            vectors: 1
        }
    );
    assert!(schedule.unit_strides[0].stores && !schedule.unit_strides[0].loads);
}

#[test]
fn a_store_under_a_condition_keeps_the_other_elements() {
    let guard = "%low = icmp ult i64 %i, %m\nbr i1 %low, label %then, label %i.latch\nthen:\n";
    let analysis = single("", &format!("{guard}{}", store("a", "%i"))).unwrap();
    let extent = &footprint(&analysis, [100, 30, 128]).arrays[0];
    assert_eq!(
        (&extent.written, &extent.replaced),
        (&(0..30).into(), &Ranges::default())
    );
    assert!(fast(&analysis).unit_strides.is_empty());
}

#[test]
fn a_check_is_hoisted_unless_it_depends_on_data() {
    let analysis = single("", CHECK).unwrap();
    assert_eq!(
        (analysis.hoisted_checks.len(), analysis.can_panic),
        (1, false)
    );
    assert_eq!(
        [100, 101].map(|n| footprint(&analysis, [n, 100, 0]).in_bounds),
        [true, false]
    );
    let load = "%limit = load i64, ptr %b, align 4\n";
    let analysis = single(
        "",
        &format!(
            "{load}{}{}",
            CHECK.replace("%m", "%limit"),
            store("a", "%i")
        ),
    )
    .unwrap();
    assert_eq!(
        (analysis.hoisted_checks.len(), analysis.can_panic),
        (0, true)
    );
    assert!(fast(&analysis).unit_strides.is_empty());
}

#[test]
fn an_overflow_check_is_a_check() {
    let sum = "%sum = call { i64, i1 } @llvm.uadd.with.overflow.i64(i64 %i, i64 %m)
        %overflows = extractvalue { i64, i1 } %sum, 1
        br i1 %overflows, label %panic, label %fine
        fine:";
    let analysis = single("", sum).unwrap();
    let is_fine = |m: u64| footprint(&analysis, [10, m.into(), 0]).in_bounds;
    assert_eq!([u64::MAX - 9, u64::MAX - 8].map(is_fine), [true, false]);
}

#[test]
fn an_index_that_wraps_could_be_anything() {
    let narrow = "%byte = trunc i64 %i to i8\n%at = zext i8 %byte to i64\n";
    let analysis = single("", &format!("{narrow}{}", store("a", "%at"))).unwrap();
    assert_eq!(
        [256, 257].map(|n| footprint(&analysis, [n, 0, 999]).depth),
        [1, 0]
    );
}

#[test]
fn a_column_in_the_low_bits_of_a_shifted_row_is_a_sum() {
    let side = "%log = and i64 %m, 63\n%side = shl nuw i64 1, %log\n";
    let index = "%row = shl i64 %i, %log\n%at = or i64 %j, %row\n";
    let inner = counted(
        "j",
        "%side",
        "i.body",
        "after",
        "",
        &format!("{index}{}", store("a", "%at")),
    );
    let nest = counted(
        "i",
        "%side",
        "start",
        "done",
        "",
        &format!("{inner}\nafter:"),
    );
    let shifted = nest.replace(
        "%j.goes_on = icmp ult i64 %j, %side",
        "%high = lshr i64 %j, %log\n%j.goes_on = icmp eq i64 %high, 0",
    );
    for nest in [nest, shifted] {
        let found = footprint(&analysed(&format!("{side}{nest}")).unwrap(), [0, 5, 1024]);
        assert_eq!(
            (found.counts, found.depth, found.in_bounds),
            (vec![32, 32], 2, true)
        );
    }
}

#[test]
fn a_pointer_that_runs_to_an_end_is_a_counter() {
    let walk = "%end = getelementptr i32, ptr %a, i64 %len
        br label %header
        header:
        %at = phi ptr [ %a, %start ], [ %next, %body ]
        %is_over = icmp eq ptr %at, %end
        br i1 %is_over, label %done, label %body
        body:
        %next = getelementptr i8, ptr %at, i64 4
        store i32 0, ptr %at, align 4
        br label %header";
    let found = footprint(&analysed(walk).unwrap(), [0, 0, 77]);
    assert_eq!((found.counts, found.depth), (vec![77], 1));
    let across_arrays = analysed(&walk.replace("ptr %a, i64 %len", "ptr %b, i64 %len"));
    assert_eq!(across_arrays.err(), Some(Cause::Address("a".to_owned())));
}

#[test]
fn threads_lie_along_the_loop_that_moves_by_one_element() {
    let shape =
        |index: &str| fast(&double("%m", &format!("{index}{}", store("a", "%at")), "")).shape;
    let tiles = |across, down| Shape::Tiles {
        across,
        down,
        rows: 4,
        columns: 4,
        work: Work::Rows,
    };
    assert_eq!(shape(ROW_MAJOR), tiles(1, 0));
    assert_eq!(
        shape("%column = mul i64 %j, %n\n%at = add i64 %column, %i\n"),
        tiles(0, 1)
    );
}

/// `%NAME = ARRAY[INDEX]`
fn load(name: &str, array: &str, index: &str) -> String {
    format!(
        "%from.{name} = getelementptr inbounds i32, ptr %{array}, i64 {index}\n%{name} = load i32, ptr %from.{name}, align 4\n"
    )
}

#[test]
fn an_access_that_runs_the_other_way_crosses_the_block() {
    let column = "%column = mul i64 %j, %n\n%across = add i64 %column, %i\n";
    let transpose = format!(
        "{ROW_MAJOR}{column}{}{}",
        load("x", "b", "%across"),
        store("a", "%at")
    );
    let schedule = fast(&double("%m", &transpose, ""));
    assert!(
        matches!(
            schedule.shape,
            Shape::Tiles {
                work: Work::Transposed,
                ..
            }
        ),
        "{schedule:?}"
    );
    assert_eq!(schedule.unit_strides[0].array, 1);
}

#[test]
fn an_inner_loop_that_rows_and_columns_share_is_jammed() {
    let step = format!(
        "%left = add i64 %row, %k\n%down = mul i64 %k, %m\n%right = add i64 %down, %j\n{}{}%product = mul i32 %x, %y\n%new = add i32 %sum, %product",
        load("x", "b", "%left"),
        load("y", "b", "%right")
    );
    let inner = counted(
        "k",
        "%m",
        "j.body",
        "summed",
        "%sum = phi i32 [ 0, %j.body ], [ %new, %k.latch ]",
        &step,
    );
    let result = store("a", "%at").replace("i32 0", "i32 %sum");
    let schedule = fast(&double(
        "%m",
        &format!("{ROW_MAJOR}{inner}\nsummed:\n{result}"),
        "",
    ));
    assert!(
        matches!(
            schedule.shape,
            Shape::Tiles {
                across: 1,
                work: Work::Jammed,
                ..
            }
        ),
        "{schedule:?}"
    );
    assert_eq!(schedule.jam.unwrap().lines, [[0], [1]]);
}

#[test]
fn only_a_marked_inner_reduction_needs_a_group() {
    let roles = |first: &str| {
        let step = format!(
            "{ROW_MAJOR}{}%new = add i32 %sum, %x",
            load("x", "b", "%at")
        );
        let inner = counted(
            "j",
            "%m",
            "i.body",
            "after",
            "%sum = phi i32 [ %first, %i.body ], [ %new, %j.latch ]",
            &step,
        );
        let body = format!(
            "%first = {first}\n{inner}\nafter:\n{}",
            store("a", "%i").replace("i32 0", "i32 %sum")
        );
        Vec::from_iter(
            schedules(&single("", &body).unwrap())
                .iter()
                .map(|it| (it.role, it.steps[0])),
        )
    };
    assert_eq!(
        roles("add i32 0, 0"),
        [
            (Role::Fast, Steps::Batches),
            (Role::Wide, Steps::Spread),
            (Role::Narrow, Steps::Spread),
            (Role::Split, Steps::Spread),
            (Role::Checked, Steps::AsWritten)
        ]
    );
    assert_eq!(
        roles("call i32 @hetacc.marker.reduced.u32(i32 0)"),
        [
            (Role::Fast, Steps::Spread),
            (Role::Narrow, Steps::Spread),
            (Role::Split, Steps::Spread),
            (Role::Checked, Steps::Lanes)
        ]
    );
}

#[test]
fn a_recurrence_and_an_index_from_data_are_refused() {
    let shifted = format!(
        "%before = add i64 %i, -1\n{}{}",
        load("x", "a", "%before"),
        store("a", "%i")
    );
    assert_eq!(
        single("", &shifted).err(),
        Some(Cause::Recurrence("a".to_owned(), crate::Dependence::Flow))
    );
    let scattered = format!(
        "{}%at = zext i32 %x to i64\n{}",
        load("x", "b", "%i"),
        store("a", "%at")
    );
    assert_eq!(
        single("", &scattered).err(),
        Some(Cause::ComputedIndex("a".to_owned()))
    );
}

#[test]
fn the_nest_stops_at_a_loop_that_varies_or_is_followed_by_work() {
    let inner = format!("{ROW_MAJOR}{}", store("a", "%at"));
    let depth = |bound, after: &str| double(bound, &inner, after).levels.len();
    assert_eq!(depth("%m", ""), 2);
    assert_eq!(
        [
            depth("%i", ""),
            depth("%m", &store("b", "%i")),
            depth("%m", CHECK)
        ],
        [1; 3]
    );
    let triangle = footprint(&double("%i", &inner, ""), [10, 9, 999]);
    assert_eq!(
        (triangle.depth, &triangle.arrays[0].written),
        (1, &(9..90).into())
    );
}

#[test]
fn a_counter_means_nothing_after_its_loop() {
    let analysis = double(
        "%m",
        "",
        &format!("%at = add i64 %i, %j\n{}", store("a", "%at")),
    );
    assert_eq!(footprint(&analysis, [10, 5, 999]).depth, 0);
}

#[test]
fn a_term_of_high_degree_is_unknown() {
    let squares =
        String::from_iter((0..60).map(|k| format!("%x{} = mul i64 %x{k}, %x{k}\n", k + 1)));
    let analysis = single(
        "",
        &format!("%x0 = add i64 %i, 0\n{squares}{}", store("a", "%x60")),
    );
    assert_eq!(analysis.err(), Some(Cause::UnknownIndex("a".to_owned())));
}

#[test]
fn a_reduction_has_one_operator_and_no_other_use() {
    let total = |updates: &str| {
        let found = single(
            "%result = phi i64 [ %total, %start ], [ %new, %i.latch ]",
            updates,
        );
        found.map(|analysis| analysis.reductions[0].fold.clone())
    };
    assert_eq!(
        total("%old = add i64 %i, %result\n%new = sub i64 %old, %m"),
        Ok(Fold::BuiltIn(
            Operation {
                subtracts: true,
                ..Operation::plain(Operator::Sum)
            },
            Type::Int(64)
        ))
    );
    let spoiled = [
        "%old = add i64 %result, %i\n%new = mul i64 %old, %m".to_owned(),
        "%new = sub i64 %i, %result".to_owned(),
        "%new = add i64 %result, %result".to_owned(),
        "%old = add i64 %result, 1\n%low = icmp ult i64 %i, %m\n%new = select i1 %low, i64 %old, i64 0".to_owned(),
        format!("%new = add i64 %result, 1\n{}", store("a", "%result")),
    ];
    for updates in spoiled {
        assert_eq!(
            total(&updates),
            Err(Cause::Carried(Some("total".to_owned()))),
            "{updates}"
        );
    }
}

#[test]
fn what_is_not_understood_is_refused() {
    for instruction in [
        "store volatile i32 0, ptr %a, align 4",
        "fence seq_cst",
        "%x = future i64 %i",
    ] {
        assert!(
            matches!(single("", instruction), Err(Cause::UnknownInstruction(_))),
            "{instruction}"
        );
    }
    let loaded = "%row = load ptr, ptr %b, align 4\nstore i32 0, ptr %row, align 4";
    assert_eq!(single("", loaded).err(), Some(Cause::UnknownPointer));
    let doubled = single(
        "%x = phi i64 [ 1, %start ], [ %y, %i.latch ]",
        "%y = shl i64 %x, 1",
    );
    assert_eq!(doubled.err(), Some(Cause::Carried(None)));
}

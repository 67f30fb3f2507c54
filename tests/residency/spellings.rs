//! How host code is spelt changes neither what compiles nor what it sees.

use crate::support::*;
use hetacc::offload;

#[offload]
#[allow(non_snake_case)]
fn capitals(A: &mut [f64]) -> String {
    for _ in 0..2 {
        #[offload]
        for i in 0..A.len() {
            A[i] += 1.0;
        }
    }
    format!("{} {A:?}", A[0])
}

#[test]
fn a_variable_may_be_in_capitals() {
    assert_eq!(same(|| capitals(&mut [0.0; 2])), "2 [2.0, 2.0]");
}

#[offload]
fn raw_name(r#in: &mut [f64], r#out: &mut [f64]) -> String {
    for _ in 0..2 {
        #[offload]
        for i in 0..r#in.len() {
            r#in[i] += 1.0;
            r#out[i] += 2.0;
        }
    }
    format!("{in:?} {out:?}")
}

#[test]
fn a_message_names_a_raw_identifier_without_its_prefix() {
    assert_eq!(same(|| raw_name(&mut [0.0], &mut [0.0])), "[2.0] [4.0]");
}

struct Norm;

impl Norm {
    fn len(&self, vector: &[f64]) -> f64 {
        vector.iter().sum()
    }
}

#[offload]
fn measured(a: &mut [f64], norm: &Norm) -> f64 {
    for _ in 0..2 {
        #[offload]
        for i in 0..a.len() {
            a[i] += 1.0;
        }
    }
    norm.len(a)
}

#[test]
fn a_method_called_len_may_have_arguments() {
    assert_eq!(same(|| measured(&mut [0.0; 2], &Norm)), 4.0);
}

#[offload]
fn shadowed_elsewhere(a: &mut [f64]) -> f64 {
    for _ in 0..2 {
        #[offload]
        for i in 0..a.len() {
            a[i] += 1.0;
        }
    }
    #[cfg(false)]
    let a = &a[1..];
    a[0]
}

#[test]
fn a_let_that_cfg_removes_shadows_nothing() {
    assert_eq!(same(|| shadowed_elsewhere(&mut [0.0; 2])), 2.0);
}

#[offload]
fn removed_region(a: &mut [f64]) -> f64 {
    #[cfg(false)]
    let is_large = a.len() > 100;
    #[offload]
    for i in 0..a.len() {
        a[i] += 1.0;
    }
    #[cfg(true)]
    #[offload(data, if(true))]
    {
        #[offload]
        for i in 0..a.len() {
            a[i] += 1.0;
        }
        a[0]
    }
    #[cfg(false)]
    #[offload(data, if(is_large))]
    {
        #[offload]
        for i in 0..a.len() {
            a[i] += 10.0;
        }
        a[0]
    }
}

#[offload]
fn two_tails(a: &mut [f64]) -> f64 {
    for _ in 0..2 {
        #[offload]
        for i in 0..a.len() {
            a[i] += 1.0;
        }
    }
    #[cfg(true)]
    match a {
        [first, ..] => *first,
        [] => 0.0,
    }
    #[cfg(false)]
    match a {
        [.., last] => *last,
        [] => 0.0,
    }
}

#[test]
fn what_cfg_removes_leaves_nothing_behind() {
    assert_eq!(same(|| removed_region(&mut [0.0; 2])), 2.0);
    assert_eq!(same(|| two_tails(&mut [0.0, 10.0])), 2.0);
}

#[offload]
fn braces(a: &mut [f64]) -> String {
    for _ in 0..2 {
        #[offload]
        for i in 0..a.len() {
            a[i] += 1.0;
        }
        assert_ne! { a[0], 0.0 }
    }
    format! { "{}", a[0] }
}

#[test]
fn a_macro_with_braces_may_be_a_statement_or_the_result() {
    assert_eq!(moves(ALL, ALL + ONE, || braces(&mut [0.0; N])), "2");
}

#[offload]
fn in_one_arm(a: &mut [f64], way: Option<usize>) -> (f64, f64) {
    match way {
        None => (0.0, 0.0),
        Some(at) => (
            {
                for _ in 0..2 {
                    #[offload]
                    for i in 0..a.len() {
                        a[i] += 1.0;
                    }
                }
                if let [first, ..] = a { *first } else { 0.0 }
            },
            {
                for _ in 0..at {
                    #[offload]
                    for i in 0..a.len() {
                        a[i] += 1.0;
                    }
                }
                1.0
            } + a.iter().skip(at).sum::<f64>(),
        ),
    }
}

#[test]
fn an_arm_may_use_an_array_after_its_own_loop() {
    assert_eq!(same(|| in_one_arm(&mut [0.0; 2], Some(1))), (2.0, 4.0));
}

#[derive(Clone, Copy)]
struct Table {
    values: [f64; 40],
}

fn last(table: Table) -> f64 {
    table.values[39]
}

#[offload]
fn part_and_whole(mut table: Table, out: &mut [f64]) {
    #[offload]
    for i in 0..40 {
        table.values[i] += 1.0;
    }
    #[offload]
    for i in 0..out.len() {
        out[i] = table.values[i] + last(table);
    }
}

#[test]
fn a_loop_may_take_a_field_as_an_array_and_its_struct_as_a_value() {
    let table = Table { values: [0.0; 40] };
    let run = || filled(OLD, 2, |out| part_and_whole(table, out));
    assert_eq!(same(run), [2.0; 2]);
}

#[offload]
fn in_pairs(a: &mut [f64], b: &mut [f64], c: &mut [f64]) {
    for i in 0..N {
        (a[i], [b[i], _]) = (1.0, [2.0, 3.0]);
    }
    for (i, c) in c.iter_mut().enumerate() {
        (*c, a[i]) = (a[i], *c);
    }
}

#[test]
fn an_assignment_to_a_tuple_overwrites_its_parts() {
    let found = moves(ALL, 3 * ALL, || {
        let (mut a, mut b, mut c) = ([OLD; N], [OLD; N], [4.0; N]);
        in_pairs(&mut a, &mut b, &mut c);
        [a[N - 1], b[N - 1], c[N - 1]]
    });
    assert_eq!(found, [4.0, 2.0, 1.0]);
}

macro_rules! note {
    ($notes:ident, $message:literal) => {
        $notes += &format!($message)
    };
}

#[offload]
fn noted(a: &mut [f64]) -> String {
    let mut notes = String::new();
    for step in 0..2 {
        #[offload]
        for i in 0..a.len() {
            a[i] += 1.0;
        }
        note!(notes, "a step, {step}; ");
    }
    note!(notes, "{a:.0?}");
    notes
}

#[test]
fn only_the_placeholders_of_a_message_name_variables() {
    let notes = moves(2 * ONE, 2 * ONE, || noted(&mut [0.0; 2]));
    assert_eq!(notes, "a step, 0; a step, 1; [2, 2]");
}

macro_rules! time_loop {
    ($name:ident, $array:ident, $between:block) => {
        #[offload]
        fn $name($array: &mut [f64]) {
            for _ in 0..3 {
                #[offload]
                for i in 0..N {
                    $array[i] += 1.0;
                }
                $between
            }
        }
    };
}

time_loop!(produced, a, { a[1] += a[0] });

#[test]
fn a_function_that_a_macro_produces_shares_its_copies_too() {
    let run = || filled(0.0, N, produced)[1];
    assert_eq!(moves(ALL, ALL, run), 9.0);
}

//! `macro_rules!` in and around marked loops.

use crate::harness::*;
use hetacc::offload;

macro_rules! horner {
    ($x:expr; $only:expr) => { $only };
    ($x:expr; $first:expr, $($rest:expr),+) => { $first + $x * horner!($x; $($rest),+) };
}

macro_rules! at {
    ($row:expr, $column:expr, $width:expr) => {
        $row * $width + $column
    };
}

#[offload]
fn polynomial_stencil(a: &[f64], n: usize, o: &mut [f64]) {
    for r in 0..n - 1 {
        for c in 0..n {
            o[at!(r + 1, c, n)] = horner!(a[at!(r, c, n)]; 1.0, 0.5 - 0.25, 3.0);
        }
    }
}

#[test]
fn a_modules_macros_give_values_and_indices_with_their_own_precedence() {
    let a = floats(20 * 20, 1);
    same_at_depth(2, || {
        filled(9.0, a.len(), |o| polynomial_stencil(&a, 20, o))
    });
}

#[offload]
fn fortran_style(u: &[f64], nx: i32, ny: i32, out: &mut [f64]) {
    macro_rules! cell {
        ($array:ident($i:expr, $j:expr)) => {
            $array[(($j + 1) * (nx + 2) + $i + 1) as usize]
        };
    }
    macro_rules! u {
        ($i:expr, $j:expr) => {
            cell!(u($i, $j))
        };
    }
    for j in 0..ny {
        for i in 0..nx {
            cell!(out(i, j)) = u!(i - 1, j) + u!(i, j + 1) - 2.0 * u!(i, j);
        }
    }
}

#[test]
fn local_macros_may_capture_and_stand_for_an_element() {
    let u = floats(19 * 13, 1);
    same_at_depth(2, || {
        filled(9.0, u.len(), |out| fortran_style(&u, 17, 11, out))
    });
}

#[offload]
fn hygienic(scale: i32, out: &mut [i32]) {
    macro_rules! add_scaled {
        ($place:expr, $value:expr) => {{
            let i = 1000;
            $place += $value * scale + i;
        }};
    }
    for i in 0..out.len() {
        let scale = i as i32;
        add_scaled!(out[i], scale);
    }
}

#[test]
fn a_macros_names_stay_apart_from_the_loops() {
    assert_eq!(
        same(|| filled(0, 3, |out| hygienic(7, out))),
        [1000, 1007, 1014]
    );
}

#[offload]
fn standard_macros(x: &[i32], limit: i32, out: &mut [(bool, u32)]) {
    for i in 0..x.len() {
        debug_assert!(x[i] <= limit, "{limit} is exceeded");
        assert_ne!(x[i], limit + 1);
        out[i] = (matches!(x[i], 0..=500 | -3), line!());
    }
}

#[test]
fn the_standard_macros_see_captures_and_the_right_line() {
    let x = integers(500, 1);
    same(|| filled((false, 0), 500, |out| standard_macros(&x, 1000, out)));
}

macro_rules! elementwise {
    ($($name:ident: $element:ty, $operator:tt;)+) => {$(
        #[offload]
        fn $name(x: &[$element], out: &mut [$element]) {
            for i in 0..out.len() {
                out[i] $operator x[i];
            }
        }
    )+};
}

elementwise! {
    add_integers: i32, +=;
    divide_floats: f64, /=;
}

#[test]
fn a_macro_may_write_marked_functions() {
    assert_eq!(
        same(|| filled(1, 2, |out| add_integers(&[2, 3], out))),
        [3, 4]
    );
    assert_eq!(
        same(|| filled(1.0, 2, |out| divide_floats(&[2.0, 4.0], out))),
        [0.5, 0.25]
    );
}

macro_rules! define_offset {
    ($offset:ident) => {
        #[offload]
        fn offset(out: &mut [usize], $offset: usize) {
            for i in 0..out.len() {
                out[i] = $offset + i;
            }
        }
    };
}

define_offset!(i);

#[test]
fn a_callers_name_is_not_the_loop_variable_of_the_same_spelling() {
    let out = same(|| filled(0, 3, |out| offset(out, 100)));
    assert_eq!(out, [100, 101, 102]);
}

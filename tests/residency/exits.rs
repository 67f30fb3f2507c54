//! Every way out of a region or a function copies back.

use crate::support::*;
use hetacc::offload;

#[derive(Clone, Copy, PartialEq)]
enum Exit {
    End,
    Return,
    Question,
    Break,
    BreakWithValue,
    Continue,
    Panic,
}

/// Each round adds one, and the second ends as `exit` says.
#[offload]
fn leave(exit: Exit, a: &mut [f64]) -> Option<f64> {
    let mut seen = 0.0;
    'rounds: for round in 0..3 {
        seen += 'region: {
            #[offload(data, copy(a))]
            {
                #[offload]
                for i in 0..a.len() {
                    a[i] += 1.0;
                }
                match exit {
                    _ if round != 1 => {}
                    Exit::End => {}
                    Exit::Return => return Some(a[0]),
                    Exit::Question => None?,
                    Exit::Break => break 'rounds,
                    Exit::BreakWithValue => break 'region 10.0 * a[0],
                    Exit::Continue => continue 'rounds,
                    Exit::Panic => panic!("the host gives up"),
                }
            }
            0.0
        };
    }
    Some(seen + a[N - 1])
}

#[test]
fn each_jump_leaves_the_host_with_what_the_loops_wrote() {
    for (exit, result, rounds) in [
        (Exit::End, Some(3.0), 3.0),
        (Exit::Return, Some(2.0), 2.0),
        (Exit::Question, None, 2.0),
        (Exit::Break, Some(2.0), 2.0),
        (Exit::BreakWithValue, Some(23.0), 3.0),
        (Exit::Continue, Some(3.0), 3.0),
    ] {
        let found = same(|| {
            let mut a = vec![0.0; N];
            (leave(exit, &mut a), a)
        });
        assert_eq!(found, (result, vec![rounds; N]));
    }
}

#[test]
fn a_region_that_is_entered_again_still_has_its_copies() {
    moves(ALL, ALL, || {
        filled(0.0, N, |a| _ = leave(Exit::Continue, a))
    });
}

#[test]
fn a_host_panic_copies_back() {
    let a = moves(ALL, ALL, || {
        filled(0.0, N, |a| _ = catch(|| leave(Exit::Panic, a)))
    });
    assert_eq!(a, [2.0; N]);
}

#[offload]
fn index_between(a: &mut [f64], at: usize) {
    for _ in 0..2 {
        #[offload]
        for i in 0..a.len() {
            a[i] += 1.0;
        }
        a[at] = 0.0;
    }
}

#[test]
fn a_host_index_out_of_bounds_panics_as_without_the_marks() {
    let panic = same_panic(|| index_between(&mut [0.0; 3], 3));
    assert_eq!(
        panic.message,
        "index out of bounds: the len is 3 but the index is 3"
    );
    assert_eq!(panic.file, file!());
    assert_eq!(
        same(|| filled(0.0, 3, |a| _ = catch(|| index_between(a, 3)))),
        [1.0; 3]
    );
}

/// Notes the first element when the caller's frame unwinds.
struct Witness<'a>(Vec<f64>, &'a mut f64);

impl Drop for Witness<'_> {
    fn drop(&mut self) {
        increment(&mut self.0);
        *self.1 = self.0[0];
    }
}

#[test]
fn a_destructor_may_run_loops_on_the_data_while_the_panic_unwinds() {
    everywhere(|| {
        let mut seen = OLD;
        catch(|| leave(Exit::Panic, &mut Witness(vec![0.0; N], &mut seen).0));
        assert_eq!(seen, 3.0);
    });
}

#[offload]
async fn around_an_await(a: &mut [f64]) -> f64 {
    #[offload(data)]
    for _ in 0..3 {
        #[offload]
        for i in 0..a.len() {
            a[i] += 1.0;
        }
    }
    hetacc::Queue::current().event().await;
    for _ in 0..2 {
        #[offload]
        for i in 0..a.len() {
            a[i] *= 2.0;
        }
        std::future::ready(()).await;
    }
    a[0]
}

#[test]
fn a_function_that_awaits_shares_slices_only_inside_regions_and_stays_send() {
    fn send<T: Send>(future: T) -> T {
        future
    }
    let found = moves(3 * ALL, 3 * ALL, || {
        block_on(send(around_an_await(&mut [0.0; N])))
    });
    assert_eq!(found, 12.0);
}

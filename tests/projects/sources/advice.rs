//! Each case has a function that is refused once its mark is no comment, and what following the help makes of that.

use hetacc::{observe, offload};
use std::fmt::Debug;

// help: do that before or after the loop
mod printing {
    use super::*;

    // #[offload]
    pub fn before(x: &[i64]) -> impl Debug {
        let mut o = x.to_vec();
        for v in &mut o {
            std::thread::yield_now();
            *v += 1;
        }
        o
    }

    #[offload]
    pub fn after(x: &[i64]) -> impl Debug {
        let mut o = x.to_vec();
        for v in &mut o {
            *v += 1;
        }
        std::thread::yield_now();
        o
    }
}

// help: use a fixed array
mod allocation {
    use super::*;

    fn growing(n: i64) -> i64 {
        let smaller = Vec::from_iter((0..n).map(growing));
        smaller.iter().sum::<i64>() + 1
    }

    fn fixed(n: i64) -> i64 {
        let mut smaller = [0; 4];
        (0..n).for_each(|it| smaller[it as usize] = fixed(it));
        smaller.iter().sum::<i64>() + 1
    }

    // #[offload]
    pub fn before(x: &[i64]) -> impl Debug {
        let mut o = x.to_vec();
        for v in &mut o {
            *v = growing(*v % 4);
        }
        o
    }

    #[offload]
    pub fn after(x: &[i64]) -> impl Debug {
        let mut o = x.to_vec();
        for v in &mut o {
            *v = fixed(*v % 4);
        }
        o
    }
}

// help: only `push` plain data
mod growth {
    use super::*;

    // #[offload]
    pub fn before(x: &[i64]) -> impl Debug {
        let mut o = Vec::new();
        for v in x.repeat(10) {
 if v > 9 {
 o.insert(0, v);
            }
        }
        o
    }

    #[offload]
    pub fn after(x: &[i64]) -> impl Debug {
        let mut o = Vec::new();
        for &v in x.repeat(10).iter().rev() {
 if v > 9 {
 o.push(v);
            }
        }
        o
    }
}

// help: take the function as an `impl Fn`
mod function_pointer {
    use super::*;

    // #[offload]
    pub fn before(x: &[i64]) -> impl Debug {
        let f: fn(i64) -> i64 = std::hint::black_box(i64::abs);
        let mut o = x.to_vec();
        for v in &mut o {
            *v = f(*v);
        }
        o
    }

    #[offload]
    pub fn after(x: &[i64]) -> impl Debug {
        let f = i64::abs;
        let mut o = x.to_vec();
        for v in &mut o {
            *v = f(*v);
        }
        o
    }
}

// help: read it into a variable before the loop
mod statics {
    use super::*;

    use std::sync::atomic::{AtomicI64, Ordering};
    static GAIN: AtomicI64 = AtomicI64::new(3);

    // #[offload]
    pub fn before(x: &[i64]) -> impl Debug {
        let mut o = x.to_vec();
        for v in &mut o {
            *v *= GAIN.load(Ordering::Relaxed);
        }
        o
    }

    #[offload]
    pub fn after(x: &[i64]) -> impl Debug {
        let gain = GAIN.load(Ordering::Relaxed);
        let mut o = x.to_vec();
        for v in &mut o {
            *v *= gain;
        }
        o
    }
}

// help: take slices or references
mod raw_pointer {
    use super::*;

    // #[offload]
    pub fn before(x: &[i64]) -> impl Debug {
        let first = std::hint::black_box(x.as_ptr());
        let mut o = x.to_vec();
        for i in 0..o.len() {
            o[i] += unsafe { *first.add(i) };
        }
        o
    }

    #[offload]
    pub fn after(x: &[i64]) -> impl Debug {
        let all = unsafe { std::slice::from_raw_parts(x.as_ptr(), x.len()) };
        let mut o = x.to_vec();
        for i in 0..o.len() {
            o[i] += all[i];
        }
        o
    }
}

// help: work out indices in the loop
mod moved_pointer {
    use super::*;

    // #[offload]
    pub fn before(x: &[i64]) -> impl Debug {
        let mut o = Vec::from_iter(x.iter().map(Some));
        for v in &mut o {
            if v.is_some_and(|v| *v > 9) {
                *v = None;
            }
        }
        o
    }

    #[offload]
    pub fn after(x: &[i64]) -> impl Debug {
        let mut kept = vec![None; x.len()];
        for i in 0..x.len() {
            if x[i] <= 9 {
                kept[i] = Some(i);
            }
        }
        Vec::from_iter(kept.iter().map(|at| at.map(|at| &x[at])))
    }
}

// help: keep the index or a copy
mod kept_reference {
    use super::*;

    // #[offload]
    pub fn before(x: &[i64]) -> impl Debug {
        let mut o = x.to_vec();
        let mut t = vec![0; x.len()];
        for (v, t) in o.iter_mut().zip(&mut t) {
            *v += 1;
            *t = *std::hint::black_box(&*v);
        }
        t
    }

    #[offload]
    pub fn after(x: &[i64]) -> impl Debug {
        let mut o = x.to_vec();
        let mut t = vec![0; x.len()];
        for (v, t) in o.iter_mut().zip(&mut t) {
            *v += 1;
            *t = *v;
        }
        t
    }
}

// help: take it as a `&mut`
mod cell {
    use super::*;

    // #[offload]
    pub fn before(x: &[i64]) -> impl Debug {
        let o = Vec::from_iter(x.iter().copied().map(std::cell::Cell::new));
        for v in &o {
            v.set(v.get() + 1);
        }
        o
    }

    #[offload]
    pub fn after(x: &[i64]) -> impl Debug {
        let mut o = Vec::from_iter(x.iter().copied().map(std::cell::Cell::new));
        for v in &mut o {
            *v.get_mut() += 1;
        }
        o
    }
}

// help: keep the values in a `Vec`
mod map {
    use super::*;

    // #[offload]
    pub fn before(x: &[i64]) -> impl Debug {
        let mut m = std::collections::BTreeMap::from([(0, 0), (1, 0)]);
        for v in x {
            *m.get_mut(&(v % 2)).unwrap() += 1;
        }
        Vec::from_iter(m.into_values())
    }

    #[offload]
    pub fn after(x: &[i64]) -> impl Debug {
        let m = std::collections::BTreeMap::from([(0, 0), (1, 1)]);
        let mut o = vec![0; 2];
        for v in x {
            o[m[&(v % 2)]] += 1;
        }
        o
    }
}

// help: declare it inside the loop
mod carried {
    use super::*;

    // #[offload]
    pub fn before(x: &[i64]) -> impl Debug {
        let mut last = 0;
        let mut o = x.to_vec();
        for i in 0..x.len() {
            o[i] -= last;
            last = x[i];
        }
        o
    }

    #[offload]
    pub fn after(x: &[i64]) -> impl Debug {
        let mut o = x.to_vec();
        for i in 0..x.len() {
            let last = if i == 0 { 0 } else { x[i - 1] };
            o[i] -= last;
        }
        o
    }
}

// help: seed a generator in each iteration
mod generator {
    use super::*;

    struct Rng(u64);
    impl Rng {
        fn next(&mut self) -> u64 {
            self.0 = self.0.wrapping_mul(6364136223846793005) | 1;
            self.0 >> 60
        }
    }

    fn are_small(numbers: &[u64]) -> bool {
        numbers.iter().all(|&number| number < 16)
    }

    // #[offload]
    pub fn before(x: &[i64]) -> impl Debug {
        let mut random = Rng(1);
        let mut o = vec![0; x.len()];
        for v in &mut o {
            *v = random.next();
        }
        are_small(&o)
    }

    #[offload]
    pub fn after(x: &[i64]) -> impl Debug {
        let mut o = vec![0; x.len()];
        for (i, v) in o.iter_mut().enumerate() {
            *v = Rng(i as u64).next();
        }
        are_small(&o)
    }
}

// help: add `reduction(+: total)`
mod float_sum {
    use super::*;

    // #[offload]
    pub fn before(x: &[i64]) -> impl Debug {
        let mut total = 0.0;
        for &v in x {
            total += v as f64;
        }
        total
    }

    #[offload(reduction(+: total))]
    pub fn after(x: &[i64]) -> impl Debug {
        let mut total = 0.0;
        for &v in x {
            total += v as f64;
        }
        total
    }
}

// help: add `scan(+: total)`
mod float_scan {
    use super::*;

    // #[offload]
    pub fn before(x: &[i64]) -> impl Debug {
        let mut total = 0.0;
        let mut o = vec![0.0; x.len()];
        for i in 0..x.len() {
            total += x[i] as f64;
            o[i] = total;
        }
        o
    }

    #[offload(scan(+: total))]
    pub fn after(x: &[i64]) -> impl Debug {
        let mut total = 0.0;
        let mut o = vec![0.0; x.len()];
        for i in 0..x.len() {
            total += x[i] as f64;
            o[i] = total;
        }
        o
    }
}

// help: add `atomic(h)`
mod float_bins {
    use super::*;

    // #[offload]
    pub fn before(x: &[i64]) -> impl Debug {
        let mut h = vec![0.0; 4];
        for &v in x {
            h[v as usize % 4] += 0.5;
        }
        h
    }

    #[offload(atomic(h))]
    pub fn after(x: &[i64]) -> impl Debug {
        let mut h = vec![0.0; 4];
        for &v in x {
            h[v as usize % 4] += 0.5;
        }
        h
    }
}

// help: loop over a range or a slice
mod filter {
    use super::*;

    // #[offload]
    pub fn before(x: &[i64]) -> impl Debug {
        let mut o = x.to_vec();
        for v in o.iter_mut().filter(|v| **v > 9) {
            *v = 0;
        }
        o
    }

    #[offload]
    pub fn after(x: &[i64]) -> impl Debug {
        let mut o = x.to_vec();
        for v in &mut o {
            if *v > 9 {
                *v = 0;
            }
        }
        o
    }
}

// help: keep a running sum in a variable
mod flow {
    use super::*;

    // #[offload]
    pub fn before(x: &[i64]) -> impl Debug {
        let mut o = x.to_vec();
        for i in 1..o.len() {
            o[i] += o[i - 1];
        }
        o
    }

    #[offload]
    pub fn after(x: &[i64]) -> impl Debug {
        let mut o = x.to_vec();
        let mut sum = 0;
        for v in &mut o {
            sum += *v;
            *v = sum;
        }
        o
    }
}

// help: read from a copy
mod anti {
    use super::*;

    // #[offload]
    pub fn before(x: &[i64]) -> impl Debug {
        let mut o = x.to_vec();
        for i in 1..o.len() {
            o[i - 1] = o[i];
        }
        o
    }

    #[offload]
    pub fn after(x: &[i64]) -> impl Debug {
        let mut o = x.to_vec();
        let old = o.clone();
        for i in 1..o.len() {
            o[i - 1] = old[i];
        }
        o
    }
}

// help: have each iteration gather
mod output {
    use super::*;

    // #[offload]
    pub fn before(x: &[i64]) -> impl Debug {
        let mut o = vec![0; x.len() + 1];
        for i in 0..x.len() {
            o[i] = x[i];
            o[i + 1] = -x[i];
        }
        o
    }

    #[offload]
    pub fn after(x: &[i64]) -> impl Debug {
        let mut o = vec![0; x.len() + 1];
        for i in 0..o.len() {
            o[i] = if i < x.len() { x[i] } else { -x[i - 1] };
        }
        o
    }
}

// help: write `unsafe(independent)` if no two
mod scatter {
    use super::*;

    // #[offload]
    pub fn before(x: &[i64]) -> impl Debug {
        let mut o = vec![vec![0]; x.len()];
        for i in 0..x.len() {
            o[x[i] as usize][0] = i;
        }
        o
    }

    #[offload(unsafe(independent))]
    pub fn after(x: &[i64]) -> impl Debug {
        let mut o = vec![vec![0]; x.len()];
        for i in 0..x.len() {
            o[x[i] as usize][0] = i;
        }
        o
    }
}

// help: add `private(seen)`
mod reused {
    use super::*;

    // #[offload]
    pub fn before(x: &[i64]) -> impl Debug {
        let mut seen = vec![false; 40];
        let mut o = x.to_vec();
        for v in &mut o {
            let at = *v as usize;
            seen[1] = !seen[1];
            *v = i64::from(seen[at * at % 40]);
            seen[1] = !seen[1];
        }
        o
    }

    #[offload(private(seen))]
    pub fn after(x: &[i64]) -> impl Debug {
        let mut seen = vec![false; 40];
        let mut o = x.to_vec();
        for v in &mut o {
            let at = *v as usize;
            seen[1] = !seen[1];
            *v = i64::from(seen[at * at % 40]);
            seen[1] = !seen[1];
        }
        o
    }
}

// help: assign to a variable
mod same_index {
    use super::*;

    // #[offload]
    pub fn before(x: &[i64]) -> impl Debug {
        let mut o = vec![0; 2];
        for &v in x {
            o[1] = v;
        }
        o
    }

    #[offload]
    pub fn after(x: &[i64]) -> impl Debug {
        let mut o = vec![0; 2];
        let mut last = o[1];
        for &v in x {
            last = v;
        }
        o[1] = last;
        o
    }
}

// help: use `+ - * / %`
mod odd_index {
    use super::*;

    // #[offload]
    pub fn before(x: &[i64]) -> impl Debug {
        let (mut low, mut high) = ([0; 64], [0; 64]);
        for i in 0..x.len() {
            let o = if x[i] < 9 { &mut low } else { &mut high };
            o[i ^ (i >> 1)] = x[i];
        }
        (low, high)
    }

    #[offload(unsafe(independent))]
    pub fn after(x: &[i64]) -> impl Debug {
        let (mut low, mut high) = ([0; 64], [0; 64]);
        for i in 0..x.len() {
            let o = if x[i] < 9 { &mut low } else { &mut high };
            o[i ^ (i >> 1)] = x[i];
        }
        (low, high)
    }
}

// help: only add to them
mod counter {
    use super::*;

    use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

    // #[offload]
    pub fn before(x: &[i64]) -> impl Debug {
        let most = [0, 0].map(AtomicI64::new);
        let mut o = x.to_vec();
        for v in &mut o {
            *v = most[*v as usize % 2].fetch_max(*v, Relaxed);
        }
        o.len()
    }

    #[offload]
    pub fn after(x: &[i64]) -> impl Debug {
        let most = [0, 0].map(AtomicI64::new);
        let mut o = x.to_vec();
        for v in &mut o {
            *v = most[*v as usize % 2].fetch_add(*v, Relaxed);
        }
        o.len()
    }
}

// help: name it in `copy(..)`
mod read_only {
    use super::*;

    // #[offload(copyin(o))]
    pub fn before(x: &[i64]) -> impl Debug {
        let mut o = x.to_vec();
        for v in &mut o {
            *v += 1;
        }
        o
    }

    #[offload(copy(o))]
    pub fn after(x: &[i64]) -> impl Debug {
        let mut o = x.to_vec();
        for v in &mut o {
            *v += 1;
        }
        o
    }
}

// help: write each update as `v += e`
mod misused {
    use super::*;

    // #[offload(reduction(+: total))]
    pub fn before(x: &[i64]) -> impl Debug {
        let mut total = 0.0;
        let mut o = vec![0.0; x.len()];
        for i in 0..x.len() {
            total += x[i] as f64;
            o[i] = total;
        }
        o
    }

    #[offload(scan(+: total))]
    pub fn after(x: &[i64]) -> impl Debug {
        let mut total = 0.0;
        let mut o = vec![0.0; x.len()];
        for i in 0..x.len() {
            total += x[i] as f64;
            o[i] = total;
        }
        o
    }
}

// help: compute it from the loop's inputs
mod increment {
    use super::*;

    // #[offload(scan(+: sum))]
    pub fn before(x: &[i64]) -> impl Debug {
        let mut sum = 0;
        let mut o = x.to_vec();
        for i in 0..x.len() {
            o[x.len() - 1 - i] = sum;
            sum += o[i].min(0) + 1;
        }
        sum
    }

    #[offload(scan(+: sum))]
    pub fn after(x: &[i64]) -> impl Debug {
        let mut sum = 0;
        let mut o = x.to_vec();
        for i in 0..x.len() {
            o[x.len() - 1 - i] = sum;
            sum += x[i].min(0) + 1;
        }
        sum
    }
}

// help: give each operator an array
mod mixed {
    use super::*;

    // #[offload(atomic(o))]
    pub fn before(x: &[i64]) -> impl Debug {
        let mut o = vec![20; 4];
        for &v in x {
            let at = v as usize % 2;
            o[at] = o[at].min(v);
            o[at + 2] = o[at + 2].max(v);
        }
        o
    }

    #[offload]
    pub fn after(x: &[i64]) -> impl Debug {
        let mut low = vec![20; 2];
        let mut high = low.clone();
        for &v in x {
            let at = v as usize % 2;
            low[at] = low[at].min(v);
            high[at] = high[at].max(v);
        }
        [low, high].concat()
    }
}

// help: keep large tables and scratch in slices
mod large {
    use super::*;

    // #[offload]
    pub fn before(x: &[i64]) -> impl Debug {
        let mut o = x.to_vec();
        for v in &mut o {
            let mut own = [0; 1 << 16];
            own[*v as u16 as usize] = *v;
            *v = own[(*v >> 1) as u16 as usize];
        }
        o
    }

    #[offload]
    pub fn after(x: &[i64]) -> impl Debug {
        let mut o = x.to_vec();
        let table = vec![0; 1 << 16];
        for v in &mut o {
            let at = (*v >> 1) as u16;
            *v = if at == *v as u16 { *v } else { table[at as usize] };
        }
        o
    }
}

// help: lower `collapse`
mod shallow {
    use super::*;

    // #[offload(collapse(2))]
    pub fn before(x: &[i64]) -> impl Debug {
        let mut o = x.to_vec();
        for i in 0..x.len() {
            for j in 0..i {
                o[i] += x[j];
            }
        }
        o
    }

    #[offload(collapse(1))]
    pub fn after(x: &[i64]) -> impl Debug {
        let mut o = x.to_vec();
        for i in 0..x.len() {
            for j in 0..i {
                o[i] += x[j];
            }
        }
        o
    }
}

// help: loop over a range or a slice, leave it only under a condition
mod leaves {
    use super::*;

    // #[offload]
    pub fn before(x: &[i64]) -> impl Debug {
        let mut o = x.to_vec();
        for i in 0..o.len() {
            o[i] += 1;
            break;
        }
        o
    }

    #[offload]
    pub fn after(x: &[i64]) -> impl Debug {
        let mut o = x.to_vec();
        for i in 0..o.len() {
            if i > 0 {
                break;
            }
            o[i] += 1;
        }
        o
    }
}

fn main() {
    let x = &Vec::from_iter((0..40).map(|i| i * 7 % 40));
    macro_rules! check {
        ($($case:ident)*) => {$(
            let (after, report) = observe(|| format!("{:?}", $case::after(x)));
            assert_eq!(after, format!("{:?}", $case::before(x)), stringify!($case));
            assert!(report.launches != 0 && report.loops.iter().all(|row| row.parallel), "{report}");
            println!(stringify!($case));
        )*};
    }
    check! {
        printing allocation growth function_pointer statics raw_pointer moved_pointer kept_reference
        cell map carried generator float_sum float_scan float_bins filter flow anti output
        scatter reused same_index odd_index counter read_only misused increment mixed large shallow leaves
    }
}

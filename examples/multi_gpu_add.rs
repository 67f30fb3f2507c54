//! Adds two vectors on every GPU, or on the list in `HETACC_DEVICE`: try `0,0` or `emulated,emulated`.

use hetacc::{Array, Device, View, ViewMut, observe, offload};

/// Odd, so that the shares cannot be equal.
const N: usize = 16_777_827;

#[offload]
fn add(a: View<'_, f32>, b: View<'_, f32>, mut c: ViewMut<'_, f32>) {
    for i in 0..c.len() {
        c[i] = a[i] + b[i];
    }
}

fn print_peer_table(members: &[Device]) {
    let row = |first: &str, cells: &mut dyn Iterator<Item = String>| {
        let cells = String::from_iter(cells.map(|cell| format!("{cell:>11}")));
        println!("{first:11}{cells}");
    };
    row("to \\ from", &mut members.iter().map(Device::to_string));
    for to in members {
        let route = |from: &Device| match to.has_peer_access_to(from) {
            _ if to == from => "-",
            true => "direct",
            false => "by host",
        };
        row(
            &to.to_string(),
            &mut members.iter().map(route).map(String::from),
        );
    }
}

fn main() {
    let device = match Device::current() {
        gpu if gpu == Device::GPU => Device::ALL,
        other => other,
    };
    print_peer_table(&device.members());

    let a: Vec<f32> = (0..N).map(|i| (i % 1024) as f32).collect();
    let b: Vec<f32> = a.iter().map(|x| 2.0 * x).collect();
    let mut c = vec![0.0; N];
    // The first calls start the devices, load the kernel and pin buffers.
    let add_vecs = |c: &mut [f32]| device.run(|| add((&a).into(), (&b).into(), c.into()));
    observe(|| (0..4).for_each(|_| add_vecs(&mut c)));
    c.fill(-1.0);
    let ((), with_copies) = observe(|| add_vecs(&mut c));
    check(&c);

    let a = Array::from(a);
    let b = Array::from(b);
    let mut c = Array::from(vec![-1.0; N]);
    let mut add_arrays = || device.run(|| add(a.view(..), b.view(..), c.view_mut(..)));
    add_arrays();
    let ((), resident) = observe(add_arrays);
    check(&c);

    for (title, report) in [("with copies", with_copies), ("without copies", resident)] {
        println!("\n{title}:");
        for share in &report.loops[0].shares {
            println!(
                "{:11}{:10} elements in {:.3?}",
                share.device, share.iterations, share.time
            );
        }
    }
    println!("\nall {N} sums are exact");
}

fn check(c: &[f32]) {
    let wrong = (0..N).find(|&i| c[i] != (3 * (i % 1024)) as f32);
    assert_eq!(wrong, None, "the first wrong element");
}

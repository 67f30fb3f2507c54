//! A pivot table: the sum of a column of records for each pair of keys.

use super::prelude::*;

const SHOPS: usize = 80;
const MONTHS: usize = 12;

#[derive(Clone, Copy)]
#[repr(C)]
struct Sale {
    shop: u16,
    month: u16,
    amount: f32,
}

fn by_hand(sales: &[Sale], totals: &mut [f32]) {
    let empty = || vec![0.0; SHOPS * MONTHS];
    let parts = sales.par_iter().fold(empty, |mut totals, sale| {
        totals[usize::from(sale.shop) * MONTHS + usize::from(sale.month)] += sale.amount;
        totals
    });
    totals.copy_from_slice(
        &parts.reduce(empty, |a, b| a.iter().zip(b).map(|(a, b)| a + b).collect()),
    );
}

#[offload(atomic(totals))]
fn index(sales: &Array<Sale>, totals: &mut Array<f32>) {
    totals.fill(0.0);
    for i in 0..sales.len() {
        totals[usize::from(sales[i].shop) * MONTHS + usize::from(sales[i].month)] +=
            sales[i].amount;
    }
}

#[offload(atomic(totals))]
fn iter(sales: &Array<Sale>, totals: &mut Array<f32>) {
    totals.fill(0.0);
    sales.iter().for_each(|sale| {
        totals[usize::from(sale.shop) * MONTHS + usize::from(sale.month)] += sale.amount;
    });
}

#[offload(atomic(totals))]
fn grid(sales: &Array<Sale>, totals: &mut Grid<f32>) {
    totals.cells.fill(0.0);
    for sale in sales {
        totals[(usize::from(sale.shop), usize::from(sale.month))] += sale.amount;
    }
}

pub(super) fn run(rig: &Rig) -> Outcome {
    let sales = array(rig.size(1 << 26, 1 << 23, 5000), |i| Sale {
        shop: (bits(1, i) % SHOPS as u32) as u16,
        month: (bits(2, i) % MONTHS as u32) as u16,
        amount: 2.0 + uniform::<f32>(3, i),
    });
    let mut contest = Contest::new(rig, Grid::filled(SHOPS, MONTHS, f32::NAN), 1e-4);
    contest.cuda(&[&sales], &[]);
    contest.rayon(|totals| by_hand(&sales, totals));
    contest.spelling("index", |totals| index(&sales, &mut totals.cells));
    contest.spelling("iter", |totals| iter(&sales, &mut totals.cells));
    contest.spelling("grid", |totals| grid(&sales, totals));
    contest.run()
}

use hetacc::offload;

#[offload]
fn from_a_filter(x: &[i32]) -> bool {
    for v in x.iter().filter(|v| **v > 0) {
        if *v == 7 {
            return true;
        }
    }
    false
}

#[offload]
fn at_once(x: &mut [i32]) -> Option<()> {
    for i in 0..x.len() {
        x[i] = x[i].checked_neg()?;
        break;
    }
    Some(())
}

#[offload]
async fn awaits(x: &mut [i32]) {
    for i in 0..x.len() {
        x[i] = std::future::ready(1).await;
    }
}

fn main() {}

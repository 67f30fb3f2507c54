use hetacc::offload;

#[offload]
fn returns(x: &[i32]) -> bool {
    for i in 0..x.len() {
        if x[i] == 0 {
            return true;
        }
    }
    false
}

#[offload]
fn breaks(x: &mut [i32]) {
    for i in 0..x.len() {
        if x[i] == 0 {
            break;
        }
        x[i] = 1;
    }
}

#[offload]
fn tries(x: &mut [i32]) -> Option<()> {
    for i in 0..x.len() {
        x[i] = x[i].checked_neg()?;
    }
    Some(())
}

#[offload]
fn continues_a_host_loop(x: &mut [i32]) {
    'steps: for step in 0..10 {
        #[offload]
        for i in 0..x.len() {
            if x[i] == step {
                continue 'steps;
            }
        }
    }
}

fn main() {}

use hetacc::offload;
use std::future::ready;

#[offload]
async fn while_resident(a: &mut [f32]) {
    #[offload(data, copy(a))]
    for _ in 0..10 {
        #[offload]
        for i in 0..a.len() {
            a[i] += 1.0;
        }
        ready(()).await;
    }
}

#[offload]
async fn while_in_flight(a: &mut [f32]) {
    #[offload(async)]
    for i in 0..a.len() {
        a[i] += 1.0;
    }
    ready(()).await;
}

#[offload(data)]
async fn in_a_function_that_is_a_region(a: &mut [f32]) {
    #[offload]
    for i in 0..a.len() {
        a[i] += 1.0;
    }
    ready(()).await;
}

fn main() {}

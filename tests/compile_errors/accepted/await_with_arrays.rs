use hetacc::{Array, Queue, offload};

#[offload]
pub async fn steps(a: &mut Array<f32>) {
    #[offload(data, copy(a))]
    for _ in 0..10 {
        #[offload(async)]
        for i in 0..a.len() {
            a[i] += 1.0;
        }
        Queue::current().event().await;
    }
}

fn main() {}

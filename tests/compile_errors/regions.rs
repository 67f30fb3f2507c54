use hetacc::offload;

#[offload]
fn writes_after_copyin(a: &mut [f32]) {
    #[offload(data, copyin(a))]
    {
        #[offload]
        for i in 0..a.len() {
            a[i] = 0.0;
        }
    }
}

#[offload]
fn passes_its_clauses_to_its_loops(a: &[f32]) -> f32 {
    let mut sum = 0.0;
    #[offload(data, collapse(2), reduction(+: sum), async)]
    for _ in 0..10 {
        #[offload(reduction(+: sum))]
        for i in 0..a.len() {
            sum += a[i];
        }
    }
    sum
}

#[offload]
fn inside_a_kernel(a: &mut [f32]) {
    #[offload]
    for i in 0..a.len() {
        #[offload(data)]
        for _ in 0..10 {
            a[i] += 1.0;
        }
    }
}

#[offload]
fn contradicts_itself(a: &mut [f32]) {
    #[offload(data, create(a), copy(a))]
    {
        #[offload]
        for i in 0..a.len() {
            a[i] = 0.0;
        }
    }
}

#[offload]
fn names_nothing(a: &mut [f32]) {
    #[offload(data, present(b))]
    {
        #[offload]
        for i in 0..a.len() {
            a[i] = 0.0;
        }
    }
}

fn main() {}

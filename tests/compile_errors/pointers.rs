use hetacc::offload;

#[offload]
fn references(words: &[&str], out: &mut [usize]) {
    for i in 0..out.len() {
        out[i] = words[i].len();
    }
}

#[derive(Clone, Copy)]
struct Node<'a> {
    weight: &'a f32,
}

#[offload]
fn inside_a_struct(nodes: &[Node<'_>], out: &mut [f32]) {
    for i in 0..out.len() {
        out[i] = *nodes[i].weight;
    }
}

#[offload]
fn function_pointer(f: fn(f32) -> f32, out: &mut [f32]) {
    for i in 0..out.len() {
        out[i] = f(out[i]);
    }
}

#[offload]
fn nested_vectors(rows: &[Vec<f32>], out: &mut [f32]) {
    for i in 0..out.len() {
        out[i] = rows[i][0];
    }
}

fn main() {}

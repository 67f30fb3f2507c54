use hetacc::offload;

#[offload]
fn raw(places: &[*const f32], out: &mut [f32]) {
    for i in 0..out.len() {
        out[i] = unsafe { *places[i] };
    }
}

#[offload]
fn function_pointer(f: fn(f32) -> f32, out: &mut [f32]) {
    for i in 0..out.len() {
        out[i] = f(out[i]);
    }
}

#[offload]
fn moved(words: &[&'static str], out: &mut [&'static str]) {
    for i in 0..out.len() {
        out[i] = words[i];
    }
}

#[offload]
fn shared_rows(rows: &[std::rc::Rc<std::cell::RefCell<Vec<f32>>>]) {
    for row in rows {
        row.borrow_mut()[0] += 1.0;
    }
}

fn main() {}

//! Device copies pass between the marked functions of two crates.

use crate::project::Project;

const LIBRARY: &str = "
use hetacc::offload;

pub struct Field { values: Vec<f64> }

impl Field {
    #[offload]
    pub fn new(n: usize) -> Field { Field { values: vec![1.0; n] } }

    #[offload]
    pub fn step(&mut self, by: &[f64]) { add(&mut self.values, by); }

    #[offload]
    pub fn into_values(self) -> Vec<f64> { self.values }

    pub fn first(&self) -> f64 { self.values[0] }
}

#[offload]
pub fn add<T: Copy + Send + Sync + std::ops::AddAssign>(to: &mut [T], from: &[T]) {
    for i in 0..to.len() { to[i] += from[i]; }
}
";

const MAIN: &str = r#"
use solver::{Field, add};

#[hetacc::offload]
fn run(by: &mut [f64]) -> [f64; 2] {
    let mut field = Field::new(by.len());
    for step in 0..50 {
        field.step(by);
        if step == 9 { break; }
    }
    let first = field.first();
    for _ in 0..10 { field.step(by); }
    let values = field.into_values();
    add(by, &values);
    [first, values[1]]
}

fn main() {
    let mut by = vec![2.0; 1000];
    let (found, report) = hetacc::observe(|| run(&mut by));
    println!("{found:?} {} {} {}", by[5], report.bytes_to_device, report.bytes_to_host);
}
"#;

#[test]
fn a_librarys_marked_functions_take_and_give_device_copies() {
    let project = Project::new("solver", "2024");
    project.write("src/lib.rs", LIBRARY);
    project.write("src/main.rs", MAIN);
    let run = project.cargo("run", &[]);
    assert_eq!(run.stdout, "[21.0, 41.0] 43 8000 16008\n");
    assert!(!run.stderr.contains("warning"), "{}", run.stderr);
}

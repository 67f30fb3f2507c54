//! What a loop may take from the function around it.

use crate::harness::*;
use hetacc::offload;
use std::marker::PhantomData;

#[offload]
fn mix(a: u8, b: i64, c: f32, flag: bool, letter: char, scale: &f64, out: &mut [f64]) {
    for i in 0..out.len() {
        let sign = if flag { -1.0 } else { 1.0 };
        let sum = f64::from(a) + b as f64 + f64::from(c) + f64::from(letter as u32);
        out[i] = sign * sum * scale + *scale * i as f64;
    }
}

#[test]
fn scalars_of_mixed_sizes_arrive_intact() {
    for flag in [false, true] {
        same(|| {
            filled(0.0, 70, |out| {
                mix(251, -1 << 40, 0.1, flag, '🦀', &0.3, out)
            })
        });
    }
}

#[offload]
fn resample(x: &[f32], text: &str) -> Vec<f32> {
    let n = x.len() / 2;
    let step = 0.1;
    let (low, high) = (x[0].min(x[1]), x.iter().copied().fold(0.0, f32::max));
    let gain = text.parse::<u16>().unwrap();
    let gain = f32::from(gain);
    let weights = [0.25, 0.75];
    let squares: Vec<_> = x.iter().map(|x| x * x).collect();
    let mut out = vec![0.0; n];
    for i in 0..n {
        let gain = gain + step * i as f32;
        out[i] = (weights[0] * x[2 * i] + weights[1] * squares[2 * i + 1]) * gain + low - high;
    }
    out
}

#[test]
fn locals_need_no_annotation_even_when_host_code_makes_them() {
    let x = singles(1001, 1);
    same(|| resample(&x, "17"));
}

#[offload]
#[allow(
    clippy::borrowed_box,
    clippy::ptr_arg,
    reason = "the container is the subject"
)]
fn gather_containers(
    vec: &Vec<i32>,
    boxed: &Box<[i32]>,
    array: &[i32; 64],
    by_value: [i32; 4],
    out: &mut Vec<i32>,
) -> (Box<[i32]>, [i32; 64]) {
    out.resize(64, 0);
    let mut owned: Box<[i32]> = vec![0; 64].into();
    let mut local = [0; 64];
    for i in 0..64 {
        out[i] = vec[i] + boxed[i];
        owned[i] = array[i] * by_value[i % 4];
        local[i] = vec[i] - vec.signature();
    }
    (owned, local)
}

trait Signature {
    fn signature(&self) -> i32;
}

impl Signature for [i32] {
    fn signature(&self) -> i32 {
        self.len() as i32 + self[0]
    }
}

#[test]
fn vectors_boxes_and_arrays_are_read_and_written() {
    let (vec, boxed) = (integers(64, 1), integers(64, 2).into());
    let array = integers(64, 3).try_into().unwrap();
    same(|| {
        let mut out = Vec::new();
        (
            gather_containers(&vec, &boxed, &array, [1, -2, 3, -4], &mut out),
            out,
        )
    });
}

#[derive(Debug)]
struct Model {
    name: String,
    fields: (Vec<f64>, Vec<f64>),
    settings: Settings,
}

#[derive(Debug)]
struct Settings {
    rate: f64,
    notes: Vec<String>,
}

#[offload]
fn decay(model: &mut Model) {
    let name = &mut model.name;
    for i in 0..model.fields.0.len() {
        model.fields.0[i] -= model.settings.rate * model.fields.1[i];
    }
    name.push_str(&model.settings.notes[0]);
}

#[test]
fn fields_are_captured_by_place_and_the_rest_stays_on_the_host() {
    same(|| {
        let settings = Settings {
            rate: 0.3,
            notes: vec![" decayed".into()],
        };
        let fields = (floats(500, 1), floats(500, 2));
        let mut model = Model {
            name: "sample".into(),
            fields,
            settings,
        };
        decay(&mut model);
        model
    });
}

#[offload]
fn multiply_wide(tag: u8, factor: u128, x: &[u128], out: &mut [(i128, f64)]) {
    for i in 0..out.len() {
        let product = x[i].wrapping_mul(factor).rotate_left(u32::from(tag));
        out[i] = (
            product as i128 / (i as i128 - 1000),
            (product % factor) as f64,
        );
    }
}

#[test]
fn integers_of_128_bits_cross_and_divide() {
    let x: Vec<_> = (1..300).map(|i| u128::MAX / i).collect();
    same(|| {
        filled((0, 0.0), x.len(), |out| {
            multiply_wide(77, (1 << 100) + 12345, &x, out)
        })
    });
}

#[derive(Clone, Copy, Debug)]
enum Shape {
    Point,
    Circle(f32),
    Rectangle { width: f64, height: u8 },
}

#[offload]
fn grow(shapes: &mut [Shape], instead_of_points: Option<Shape>) {
    for i in 0..shapes.len() {
        shapes[i] = match shapes[i] {
            Shape::Point => instead_of_points.unwrap_or(Shape::Circle(i as f32)),
            Shape::Circle(radius) if radius > 50.0 => Shape::Point,
            Shape::Circle(radius) => Shape::Rectangle {
                width: radius.into(),
                height: 2,
            },
            Shape::Rectangle { width, height } => Shape::Circle(width as f32 * f32::from(height)),
        };
    }
}

#[test]
fn enums_keep_their_variants_and_niches() {
    let shape = |i: u8| match i % 3 {
        0 => Shape::Point,
        1 => Shape::Circle(i.into()),
        _ => Shape::Rectangle {
            width: 0.5,
            height: i,
        },
    };
    let shapes: Vec<_> = (0..200).map(shape).collect();
    for instead in [None, Some(Shape::Point), Some(shape(2))] {
        same(|| written(&shapes, |shapes| grow(shapes, instead)));
    }
}

#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
struct Padded {
    flag: bool,
    mass: f64,
    kind: u16,
}

#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
struct Aligned(u32);

#[offload]
fn touch_fields(padded: &mut [Padded], aligned: &mut [Aligned], odd: &mut [[u8; 3]], base: Padded) {
    for i in 0..padded.len() {
        padded[i].kind += base.kind + i as u16;
        padded[i].flag = base.flag;
        aligned[i].0 += padded[i].mass as u32;
        odd[i][1] = i as u8;
    }
}

#[test]
fn writing_one_field_of_a_padded_or_odd_element_keeps_the_others() {
    same(|| {
        let base = Padded {
            flag: true,
            mass: 9.5,
            kind: 3,
        };
        let (mut padded, mut aligned, mut odd) = ([base; 67], [Aligned(1); 67], [[7; 3]; 67]);
        touch_fields(&mut padded, &mut aligned, &mut odd, base);
        (padded, aligned, odd)
    });
}

#[offload]
fn count_units(units: &[()], marks: &mut [PhantomData<u64>], unit: [u64; 0], out: &mut [usize]) {
    for i in 0..units.len() {
        marks[i] = PhantomData;
        out[i] = i + units.len() + unit.len() + size_of_val(&units[i]);
    }
}

#[test]
fn elements_of_no_size_still_have_a_length() {
    let out = same(|| {
        filled(0, 3, |out| {
            count_units(&[(); 3], &mut [PhantomData; 3], [], out)
        })
    });
    assert_eq!(out, [3, 4, 5]);
}

#[offload]
fn look_up(table: [u64; 1000], keys: &[usize], out: &mut [u64]) {
    for i in 0..out.len() {
        out[i] = table[keys[i]];
    }
}

#[test]
fn an_array_may_be_larger_than_a_kernels_parameters() {
    let (table, keys) = (
        std::array::from_fn(|i| (i * i) as u64),
        indices(300, 1000, 1),
    );
    same(|| filled(0, keys.len(), |out| look_up(table, &keys, out)));
}

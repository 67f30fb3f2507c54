//! A run as a chart: for each loop, a bar for each tool's speed, with tuned CUDA at 1.

use super::Run;

/// From Okabe and Ito's palette, which colour-blind readers can tell apart.
const COLOURS: [&str; 6] = [
    "#d55e00", "#56b4e9", "#0072b2", "#009e73", "#cc79a7", "#e69f00",
];
const LEFT: f64 = 44.0;
const FLOOR: f64 = 290.0;
/// The height of a speed of 1.
const UNIT: f64 = 200.0;
/// Bars end here.
const HIGHEST: f64 = 1.25;
/// The width that a loop's bars share.
const SLOT: f64 = 66.0;

pub(super) fn svg(run: &Run) -> String {
    let width = (LEFT + SLOT * run.loops.len() as f64).max(720.0) + 10.0;
    let mut parts = vec![format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} 320" font-family="sans-serif" font-size="12">"#
    )];
    parts.push(rectangle([0.0, 0.0, width, 320.0], "white"));
    for speed in [0.0, 0.25, 0.5, 0.75, 1.0, HIGHEST] {
        let y = FLOOR - speed * UNIT;
        let colour = if speed == 1.0 { "#555" } else { "#ddd" };
        parts.push(rectangle([LEFT, y, width - LEFT - 10.0, 1.0], colour));
        parts.push(label(LEFT - 6.0, y + 4.0, "end", &format!("{speed:.2}")));
    }
    for (number, name) in run.loops.iter().enumerate() {
        parts.push(label(
            LEFT + SLOT * (number as f64 + 0.5),
            FLOOR + 18.0,
            "middle",
            name,
        ));
    }
    let bar = (SLOT - 12.0) / run.tools.len() as f64;
    for (place, (tool, colour)) in run.tools.iter().zip(COLOURS).enumerate() {
        let key = LEFT + 110.0 * place as f64;
        parts.push(rectangle([key, 12.0, 10.0, 10.0], colour));
        parts.push(label(key + 14.0, 21.0, "start", tool.name));
        for (number, (time, tuned)) in tool.seconds.iter().zip(&run.tools[2].seconds).enumerate() {
            if let Some((time, tuned)) = time.zip(*tuned) {
                let height = (tuned / time).min(HIGHEST) * UNIT;
                let x = LEFT + SLOT * number as f64 + 6.0 + bar * place as f64;
                parts.push(rectangle([x, FLOOR - height, bar - 1.0, height], colour));
            }
        }
    }
    parts.join("\n") + "\n</svg>\n"
}

fn rectangle([x, y, width, height]: [f64; 4], colour: &str) -> String {
    format!(
        r#"<rect x="{x:.1}" y="{y:.1}" width="{width:.1}" height="{height:.1}" fill="{colour}"/>"#
    )
}

fn label(x: f64, y: f64, anchor: &str, text: &str) -> String {
    format!(r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}">{text}</text>"#)
}

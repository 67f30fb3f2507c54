//! Markup in which all text has been escaped, and numbers as people read them.

use std::fmt::{self, Display, Write};

#[derive(Default)]
pub(super) struct Html(String);

impl Html {
    pub(super) fn text(text: impl Display) -> Html {
        let mut escaped = String::new();
        for character in text.to_string().chars() {
            match character {
                '<' | '>' | '&' | '"' | '\'' => _ = write!(escaped, "&#{};", u32::from(character)),
                _ => escaped.push(character),
            }
        }
        Html(escaped)
    }

    /// Text in which backticks mark code.
    pub(super) fn prose(text: &str) -> Html {
        let piece = |(at, words)| match at % 2 {
            0 => Html::text(words),
            _ => Html::text(words).within("code", &[]),
        };
        text.split('`').enumerate().map(piece).collect()
    }

    /// Only the tool's own words can be markup.
    pub(super) fn literal(markup: &'static str) -> Html {
        Html(markup.to_owned())
    }

    pub(super) fn within(
        self,
        tag: &'static str,
        attributes: &[(&'static str, &dyn Display)],
    ) -> Html {
        let attributes = attributes
            .iter()
            .map(|(name, value)| format!(" {name}=\"{}\"", Html::text(value)));
        Html(format!(
            "<{tag}{}>{self}</{tag}>",
            String::from_iter(attributes)
        ))
    }
}

impl Display for Html {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl FromIterator<Html> for Html {
    fn from_iter<I: IntoIterator<Item = Html>>(pieces: I) -> Html {
        Html(pieces.into_iter().map(|piece| piece.0).collect())
    }
}

/// With three digits, in the largest unit that leaves at least 1. Each is 1,000 of the one before.
fn scaled(mut value: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value >= 999.5 && unit + 1 < units.len() {
        (value, unit) = (value / 1e3, unit + 1);
    }
    let decimals = [99.95, 9.995]
        .iter()
        .filter(|&&bound| value < bound && value != 0.0)
        .count();
    format!("{value:.decimals$} {}", units[unit])
}

pub(super) fn seconds(seconds: f64) -> String {
    scaled(seconds * 1e6, &["µs", "ms", "s"])
}

pub(super) fn bytes(bytes: u64) -> String {
    match bytes {
        0..1000 => format!("{bytes} B"),
        _ => scaled(bytes as f64 / 1e3, &["kB", "MB", "GB", "TB"]),
    }
}

pub(super) fn count(count: u64) -> String {
    match count {
        0..1000 => count.to_string(),
        _ => format!("{},{:03}", self::count(count / 1000), count % 1000),
    }
}

pub(super) fn percent(share: f64) -> String {
    format!("{:.*}%", usize::from(share < 0.0995), 100.0 * share)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_have_three_digits() {
        assert_eq!(
            [0.0, 12.34e-6, 0.9996, 7200.0].map(seconds),
            ["0 µs", "12.3 µs", "1.00 s", "7200 s"]
        );
        assert_eq!([8, 1_500_000].map(bytes), ["8 B", "1.50 MB"]);
        assert_eq!([0.004, 0.5].map(percent), ["0.4%", "50%"]);
    }
}

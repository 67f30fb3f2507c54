//! Reads hetacc's environment variables, so that a build and a run spell them alike.
//!
//! An empty variable counts as unset. A value that means nothing is a [`Mistake`], and never a
//! default. A run has no caller to return that to, so it panics. A build uses the `try_` forms.

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;

const SWITCH: &str = "`1`, `true`, `yes` or `on`, nor `0`, `false`, `no` or `off`";

/// What [`parse_bytes`] takes.
pub const BYTES: &str = "a number of bytes, such as `65536` or `512M`";

/// A variable with a value that it cannot have.
#[derive(Debug)]
pub struct Mistake(String);

impl fmt::Display for Mistake {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Mistake {}

/// The value as it is.
pub fn text(variable: &str) -> Option<OsString> {
    std::env::var_os(variable).filter(|value| !value.is_empty())
}

/// The value as `parse` reads it. What that refuses is not what is `expected`.
pub fn try_value<T>(
    variable: &str,
    expected: &str,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<Option<T>, Mistake> {
    let read = |value: OsString| read(variable, &value.to_string_lossy(), expected, parse);
    text(variable).map(read).transpose()
}

/// On or off.
pub fn try_switch(variable: &str) -> Result<Option<bool>, Mistake> {
    try_value(variable, SWITCH, parse_switch)
}

/// As [`try_value`], but a mistake panics.
pub fn value<T>(variable: &str, expected: &str, parse: impl Fn(&str) -> Option<T>) -> Option<T> {
    or_panic(try_value(variable, expected, parse))
}

/// The same for values with commas between them.
pub fn list<T>(
    variable: &str,
    expected: &str,
    parse: impl Fn(&str) -> Option<T>,
) -> Option<Vec<T>> {
    let values = text(variable)?.to_string_lossy().into_owned();
    let each = |value| or_panic(read(variable, value, expected, &parse));
    Some(values.split(',').map(each).collect())
}

/// As [`try_switch`], but a mistake panics.
pub fn switch(variable: &str) -> Option<bool> {
    or_panic(try_switch(variable))
}

/// A size. A mistake panics.
pub fn bytes(variable: &str) -> Option<usize> {
    value(variable, BYTES, parse_bytes)
}

/// Off is none, and on is `default`. `%p` stands for the process's number, so that several can each
/// have a file.
pub fn path(variable: &str, default: &str) -> Option<PathBuf> {
    let path = text(variable)?;
    let Some(spelling) = path.to_str() else {
        return Some(path.into());
    };
    match parse_switch(spelling) {
        Some(is_on) => is_on.then(|| default.into()),
        None => Some(
            spelling
                .replace("%p", &std::process::id().to_string())
                .into(),
        ),
    }
}

fn read<T>(
    variable: &str,
    value: &str,
    expected: &str,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<T, Mistake> {
    parse(value.trim()).ok_or_else(|| Mistake(format!("{variable}: `{value}` is not {expected}")))
}

fn or_panic<T>(result: Result<T, Mistake>) -> T {
    result.unwrap_or_else(|mistake| panic!("hetacc: {mistake}"))
}

fn parse_switch(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "1" | "true" | "yes" | "on" => Some(true),
        "0" | "false" | "no" | "off" => Some(false),
        _ => None,
    }
}

/// A number of bytes, perhaps with `K`, `M` or `G` for a power of 1,024.
pub fn parse_bytes(text: &str) -> Option<usize> {
    let text = text.trim().to_ascii_uppercase();
    let digits = text.trim_end_matches(|c: char| !c.is_ascii_digit());
    let unit = text[digits.len()..].trim();
    let power = match unit.strip_suffix("IB").unwrap_or(unit) {
        "" if unit.is_empty() => 0,
        "K" => 1,
        "M" => 2,
        "G" => 3,
        _ => return None,
    };
    digits.parse::<usize>().ok()?.checked_mul(1 << (10 * power))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_switch_takes_the_usual_words_and_no_others() {
        let switches = ["1", "TRUE", "Off", "no", "flase", "2"].map(parse_switch);
        assert_eq!(
            switches,
            [Some(true), Some(true), Some(false), Some(false), None, None]
        );
    }

    #[test]
    fn sizes_take_binary_units() {
        let sizes = ["7", "2k", "3 M", "1GiB"].map(parse_bytes);
        assert_eq!(sizes, [7, 2 << 10, 3 << 20, 1 << 30].map(Some));
        for wrong in ["M", "1.5G", "-1", "1GB", "1iB", "99999999999999999999G"] {
            assert_eq!(parse_bytes(wrong), None, "{wrong}");
        }
    }
}

//! The environment variables that a program reads when it runs. An empty one counts as unset.

use std::ffi::OsString;

pub(crate) fn text(variable: &str) -> Option<OsString> {
    std::env::var_os(variable).filter(|value| !value.is_empty())
}

/// Anything but `0` is on.
pub(crate) fn switch(variable: &str) -> Option<bool> {
    text(variable).map(|value| value != "0")
}

/// # Panics
///
/// When the value is no size.
pub(crate) fn bytes(variable: &str) -> Option<usize> {
    let value = text(variable)?;
    let value = value.to_string_lossy();
    Some(parse_bytes(&value).unwrap_or_else(|| {
        panic!("hetacc: {variable}: `{value}` is not a number of bytes, such as `65536` or `512M`")
    }))
}

fn parse_bytes(text: &str) -> Option<usize> {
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
    use super::parse_bytes;

    #[test]
    fn sizes_take_binary_units() {
        let sizes = ["7", "2k", "3 M", "1GiB"].map(parse_bytes);
        assert_eq!(sizes, [7, 2 << 10, 3 << 20, 1 << 30].map(Some));
        for wrong in ["M", "1.5G", "-1", "1GB", "1iB", "99999999999999999999G"] {
            assert_eq!(parse_bytes(wrong), None, "{wrong}");
        }
    }
}

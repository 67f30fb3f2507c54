//! The tokens of a line of IR, and lists of them.

/// Words, names, strings and single marks, up to any comment. Each is a slice of the line.
pub(super) fn tokens(line: &str) -> Vec<&str> {
    let is_mark = |c: char| "()[]{}<>,=".contains(c);
    let mut tokens = Vec::new();
    let mut rest = line.trim_start();
    while !rest.is_empty() && !rest.starts_with(';') {
        let mut is_quoted = false;
        let end = rest.find(|c: char| {
            is_quoted ^= c == '"';
            !is_quoted && (c.is_whitespace() || is_mark(c))
        });
        let (token, after) = rest.split_at(end.unwrap_or(rest.len()).max(1));
        tokens.push(token);
        rest = after.trim_start();
    }
    tokens
}

/// The part of `line` from its first of these tokens to its last.
pub(super) fn text<'a>(line: &'a str, tokens: &[&str]) -> &'a str {
    let offset = |token: &str| token.as_ptr().addr() - line.as_ptr().addr();
    match (tokens.first(), tokens.last()) {
        (Some(first), Some(last)) => &line[offset(first)..offset(last) + last.len()],
        _ => "",
    }
}

fn nesting(token: &str) -> i32 {
    match token {
        "(" | "[" | "{" | "<" => 1,
        ")" | "]" | "}" | ">" => -1,
        _ => 0,
    }
}

/// Splits at the commas that are in no brackets.
pub(super) fn items<'t, 'a>(tokens: &'t [&'a str]) -> Vec<&'t [&'a str]> {
    let mut depth = 0;
    let items = tokens.split(|token| {
        depth += nesting(token);
        depth == 0 && *token == ","
    });
    items.filter(|item| !item.is_empty()).collect()
}

/// What is in the brackets that `tokens` start with, and what follows them.
pub(super) fn bracketed<'t, 'a>(tokens: &'t [&'a str]) -> Option<(&'t [&'a str], &'t [&'a str])> {
    let mut depth = 0;
    let end = tokens.iter().position(|token| {
        depth += nesting(token);
        depth == 0
    })?;
    Some((tokens.get(1..end)?, &tokens[end + 1..]))
}

/// The number of a metadata node such as `!7`.
pub(super) fn node_number(token: &str) -> Option<u32> {
    token.strip_prefix('!')?.parse().ok()
}

//! Splits Rust source into tokens that know their place in the text.
//!
//! Inside a procedural macro `syn` gets no positions for a file that it parses, and unoptimised it
//! is slow. Finding where items start and end needs no more than this.

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Class {
    Word,
    Lifetime,
    Literal,
    Punctuation,
    /// A bracket, with the index of the one that closes it.
    Open(usize),
    Close,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Token {
    pub(crate) class: Class,
    /// Where the doc comments before it start. Without any, that is `start`.
    pub(crate) docs: usize,
    pub(crate) start: usize,
    pub(crate) end: usize,
}

/// Far above real code, and low enough for the recursive stages that follow.
const MAX_NESTING: usize = 256;

/// The tokens without comments, or the offset at which the text stops being Rust.
pub(crate) fn lex(text: &str) -> Result<Vec<Token>, usize> {
    let bytes = text.as_bytes();
    let (mut tokens, mut open) = (Vec::<Token>::new(), Vec::new());
    let has_shebang = text
        .strip_prefix("#!")
        .is_some_and(|rest| !rest.trim_start().starts_with('['));
    let mut at = if has_shebang { line_end(bytes, 0) } else { 0 };
    let mut docs = None;
    while at < bytes.len() {
        let start = at;
        at += 1;
        if docs.is_none()
            && bytes[start] == b'/'
            && matches!(bytes[at..], [b'/', b'/', ..] | [b'*', b'*', ..])
        {
            docs = Some(start);
        }
        let class = match bytes[start] {
            b' ' | b'\t'..=b'\r' => continue,
            b'/' if bytes.get(at) == Some(&b'/') => {
                at = line_end(bytes, at);
                continue;
            }
            b'/' if bytes.get(at) == Some(&b'*') => {
                at = comment_end(bytes, start).ok_or(start)?;
                continue;
            }
            b'(' | b'[' | b'{' if open.len() == MAX_NESTING => return Err(start),
            b'(' | b'[' | b'{' => {
                open.push(tokens.len());
                Class::Open(0)
            }
            close @ (b')' | b']' | b'}') => {
                let opener = open.pop().ok_or(start)?;
                if !matches!(
                    (bytes[tokens[opener].start], close),
                    (b'(', b')') | (b'[', b']') | (b'{', b'}')
                ) {
                    return Err(start);
                }
                tokens[opener].class = Class::Open(tokens.len());
                Class::Close
            }
            b'"' => {
                at = quoted_end(bytes, start).ok_or(start)?;
                Class::Literal
            }
            b'\''
                if bytes.get(at) != Some(&b'\\')
                    && bytes.get(word_end(bytes, at).max(at + 1)) != Some(&b'\'') =>
            {
                at = word_end(bytes, at);
                Class::Lifetime
            }
            b'\'' => {
                at = quoted_end(bytes, start).ok_or(start)?;
                Class::Literal
            }
            b'0'..=b'9' => {
                at = word_end(bytes, at);
                Class::Literal
            }
            b'a'..=b'z' | b'A'..=b'Z' | b'_' | 0x80.. => {
                let class;
                (class, at) = word_or_raw_string(bytes, start).ok_or(start)?;
                class
            }
            // As one token each, these cannot be taken for a `:` or for an angle bracket.
            first => {
                at += usize::from(matches!(
                    (first, bytes.get(at)),
                    (b':', Some(b':')) | (b'-' | b'=', Some(b'>'))
                ));
                Class::Punctuation
            }
        };
        tokens.push(Token {
            class,
            docs: docs.take().unwrap_or(start),
            start,
            end: at,
        });
    }
    open.pop()
        .map_or(Ok(()), |opener| Err(tokens[opener].start))?;
    Ok(tokens)
}

fn line_end(bytes: &[u8], mut at: usize) -> usize {
    while at < bytes.len() && bytes[at] != b'\n' {
        at += 1;
    }
    at
}

fn word_end(bytes: &[u8], mut at: usize) -> usize {
    while at < bytes.len()
        && matches!(bytes[at], b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | 0x80..)
    {
        at += 1;
    }
    at
}

fn comment_end(bytes: &[u8], mut at: usize) -> Option<usize> {
    let mut depth = 0;
    loop {
        match bytes.get(at..at + 2)? {
            b"/*" => (depth, at) = (depth + 1, at + 2),
            b"*/" if depth == 1 => return Some(at + 2),
            b"*/" => (depth, at) = (depth - 1, at + 2),
            _ => at += 1,
        }
    }
}

fn quoted_end(bytes: &[u8], start: usize) -> Option<usize> {
    let mut at = start + 1;
    while *bytes.get(at)? != bytes[start] {
        at += if bytes[at] == b'\\' { 2 } else { 1 };
    }
    Some(at + 1)
}

fn word_or_raw_string(bytes: &[u8], start: usize) -> Option<(Class, usize)> {
    let end = word_end(bytes, start);
    if !matches!(bytes.get(end), Some(b'#' | b'"'))
        || !matches!(&bytes[start..end], b"r" | b"br" | b"cr")
    {
        return Some((Class::Word, end));
    }
    let hashes = bytes[end..]
        .iter()
        .take_while(|&&byte| byte == b'#')
        .count();
    if bytes.get(end + hashes) != Some(&b'"') {
        return Some((Class::Word, word_end(bytes, end + 1)));
    }
    let contents = end + hashes + 1;
    let closes = |window: &[u8]| window[0] == b'"' && window[1..] == bytes[end..end + hashes];
    let length = bytes[contents..].windows(hashes + 1).position(closes)?;
    Some((Class::Literal, contents + length + hashes + 1))
}

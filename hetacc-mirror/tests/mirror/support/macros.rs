//! A stand-in for `#[offload]`. The body of a marked function is an expression of `x: u32`, and
//! becomes the entry `<name>_main`. A marked loop becomes `line<N>_main`.

extern crate proc_macro;

use proc_macro::{Delimiter, Group, Span, TokenStream, TokenTree};

#[proc_macro_attribute]
pub fn offload(_: TokenStream, item: TokenStream) -> TokenStream {
    let Ok(wanted) = std::env::var("HETACC_WANTED") else {
        return item;
    };
    let tokens: Vec<TokenTree> = item.clone().into_iter().collect();
    let name = tokens
        .iter()
        .position(|token| token.to_string() == "fn")
        .map(|at| &tokens[at + 1]);
    let prefix = name.map_or(format!("line{}_", Span::call_site().line()), |name| {
        format!("{name}_")
    });
    if !wanted.split(',').any(|other| other == prefix) {
        return TokenStream::new();
    }
    let code = |text: &str| text.parse::<TokenStream>().unwrap();
    let braces = |inside: TokenStream| {
        TokenStream::from(TokenTree::from(Group::new(Delimiter::Brace, inside)))
    };
    let value = match name {
        Some(_) => tokens[tokens.len() - 1].clone().into(),
        None => braces([item, code("x")].into_iter().collect()),
    };
    let body = [
        code("let value: u32 ="),
        value,
        code("; unsafe { *out = value }"),
    ]
    .into_iter()
    .collect();
    let head = code(&format!(
        "#[unsafe(no_mangle)] extern \"ptx-kernel\" fn {prefix}main(x: u32, out: *mut u32)"
    ));
    // Where the mark was seen goes into the module, as the name of a second entry.
    let at = name.map_or(Span::call_site(), TokenTree::span);
    let file = at
        .file()
        .replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    let place = format!(
        "#[unsafe(no_mangle)] extern \"ptx-kernel\" fn {prefix}seen_{file}_{}_{}() {{}}",
        at.line(),
        at.column()
    );
    let docs = tokens
        .iter()
        .filter(|token| token.to_string() == "#")
        .count();
    let constant = code(&format!("const DOC_COMMENTS: u32 = {docs};"));
    let items = braces(
        [constant, head, braces(body), code(&place)]
            .into_iter()
            .collect(),
    );
    name.map_or(items.clone(), |name| {
        [code(&format!("fn {name}()")), items].into_iter().collect()
    })
}

#[proc_macro_derive(Answer, attributes(answer))]
pub fn answer(item: TokenStream) -> TokenStream {
    let name = item
        .into_iter()
        .skip_while(|token| token.to_string() != "struct")
        .nth(1)
        .unwrap();
    format!("impl {name} {{ fn answer() -> u32 {{ 4242 }} }}")
        .parse()
        .unwrap()
}

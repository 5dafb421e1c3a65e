//! Turns a design's comments into rustdoc that shows them as they were written: nothing in them
//! becomes a link, an HTML tag or a doctest.

use proc_macro2::TokenStream;
use quote::quote;

use crate::model::Docs;
use crate::text::printable;

/// The doc comment and `#[deprecated]`.
pub(super) fn attributes(docs: &Docs) -> TokenStream {
    let comment = comment(docs.text.as_deref());
    let deprecated = docs.deprecated.as_deref().map(|note| match prose(note) {
        note if note.is_empty() => quote!(#[deprecated]),
        note => quote!(#[deprecated = #note]),
    });
    quote!(#comment #deprecated)
}

pub(super) fn comment(text: Option<&str>) -> TokenStream {
    let lines = text.map(markdown).unwrap_or_default();
    let lines = lines.iter().map(|line| format!(" {line}").trim_end().to_owned());
    quote!(#(#[doc = #lines])*)
}

fn markdown(text: &str) -> Vec<String> {
    let text = text.trim_matches('\n').replace('\t', "    ");
    let mut lines = text.lines().peekable();
    let mut out: Vec<String> = Vec::new();
    while let Some(line) = lines.next() {
        let is_indented = |line: &str| line.starts_with("    ") && !line.trim().is_empty();
        // Elsewhere an indented line continues a sentence.
        let may_start_block = out.last().is_none_or(|last| last.is_empty() || last.ends_with(':'));
        let fence = ["```", "~~~"].into_iter().find(|fence| line.trim_start().starts_with(fence));
        if let Some(fence) =
            fence.filter(|fence| !line.trim().trim_start_matches(['`', '~']).contains(fence))
        {
            let block = lines.by_ref().take_while(|line| !line.trim_start().starts_with(fence));
            out.extend(fenced(block.collect()));
        } else if is_indented(line) && may_start_block {
            let rest = std::iter::from_fn(|| lines.next_if(|line| is_indented(line)));
            out.extend(fenced([line].into_iter().chain(rest).map(|line| &line[4..]).collect()));
        } else {
            out.push(prose(line));
        }
    }
    out
}

fn fenced(lines: Vec<&str>) -> Vec<String> {
    let runs = lines.iter().flat_map(|line| line.split(|c| c != '`'));
    let fence = "`".repeat(runs.map(str::len).max().unwrap_or(0).max(2) + 1);
    let body = lines.into_iter().map(printable);
    [format!("{fence}text")].into_iter().chain(body).chain([fence]).collect()
}

/// One line, with its `code` spans kept and all other markup that rustdoc checks escaped.
fn prose(line: &str) -> String {
    // Runs of blanks go too: after a list marker they would start a code block.
    let line = printable(&line.split_whitespace().collect::<Vec<_>>().join(" "));
    let has_spans = line.matches('`').count().is_multiple_of(2) && !line.contains("``");
    if !has_spans {
        return escaped(&line);
    }
    let piece = |(index, piece): (usize, &str)| match index % 2 {
        0 => escaped(piece),
        _ => format!("`{piece}`"),
    };
    line.split('`').enumerate().map(piece).collect()
}

fn escaped(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        // A bare URL draws a warning; with its colon escaped it is plain text.
        if "\\`<[]~".contains(c) || text[at..].starts_with("://") || (c == '>' && at == 0) {
            out.push('\\');
        }
        out.push(c);
    }
    out
}

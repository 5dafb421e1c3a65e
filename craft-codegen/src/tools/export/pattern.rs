//! Rewrites a pattern from RE2's dialect into that of JSON Schema, which is ECMAScript's.

use craft_core::generated::{Pattern, from_re2};
use regex_syntax::hir::{Class, ClassUnicode, Hir, HirKind, Look};

/// Patterns made only of what means the same in both. Most are, and they stay as written.
static PORTABLE: Pattern = Pattern::new(concat!(
    r"^(?:[\w ^$|()+*?#@:/,=-]|\\[dw.+]|\{\d+(?:,\d*)?\}",
    r"|\[\^?(?:[A-Za-z0-9]-[A-Za-z0-9]|[\w .+@/#]|\\[dw.])+-?\])*$",
));

pub(super) fn to_ecma(source: &str) -> String {
    let parse = || regex_syntax::parse(&from_re2(source).ok()?).ok();
    let is_portable = PORTABLE.is_match(source) && !source.contains("(?");
    if !is_portable && let Some(meaning) = parse() {
        return print(&meaning);
    }
    source.to_owned()
}

fn print(hir: &Hir) -> String {
    match hir.kind() {
        HirKind::Empty => String::new(),
        HirKind::Literal(literal) => {
            String::from_utf8_lossy(&literal.0).chars().map(character).collect()
        }
        HirKind::Class(Class::Unicode(class)) => class_of(class.clone()),
        HirKind::Class(Class::Bytes(class)) => {
            class_of(class.to_unicode_class().unwrap_or_else(ClassUnicode::empty))
        }
        HirKind::Look(look) => match look {
            Look::Start => "^",
            Look::End => "$",
            Look::StartLF | Look::StartCRLF => r"(?<![^\n])",
            Look::EndLF | Look::EndCRLF => r"(?![^\n])",
            Look::WordAsciiNegate => r"\B",
            _ => r"\b",
        }
        .to_owned(),
        HirKind::Capture(capture) => format!("(?:{})", print(&capture.sub)),
        HirKind::Concat(parts) => parts.iter().map(print).collect(),
        HirKind::Alternation(choices) => {
            format!("(?:{})", Vec::from_iter(choices.iter().map(print)).join("|"))
        }
        HirKind::Repetition(repetition) => {
            let count = match (repetition.min, repetition.max) {
                (0, None) => "*".to_owned(),
                (1, None) => "+".to_owned(),
                (0, Some(1)) => "?".to_owned(),
                (min, None) => format!("{{{min},}}"),
                (min, Some(max)) if min == max => format!("{{{min}}}"),
                (min, Some(max)) => format!("{{{min},{max}}}"),
            };
            match repetition.sub.kind() {
                HirKind::Class(_) | HirKind::Capture(_) => print(&repetition.sub) + &count,
                _ => format!("(?:{}){count}", print(&repetition.sub)),
            }
        }
    }
}

fn class_of(mut class: ClassUnicode) -> String {
    let is_negated = class.ranges().last().is_some_and(|range| range.end() == char::MAX);
    if is_negated {
        class.negate();
    }
    // `&&` and `~~` mean something to some engines, so these go by their codes.
    let member = |c| {
        if matches!(c, '-' | '&' | '~') { format!(r"\x{:02X}", u32::from(c)) } else { character(c) }
    };
    let ranges = class.ranges().iter().map(|range| match (range.start(), range.end()) {
        (start, end) if start == end => member(start),
        (start, end) => format!("{}-{}", member(start), member(end)),
    });
    match (is_negated, ranges.collect::<String>()) {
        (true, none) if none.is_empty() => r"[\s\S]".to_owned(),
        (false, none) if none.is_empty() => r"[^\s\S]".to_owned(),
        (true, members) => format!("[^{members}]"),
        (false, members) => format!("[{members}]"),
    }
}

fn character(c: char) -> String {
    match c {
        _ if r"\^$.*+?()[]{}|".contains(c) => format!(r"\{c}"),
        _ if c.is_control() => format!(r"\x{:02X}", u32::from(c)),
        _ => c.to_string(),
    }
}

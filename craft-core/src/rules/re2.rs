//! Rewrites a pattern from RE2's dialect into that of the `regex` crate.
//!
//! The two differ in small ways that change verdicts: `\d`, `\w`, `\s` and `\b` are ASCII in RE2,
//! and `[`, `&&`, `--`, `\<` and a stray `{` are plain text.

const DIGIT: &str = "0-9";
const WORD: &str = "0-9A-Za-z_";
const SPACE: &str = r"\t\n\f\r ";

/// The pattern that means to `regex` what `source` means to RE2.
pub fn from_re2(source: &str) -> Result<String, String> {
    let mut rewriter = Rewriter { rest: source, out: String::with_capacity(source.len()) };
    while let Some(c) = rewriter.next() {
        match c {
            '\\' if rewriter.eat("Q") => rewriter.quoted(),
            '\\' if rewriter.eat("b") => rewriter.out.push_str(r"(?-u:\b)"),
            '\\' if rewriter.eat("B") => rewriter.out.push_str(r"(?-u:\B)"),
            '\\' => _ = rewriter.escape()?,
            '[' => rewriter.class()?,
            '{' if !starts_repetition(rewriter.rest) => rewriter.literal('{'),
            _ => rewriter.out.push(c),
        }
    }
    Ok(rewriter.out)
}

fn starts_repetition(after_brace: &str) -> bool {
    let is_digit = |c: char| c.is_ascii_digit();
    let rest = after_brace.trim_start_matches(is_digit);
    let rest = rest.strip_prefix(',').unwrap_or(rest);
    after_brace.starts_with(is_digit) && rest.trim_start_matches(is_digit).starts_with('}')
}

struct Rewriter<'a> {
    rest: &'a str,
    out: String,
}

/// What an item of a class stands for. Only a character can start a range.
#[derive(PartialEq)]
enum Item {
    Character,
    Class,
}

impl Rewriter<'_> {
    fn next(&mut self) -> Option<char> {
        let c = self.rest.chars().next()?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }

    fn eat(&mut self, prefix: &str) -> bool {
        let rest = self.rest.strip_prefix(prefix);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    fn literal(&mut self, c: char) {
        self.out.push_str(&regex::escape(c.encode_utf8(&mut [0; 4])));
    }

    fn quoted(&mut self) {
        let (text, rest) = self.rest.split_once(r"\E").unwrap_or((self.rest, ""));
        self.out.push_str(&regex::escape(text));
        self.rest = rest;
    }

    /// Copies the input up to and including `end`, if there is one.
    fn copy_through(&mut self, end: &str) {
        let length = self.rest.find(end).map_or(self.rest.len(), |at| at + end.len());
        self.out.push_str(&self.rest[..length]);
        self.rest = &self.rest[length..];
    }

    fn escape(&mut self) -> Result<Item, String> {
        let c = self.next().ok_or("the pattern ends in a backslash")?;
        let members = match c.to_ascii_lowercase() {
            'd' => DIGIT,
            'w' => WORD,
            's' => SPACE,
            'p' => return Ok(self.unicode_class(c == 'P')),
            _ => return self.escaped_character(c).map(|()| Item::Character),
        };
        let negation = if c.is_ascii_uppercase() { "^" } else { "" };
        self.out.push_str(&format!("[{negation}{members}]"));
        Ok(Item::Class)
    }

    fn unicode_class(&mut self, negated: bool) -> Item {
        let braced = self.eat("{");
        let negated = negated != (braced && self.eat("^"));
        self.out.push_str(if negated { r"\P" } else { r"\p" });
        if braced {
            self.out.push('{');
            self.copy_through("}");
        } else if let Some(letter) = self.next() {
            self.out.push(letter);
        }
        Item::Class
    }

    fn escaped_character(&mut self, c: char) -> Result<(), String> {
        let is_octal = |c: char| c.is_digit(8);
        match c {
            '0'..='7' if c == '0' || self.rest.starts_with(is_octal) => {
                let more = self.rest.chars().take(2).take_while(|&c| is_octal(c));
                let digits: String = std::iter::once(c).chain(more).collect();
                self.rest = &self.rest[digits.len() - 1..];
                let code = u32::from_str_radix(&digits, 8).unwrap_or_default();
                self.out.push_str(&format!(r"\x{{{code:x}}}"));
            }
            'x' if self.rest.starts_with('{') => {
                self.out.push_str(r"\x");
                self.copy_through("}");
            }
            'x' => {
                self.out.push_str(r"\x");
                let digits = [self.next(), self.next()];
                self.out.extend(digits.into_iter().flatten());
            }
            '1'..='9' => return Err("backreferences are not supported".to_owned()),
            'a' | 'f' | 'n' | 'r' | 't' | 'v' | 'A' | 'z' => self.out.extend(['\\', c]),
            _ if c.is_alphanumeric() => return Err(format!("RE2 has no escape `\\{c}`")),
            _ => self.literal(c),
        }
        Ok(())
    }

    fn class(&mut self) -> Result<(), String> {
        let opening = if self.eat("^") { "[^" } else { "[" };
        self.out.push_str(opening);
        // A `]` that comes first is a member, so the end is looked for only after an item.
        loop {
            let item = self.class_item()?;
            if item == Item::Character && !self.rest.starts_with("-]") && self.eat("-") {
                self.out.push('-');
                self.class_item()?;
            }
            if self.eat("]") {
                self.out.push(']');
                return Ok(());
            }
        }
    }

    fn class_item(&mut self) -> Result<Item, String> {
        let names_class = |rest: &str| {
            let name = rest.strip_prefix(':').map(|name| name.trim_start_matches('^'));
            name.is_some_and(|name| name.trim_start_matches(char::is_lowercase).starts_with(":]"))
        };
        match self.next().ok_or("a `[` is never closed")? {
            '\\' => self.escape(),
            '[' if names_class(self.rest) => {
                self.out.push('[');
                self.copy_through(":]");
                Ok(Item::Class)
            }
            c => {
                self.literal(c);
                Ok(Item::Character)
            }
        }
    }
}

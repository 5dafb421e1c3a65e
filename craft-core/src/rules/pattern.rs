use std::borrow::Cow;
use std::fmt;
use std::sync::OnceLock;

use regex::{Regex, RegexBuilder};

use super::from_re2;
use super::runs::Runs;

/// Room for a Unicode class that repeats 1,000 times, which is the most that Go takes. The default
/// of `regex` refuses even `\p{L}{1,255}`.
const MAX_COMPILED_BYTES: usize = 64 << 20;

/// A `@pattern`, in RE2's dialect. It is compiled once, when it is first used.
#[derive(Debug)]
pub struct Pattern {
    source: Cow<'static, str>,
    compiled: OnceLock<Option<Matcher>>,
}

#[derive(Debug)]
enum Matcher {
    Runs(Runs),
    Regex(Regex),
}

impl Pattern {
    /// A pattern that the design checker has accepted. Any other matches nothing.
    pub const fn new(source: &'static str) -> Self {
        Self { source: Cow::Borrowed(source), compiled: OnceLock::new() }
    }

    /// Checks a pattern, and says in one line what is wrong with it.
    pub fn checked(source: &str) -> Result<Self, String> {
        compile(source)?;
        Ok(Self { source: Cow::Owned(source.to_owned()), compiled: OnceLock::new() })
    }

    /// The pattern as the design gives it.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// Whether the pattern is found anywhere in `text`.
    pub fn is_match(&self, text: &str) -> bool {
        match self.compiled.get_or_init(|| compile(&self.source).ok()) {
            Some(Matcher::Runs(runs)) => runs.is_match(text.as_bytes()),
            Some(Matcher::Regex(regex)) => regex.is_match(text),
            None => false,
        }
    }
}

fn compile(source: &str) -> Result<Matcher, String> {
    let pattern = from_re2(source)?;
    if let Some(runs) = Runs::of(&pattern) {
        return Ok(Matcher::Runs(runs));
    }
    let regex = RegexBuilder::new(&pattern).size_limit(MAX_COMPILED_BYTES).build();
    regex.map(Matcher::Regex).map_err(|error| {
        if let regex::Error::CompiledTooBig(_) = error {
            return "it repeats too much; use `+`, and `@maxLength` for the length".to_owned();
        }
        // The lines before the last draw the translated pattern, which the user never wrote.
        let error = error.to_string();
        let cause = error.lines().last().unwrap_or_default();
        cause.trim_start_matches("error: ").to_owned()
    })
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.source == other.source
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.source.chars().try_for_each(|c| match c.is_control() {
            true => c.escape_debug().fmt(f),
            false => c.fmt(f),
        })
    }
}

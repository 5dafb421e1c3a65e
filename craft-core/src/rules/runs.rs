//! Most patterns in designs describe an id: `^[a-z][a-z0-9-]*$`, `^[A-Z]{3}-\d{4}$`. For such short
//! texts, starting a regex search costs more than the rest of validation, and a table does it.

use regex_syntax::hir::{Class, Hir, HirKind, Look};

/// Each position has a table of its own, so a long pattern is left to `regex`.
const MAX_POSITIONS: usize = 64;

type Characters = [bool; 256];

/// An anchored sequence of ASCII classes, at most one of which repeats a varying number of times.
#[derive(Debug, Default)]
pub(super) struct Runs {
    head: Vec<Characters>,
    /// With how many more times than in `head` it may repeat.
    middle: Option<(Box<Characters>, usize)>,
    tail: Vec<Characters>,
}

impl Runs {
    /// None if `pattern`, in the dialect of `regex`, has another form.
    pub fn of(pattern: &str) -> Option<Self> {
        let hir = regex_syntax::parse(pattern).ok()?;
        let HirKind::Concat(parts) = hir.kind() else {
            return None;
        };
        let [start, parts @ .., end] = parts.as_slice() else {
            return None;
        };
        if (start.kind(), end.kind()) != (&HirKind::Look(Look::Start), &HirKind::Look(Look::End)) {
            return None;
        }
        let mut runs = Self::default();
        for part in parts {
            match part.kind() {
                HirKind::Literal(text) => {
                    text.0.iter().try_for_each(|&byte| runs.push(table(|b| b == byte), 1))?;
                }
                HirKind::Repetition(repeated) => {
                    let (allowed, min) = (characters(&repeated.sub)?, repeated.min as usize);
                    let more = repeated.max.map_or(usize::MAX, |max| max as usize - min);
                    runs.push(allowed, min)?;
                    if more > 0 && runs.middle.replace((Box::new(allowed), more)).is_some() {
                        return None;
                    }
                }
                _ => runs.push(characters(part)?, 1)?,
            }
        }
        Some(runs)
    }

    fn push(&mut self, allowed: Characters, times: usize) -> Option<()> {
        let side = if self.middle.is_none() { &mut self.head } else { &mut self.tail };
        let length = side.len().checked_add(times).filter(|&length| length <= MAX_POSITIONS)?;
        side.resize(length, allowed);
        Some(())
    }

    #[inline]
    pub fn is_match(&self, text: &[u8]) -> bool {
        let Some(varying) = text.len().checked_sub(self.head.len() + self.tail.len()) else {
            return false;
        };
        let (head, rest) = text.split_at(self.head.len());
        let (middle, tail) = rest.split_at(varying);
        let fits = |tables: &[Characters], text: &[u8]| {
            tables.iter().zip(text).all(|(allowed, &b)| allowed[usize::from(b)])
        };
        let middle_fits = self.middle.as_ref().map_or(varying == 0, |(allowed, most)| {
            varying <= *most && middle.iter().all(|&b| allowed[usize::from(b)])
        });
        middle_fits && fits(&self.head, head) && fits(&self.tail, tail)
    }
}

fn characters(hir: &Hir) -> Option<Characters> {
    let HirKind::Class(Class::Unicode(class)) = hir.kind() else {
        return None;
    };
    let ascii = class.to_byte_class()?;
    Some(table(|b| ascii.iter().any(|range| (range.start()..=range.end()).contains(&b))))
}

fn table(is_allowed: impl Fn(u8) -> bool) -> Characters {
    std::array::from_fn(|byte| is_allowed(byte as u8))
}

//! Finds the name that a misspelt one was meant to be.

/// Longer names are no typing mistakes, and comparing them takes quadratic time.
const MAX_LENGTH: usize = 100;

/// The nearest of `known`, if it is near enough. Ties go to the first in the alphabet.
pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    if name.len() > MAX_LENGTH {
        return None;
    }
    let (name, reach) = (name.to_lowercase(), (name.len() / 3).max(1));
    known
        .into_iter()
        .filter(|other| other.len().abs_diff(name.len()) <= reach)
        .map(|other| (strsim::osa_distance(&name, &other.to_lowercase()), other))
        .filter(|&(distance, _)| distance <= reach)
        .min()
        .map(|(_, other)| other)
}

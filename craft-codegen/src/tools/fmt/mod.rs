//! Formats design files. Only the blanks between tokens change, so every comment is kept.

mod lines;
mod tokens;

use std::path::{Path, PathBuf};

use crate::diagnostic::Findings;
use crate::source::{self, Source};
use crate::{Error, folder, output, syntax};

/// What formatting a folder found.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Formatted {
    /// The files that were not in the style.
    pub changed: Vec<PathBuf>,
    /// For each file that was left alone, why.
    pub errors: Vec<Error>,
}

/// Rewrites each design file under `root` that is not in the style, in one step per file.
pub fn write(root: impl AsRef<Path>) -> Result<Formatted, Error> {
    each_file(root.as_ref(), output::replace)
}

/// Finds the design files under `root` that are not in the style.
pub fn check(root: impl AsRef<Path>) -> Result<Formatted, Error> {
    each_file(root.as_ref(), |_, _| Ok(()))
}

fn each_file(
    root: &Path,
    save: impl Fn(&Path, &str) -> Result<(), Error>,
) -> Result<Formatted, Error> {
    let mut formatted = Formatted::default();
    for path in folder::list(root)?.0 {
        let process = || {
            let before = source::read_limited(&path)?;
            let after = format(&path, &before)?;
            if after.as_bytes() == before { Ok(false) } else { save(&path, &after).map(|()| true) }
        };
        match process() {
            Ok(changed) => formatted.changed.extend(changed.then_some(path)),
            Err(error) => formatted.errors.push(error),
        }
    }
    Ok(formatted)
}

/// The text of one file in the style. It keeps its BOM, and CRLF if its first line ends so.
/// `path` only names the file in errors.
pub fn format(path: impl AsRef<Path>, bytes: &[u8]) -> Result<String, Error> {
    let source = Source::new(path.as_ref().to_owned(), bytes)?;
    let (mut findings, mut tokens) = (Findings::default(), tokens::Tokens::new(&source));
    syntax::parse_with(&source, 0, &mut findings, |item, offset| tokens.add_item(item, offset));
    if findings.has_errors() {
        return Err(Error::Design(findings.render(&[&source])));
    }
    let mut text = lines::print(&source, &tokens.list);
    if bytes.split(|&b| b == b'\n').next().is_some_and(|line| line.ends_with(b"\r")) {
        text = text.replace('\n', "\r\n");
    }
    if bytes.starts_with("\u{feff}".as_bytes()) {
        text.insert(0, '\u{feff}');
    }
    Ok(text)
}

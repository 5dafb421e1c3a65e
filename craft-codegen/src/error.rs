use std::path::{Path, PathBuf};
use std::{fmt, io};

use crate::Diagnostics;
use crate::source::MAX_FILE_BYTES;

/// Why a design could not be read, or its code not be written.
///
/// `Debug` prints what `Display` does, so that an error returned from build.rs is readable.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The design has mistakes.
    #[error("{0}")]
    Design(Diagnostics),
    /// A file or folder could not be read.
    #[error("cannot read {}: {cause}", .path.display())]
    Read {
        /// The file or folder.
        path: PathBuf,
        /// What went wrong.
        cause: io::Error,
    },
    /// A file or folder could not be written.
    #[error("cannot write {}: {cause}", .path.display())]
    Write {
        /// The file or folder.
        path: PathBuf,
        /// What went wrong.
        cause: io::Error,
    },
    /// The folder holds no design.
    #[error("{} holds no .craft, .craftgo or .cg file; name the design's folder", .0.display())]
    Empty(PathBuf),
    /// A symbolic link leads back to a folder that holds it.
    #[error("{} is a symbolic link loop; remove the link", .0.display())]
    LinkLoop(PathBuf),
    /// A design file is not UTF-8.
    #[error("{}:{line}: the file is not UTF-8; save it as UTF-8", .path.display())]
    NotUtf8 {
        /// The file.
        path: PathBuf,
        /// The first line that is not.
        line: usize,
    },
    /// A design file is above the size limit.
    #[error("{} is larger than {} MiB; split it", .0.display(), MAX_FILE_BYTES >> 20)]
    TooLarge(PathBuf),
    /// Generated code would replace a file that craft did not write.
    #[error("{} was not written by craft; move it, or generate into another folder", .0.display())]
    ForeignFile(PathBuf),
    /// An option of the [`Generator`](crate::Generator) is wrong.
    #[error("{0}")]
    Option(String),
    /// No event, or more than one, has the contract name that was asked for.
    #[error("{0}")]
    UnknownContract(String),
    /// A design could not be read from a git revision.
    #[error("cannot read {revision} from git: {cause}")]
    Git {
        /// The revision and folder, such as `main:design`.
        revision: String,
        /// What went wrong.
        cause: String,
    },
    /// A file is no plan.
    #[error("{} is no plan: {cause}", .path.display())]
    Plan {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
    /// craft could not be added to a crate.
    #[error("cannot set up {}: {cause}", .path.display())]
    Init {
        /// The crate's folder or manifest.
        path: PathBuf,
        /// What is in the way.
        cause: String,
    },
    /// [`build`](crate::build) was called outside a build script.
    #[error("OUT_DIR is not set; call this from build.rs, or use `craft gen`")]
    NotInBuildScript,
}

impl Error {
    pub(crate) fn reading(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Read { path: path.to_owned(), cause }
    }

    pub(crate) fn writing(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Write { path: path.to_owned(), cause }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            // `main` has already printed "Error: " on this line.
            Self::Design(diagnostics) => write!(f, "the design has mistakes\n\n{diagnostics}"),
            _ => fmt::Display::fmt(self, f),
        }
    }
}

//! What can go wrong.

use std::path::PathBuf;

use crate::message::Message;

/// The result of any nearkin call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure, worded for the person who has to fix it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Data or settings that cannot be used.
    #[error("{0}")]
    Invalid(String),
    /// The same, where the message names an option: the one at fault, or one that would help.
    #[error("{0}")]
    Setting(Message),
    /// One cell of a matrix that cannot be used. Positions count from 0.
    #[error("row {row}, column {column}: {problem}")]
    Cell {
        /// The cell's row.
        row: usize,
        /// The cell's column.
        column: usize,
        /// What is wrong with it.
        problem: String,
    },
    /// A saved model or index that is damaged, from a newer version, or something else altogether.
    #[error("{name}: {problem}")]
    Stored {
        /// The file.
        name: String,
        /// What is wrong with it.
        problem: String,
    },
    /// The system refused to read or write a file.
    #[error("{}: {cause}", path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// The system's reason.
        cause: std::io::Error,
    },
    /// The caller asked for the work to stop.
    #[error("interrupted")]
    Interrupted,
}

impl From<Message> for Error {
    fn from(message: Message) -> Self {
        if message.settings().next().is_some() { Self::Setting(message) } else { Self::Invalid(message.to_string()) }
    }
}

impl Error {
    /// What went wrong, with the options that it names.
    pub fn message(&self) -> Message {
        if let Self::Setting(message) = self { message.clone() } else { self.to_string().into() }
    }

    /// For `map_err`: names the file that an I/O error is about.
    pub fn io(path: impl Into<PathBuf>) -> impl FnOnce(std::io::Error) -> Error {
        |cause| Error::Io { path: path.into(), cause }
    }
}

/// Returns [`Error::Invalid`] with a formatted message unless the condition holds.
#[macro_export]
#[doc(hidden)]
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Invalid(format!($($message)+)).into());
        }
    };
}

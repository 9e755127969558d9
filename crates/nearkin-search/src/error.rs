//! What can go wrong.

use std::path::PathBuf;

use nearkin_kernels::memory::OutOfMemory;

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
    /// Rows or queries that are not as wide as the stored rows.
    #[error("the {what} have {given} columns, but the stored rows have {stored}")]
    Columns {
        /// `queries` or `new rows`.
        what: &'static str,
        /// Their columns.
        given: usize,
        /// The index's columns.
        stored: usize,
    },
    /// More neighbours were asked for than exist, or than a filter allows.
    #[error("k is {k}, but there are only {rows} {}rows to choose from", if *besides_own { "other " } else { "" })]
    TooFewRows {
        /// What was asked for.
        k: usize,
        /// What a query can find.
        rows: usize,
        /// Whether the queries are stored rows, which leave themselves out.
        besides_own: bool,
    },
    /// One call would return more neighbours than any may.
    #[error("there are more results than the limit of {limit}; use smaller batches, or a smaller k or radius")]
    TooManyResults {
        /// The most that one call returns.
        limit: usize,
    },
    /// An id that no row has, as a message shows it.
    #[error("no row has the id {0}")]
    UnknownId(String),
    /// An id that a row has already, as a message shows it.
    #[error("the id {0} is already in the index")]
    TakenId(String),
    /// An id that is given twice, as a message shows it.
    #[error("the id {0} is given to more than one row")]
    RepeatedId(String),
    /// An attribute that the index lacks, or a value that does not suit one.
    #[error("attribute {}: {problem}", crate::text::quoted(name))]
    Attribute {
        /// The attribute.
        name: String,
        /// What is wrong.
        problem: String,
    },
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
    /// The system refused memory.
    #[error("out of memory")]
    OutOfMemory,
}

impl From<OutOfMemory> for Error {
    fn from(_: OutOfMemory) -> Self {
        Self::OutOfMemory
    }
}

impl From<std::collections::TryReserveError> for Error {
    fn from(_: std::collections::TryReserveError) -> Self {
        Self::OutOfMemory
    }
}

impl From<Message> for Error {
    fn from(message: Message) -> Self {
        if message.settings().next().is_some() { Self::Setting(message) } else { Self::Invalid(message.to_string()) }
    }
}

impl Error {
    /// For an interface that has `at_most`: names it where there are too few rows.
    #[doc(hidden)]
    #[must_use]
    pub fn suggesting_at_most(self) -> Self {
        match self {
            Self::TooFewRows { .. } => {
                crate::message![format!("{self}; "), crate::Setting::to("at_most", true), " takes as many as there are"]
                    .into()
            }
            _ => self,
        }
    }

    /// What went wrong, with the options that it names.
    pub fn message(&self) -> Message {
        match self {
            Self::Setting(message) => message.clone(),
            Self::Io { path, cause } => {
                let inner = cause.get_ref().and_then(|cause| cause.downcast_ref()).map(Self::message);
                Message::from(format!("{}: ", path.display())).and(inner.unwrap_or_else(|| cause.to_string().into()))
            }
            _ => self.to_string().into(),
        }
    }

    /// For `map_err`: names the file that an I/O error is about.
    pub fn io(path: impl Into<PathBuf>) -> impl FnOnce(std::io::Error) -> Error {
        |cause| match cause.kind() {
            std::io::ErrorKind::OutOfMemory => Error::OutOfMemory,
            _ => Error::Io { path: path.into(), cause },
        }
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

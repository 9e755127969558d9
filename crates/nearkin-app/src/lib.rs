//! What the command and the Python package share: from a source to a table, and from there to a fit or an index.

#![forbid(unsafe_code)]

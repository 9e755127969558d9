//! Finds a model in the Hugging Face cache, and downloads it there if it is missing.
//!
//! The layout and the environment variables are those of `huggingface_hub`, so the two share their files. The `hf-hub`
//! crate would add about 150 crates to the build for these three downloads, among them an asynchronous runtime.

mod cache;
mod client;
mod download;
mod environment;
mod repository;

pub(crate) use cache::Snapshot;
pub(crate) use repository::{Repository, is_hub_name};

//! Arrow's types as the columns of a table. Parquet, Arrow's own files and data frames all come through here.

mod convert;
mod guard;
mod ipc;
mod lists;
mod pandas;
mod parquet;
mod plan;
mod shared_file;
mod text;
mod values;

pub(crate) use convert::{Converter, member};
pub(crate) use guard::guarded;
pub(crate) use ipc::Ipc;
pub(crate) use parquet::Parquet;
pub(crate) use plan::Plan;

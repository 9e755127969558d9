//! How a file is laid out.

use std::collections::BTreeMap;

use nearkin_kernels::F16;
use serde::{Deserialize, Serialize};

#[cfg(target_endian = "big")]
compile_error!("arrays are stored as they lie in memory, and the format is little-endian");

/// The format version that this release writes, and the newest that it reads.
pub const VERSION: u32 = 2;

pub(super) const MAGIC: &[u8; 8] = b"NEARKIN\0";
/// Each block of the body has its own checksum, so that a large array can be verified as it is used.
pub(super) const BLOCK_BYTES: usize = 16 << 10;
/// What one thread reads, hashes or writes between two looks at the interrupt.
pub(super) const STEP_BYTES: usize = 256 * BLOCK_BYTES;
/// The body and each array in it start at a multiple of this.
pub(super) const ALIGNMENT: usize = 64;

/// What a file holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// A fitted model.
    Model,
    /// A search index.
    Index,
}

/// The first bytes of a file. The header, the block checksums and the body follow.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Preamble {
    pub magic: [u8; 8],
    pub version: u32,
    /// Of everything after this field and before the body.
    pub checksum: u32,
    pub header_bytes: u64,
    pub body_bytes: u64,
}

pub(super) const CHECKED_FROM: usize = std::mem::offset_of!(Preamble, header_bytes);

#[derive(Serialize, Deserialize)]
pub(super) struct Header {
    pub kind: Kind,
    /// The release that wrote the file.
    pub writer: String,
    pub entries: BTreeMap<String, serde_json::Value>,
    pub arrays: BTreeMap<String, Extent>,
}

/// Where an array lies in the body.
#[derive(Serialize, Deserialize)]
pub(super) struct Extent {
    #[serde(rename = "type")]
    pub type_name: String,
    pub offset: usize,
    pub bytes: usize,
}

/// A number type that arrays can be stored in.
#[doc(hidden)]
pub trait Scalar: bytemuck::Pod + Send + Sync {
    /// Its name in the header.
    const NAME: &'static str;
}

macro_rules! scalars {
    ($($type:ident),*) => {$(
        impl Scalar for $type {
            const NAME: &'static str = stringify!($type);
        }
    )*};
}
scalars!(u8, i8, u16, u32, u64, i64, f32, f64);

impl Scalar for F16 {
    const NAME: &'static str = "f16";
}

//! The one file format, for models, indexes and pickles. `docs/file-format.md` describes it.
//!
//! A file is a set of named JSON entries and named arrays. It holds nothing executable, and every byte of it is covered
//! by a checksum.

mod atomic;
mod body;
mod read;
mod scratch;
mod write;

use std::collections::BTreeMap;

pub use atomic::write_atomically;
pub(crate) use body::Mapped;
pub use read::Reader;
pub(crate) use scratch::Scratch;
use serde::{Deserialize, Serialize};
#[doc(hidden)]
pub use write::Writer;

#[cfg(target_endian = "big")]
compile_error!("arrays are stored as they lie in memory, and the format is little-endian");

/// The format version that this release writes, and the newest that it reads.
pub const VERSION: u32 = 1;

const MAGIC: &[u8; 8] = b"NEARKIN\0";
/// Each block of the body has its own checksum, so that a mapped array can be verified as it is used.
const BLOCK_BYTES: usize = 16 << 10;
/// The body and each array in it start at a multiple of this.
const ALIGNMENT: usize = 64;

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
struct Preamble {
    magic: [u8; 8],
    version: u32,
    /// Of everything after this field and before the body.
    checksum: u32,
    header_bytes: u64,
    body_bytes: u64,
}

const CHECKED_FROM: usize = std::mem::offset_of!(Preamble, header_bytes);

#[derive(Serialize, Deserialize)]
struct Header {
    kind: Kind,
    /// The release that wrote the file.
    writer: String,
    entries: BTreeMap<String, serde_json::Value>,
    arrays: BTreeMap<String, Extent>,
}

/// Where an array lies in the body.
#[derive(Serialize, Deserialize)]
struct Extent {
    #[serde(rename = "type")]
    type_name: String,
    offset: usize,
    bytes: usize,
}

/// A number type that arrays can be stored in.
#[doc(hidden)]
pub trait Scalar: bytemuck::Pod {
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
scalars!(u8, u32, i64, f32, f64);

#[cfg(test)]
mod tests {
    use super::*;

    fn sample() -> Vec<u8> {
        let mut writer = Writer::new(Kind::Index);
        writer.entry("k", &3);
        writer.array("bytes", &[1u8, 2, 3][..]);
        writer.array("floats", vec![0.5f64, 2.0]);
        writer.to_bytes()
    }

    #[test]
    fn what_is_written_is_read() {
        let reader = Reader::from_bytes(sample()).unwrap();
        assert_eq!(reader.entry::<i32>("k").unwrap(), 3);
        assert_eq!(reader.array::<f64>("floats").unwrap(), [0.5, 2.0]);
        assert!(reader.array::<f32>("floats").is_err());
    }

    #[test]
    fn every_change_and_truncation_is_refused() {
        let open = |bytes: Vec<u8>| Reader::from_bytes(bytes).and_then(|reader| reader.array::<u8>("bytes"));
        let whole = sample();
        for position in 0..whole.len() {
            let mut altered = whole.clone();
            altered[position] ^= 1;
            assert!(open(altered).is_err(), "byte {position}");
            assert!(open(whole[..position].to_vec()).is_err(), "length {position}");
        }
    }

    #[test]
    fn a_newer_version_is_refused_by_name() {
        let mut bytes = sample();
        bytes[8] = 9;
        assert!(Reader::from_bytes(bytes).err().unwrap().to_string().contains("format version 9"));
    }
}

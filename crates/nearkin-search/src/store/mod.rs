//! The one file format, for models, indexes and pickles. `docs/file-format.md` describes it.
//!
//! A file is a set of named JSON entries and named arrays. It holds nothing executable, and every byte of it is covered
//! by a checksum.

mod atomic;
mod body;
mod layout;
mod lazy;
mod read;
mod rewrite;
mod scratch;
mod write;

pub use atomic::{Destination, write_atomically};
#[doc(hidden)]
pub use layout::Scalar;
pub use layout::{Kind, VERSION};
pub(crate) use lazy::{FileArray, Paged, Uncached};
pub use read::Reader;
pub use rewrite::Rewrite;
pub(crate) use scratch::Scratch;
#[doc(hidden)]
pub use write::Writer;

#[cfg(test)]
mod tests {
    use super::*;

    fn sample() -> Vec<u8> {
        let mut writer = Writer::new(Kind::Index);
        writer.entry("k", &3);
        writer.array("bytes", &[1u8, 2, 3][..]);
        writer.array("floats", vec![0.5f64, 2.0]);
        writer.to_bytes(&crate::Exec::default()).unwrap()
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

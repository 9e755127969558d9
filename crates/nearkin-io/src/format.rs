//! Which format a file has: by its first bytes, and by its extension where they do not tell.

use std::io::{Cursor, Read};

use nearkin_search::Result;

use crate::input::{Input, decoded};
use crate::options::ReadOptions;
use crate::{arff, libsvm, words};

/// Formats that are known but not read: how each starts, its extensions, and what to do instead.
const REFUSED: &[(&[u8], &[&str], &str)] = &[
    (b"MATLAB ", &["mat"], "a MATLAB file; load it with scipy.io.loadmat, and save the array with numpy.save"),
    (
        b"\x89HDF",
        &["h5", "hdf5", "hdf", "h5ad"],
        "an HDF5 file; save a data set of it with numpy.save(\"rows.npy\", h5py.File(path)[name])",
    ),
    (
        b"",
        &["npz"],
        "a .npz archive of arrays; save the one to read with numpy.save(\"rows.npy\", numpy.load(path)[name])",
    ),
    (b"\xd0\xcf\x11\xe0", &[], "an old (.xls) or encrypted workbook; save it as .xlsx or CSV"),
    (b"", &["ods", "xlsb", "numbers"], "a workbook, but not an .xlsx one; save it as .xlsx or CSV"),
    (b"FEA1", &[], "a Feather file of version 1; save it again with pyarrow.feather.write_feather"),
    (b"SQLite format 3\0", &[], "an SQLite database; export the table with `sqlite3 -header -csv`"),
    (
        b"\x80\x04\x95",
        &["pkl", "pickle"],
        "a pickle, which can run code; load it in Python, and pass the frame or save it as Parquet",
    ),
    (b"Obj\x01", &["avro", "orc"], "an Avro or ORC file; save it as Parquet, which polars and pandas can"),
    (b"", &["rds", "rdata", "rda"], "a file of R's own; save the table with write.csv"),
    (
        b"",
        &["sav", "dta", "sas7bdat"],
        "an SPSS, Stata or SAS file; read it with pandas, and pass the frame or save it as Parquet",
    ),
    (b"\x28\xb5\x2f\xfd", &[], "packed with Zstandard; unpack it with `zstd -d`"),
    (b"\xfd7zXZ\0", &[], "packed with xz; unpack it with `xz -d`"),
    (b"7z\xbc\xaf", &[], "a 7z archive; unpack it, and give the file in it"),
    (b"", &["bz2"], "packed with bzip2; unpack it with `bzip2 -d`"),
    (b"", &["tar", "tgz"], "a tar archive; unpack it with `tar -xf`, and give the file in it"),
];
/// Text is judged by this many of its lines.
const JUDGED_LINES: usize = 2000;

pub(crate) enum Format {
    Arff,
    Csv,
    Ipc,
    JsonLines,
    Libsvm,
    Npy,
    Parquet,
    /// With NumPy's name for the type of its values.
    Vecs(&'static str),
    Words,
    Xlsx,
}

impl Format {
    pub fn of(input: &mut Input, options: &ReadOptions) -> Result<Self> {
        let (start, is_whole) = input.start()?;
        let name = input.name.to_lowercase();
        let extension = name.trim_end_matches(".gz").rsplit_once('.').map_or("", |(_, extension)| extension);
        let refuse = |what: &str| Err(input.error(format!("this is {what}")));
        let is_refused = |(magic, extensions, _): &&(&[u8], &[&str], &str)| {
            !magic.is_empty() && start.starts_with(magic) || extensions.contains(&extension)
        };
        let refusal = REFUSED.iter().find(is_refused).map_or("", |(_, _, what)| what);
        Ok(match (extension, &start[..]) {
            (_, []) => return Err(input.error("the file is empty")),
            (_, [0x93, b'N', b'U', b'M', b'P', b'Y', ..]) => Self::Npy,
            ("fvecs", _) => Self::Vecs("<f4"),
            ("ivecs", _) => Self::Vecs("<i4"),
            ("bvecs", _) => Self::Vecs("|u1"),
            (_, [b'P', b'A', b'R', b'1', ..0x20, ..]) => Self::Parquet,
            (_, [b'A', b'R', b'R', b'O', b'W', b'1', 0, 0, ..] | [0xff, 0xff, 0xff, 0xff, ..]) => Self::Ipc,
            _ if !refusal.is_empty() => return refuse(refusal),
            ("parquet", _) => Self::Parquet,
            ("npy", _) => return refuse("not a .npy file: it does not start like one"),
            ("feather" | "arrow", _) => return refuse("not an Arrow file: it does not start like one"),
            (_, [b'P', b'K', 3, 4, ..]) => Self::Xlsx,
            ("jsonl" | "ndjson" | "json", _) => Self::JsonLines,
            ("arff", _) => Self::Arff,
            ("libsvm" | "svmlight" | "svm", _) => Self::Libsvm,
            _ => return Self::of_text(start, is_whole, extension, options, input),
        })
    }

    fn of_text(start: Vec<u8>, is_whole: bool, extension: &str, options: &ReadOptions, input: &Input) -> Result<Self> {
        let mut bytes = Vec::new();
        let mut decoder = decoded(Box::new(Cursor::new(start)), options.encoding.as_deref())?;
        decoder.read_to_end(&mut bytes).map_err(|cause| input.error(cause.to_string()))?;
        let text = String::from_utf8_lossy(&bytes);
        let whole_lines = text.rsplit_once(['\n', '\r']).filter(|_| !is_whole).map_or(&*text, |(whole, _)| whole);
        let lines = whole_lines.split(['\n', '\r']).map(str::trim_ascii).filter(|line| !line.is_empty());
        let lines: Vec<_> = lines.take(JUDGED_LINES).collect();
        let is_binary = || text.contains(|c: char| c.is_control() && !c.is_whitespace());
        let is_announced = lines.first().is_some_and(|line| words::announcement(line).is_some());
        Ok(match &lines[..lines.len().min(50)] {
            [first, ..] if first.starts_with("{\"") => Self::JsonLines,
            _ if arff::is_arff(&lines) => Self::Arff,
            _ if options.delimiter.is_some() || options.skip.is_some() || options.header == Some(true) => Self::Csv,
            first if libsvm::is_libsvm(first) => Self::Libsvm,
            first if extension == "vec" || words::are_words(first) => Self::Words,
            _ if is_announced && is_binary() => {
                let way = "save it as text with gensim's save_word2vec_format(path, binary=False)";
                return Err(input.error(format!("this is word2vec's binary format; {way}")));
            }
            _ => Self::Csv,
        })
    }
}

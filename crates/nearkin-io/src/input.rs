//! The bytes of a file or a pipe, unpacked.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::GzDecoder;
use nearkin_search::text::{printable, quoted};
use nearkin_search::{Error, Message, Result, Setting, message};

use crate::limits;
use crate::source::Amount;

pub(crate) type Stream = Box<dyn Read + Send>;

const GZIP: &[u8] = b"\x1f\x8b";
/// Enough for a few lines of long vectors, or the comments above a header.
const PEEKED: u64 = 128 << 10;

enum Place {
    File(PathBuf),
    Memory(Bytes),
    /// Can be read only once.
    Pipe(Option<Stream>),
}

pub(crate) struct Input {
    pub name: String,
    place: Place,
    packed: bool,
}

impl Input {
    /// To read all of a pipe it is kept in memory, since a reader may have to start again.
    pub fn open(path: &Path, amount: Amount) -> Result<Self> {
        let (name, mut pipe): (_, Stream) = if path == Path::new("-") {
            ("standard input".to_owned(), Box::new(io::stdin()))
        } else {
            let name = printable(&path.to_string_lossy()).into_owned();
            let file = File::open(path).map_err(Error::io(path))?;
            if file.metadata().map_err(Error::io(path))?.is_file() {
                return Ok(Self { name, place: Place::File(path.into()), packed: false });
            }
            (name, Box::new(file))
        };
        if amount == Amount::Batch {
            return Ok(Self { name, place: Place::Pipe(Some(pipe)), packed: false });
        }
        let mut bytes = Vec::new();
        pipe.read_to_end(&mut bytes).map_err(Error::io(&name))?;
        Ok(Self::from_bytes(&name, bytes))
    }

    pub fn from_bytes(name: &str, bytes: Vec<u8>) -> Self {
        Self { name: printable(name).into_owned(), place: Place::Memory(bytes.into()), packed: false }
    }

    pub fn error(&self, cause: impl Into<Message>) -> Error {
        message![&self.name, ": ", cause].into()
    }

    /// The first unpacked bytes, and whether they are all.
    pub fn start(&mut self) -> Result<(Vec<u8>, bool)> {
        let mut start = self.peek()?;
        if start.starts_with(GZIP) {
            self.packed = true;
            if let Place::Pipe(pipe) = &mut self.place {
                *pipe = pipe.take().map(unpack);
            }
            start = self.peek()?;
        }
        let is_whole = (start.len() as u64) < PEEKED;
        Ok((start, is_whole))
    }

    fn peek(&mut self) -> Result<Vec<u8>> {
        let (mut stream, mut start) = (self.stream()?, Vec::new());
        stream.by_ref().take(PEEKED).read_to_end(&mut start).map_err(|cause| self.error(cause.to_string()))?;
        if let Place::Pipe(pipe) = &mut self.place {
            *pipe = Some(Box::new(Cursor::new(start.clone()).chain(stream)));
        }
        Ok(start)
    }

    /// The unpacked bytes from the start.
    pub fn stream(&mut self) -> Result<Stream> {
        let raw: Stream = match &mut self.place {
            Place::File(path) => Box::new(File::open(&path).map_err(Error::io(&path))?),
            Place::Memory(bytes) => Box::new(Cursor::new(bytes.clone())),
            Place::Pipe(pipe) => return Ok(pipe.take().expect("a pipe is read once")),
        };
        Ok(if self.packed { unpack(raw) } else { raw })
    }

    /// The text from the start, as UTF-8 that is yet to be checked.
    pub fn text(&mut self, encoding: Option<&str>) -> Result<Stream> {
        decoded(self.stream()?, encoding)
    }

    /// The number of unpacked bytes, where it is known without reading them.
    pub fn size(&self) -> Option<u64> {
        match &self.place {
            _ if self.packed => None,
            Place::File(path) => Some(path.metadata().ok()?.len()),
            Place::Memory(bytes) => Some(bytes.len() as u64),
            Place::Pipe(_) => None,
        }
    }

    /// The file itself, if it is a plain one on disk.
    pub fn file(&self) -> Result<Option<File>> {
        match &self.place {
            Place::File(path) if !self.packed => Ok(Some(File::open(path).map_err(Error::io(path))?)),
            _ => Ok(None),
        }
    }

    /// All the unpacked bytes.
    pub fn bytes(&mut self) -> Result<Bytes> {
        let mut bytes = Vec::new();
        self.stream()?.read_to_end(&mut bytes).map_err(|cause| self.error(cause.to_string()))?;
        Ok(bytes.into())
    }
}

/// `bytes` as UTF-8, by their byte-order mark or else by `encoding`.
pub(crate) fn decoded(bytes: Stream, encoding: Option<&str>) -> Result<Stream> {
    let unknown = |label| message![Setting::named("encoding"), " names no known encoding: ", quoted(label)];
    let known = |label| Encoding::for_label_no_replacement(str::as_bytes(label)).ok_or_else(|| unknown(label));
    let encoding = encoding.map(known).transpose()?.filter(|&encoding| encoding != encoding_rs::UTF_8);
    let mut decoder = DecodeReaderBytesBuilder::new();
    decoder.encoding(encoding).utf8_passthru(true).strip_bom(true).bom_override(true);
    Ok(Box::new(decoder.build(bytes)))
}

fn unpack(packed: Stream) -> Stream {
    Box::new(Unpacked { member: Some(GzDecoder::new(BufReader::new(packed.take(u64::MAX)))), unpacked: 0 })
}

/// Unpacks gzip up to the limit. The `Take` counts the packed bytes.
struct Unpacked {
    /// `None` at the end.
    member: Option<GzDecoder<BufReader<io::Take<Stream>>>>,
    unpacked: u64,
}

impl Unpacked {
    /// Zeros may follow a member, where a tape or a transfer filled its last block.
    fn next_member(&mut self) -> io::Result<()> {
        let Some(mut rest) = self.member.take().map(GzDecoder::into_inner) else { return Ok(()) };
        while let zeros @ 1.. = rest.fill_buf()?.iter().take_while(|&&byte| byte == 0).count() {
            rest.consume(zeros);
        }
        self.member = (!rest.buffer().is_empty()).then(|| GzDecoder::new(rest));
        Ok(())
    }
}

impl Read for Unpacked {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let damaged = |cause| io::Error::other(format!("the gzip data is damaged or cut short ({cause})"));
        while let Some(member) = self.member.as_mut().filter(|_| !into.is_empty()) {
            let length = member.read(into).map_err(damaged)?;
            self.unpacked += length as u64;
            let packed = u64::MAX - member.get_ref().get_ref().limit();
            limits::check_unpacked(self.unpacked, packed).map_err(io::Error::other)?;
            if length > 0 {
                return Ok(length);
            }
            self.next_member()?;
        }
        Ok(0)
    }
}

/// The cause to give for text that is not UTF-8.
pub(crate) fn not_utf8() -> Message {
    message!["the text is not UTF-8; name its encoding, as in ", Setting::to("encoding", "windows-1252"), " or gbk"]
}

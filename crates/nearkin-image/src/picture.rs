//! From a picture, in a file or in memory, to the upright, opaque pixels that the network sees.

use std::fs::{File, Metadata};
use std::io::{BufRead, BufReader, Cursor, Seek};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use image::codecs::jpeg::JpegEncoder;
use image::metadata::Orientation;
use image::{DynamicImage, ImageBuffer, ImageDecoder, ImageError, ImageFormat, ImageReader, Limits, RgbImage};
use nearkin::{Exec, Result};

use crate::pixels::{fill_range, opaque};
use crate::view::View;

/// Above the 200 megapixels of the largest phone cameras.
const MAX_PIXELS: u64 = 250_000_000;
const MAX_BYTES: u64 = 1 << 30;
/// Pictures that decode to more than this take turns, so that memory does not grow with the threads.
const LARGE_BYTES: u64 = 1 << 27;

const EXTENSIONS: [&str; 10] = ["jpg", "jpeg", "jpe", "jfif", "png", "webp", "gif", "bmp", "tif", "tiff"];
/// Pictures that cannot be decoded here. They are reported as skipped, where other files are passed over silently.
const FOREIGN_EXTENSIONS: [&str; 9] = ["heic", "heif", "avif", "jxl", "dng", "cr2", "cr3", "nef", "arw"];

/// Whether the file name says that this is a picture.
pub fn is_picture(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    EXTENSIONS.iter().chain(&FOREIGN_EXTENSIONS).any(|known| extension.eq_ignore_ascii_case(known))
}

/// A picture, wherever it is.
#[derive(Clone, Debug)]
pub enum Picture {
    /// A file.
    File(PathBuf),
    /// The bytes that such a file would hold.
    Encoded(Vec<u8>),
    /// Upright pixels.
    Pixels(Pixels),
}

/// Rows of pixels, each of 1 to 4 samples: grey, grey and alpha, RGB or RGBA.
#[derive(Clone, Debug)]
pub struct Pixels {
    /// The height, the width and the samples in a pixel.
    pub shape: [usize; 3],
    /// Pixel by pixel.
    pub samples: Samples,
}

/// The samples of some [`Pixels`].
#[derive(Clone, Debug)]
pub enum Samples {
    /// From 0 to 255.
    Bytes(Vec<u8>),
    /// Of 8 to 16 bits, as in a 16-bit file.
    Words(Vec<u16>),
}

impl Pixels {
    fn to_image(&self) -> Result<DynamicImage, Unreadable> {
        let [height, width, channels] = self.shape.map(|length| u32::try_from(length).unwrap_or(u32::MAX));
        check_dimensions(width, height, 0)?;
        let image = match (self.samples.clone(), channels) {
            (Samples::Bytes(bytes), 1) => ImageBuffer::from_raw(width, height, bytes).map(DynamicImage::ImageLuma8),
            (Samples::Bytes(bytes), 2) => ImageBuffer::from_raw(width, height, bytes).map(DynamicImage::ImageLumaA8),
            (Samples::Bytes(bytes), 3) => ImageBuffer::from_raw(width, height, bytes).map(DynamicImage::ImageRgb8),
            (Samples::Bytes(bytes), 4) => ImageBuffer::from_raw(width, height, bytes).map(DynamicImage::ImageRgba8),
            (Samples::Words(words), 1) => ImageBuffer::from_raw(width, height, words).map(DynamicImage::ImageLuma16),
            (Samples::Words(words), 2) => ImageBuffer::from_raw(width, height, words).map(DynamicImage::ImageLumaA16),
            (Samples::Words(words), 3) => ImageBuffer::from_raw(width, height, words).map(DynamicImage::ImageRgb16),
            (Samples::Words(words), 4) => ImageBuffer::from_raw(width, height, words).map(DynamicImage::ImageRgba16),
            _ => None,
        };
        image.ok_or(Unreadable::Misshapen)
    }
}

/// Why a file gave no pixels.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Unreadable {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("{}", describe(.0))]
    Decoding(#[from] ImageError),
    #[error("{width} × {height} pixels is too large (the limits are 250 megapixels and 1 GiB)")]
    TooManyPixels { width: u32, height: u32 },
    #[error("the file is larger than 1 GiB")]
    TooManyBytes,
    #[error("not a file")]
    NotAFile,
    #[error("the file is empty")]
    Empty,
    #[error("the file is cut short")]
    CutShort,
    #[error("the file is damaged")]
    Damaged,
    #[error("the samples do not make rows of pixels with 1 to 4 channels")]
    Misshapen,
}

fn describe(error: &ImageError) -> String {
    use image::error::UnsupportedErrorKind::Format;
    match error {
        ImageError::Unsupported(error) if matches!(error.kind(), Format(_)) => {
            "not a JPEG, PNG, WebP, GIF, BMP or TIFF picture".to_owned()
        }
        error => format!("cannot be decoded: {}", error.to_string().trim_end()),
    }
}

/// Reads pictures; share one between threads.
pub(crate) struct Reader {
    fills_range: bool,
    large_picture: Mutex<()>,
}

impl Reader {
    /// Unless it `fills_range`, 16-bit samples are taken to use all their bits.
    pub(crate) fn new(fills_range: bool) -> Self {
        Self { fills_range, large_picture: Mutex::new(()) }
    }

    /// `views` is told how many times as long as wide the picture is.
    pub(crate) fn read(
        &self,
        picture: &Picture,
        views: &dyn Fn(f64) -> Vec<View>,
    ) -> Result<Vec<RgbImage>, Unreadable> {
        let read = || match picture {
            Picture::File(path) => {
                check_size(&path.metadata()?)?;
                let reader = ImageReader::new(Box::new(BufReader::new(File::open(path)?)) as Box<dyn Stream>);
                self.decode(reader, &|| Ok(is_whole_jpeg(&std::fs::read(path)?)), views)
            }
            Picture::Encoded(bytes) if bytes.is_empty() => Err(Unreadable::Empty),
            Picture::Encoded(bytes) => {
                self.decode(ImageReader::new(Box::new(Cursor::new(bytes))), &|| Ok(is_whole_jpeg(bytes)), views)
            }
            Picture::Pixels(pixels) => self.look_at(pixels.to_image()?, Orientation::NoTransforms, views),
        };
        // A fault in a decoder must not cost a run over thousands of other files.
        catch_unwind(AssertUnwindSafe(read)).unwrap_or(Err(Unreadable::Damaged))
    }

    fn decode(
        &self,
        reader: ImageReader<Box<dyn Stream + '_>>,
        is_whole_jpeg: &dyn Fn() -> std::io::Result<bool>,
        views: &dyn Fn(f64) -> Vec<View>,
    ) -> Result<Vec<RgbImage>, Unreadable> {
        let mut reader = reader.with_guessed_format()?;
        // The decoder would fill what is missing with grey.
        if reader.format() == Some(ImageFormat::Jpeg) && !is_whole_jpeg()? {
            return Err(Unreadable::CutShort);
        }
        let mut limits = Limits::default();
        limits.max_alloc = Some(2 * MAX_BYTES);
        reader.limits(limits);
        let mut decoder = reader.into_decoder()?;
        let (width, height) = decoder.dimensions();
        check_dimensions(width, height, decoder.total_bytes())?;
        let _turn = (decoder.total_bytes() > LARGE_BYTES)
            .then(|| self.large_picture.lock().unwrap_or_else(PoisonError::into_inner));
        let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
        self.look_at(DynamicImage::from_decoder(decoder)?, orientation, views)
    }

    fn look_at(
        &self,
        mut picture: DynamicImage,
        orientation: Orientation,
        views: &dyn Fn(f64) -> Vec<View>,
    ) -> Result<Vec<RgbImage>, Unreadable> {
        if self.fills_range {
            fill_range(&mut picture);
        }
        let picture = opaque(picture);
        let aspect = f64::from(picture.width()) / f64::from(picture.height());
        let look = |view: View| view.of(&picture, orientation).ok_or(Unreadable::Damaged);
        views(aspect.max(aspect.recip())).into_iter().map(look).collect()
    }
}

/// One type for files and for bytes, so that the decoders are compiled once.
trait Stream: BufRead + Seek {}

impl<T: BufRead + Seek> Stream for T {}

/// A JPEG of each picture that fits a square of `side` pixels, or `None` where it cannot be read.
pub fn thumbnails(pictures: &[&Picture], side: u32, exec: &Exec) -> Result<Vec<Option<Vec<u8>>>> {
    let reader = Reader::new(true);
    exec.begin("making thumbnails", pictures.len());
    exec.map(pictures, |picture| {
        exec.advance(1);
        let Ok(small) = reader.read(picture, &|_| vec![View::Fitted { side }]) else { return Ok(None) };
        let mut jpeg = Vec::new();
        Ok(JpegEncoder::new_with_quality(&mut jpeg, 82).encode_image(&small[0]).ok().map(|()| jpeg))
    })
}

pub(crate) fn check_size(file: &Metadata) -> Result<(), Unreadable> {
    match file.len() {
        _ if !file.is_file() => Err(Unreadable::NotAFile),
        0 => Err(Unreadable::Empty),
        1..=MAX_BYTES => Ok(()),
        _ => Err(Unreadable::TooManyBytes),
    }
}

fn check_dimensions(width: u32, height: u32, bytes: u64) -> Result<(), Unreadable> {
    match u64::from(width) * u64::from(height) {
        0 => Err(Unreadable::Empty),
        1..=MAX_PIXELS if bytes <= MAX_BYTES => Ok(()),
        _ => Err(Unreadable::TooManyPixels { width, height }),
    }
}

/// Whether the end marker follows the first scan. The segments before it are stepped over, as a thumbnail has its own.
fn is_whole_jpeg(mut bytes: &[u8]) -> bool {
    loop {
        bytes = match bytes {
            [] => return false,
            [0xff, 0xda, scans @ ..] => return scans.windows(2).rev().any(|marker| marker == [0xff, 0xd9]),
            [0xff, 0xc0..=0xcf | 0xdb..=0xfe, high, low, ..] => {
                bytes.get(2 + usize::from(u16::from_be_bytes([*high, *low]))..).unwrap_or_default()
            }
            [_, rest @ ..] => rest,
        };
    }
}

//! From a picture file to the upright, opaque square of pixels that the network sees.

use std::fs::{File, Metadata};
use std::io::BufReader;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::U8x3;
use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions, Resizer};
use image::codecs::jpeg::JpegEncoder;
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, Limits, RgbImage, RgbaImage};
use nearkin::{Exec, Result};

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

/// Which part of a picture is kept, and how large.
#[derive(Clone, Copy)]
pub(crate) enum Framing {
    /// Scale the shorter side to `shorter_side`, then cut a square of `side` from the middle.
    Centre { shorter_side: u32, side: u32 },
    /// All of it, stretched to a square of `side`.
    Stretched { side: u32 },
    /// All of it, shrunk where needed to fit a square of `side`.
    Whole { side: u32 },
}

/// Reads pictures; share one between threads.
#[derive(Default)]
pub(crate) struct Reader {
    large_picture: Mutex<()>,
}

impl Reader {
    pub(crate) fn read<const N: usize>(
        &self,
        path: &Path,
        framings: [Framing; N],
    ) -> Result<[RgbImage; N], Unreadable> {
        // A fault in a decoder must not cost a run over thousands of other files.
        let frames = catch_unwind(AssertUnwindSafe(|| self.decode(path, &framings))).unwrap_or(Ok(Vec::new()))?;
        frames.try_into().map_err(|_| Unreadable::Damaged)
    }

    fn decode(&self, path: &Path, framings: &[Framing]) -> Result<Vec<RgbImage>, Unreadable> {
        let mut decoder = open(path)?;
        let (width, height) = decoder.dimensions();
        if u64::from(width) * u64::from(height) > MAX_PIXELS || decoder.total_bytes() > MAX_BYTES {
            return Err(Unreadable::TooManyPixels { width, height });
        }
        if width == 0 || height == 0 {
            return Err(Unreadable::Empty);
        }
        let _turn = (decoder.total_bytes() > LARGE_BYTES)
            .then(|| self.large_picture.lock().unwrap_or_else(PoisonError::into_inner));
        let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
        let decoded = DynamicImage::from_decoder(decoder)?;
        let opaque = if decoded.has_alpha() { flatten(decoded.into_rgba8()) } else { decoded.into_rgb8() };
        // Turning the small picture is far cheaper than turning the photograph.
        let upright = |&framing| {
            let mut framed = DynamicImage::from(frame(&opaque, framing, orientation).ok_or(Unreadable::Damaged)?);
            framed.apply_orientation(orientation);
            Ok(framed.into_rgb8())
        };
        framings.iter().map(upright).collect()
    }
}

/// A JPEG of each picture that fits a square of `side` pixels, or `None` where the file cannot be read.
pub fn thumbnails(paths: &[PathBuf], side: u32, exec: &Exec) -> Result<Vec<Option<Vec<u8>>>> {
    let reader = Reader::default();
    exec.begin("making thumbnails", paths.len());
    exec.map(paths, |path| {
        exec.advance(1);
        let Ok([picture]) = reader.read(path, [Framing::Whole { side }]) else { return Ok(None) };
        let mut jpeg = Vec::new();
        Ok(JpegEncoder::new_with_quality(&mut jpeg, 82).encode_image(&picture).ok().map(|()| jpeg))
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

fn open(path: &Path) -> Result<impl ImageDecoder + use<>, Unreadable> {
    check_size(&path.metadata()?)?;
    let mut reader = ImageReader::new(BufReader::new(File::open(path)?)).with_guessed_format()?;
    // The decoder would fill what is missing with grey.
    if reader.format() == Some(ImageFormat::Jpeg) && !is_whole_jpeg(&std::fs::read(path)?) {
        return Err(Unreadable::CutShort);
    }
    let mut limits = Limits::default();
    limits.max_alloc = Some(2 * MAX_BYTES);
    reader.limits(limits);
    Ok(reader.into_decoder()?)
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

/// Lays the picture on white, or on black if white would hide all of it.
fn flatten(picture: RgbaImage) -> RgbImage {
    let (width, height) = picture.dimensions();
    let blend = |colour: u8, alpha: u8, background: u32| {
        ((u32::from(colour) * u32::from(alpha) + background * u32::from(255 - alpha) + 127) / 255) as u8
    };
    let pixels = picture.as_raw().as_chunks::<4>().0;
    let shows_on_white = pixels.iter().any(|pixel| pixel[..3].iter().any(|&colour| blend(colour, pixel[3], 255) < 240));
    let background = if shows_on_white { 255 } else { 0 };
    let flat: Vec<[u8; 3]> = pixels
        .iter()
        .map(|&[red, green, blue, alpha]| [red, green, blue].map(|c| blend(c, alpha, background)))
        .collect();
    RgbImage::from_raw(width, height, flat.into_flattened()).expect("one pixel for each pixel")
}

/// A stretch of one axis of a picture, and the number of pixels to turn it into.
#[derive(Clone, Copy)]
struct Span {
    start: f64,
    length: f64,
    pixels: u32,
}

impl Span {
    fn whole(length: u32, pixels: u32) -> Self {
        Self { start: 0.0, length: length.into(), pixels }
    }
}

/// Resamples the framed part of `picture`, which is still as stored, not yet turned upright.
fn frame(picture: &RgbImage, framing: Framing, orientation: Orientation) -> Option<RgbImage> {
    let stored = [picture.width(), picture.height()].map(u64::from);
    let (shorter, longer) = (stored[0].min(stored[1]), stored[0].max(stored[1]));
    let [across, down] = [0, 1].map(|axis| match framing {
        Framing::Stretched { side } => Span::whole(stored[axis] as u32, side),
        Framing::Whole { side } => {
            Span::whole(stored[axis] as u32, (stored[axis] * longer.min(side.into()) / longer).max(1) as u32)
        }
        Framing::Centre { shorter_side, side } => {
            let scaled = stored[axis] * u64::from(shorter_side) / shorter;
            // The odd pixel of the margin is cut from the right or the bottom of the upright picture.
            let margin = (scaled - u64::from(side) + u64::from(reversed_axes(orientation)[axis])) / 2;
            let step = stored[axis] as f64 / scaled as f64;
            let start = margin as f64 * step;
            Span { start, length: (f64::from(side) * step).min(stored[axis] as f64 - start), pixels: side }
        }
    });
    // Across first and then down, as the reference does: overshoot is clipped in between, so the order shows at sharp
    // edges. The first pass takes only the rows that the second reads.
    let reach = 2.0 * (down.length / f64::from(down.pixels)).max(1.0) + 1.0;
    let rows = (down.start - reach).max(0.0) as u32..picture.height().min((down.start + down.length + reach) as u32);
    let (band, height) = (&picture.as_raw()[3 * stored[0] as usize * rows.start as usize..], rows.len() as u32);
    let narrowed = resample(band, [picture.width(), height], across, Span::whole(height, height))?;
    let down = Span { start: down.start - f64::from(rows.start), ..down };
    resample(&narrowed, [across.pixels, height], Span::whole(across.pixels, across.pixels), down)
}

fn resample(pixels: &[u8], [width, height]: [u32; 2], across: Span, down: Span) -> Option<RgbImage> {
    let bicubic = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(FilterType::CatmullRom));
    let options = bicubic.crop(across.start, down.start, across.length, down.length);
    let source = TypedImageRef::<U8x3>::from_buffer(width, height, pixels).ok()?;
    let mut result = RgbImage::new(across.pixels, down.pixels);
    let mut target = TypedImage::<U8x3>::from_buffer(across.pixels, down.pixels, &mut result).ok()?;
    Resizer::new().resize_typed(&source, &mut target, &options).ok()?;
    Some(result)
}

/// Whether the stored x and y axes run backwards in the upright picture.
fn reversed_axes(orientation: Orientation) -> [bool; 2] {
    match orientation {
        Orientation::NoTransforms | Orientation::Rotate90FlipH => [false, false],
        Orientation::FlipHorizontal | Orientation::Rotate270 => [true, false],
        Orientation::FlipVertical | Orientation::Rotate90 => [false, true],
        Orientation::Rotate180 | Orientation::Rotate270FlipH => [true, true],
    }
}

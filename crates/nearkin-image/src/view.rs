//! Cutting and resampling the part of a picture that is looked at.

use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::U8x3;
use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions, Resizer};
use image::metadata::Orientation;
use image::{DynamicImage, RgbImage};

/// Which part of a picture is kept, and how large.
#[derive(Clone, Copy)]
pub(crate) enum View {
    /// Scale the shorter side to `shorter_side`, then cut a square of `side` from the middle.
    Centre { shorter_side: u32, side: u32 },
    /// All of it, stretched to a square of `side`.
    Stretched { side: u32 },
    /// All of it, shrunk where needed to fit a square of `side`.
    Fitted { side: u32 },
    /// One of some equal parts along the longer side, in about its own proportions.
    Part { part: u32, parts: u32, patches: Patches },
    /// This share of each side, from the middle, stretched to a square of `side`.
    Middle { share: f64, side: u32 },
}

/// The patches that the network sees at a time: as many as fill a square of `side` pixels.
#[derive(Clone, Copy)]
pub(crate) struct Patches {
    pub side: u32,
    pub patch_side: u32,
}

impl Patches {
    /// Those of a square with about this share of the side.
    pub(crate) fn scaled(self, share: f64) -> Self {
        let patches = (f64::from(self.side / self.patch_side) * share).round().max(1.0);
        Self { side: patches as u32 * self.patch_side, ..self }
    }

    /// The pixels along and across about that many whole patches, laid out `aspect` times as long as wide.
    fn sides(self, aspect: f64) -> [u32; 2] {
        let side = f64::from(self.side / self.patch_side);
        let across = (side / aspect.sqrt()).round().max(1.0);
        [(side * side / across).round().max(1.0), across].map(|patches| patches as u32 * self.patch_side)
    }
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

impl View {
    /// This view of `picture`, which is still as stored, turned upright.
    pub(crate) fn of(self, picture: &RgbImage, orientation: Orientation) -> Option<RgbImage> {
        let spans = self.spans([picture.width(), picture.height()], orientation);
        // Turning the small picture is far cheaper than turning the photograph.
        let mut small = DynamicImage::from(cut(picture, spans)?);
        small.apply_orientation(orientation);
        Some(small.into_rgb8())
    }

    fn spans(self, size: [u32; 2], orientation: Orientation) -> [Span; 2] {
        let stored = size.map(u64::from);
        let (shorter, longer) = (stored[0].min(stored[1]), stored[0].max(stored[1]));
        let long_axis = usize::from(stored[1] > stored[0]);
        [0, 1].map(|axis| match self {
            Self::Stretched { side } => Span::whole(size[axis], side),
            Self::Fitted { side } => {
                Span::whole(size[axis], (stored[axis] * longer.min(side.into()) / longer).max(1) as u32)
            }
            Self::Centre { shorter_side, side } => {
                let scaled = stored[axis] * u64::from(shorter_side) / shorter;
                // The odd pixel of the margin is cut from the right or the bottom of the upright picture.
                let margin = (scaled - u64::from(side) + u64::from(reversed_axes(orientation)[axis])) / 2;
                let step = stored[axis] as f64 / scaled as f64;
                let start = margin as f64 * step;
                Span { start, length: (f64::from(side) * step).min(stored[axis] as f64 - start), pixels: side }
            }
            Self::Middle { share, side } => {
                let length = f64::from(size[axis]);
                Span { start: length * (1.0 - share) / 2.0, length: length * share, pixels: side }
            }
            Self::Part { part, parts, patches } => {
                let length = longer as f64 / f64::from(parts);
                let [along, across] = patches.sides(length / shorter as f64);
                let start = f64::from(part) * length;
                match axis == long_axis {
                    true => Span { start, length: length.min(longer as f64 - start), pixels: along },
                    false => Span::whole(size[axis], across),
                }
            }
        })
    }
}

fn cut(picture: &RgbImage, [across, down]: [Span; 2]) -> Option<RgbImage> {
    // Across first and then down, as the reference does: overshoot is clipped in between, so the order shows at sharp
    // edges. The first pass takes only the rows that the second reads.
    let reach = 2.0 * (down.length / f64::from(down.pixels)).max(1.0) + 1.0;
    let rows = (down.start - reach).max(0.0) as u32..picture.height().min((down.start + down.length + reach) as u32);
    let (band, height) = (&picture.as_raw()[3 * picture.width() as usize * rows.start as usize..], rows.len() as u32);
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

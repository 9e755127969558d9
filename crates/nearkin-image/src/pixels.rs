//! From decoded pixels of any depth to opaque 8-bit colour.

use image::{DynamicImage, RgbImage, RgbaImage};

/// The share of the samples at each end that may be faulty cells of the sensor.
const STRAY_SHARE: f64 = 0.001;
/// Samples that span less of their depth than this, as a thermal camera's do, are stretched to fill it.
const NARROW_SPAN: f64 = 1.0 / 8.0;

pub(crate) fn opaque(picture: DynamicImage) -> RgbImage {
    if picture.has_alpha() { flatten(picture.into_rgba8()) } else { picture.into_rgb8() }
}

/// Makes 16-bit samples fill their range, since cameras and scanners keep 10, 12 or 14 bits in them.
pub(crate) fn fill_range(picture: &mut DynamicImage) {
    let (channels, has_alpha) = (usize::from(picture.color().channel_count()), picture.has_alpha());
    let samples: &mut [u16] = match picture {
        DynamicImage::ImageLuma16(samples) => samples,
        DynamicImage::ImageLumaA16(samples) => samples,
        DynamicImage::ImageRgb16(samples) => samples,
        DynamicImage::ImageRgba16(samples) => samples,
        _ => return,
    };
    let colours = channels - usize::from(has_alpha);
    let (mut counts, mut opacity) = (vec![0; 1 << 16], 0);
    for (colour, alpha) in samples.chunks(channels).map(|pixel| pixel.split_at(colours)) {
        colour.iter().for_each(|&sample| counts[usize::from(sample)] += 1);
        opacity = alpha.iter().copied().fold(opacity, u16::max);
    }
    let (colour_levels, alpha_levels) = (levels(used_range(&counts)), levels([0.0, white(opacity.into())]));
    for (colour, alpha) in samples.chunks_mut(channels).map(|pixel| pixel.split_at_mut(colours)) {
        colour.iter_mut().for_each(|sample| *sample = colour_levels[usize::from(*sample)]);
        alpha.iter_mut().for_each(|sample| *sample = alpha_levels[usize::from(*sample)]);
    }
}

/// The samples that stand for black and for white, from the count of each.
fn used_range(counts: &[usize]) -> [f64; 2] {
    // Eight bits that were widened have the same byte twice.
    if counts.iter().enumerate().all(|(sample, &count)| count == 0 || sample % 257 == 0) {
        return [0.0, u16::MAX.into()];
    }
    let strays = (STRAY_SHARE * counts.iter().sum::<usize>() as f64) as usize;
    let end = |mut samples: &mut dyn Iterator<Item = usize>| {
        let mut passed = 0;
        let is_end = |&sample: &usize| {
            passed += counts[sample];
            passed > strays
        };
        Iterator::find(&mut samples, is_end).unwrap_or(0)
    };
    let (low, high) = (end(&mut (0..counts.len())), end(&mut (0..counts.len()).rev()));
    let is_narrow = high > low && ((high - low) as f64) < NARROW_SPAN * white(high);
    if is_narrow { [low as f64, high as f64] } else { [0.0, white(high)] }
}

/// The largest sample of the least usual depth that holds `sample`.
fn white(sample: usize) -> f64 {
    let bits = [8, 10, 12, 14].into_iter().find(|bits| sample >> bits == 0).unwrap_or(16);
    f64::from((1u32 << bits) - 1)
}

/// What each sample becomes. The conversion saturates.
fn levels([black, white]: [f64; 2]) -> Vec<u16> {
    let gain = f64::from(u16::MAX) / (white - black);
    (0..=u16::MAX).map(|sample| ((f64::from(sample) - black) * gain + 0.5) as u16).collect()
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

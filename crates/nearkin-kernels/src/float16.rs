//! Half-precision numbers, with conversions that a loop can vectorise.

use crate::Element;

/// An IEEE 754 number of 16 bits, as NumPy's `float16`.
#[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
pub struct F16(u16);

/// From the bias of a half's exponent to that of an f32's.
const REBIAS: u32 = (127 - 15) << 23;
const SMALLEST_NORMAL: f32 = 1.0 / 16384.0;

impl F16 {
    /// The number with these bits.
    pub const fn from_bits(bits: u16) -> Self {
        Self(bits)
    }
}

impl From<F16> for f64 {
    #[inline(always)]
    fn from(F16(bits): F16) -> Self {
        let (sign, size) = (u32::from(bits & 0x8000) << 16, u32::from(bits & 0x7fff) << 13);
        let subnormal = (f32::from_bits(size + REBIAS + (1 << 23)) - SMALLEST_NORMAL).to_bits();
        let normal = size + if size >= 31 << 23 { 2 * REBIAS } else { REBIAS };
        f32::from_bits(sign | if size < 1 << 23 { subnormal } else { normal }).into()
    }
}

impl Element for F16 {
    #[inline(always)]
    fn from_f64(value: f64) -> Self {
        let size = (value as f32).abs();
        let bits = match size {
            ..SMALLEST_NORMAL => (size * 16_777_216.0).round_ties_even() as u32,
            ..65520.0 => (size.to_bits() - REBIAS + 0xfff + (size.to_bits() >> 13 & 1)) >> 13,
            65520.0.. => 0x7c00,
            _ => 0x7e00,
        };
        Self(bits as u16 | u16::from(value.is_sign_negative()) << 15)
    }
}

impl PartialEq for F16 {
    fn eq(&self, other: &Self) -> bool {
        f64::from(*self) == f64::from(*other)
    }
}

impl PartialOrd for F16 {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        f64::from(*self).partial_cmp(&f64::from(*other))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_number_has_its_value_and_comes_back() {
        for bits in 0..=u16::MAX {
            let (exponent, fraction) = (i32::from(bits >> 10 & 31), f64::from(bits & 1023) / 1024.0);
            let size = match exponent {
                0 => fraction * 2f64.powi(-14),
                31 if fraction > 0.0 => f64::NAN,
                31 => f64::INFINITY,
                _ => (1.0 + fraction) * 2f64.powi(exponent - 15),
            };
            let value = f64::from(F16(bits));
            if size.is_nan() {
                assert!(value.is_nan() && f64::from(F16::from_f64(value)).is_nan());
            } else {
                assert_eq!((value, F16::from_f64(value).0), (if bits >> 15 == 1 { -size } else { size }, bits));
            }
        }
    }
}

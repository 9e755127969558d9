//! The types that a matrix's values can have.

use nearkin_kernels::{Element, F16};

use crate::named_choices;

/// The owned values of a matrix, row after row.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Storage {
    U8(Vec<u8>),
    I8(Vec<i8>),
    F16(Vec<F16>),
    F32(Vec<f32>),
    F64(Vec<f64>),
}

/// The borrowed values of a matrix, row after row.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Values<'a> {
    U8(&'a [u8]),
    I8(&'a [i8]),
    F16(&'a [F16]),
    F32(&'a [f32]),
    F64(&'a [f64]),
}

macro_rules! conversions {
    ($($variant:ident $type:ty),*) => {$(
        impl From<Vec<$type>> for Storage {
            fn from(values: Vec<$type>) -> Self {
                Self::$variant(values)
            }
        }
        impl<'a> From<&'a [$type]> for Values<'a> {
            fn from(values: &'a [$type]) -> Self {
                Self::$variant(values)
            }
        }
    )*};
}
conversions!(U8 u8, I8 i8, F16 F16, F32 f32, F64 f64);

/// Evaluates one expression on [`Values`] of any type: `with_values!(view.values(), |values| values.len())`.
#[macro_export]
#[doc(hidden)]
macro_rules! with_values {
    ($source:expr, |$values:ident| $body:expr) => {
        match $source {
            $crate::matrix::Values::U8($values) => $body,
            $crate::matrix::Values::I8($values) => $body,
            $crate::matrix::Values::F16($values) => $body,
            $crate::matrix::Values::F32($values) => $body,
            $crate::matrix::Values::F64($values) => $body,
        }
    };
}

macro_rules! with_storage {
    ($source:expr, |$values:ident| $body:expr) => {
        match $source {
            Storage::U8($values) => $body,
            Storage::I8($values) => $body,
            Storage::F16($values) => $body,
            Storage::F32($values) => $body,
            Storage::F64($values) => $body,
        }
    };
}
pub(super) use with_storage;

/// The type of a matrix's values, from the narrowest to the widest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Width {
    U8,
    I8,
    F16,
    F32,
    F64,
}

named_choices!(Width, "type of values", U8 "u8", I8 "i8", F16 "f16", F32 "f32", F64 "f64");

impl Width {
    pub fn bytes(self) -> usize {
        match self {
            Self::U8 | Self::I8 => 1,
            Self::F16 => 2,
            Self::F32 => 4,
            Self::F64 => 8,
        }
    }

    /// The narrowest type that holds every value of this one and of `other`.
    pub fn holding(self, other: Self) -> Self {
        if matches!((self, other), (Self::U8, Self::I8) | (Self::I8, Self::U8)) { Self::F16 } else { self.max(other) }
    }

    /// Aligned bytes as values of this type.
    #[inline(always)]
    pub fn cast(self, bytes: &[u8]) -> Values<'_> {
        match self {
            Self::U8 => Values::U8(bytes),
            Self::I8 => Values::I8(bytemuck::cast_slice(bytes)),
            Self::F16 => Values::F16(bytemuck::cast_slice(bytes)),
            Self::F32 => Values::F32(bytemuck::cast_slice(bytes)),
            Self::F64 => Values::F64(bytemuck::cast_slice(bytes)),
        }
    }
}

#[inline(always)]
pub(super) fn convert<A: Element, B: Element>(from: &[A], into: &mut [B]) {
    for (&from, into) in from.iter().zip(into) {
        *into = B::from_f64(from.into());
    }
}

#[inline(always)]
pub(crate) fn widen(value: impl Into<f64>) -> f64 {
    value.into()
}

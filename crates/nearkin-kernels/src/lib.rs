//! The SIMD kernels of nearkin: slices in, slices out.
//!
//! Nearly all of nearkin's `unsafe` is here. Every kernel takes the instruction set as an [`Isa`] value, so that tests
//! can force each one.

mod cushion;
pub mod density;
pub mod exact;
pub mod exponential;
mod float16;
pub mod fork;
mod isa;
pub mod keys;
pub mod kriging;
pub mod learning;
pub mod masked;
pub mod memory;
pub mod order;
mod precise_exponential;
pub mod rabitq;
mod shared;
pub mod tile;
pub mod tree;
mod vector;

pub use cushion::Cushioned;
pub use float16::F16;
pub use isa::Isa;
pub use shared::Shared;

/// A type that a matrix is stored in.
pub trait Element: bytemuck::Pod + Into<f64> + PartialOrd + Send + Sync {
    /// The nearest value of this type.
    fn from_f64(value: f64) -> Self;
}

macro_rules! element {
    ($($type:ty),*) => {$(
        impl Element for $type {
            #[inline(always)]
            fn from_f64(value: f64) -> Self {
                value as $type
            }
        }
    )*};
}
element!(i8, f32, f64);

impl Element for u8 {
    #[inline(always)]
    fn from_f64(value: f64) -> Self {
        // Adding 2⁵² leaves the rounded value in the low bits. Unlike a saturating cast, this vectorises.
        (value.clamp(0.0, 255.0) + (1u64 << 52) as f64).to_bits() as u8
    }
}

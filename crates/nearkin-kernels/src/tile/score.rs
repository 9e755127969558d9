//! What a tile computes for a row and a query.

use crate::vector::Vector;

/// A score of a row `x` for a query `q`: an i32 that is smaller when they are nearer. It starts from the row's bias.
///
/// The float scores are never negative, so their bits order as they do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Score {
    /// ⌊bias / step⌋ + Σ x·q, on unsigned and signed bytes. See [`query_step`](super::query_step).
    ByteProducts,
    /// bias + Σ x·q / 2ˢ or a little less, on i16 up to [`LARGEST_SHORT`](super::LARGEST_SHORT) either way. s is
    /// [`short_shift`](super::short_shift).
    ShortProducts,
    /// bias − 2 Σ min(x, q), on bytes. With Σx as the bias, this is Σ|x − q| − Σq.
    ByteOverlap,
    /// max |x − q|, on bytes.
    ByteLargestGap,
    /// The number of bytes that differ.
    ByteMismatches,
    /// The number of bits that differ.
    BitMismatches,
    /// Σ(x − q)², on f32.
    Squares,
    /// Σ|x − q|, on f32.
    Gaps,
    /// max |x − q|, on f32.
    LargestGap,
    /// Σ|x − q|ᵖ on f32, roughly, and never more than [`POWER_EXCESS`] times it. p is from 1 to 16.
    Powers(f32),
    /// bias + Σ x·q, on f32.
    Products,
}

/// How far [`Score::Powers`] can overshoot: a chord of 2ˣ over one unit lies at most 6.15% above it.
pub const POWER_EXCESS: f64 = 1.063;

/// One [`Score`], as a type, so that the tile is compiled for it.
///
/// # Safety
///
/// The methods need `V`'s instruction set.
pub(super) trait Accumulator: Copy {
    #[inline(always)]
    unsafe fn start<V: Vector>(self, bias: V) -> V {
        bias
    }

    unsafe fn add<V: Vector>(self, total: V, row: V, query: V) -> V;

    /// What [`add`](Self::add) leaves out over all the words of this query.
    #[inline(always)]
    fn shortfall<V: Vector>(self, _query: &[u32]) -> i32 {
        0
    }

    #[inline(always)]
    unsafe fn finish<V: Vector>(self, total: V) -> V {
        total
    }
}

const ONES: u32 = 0x0101_0101;
const MINUS_TWOS: u32 = 0xfefe_fefe;
const MAGNITUDE: u32 = 0x7fff_ffff;

macro_rules! steps {
    ($($name:ident($total:ident, $row:ident, $query:ident) => $add:expr $(, $hook:ident($value:ident) => $body:expr)?;)*) => {$(
        #[derive(Clone, Copy)]
        pub(super) struct $name;

        impl Accumulator for $name {
            #[inline(always)]
            unsafe fn add<V: Vector>(self, $total: V, $row: V, $query: V) -> V {
                // SAFETY: the caller vouches for the instruction set.
                unsafe { $add }
            }
            $(
                #[inline(always)]
                unsafe fn $hook<V: Vector>(self, $value: V) -> V {
                    // SAFETY: as above.
                    unsafe { $body }
                }
            )?
        }
    )*};
}

steps! {
    ByteOverlap(total, row, query) => total.dot_bytes(row.min_u8(query), V::splat(MINUS_TWOS));
    ByteLargestGap(total, row, query) => total.max_u8(row.max_u8(query).sub_u8(row.min_u8(query))),
        finish(bytes) => {
            let pairs = bytes.max_u8(bytes.shift_right_i32(16));
            pairs.max_u8(pairs.shift_right_i32(8)).and(V::splat(0xff))
        };
    ByteMismatches(total, row, query) => total.dot_bytes(row.xor(query).min_u8(V::splat(ONES)), V::splat(ONES));
    BitMismatches(total, row, query) => total.dot_bytes(row.xor(query).count_bits_u8(), V::splat(ONES));
    Squares(total, row, query) => total.add_product_f32(row.sub_f32(query), row.sub_f32(query));
    Gaps(total, row, query) => total.add_f32(row.sub_f32(query).and(V::splat(MAGNITUDE)));
    LargestGap(total, row, query) => total.max_i32(row.sub_f32(query).and(V::splat(MAGNITUDE)));
    Products(total, row, query) => total.add_product_f32(row, query);
}

#[derive(Clone, Copy)]
pub(super) struct ByteProducts;

impl Accumulator for ByteProducts {
    #[inline(always)]
    unsafe fn start<V: Vector>(self, bias: V) -> V {
        // SAFETY: the caller vouches for the instruction set.
        unsafe { bias.shift_right_i32(V::QUERY_STEP.ilog2()) }
    }

    #[inline(always)]
    unsafe fn add<V: Vector>(self, total: V, row: V, query: V) -> V {
        // SAFETY: as above.
        unsafe { total.dot_centred_bytes(row, query) }
    }

    #[inline(always)]
    fn shortfall<V: Vector>(self, query: &[u32]) -> i32 {
        let bytes = if V::CENTRE == 0 { &[] } else { bytemuck::cast_slice::<u32, i8>(query) };
        V::CENTRE * bytes.iter().map(|&byte| i32::from(byte)).sum::<i32>()
    }
}

#[derive(Clone, Copy)]
pub(super) struct Powers(pub f32);

impl Accumulator for Powers {
    /// A float's bits are a piecewise linear logarithm that never exceeds the true one, so scaling them takes a power.
    #[inline(always)]
    unsafe fn add<V: Vector>(self, total: V, row: V, query: V) -> V {
        let (one, huge) = (1f32.to_bits() as f32, 1e30f32.to_bits() as f32);
        // SAFETY: the caller vouches for the instruction set.
        unsafe {
            let logarithm = row.sub_f32(query).and(V::splat(MAGNITUDE)).i32_to_f32();
            let scaled =
                V::splat(((1.0 - self.0) * one).to_bits()).add_product_f32(logarithm, V::splat(self.0.to_bits()));
            total.add_f32(scaled.max_i32(V::splat(0)).min_i32(V::splat(huge.to_bits())).f32_to_i32())
        }
    }
}

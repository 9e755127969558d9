//! What each instruction set has to provide.

/// A register of 32-bit lanes. An operation reads a lane as one i32, one f32 or four bytes, as its name says.
///
/// # Safety
///
/// Every method needs the implementing type's instruction set. `load` and `store` need `LANES` valid words.
pub(crate) trait Vector: Copy {
    const LANES: usize;
    /// 1 if [`dot_bytes`](Self::dot_bytes) takes any signed byte, and 2 if it takes only −64 to 63.
    const QUERY_STEP: i32;
    /// What [`dot_centred_bytes`](Self::dot_centred_bytes) subtracts from each unsigned byte first.
    const CENTRE: i32 = 0;

    unsafe fn load(from: *const u32) -> Self;
    unsafe fn store(self, into: *mut u32);
    unsafe fn splat(word: u32) -> Self;
    /// One bit for each lane that is at most `limit`'s, as i32.
    unsafe fn at_most(self, limit: Self) -> u64;

    /// Adds to each lane the four products of `unsigned`'s and `signed`'s bytes.
    unsafe fn dot_bytes(self, unsigned: Self, signed: Self) -> Self;
    /// As [`dot_bytes`](Self::dot_bytes) but for the [`CENTRE`](Self::CENTRE), which makes it faster.
    #[inline(always)]
    unsafe fn dot_centred_bytes(self, unsigned: Self, signed: Self) -> Self {
        // SAFETY: the caller vouches for the instruction set.
        unsafe { self.dot_bytes(unsigned, signed) }
    }
    /// Adds to each lane the two products of `a`'s and `b`'s halves, as i16.
    unsafe fn dot_shorts(self, a: Self, b: Self) -> Self;
    /// The number of set bits in each byte.
    unsafe fn count_bits_u8(self) -> Self;
    /// For each byte, which is below 16, that entry of the table.
    unsafe fn look_up(self, table: &[u8; 16]) -> Self;
    unsafe fn min_u8(self, other: Self) -> Self;
    unsafe fn max_u8(self, other: Self) -> Self;
    unsafe fn sub_u8(self, other: Self) -> Self;

    unsafe fn and(self, other: Self) -> Self;
    unsafe fn xor(self, other: Self) -> Self;
    /// Wraps around.
    unsafe fn add_i32(self, other: Self) -> Self;
    unsafe fn min_i32(self, other: Self) -> Self;
    unsafe fn max_i32(self, other: Self) -> Self;
    unsafe fn shift_right_i32(self, bits: u32) -> Self;
    /// Adds 1 in the lanes where `a` is greater than `b`, as i32.
    unsafe fn count_greater(self, a: Self, b: Self) -> Self;
    /// Takes `other` in the lanes where `a` is greater than `b`, as i32.
    unsafe fn replace_greater(self, a: Self, b: Self, other: Self) -> Self;
    /// Moves the lanes of the low `LANES` bits of `mask` to the front. The other lanes are unspecified.
    unsafe fn compress(self, mask: u32) -> Self;
    /// For each lane of `lanes`, the lane that its low bits name. Only AVX-512 has a fast form, or any use for it.
    #[inline(always)]
    unsafe fn permute(self, lanes: Self) -> Self {
        let (mut values, mut picked) = ([0; 16], [0; 16]);
        // SAFETY: the caller vouches for the instruction set, and no vector has more lanes.
        unsafe {
            self.store(values.as_mut_ptr());
            lanes.store(picked.as_mut_ptr());
            Self::load(picked.map(|lane| values[lane as usize % Self::LANES]).as_ptr())
        }
    }

    unsafe fn add_f32(self, other: Self) -> Self;
    unsafe fn sub_f32(self, other: Self) -> Self;
    /// `self + a·b`, fused or not.
    unsafe fn add_product_f32(self, a: Self, b: Self) -> Self;
    unsafe fn i32_to_f32(self) -> Self;
    /// Rounds towards zero. The lanes must be in range.
    unsafe fn f32_to_i32(self) -> Self;
}

/// For each mask of 8 lanes, the lanes that it holds.
pub(super) static SET_LANES: [[u8; 8]; 256] = {
    let mut table = [[0; 8]; 256];
    let mut mask = 0;
    while mask < 256 {
        let (mut left, mut count) = (mask as u8, 0);
        while left != 0 {
            table[mask][count] = left.trailing_zeros() as u8;
            (left, count) = (left & (left - 1), count + 1);
        }
        mask += 1;
    }
    table
};

/// Defines methods that take and return `Self`, one line each.
macro_rules! lane_ops {
    ($($name:ident($this:ident $(, $other:ident)*) => $body:expr;)*) => {$(
        #[inline(always)]
        #[allow(unused_unsafe, reason = "the portable operations are safe")]
        unsafe fn $name(self $(, $other: Self)*) -> Self {
            let ($this, $($other,)*) = (self.0, $($other.0,)*);
            // SAFETY: the caller vouches for the instruction set.
            Self(unsafe { $body })
        }
    )*};
}
pub(super) use lane_ops;

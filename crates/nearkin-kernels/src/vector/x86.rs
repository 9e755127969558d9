//! AVX2 with or without VNNI, and AVX-512 with VNNI.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::operations::{SET_LANES, Vector, lane_ops};

/// The number of set bits in each value of half a byte.
const NIBBLE_BITS: [u8; 16] = [0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4];

#[derive(Clone, Copy)]
pub(crate) struct Avx<const HAS_DOT: bool>(__m256i);

pub(crate) type Avx2 = Avx<false>;
pub(crate) type AvxVnni = Avx<true>;

#[derive(Clone, Copy)]
pub(crate) struct Avx512(__m512i);

/// The intrinsic would need a target feature of its own, and so one more copy of every vectorised loop.
#[inline]
#[target_feature(enable = "avx2")]
unsafe fn vpdpbusd(mut total: __m256i, unsigned: __m256i, signed: __m256i) -> __m256i {
    // SAFETY: the caller vouches for AVX-VNNI, and the instruction touches only these registers.
    unsafe {
        std::arch::asm!(
            "{{vex}} vpdpbusd {0}, {1}, {2}",
            inout(ymm_reg) total, in(ymm_reg) unsigned, in(ymm_reg) signed,
            options(pure, nomem, nostack, preserves_flags)
        );
    }
    total
}

/// Defines the methods that take or return something other than a vector.
macro_rules! moves {
    ($load:ident, $store:ident, $splat:ident, $shift:ident, |$value:ident, $limit:ident| $at_most:expr) => {
        #[inline(always)]
        unsafe fn load(from: *const u32) -> Self {
            // SAFETY: the caller vouches for the instruction set and the words.
            Self(unsafe { $load(from.cast()) })
        }

        #[inline(always)]
        unsafe fn store(self, into: *mut u32) {
            // SAFETY: as above.
            unsafe { $store(into.cast(), self.0) }
        }

        #[inline(always)]
        unsafe fn splat(word: u32) -> Self {
            // SAFETY: as above.
            Self(unsafe { $splat(word as i32) })
        }

        #[inline(always)]
        unsafe fn shift_right_i32(self, bits: u32) -> Self {
            // SAFETY: as above.
            Self(unsafe { $shift(self.0, $splat(bits as i32)) })
        }

        #[inline(always)]
        unsafe fn at_most(self, limit: Self) -> u64 {
            let ($value, $limit) = (self.0, limit.0);
            // SAFETY: as above.
            u64::from(unsafe { $at_most })
        }
    };
}

impl<const HAS_DOT: bool> Vector for Avx<HAS_DOT> {
    const LANES: usize = 8;
    /// Without VNNI, the byte multiply saturates at 16 bits, which two products of 255 and 64 just fit.
    const QUERY_STEP: i32 = if HAS_DOT { 1 } else { 2 };

    moves!(_mm256_loadu_si256, _mm256_storeu_si256, _mm256_set1_epi32, _mm256_srav_epi32, |value, limit| {
        !(_mm256_movemask_ps(cast(_mm256_cmpgt_epi32(value, limit))) as u8)
    });

    #[inline(always)]
    unsafe fn compress(self, mask: u32) -> Self {
        let lanes = i64::from_le_bytes(SET_LANES[mask as usize & 255]);
        // SAFETY: the caller vouches for the instruction set.
        Self(unsafe { _mm256_permutevar8x32_epi32(self.0, _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(lanes))) })
    }

    #[inline(always)]
    unsafe fn look_up(self, table: &[u8; 16]) -> Self {
        // SAFETY: the caller vouches for the instruction set.
        Self(unsafe { _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(cast(*table)), self.0) })
    }

    lane_ops! {
        dot_bytes(total, a, b) => match HAS_DOT {
            true => vpdpbusd(total, a, b),
            false => _mm256_add_epi32(total, _mm256_madd_epi16(_mm256_maddubs_epi16(a, b), _mm256_set1_epi16(1))),
        };
        dot_shorts(total, a, b) => _mm256_add_epi32(total, _mm256_madd_epi16(a, b));
        count_bits_u8(a) => {
            let (table, nibble) = (cast([NIBBLE_BITS; 2]), _mm256_set1_epi8(15));
            let (low, high) = (_mm256_and_si256(a, nibble), _mm256_and_si256(_mm256_srli_epi16::<4>(a), nibble));
            _mm256_add_epi8(_mm256_shuffle_epi8(table, low), _mm256_shuffle_epi8(table, high))
        };
        min_u8(a, b) => _mm256_min_epu8(a, b);
        max_u8(a, b) => _mm256_max_epu8(a, b);
        sub_u8(a, b) => _mm256_sub_epi8(a, b);
        and(a, b) => _mm256_and_si256(a, b);
        xor(a, b) => _mm256_xor_si256(a, b);
        add_i32(a, b) => _mm256_add_epi32(a, b);
        min_i32(a, b) => _mm256_min_epi32(a, b);
        max_i32(a, b) => _mm256_max_epi32(a, b);
        count_greater(count, a, b) => _mm256_sub_epi32(count, _mm256_cmpgt_epi32(a, b));
        replace_greater(own, a, b, other) => _mm256_blendv_epi8(own, other, _mm256_cmpgt_epi32(a, b));
        add_f32(a, b) => cast(_mm256_add_ps(cast(a), cast(b)));
        sub_f32(a, b) => cast(_mm256_sub_ps(cast(a), cast(b)));
        add_product_f32(total, a, b) => cast(_mm256_fmadd_ps(cast(a), cast(b), cast(total)));
        i32_to_f32(a) => cast(_mm256_cvtepi32_ps(a));
        f32_to_i32(a) => _mm256_cvttps_epi32(cast(a));
    }
}

impl Vector for Avx512 {
    const LANES: usize = 16;
    const QUERY_STEP: i32 = 1;

    moves!(_mm512_loadu_si512, _mm512_storeu_si512, _mm512_set1_epi32, _mm512_srav_epi32, |value, limit| {
        _mm512_cmple_epi32_mask(value, limit)
    });

    #[inline(always)]
    unsafe fn compress(self, mask: u32) -> Self {
        // SAFETY: the caller vouches for the instruction set.
        Self(unsafe { _mm512_mask_compress_epi32(self.0, mask as u16, self.0) })
    }

    #[inline(always)]
    unsafe fn look_up(self, table: &[u8; 16]) -> Self {
        // SAFETY: the caller vouches for the instruction set.
        Self(unsafe { _mm512_shuffle_epi8(_mm512_broadcast_i32x4(cast(*table)), self.0) })
    }

    lane_ops! {
        dot_bytes(total, a, b) => _mm512_dpbusd_epi32(total, a, b);
        dot_shorts(total, a, b) => _mm512_dpwssd_epi32(total, a, b);
        count_bits_u8(a) => {
            let (table, nibble) = (cast([NIBBLE_BITS; 4]), _mm512_set1_epi8(15));
            let (low, high) = (_mm512_and_si512(a, nibble), _mm512_and_si512(_mm512_srli_epi16::<4>(a), nibble));
            _mm512_add_epi8(_mm512_shuffle_epi8(table, low), _mm512_shuffle_epi8(table, high))
        };
        min_u8(a, b) => _mm512_min_epu8(a, b);
        max_u8(a, b) => _mm512_max_epu8(a, b);
        sub_u8(a, b) => _mm512_sub_epi8(a, b);
        and(a, b) => _mm512_and_si512(a, b);
        xor(a, b) => _mm512_xor_si512(a, b);
        permute(a, lanes) => _mm512_permutexvar_epi32(lanes, a);
        add_i32(a, b) => _mm512_add_epi32(a, b);
        min_i32(a, b) => _mm512_min_epi32(a, b);
        max_i32(a, b) => _mm512_max_epi32(a, b);
        count_greater(count, a, b) => {
            _mm512_mask_sub_epi32(count, _mm512_cmpgt_epi32_mask(a, b), count, _mm512_set1_epi32(-1))
        };
        replace_greater(own, a, b, other) => _mm512_mask_mov_epi32(own, _mm512_cmpgt_epi32_mask(a, b), other);
        add_f32(a, b) => cast(_mm512_add_ps(cast(a), cast(b)));
        sub_f32(a, b) => cast(_mm512_sub_ps(cast(a), cast(b)));
        add_product_f32(total, a, b) => cast(_mm512_fmadd_ps(cast(a), cast(b), cast(total)));
        i32_to_f32(a) => cast(_mm512_cvtepi32_ps(a));
        f32_to_i32(a) => _mm512_cvttps_epi32(cast(a));
    }
}

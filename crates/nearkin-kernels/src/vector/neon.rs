//! NEON, with or without the dot product instruction.

use std::arch::aarch64::*;

use bytemuck::cast;

use super::operations::{SET_LANES, Vector, lane_ops};

#[derive(Clone, Copy)]
pub(crate) struct Arm<const HAS_DOT: bool>(int32x4_t);

pub(crate) type Neon = Arm<false>;
pub(crate) type NeonDot = Arm<true>;

/// For each mask of 4 lanes, the bytes of the lanes that it holds.
static SET_BYTES: [[u8; 16]; 16] = {
    let (mut table, mut at) = ([[0; 16]; 16], 0);
    while at < 256 {
        table[at / 16][at % 16] = 4 * SET_LANES[at / 16][at % 16 / 4] + at as u8 % 4;
        at += 1;
    }
    table
};

/// Stable Rust has no intrinsic for this instruction.
#[inline]
#[target_feature(enable = "dotprod")]
fn sdot(mut total: int32x4_t, a: int8x16_t, b: int8x16_t) -> int32x4_t {
    // SAFETY: the instruction touches only these registers.
    unsafe {
        std::arch::asm!(
            "sdot {0:v}.4s, {1:v}.16b, {2:v}.16b",
            inout(vreg) total, in(vreg) a, in(vreg) b,
            options(pure, nomem, nostack, preserves_flags)
        );
    }
    total
}

/// Adds to each lane the four products of its signed bytes. With `HAS_DOT`, the processor must have `sdot`.
#[inline(always)]
unsafe fn dot<const HAS_DOT: bool>(total: int32x4_t, a: int8x16_t, b: int8x16_t) -> int32x4_t {
    // SAFETY: the caller vouches for the instruction set.
    unsafe {
        if HAS_DOT {
            return sdot(total, a, b);
        }
        let (low, high) = (vmull_s8(vget_low_s8(a), vget_low_s8(b)), vmull_high_s8(a, b));
        vaddq_s32(total, vpaddq_s32(vpaddlq_s16(low), vpaddlq_s16(high)))
    }
}

impl<const HAS_DOT: bool> Vector for Arm<HAS_DOT> {
    const LANES: usize = 4;
    const QUERY_STEP: i32 = 1;
    /// Most ARM processors multiply bytes only if both are signed, or neither.
    const CENTRE: i32 = 128;

    #[inline(always)]
    unsafe fn load(from: *const u32) -> Self {
        // SAFETY: the caller vouches for the instruction set and the words.
        Self(unsafe { vld1q_s32(from.cast()) })
    }

    #[inline(always)]
    unsafe fn store(self, into: *mut u32) {
        // SAFETY: as above.
        unsafe { vst1q_s32(into.cast(), self.0) }
    }

    #[inline(always)]
    unsafe fn splat(word: u32) -> Self {
        // SAFETY: as above.
        Self(unsafe { vdupq_n_s32(word as i32) })
    }

    #[inline(always)]
    unsafe fn at_most(self, limit: Self) -> u64 {
        // SAFETY: as above.
        u64::from(unsafe { vaddvq_u32(vandq_u32(vcleq_s32(self.0, limit.0), cast([1u32, 2, 4, 8]))) })
    }

    #[inline(always)]
    unsafe fn shift_right_i32(self, bits: u32) -> Self {
        // SAFETY: as above.
        Self(unsafe { vshlq_s32(self.0, vdupq_n_s32(-(bits as i32))) })
    }

    #[inline(always)]
    unsafe fn compress(self, mask: u32) -> Self {
        // SAFETY: as above.
        Self(cast(unsafe { vqtbl1q_u8(cast(self.0), cast(SET_BYTES[mask as usize & 15])) }))
    }

    #[inline(always)]
    unsafe fn look_up(self, table: &[u8; 16]) -> Self {
        // SAFETY: the caller vouches for the instruction set.
        Self(unsafe { cast(vqtbl1q_u8(cast(*table), cast(self.0))) })
    }

    lane_ops! {
        dot_centred_bytes(total, a, b) => dot::<HAS_DOT>(total, veorq_s8(cast(a), vdupq_n_s8(i8::MIN)), cast(b));
        dot_bytes(total, a, b) => {
            let excess = dot::<HAS_DOT>(vdupq_n_s32(0), vdupq_n_s8(i8::MIN), cast(b));
            vsubq_s32(Self(total).dot_centred_bytes(Self(a), Self(b)).0, excess)
        };
        dot_shorts(total, a, b) => {
            let (a, b): (int16x8_t, int16x8_t) = (cast(a), cast(b));
            vaddq_s32(total, vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_high_s16(a, b)))
        };
        count_bits_u8(a) => cast(vcntq_u8(cast(a)));
        min_u8(a, b) => cast(vminq_u8(cast(a), cast(b)));
        max_u8(a, b) => cast(vmaxq_u8(cast(a), cast(b)));
        sub_u8(a, b) => cast(vsubq_u8(cast(a), cast(b)));
        and(a, b) => vandq_s32(a, b);
        xor(a, b) => veorq_s32(a, b);
        add_i32(a, b) => vaddq_s32(a, b);
        min_i32(a, b) => vminq_s32(a, b);
        max_i32(a, b) => vmaxq_s32(a, b);
        count_greater(count, a, b) => vsubq_s32(count, cast(vcgtq_s32(a, b)));
        replace_greater(own, a, b, other) => vbslq_s32(vcgtq_s32(a, b), other, own);
        add_f32(a, b) => cast(vaddq_f32(cast(a), cast(b)));
        sub_f32(a, b) => cast(vsubq_f32(cast(a), cast(b)));
        add_product_f32(total, a, b) => cast(vfmaq_f32(cast(total), cast(a), cast(b)));
        i32_to_f32(a) => cast(vcvtq_f32_s32(a));
        f32_to_i32(a) => vcvtq_s32_f32(cast(a));
    }
}

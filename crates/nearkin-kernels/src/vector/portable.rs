//! Plain Rust, which the compiler vectorises as far as the target allows.

use std::array::from_fn;

use bytemuck::cast;

use super::operations::{SET_LANES, Vector, lane_ops};

type Words = [u32; 4];

#[derive(Clone, Copy)]
pub(crate) struct Portable(Words);

#[inline(always)]
fn bytes(a: Words, b: Words, op: impl Fn(u8, u8) -> u8) -> Words {
    let (a, b): ([u8; 16], [u8; 16]) = (cast(a), cast(b));
    cast::<[u8; 16], _>(from_fn(|lane| op(a[lane], b[lane])))
}

#[inline(always)]
fn ints(a: Words, b: Words, op: impl Fn(i32, i32) -> i32) -> Words {
    from_fn(|lane| op(a[lane] as i32, b[lane] as i32) as u32)
}

#[inline(always)]
fn floats(a: Words, b: Words, op: impl Fn(f32, f32) -> f32) -> Words {
    from_fn(|lane| op(f32::from_bits(a[lane]), f32::from_bits(b[lane])).to_bits())
}

#[inline(always)]
fn dot(unsigned: i32, signed: i32) -> i32 {
    let (unsigned, signed) = (unsigned.to_le_bytes(), signed.to_le_bytes());
    (0..4).map(|byte| i32::from(unsigned[byte]) * i32::from(signed[byte] as i8)).sum()
}

#[inline(always)]
fn dot_halves(a: i32, b: i32) -> i32 {
    (i32::from(a as i16) * i32::from(b as i16)).wrapping_add((a >> 16) * (b >> 16))
}

impl Vector for Portable {
    const LANES: usize = 4;
    const QUERY_STEP: i32 = 1;

    #[inline(always)]
    unsafe fn load(from: *const u32) -> Self {
        // SAFETY: the caller vouches for the words.
        Self(unsafe { from.cast::<Words>().read() })
    }

    #[inline(always)]
    unsafe fn store(self, into: *mut u32) {
        // SAFETY: the caller vouches for the words.
        unsafe { into.cast::<Words>().write(self.0) }
    }

    #[inline(always)]
    unsafe fn splat(word: u32) -> Self {
        Self([word; 4])
    }

    #[inline(always)]
    unsafe fn at_most(self, limit: Self) -> u64 {
        (0..4).map(|lane| u64::from(self.0[lane] as i32 <= limit.0[lane] as i32) << lane).sum()
    }

    #[inline(always)]
    unsafe fn shift_right_i32(self, bits: u32) -> Self {
        Self(ints(self.0, self.0, |a, _| a >> bits))
    }

    #[inline(always)]
    unsafe fn compress(self, mask: u32) -> Self {
        Self(from_fn(|lane| self.0[usize::from(SET_LANES[mask as usize & 15][lane] & 3)]))
    }

    #[inline(always)]
    unsafe fn look_up(self, table: &[u8; 16]) -> Self {
        Self(bytes(self.0, self.0, |entry, _| table[usize::from(entry & 15)]))
    }

    lane_ops! {
        dot_bytes(total, a, b) => ints(total, ints(a, b, dot), i32::wrapping_add);
        dot_shorts(total, a, b) => ints(total, ints(a, b, dot_halves), i32::wrapping_add);
        count_bits_u8(a) => bytes(a, a, |a, _| a.count_ones() as u8);
        min_u8(a, b) => bytes(a, b, u8::min);
        max_u8(a, b) => bytes(a, b, u8::max);
        sub_u8(a, b) => bytes(a, b, u8::wrapping_sub);
        and(a, b) => ints(a, b, |a, b| a & b);
        xor(a, b) => ints(a, b, |a, b| a ^ b);
        add_i32(a, b) => ints(a, b, i32::wrapping_add);
        min_i32(a, b) => ints(a, b, i32::min);
        max_i32(a, b) => ints(a, b, i32::max);
        count_greater(count, a, b) => ints(count, ints(a, b, |a, b| i32::from(a > b)), i32::wrapping_add);
        replace_greater(own, a, b, other) => from_fn(|at| if a[at] as i32 > b[at] as i32 { other[at] } else { own[at] });
        add_f32(a, b) => floats(a, b, |a, b| a + b);
        sub_f32(a, b) => floats(a, b, |a, b| a - b);
        add_product_f32(total, a, b) => floats(total, floats(a, b, |a, b| a * b), |a, b| a + b);
        i32_to_f32(a) => a.map(|a| (a as i32 as f32).to_bits());
        f32_to_i32(a) => a.map(|a| f32::from_bits(a) as i32 as u32);
    }
}

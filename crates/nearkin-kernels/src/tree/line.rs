//! Sixteen lanes, in as many registers as that takes.

use crate::vector::Vector;

/// The lanes of a `Line`: one cache line of 32-bit words.
pub const LINE: usize = 16;

/// Only the first `LINE / V::LANES` registers are in use; the optimiser drops the others.
///
/// The methods are safe because `V` always comes from `with_vector!`, which proves its instruction set.
#[derive(Clone, Copy)]
pub(super) struct Line<V>([V; 4]);

macro_rules! lane_by_lane {
    ($($name:ident($($other:ident),*);)*) => {$(
        #[inline(always)]
        pub fn $name(mut self $(, $other: Self)*) -> Self {
            for part in 0..Self::PARTS {
                // SAFETY: see the type.
                self.0[part] = unsafe { self.0[part].$name($($other.0[part]),*) };
            }
            self
        }
    )*};
}

impl<V: Vector> Line<V> {
    const PARTS: usize = LINE / V::LANES;

    #[inline(always)]
    pub fn splat(word: i32) -> Self {
        // SAFETY: see the type.
        Self([unsafe { V::splat(word as u32) }; 4])
    }

    /// Reads the first [`LINE`] of `words`.
    #[inline(always)]
    pub fn load<W: bytemuck::Pod>(words: &[W]) -> Self {
        let (words, mut line) = (bytemuck::cast_slice::<W, u32>(&words[..LINE]), Self::splat(0));
        for part in 0..Self::PARTS {
            // SAFETY: the slice has these words.
            line.0[part] = unsafe { V::load(words[part * V::LANES..][..V::LANES].as_ptr()) };
        }
        line
    }

    /// The numbers from `start`, which is a multiple of [`LINE`].
    #[inline(always)]
    pub fn counting_from(start: usize) -> Self {
        Self::load(&const { [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15] }).xor(Self::splat(start as i32))
    }

    #[inline(always)]
    pub fn to_array(self) -> [i32; LINE] {
        let mut words = [0; LINE];
        for part in 0..Self::PARTS {
            // SAFETY: the array has these words.
            unsafe { self.0[part].store(words[part * V::LANES..].as_mut_ptr().cast()) };
        }
        words
    }

    /// One bit for each lane that is at most `limit`, as i32.
    #[inline(always)]
    pub fn at_most(self, limit: Self) -> u32 {
        let mut mask = 0;
        for part in 0..Self::PARTS {
            // SAFETY: see the type.
            mask |= (unsafe { self.0[part].at_most(limit.0[part]) } as u32) << (part * V::LANES);
        }
        mask
    }

    /// Writes the lanes in `mask` to the front of `into`, and anything over the rest of its first [`LINE`] words.
    #[inline(always)]
    pub fn compress_into<W: bytemuck::Pod>(self, mask: u32, into: &mut [W]) {
        let into = bytemuck::cast_slice_mut::<W, u32>(&mut into[..LINE]).as_mut_ptr();
        for part in 0..Self::PARTS {
            let before = (mask & ((1 << (part * V::LANES)) - 1)).count_ones() as usize;
            // SAFETY: `before` is at most `part * LANES`, so the store ends within the line.
            unsafe { self.0[part].compress(mask >> (part * V::LANES)).store(into.add(before)) };
        }
    }

    /// For each lane of `lanes`, the lane that its low bits name. The line must be one register.
    #[inline(always)]
    pub fn permute(self, lanes: Self) -> Self {
        // SAFETY: see the type.
        Self([unsafe { self.0[0].permute(lanes.0[0]) }; 4])
    }

    lane_by_lane! {
        and(other);
        xor(other);
        min_i32(other);
        max_i32(other);
        add_i32(other);
        add_f32(other);
        sub_f32(other);
        add_product_f32(a, b);
        count_greater(a, b);
        replace_greater(a, b, other);
    }
}

/// A mask of the first `count` lanes of a line, or of all.
#[inline(always)]
pub(super) fn first_lanes(count: usize) -> u32 {
    (1 << count.min(LINE)) - 1
}

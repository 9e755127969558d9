//! Groups of values that every instruction set adds up in the same order.

/// Rows are padded to a multiple of this.
pub const LANES: usize = 16;

pub(super) type Lanes = [f32; LANES];

#[inline(always)]
pub(super) fn lanes(values: &[f32]) -> &[Lanes] {
    values.as_chunks().0
}

#[inline(always)]
pub(super) fn lanes_mut(values: &mut [f32]) -> &mut [Lanes] {
    values.as_chunks_mut().0
}

/// Stops the compiler from vectorising the enclosing loop across groups of lanes, which takes slow shuffles, so that it
/// makes each group one register instead.
#[inline(always)]
fn keep_lanes() {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    // SAFETY: there is no instruction.
    unsafe {
        std::arch::asm!("", options(nomem, nostack, preserves_flags));
    }
}

/// Unlike `array::from_fn`, this is always inlined.
#[inline(always)]
pub(super) fn each_lane(value: impl Fn(usize) -> f32) -> Lanes {
    keep_lanes();
    let mut values = [0.0; LANES];
    for (lane, slot) in values.iter_mut().enumerate() {
        *slot = value(lane);
    }
    values
}

#[inline(always)]
pub(super) fn total_of(mut values: Lanes) -> f32 {
    for half in [8, 4, 2, 1] {
        for lane in 0..half {
            values[lane] += values[lane + half];
        }
    }
    values[0]
}

/// Σ a·b over two padded rows.
#[inline(always)]
pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    let mut sums = [0.0; LANES];
    for (a, b) in lanes(a).iter().zip(lanes(b)) {
        sums = each_lane(|lane| sums[lane] + a[lane] * b[lane]);
    }
    total_of(sums)
}

#[inline(always)]
pub(super) fn add_scaled(sums: &mut Lanes, factor: f32, values: &Lanes) {
    *sums = each_lane(|lane| sums[lane] + factor * values[lane]);
}

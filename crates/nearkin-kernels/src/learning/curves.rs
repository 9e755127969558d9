//! Piecewise-linear curves, read at many spots.

/// A place on one curve.
#[derive(Clone, Copy, Debug)]
#[repr(C, align(4))]
pub struct Spot {
    level: u16,
    way: u16,
}

/// The way from one level to the next.
const WHOLE_WAY: f32 = u16::MAX as f32;

impl Spot {
    /// The place at the share `way` from `level`, which is below 65,536, to the next.
    pub fn new(level: usize, way: f32) -> Self {
        Self { level: level.try_into().expect("a curve has few levels"), way: (way * WHOLE_WAY + 0.5) as u16 }
    }

    /// The level at or below it.
    pub fn level(self) -> usize {
        self.level.into()
    }

    /// The share of the way to the next level.
    pub fn way(self) -> f32 {
        f32::from(self.way) / WHOLE_WAY
    }
}

/// The straight pieces of some curves that lie one after another. Rows of spots have a spot on each curve.
pub struct Pieces {
    starts: Vec<u32>,
    /// Each piece's level and its rise for one step of the way, or the derivatives with respect to those.
    pieces: Vec<[f32; 2]>,
}

impl Pieces {
    /// For curves whose first levels are at these positions.
    pub fn new(starts: Vec<u32>) -> Self {
        Self { starts, pieces: Vec::new() }
    }

    /// Writes the value of the curves through `levels` at each spot. The last curve has a spare level after it.
    pub fn interpolate(&mut self, levels: &[f32], spots: &[Spot], values: &mut [f32]) {
        let Self { starts, pieces } = self;
        pieces.clear();
        pieces.extend(levels.windows(2).map(|pair| [pair[0], (pair[1] - pair[0]) * WHOLE_WAY.recip()]));
        let pieces = &pieces[..];
        for (spots, values) in spots.chunks_exact(starts.len()).zip(values.chunks_exact_mut(starts.len())) {
            for ((spot, &start), value) in spots.iter().zip(&*starts).zip(values) {
                let [level, rise] = pieces[start as usize + spot.level()];
                *value = level + f32::from(spot.way) * rise;
            }
        }
    }

    /// The transpose of [`interpolate`](Self::interpolate).
    pub fn distribute(&mut self, values: &[f32], spots: &[Spot], levels: &mut [f32]) {
        let Self { starts, pieces } = self;
        pieces.clear();
        pieces.resize(levels.len(), [0.0; 2]);
        let pieces = &mut pieces[..];
        for (spots, values) in spots.chunks_exact(starts.len()).zip(values.chunks_exact(starts.len())) {
            for ((spot, &start), value) in spots.iter().zip(&*starts).zip(values) {
                let [level, rise] = &mut pieces[start as usize + spot.level()];
                (*level, *rise) = (*level + value, *rise + f32::from(spot.way) * value);
            }
        }
        let mut from_below = 0.0;
        for (level, &[own, rise]) in levels.iter_mut().zip(&*pieces) {
            let to_above = rise * WHOLE_WAY.recip();
            (*level, from_below) = (own - to_above + from_below, to_above);
        }
    }
}

//! The losses of metric learning, for one anchor against a padded row of references.

use super::lanes::{LANES, Lanes, add_scaled, each_lane, lanes, lanes_mut, total_of};
use crate::exponential::exp_of_negative;
use crate::{Isa, vectorized};

/// Turns one anchor's products with padded references into squared distances, given all their squared lengths.
pub fn squares_from_products(isa: Isa, products: &mut [f32], length: f32, lengths: &[f32]) {
    vectorized!(isa, {
        for (product, other) in products.iter_mut().zip(lengths) {
            let square = length + other - 2.0 * *product;
            *product = if square > 0.0 { square } else { 0.0 };
        }
    });
}

/// Adds a padded row to `sums`, and gives its total.
pub fn add_and_total(isa: Isa, row: &[f32], sums: &mut [f32]) -> f32 {
    vectorized!(isa, {
        let mut totals = [0.0; LANES];
        for (row, sums) in lanes(row).iter().zip(lanes_mut(sums)) {
            add_scaled(sums, 1.0, row);
            add_scaled(&mut totals, 1.0, row);
        }
        total_of(totals)
    })
}

/// How similarity falls with distance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Falloff {
    /// exp(−D²), as NCA is defined.
    Square,
    /// exp(−D). Its longer tail lets rows in sparse regions have several neighbours too.
    Distance,
}

/// The padded rows of a batch.
#[derive(Clone, Copy)]
pub struct References<'a> {
    /// A reference of the anchor's own group, or of the group [`PADDING`], takes no part.
    pub groups: &'a [u32],
    /// The value or the class of each.
    pub targets: &'a [f32],
    /// Whether the targets are classes.
    pub classes: bool,
    /// How they are weighed.
    pub falloff: Falloff,
}

/// The group or class of a reference that is only padding.
pub const PADDING: u32 = u32::MAX;

/// Under [`Falloff::Distance`], this keeps the slope finite at distance 0.
const SOFTENING: f32 = 1e-2;

/// Predicts the reference `anchor`'s value, or the probability of its class, by a softmax over the other references.
/// `loss` maps that prediction to a loss and its derivative. Gives the loss, and replaces each squared distance by the
/// loss's derivative with respect to it. `scratch` is twice as long as `squares`.
pub fn soft_neighbors(
    isa: Isa,
    anchor: usize,
    references: References,
    squares: &mut [f32],
    scratch: &mut [f32],
    loss: &dyn Fn(f32) -> (f32, f32),
) -> f32 {
    let (own, references) = (references.targets[anchor], (references.groups[anchor], references));
    let is_own = |class| if class == own { 1.0 } else { 0.0 };
    vectorized!(
        isa,
        match (references.1.falloff, references.1.classes) {
            (Falloff::Square, true) => predict::<false>(squares, scratch, references, is_own, loss),
            (Falloff::Square, false) => predict::<false>(squares, scratch, references, |value| value, loss),
            (Falloff::Distance, true) => predict::<true>(squares, scratch, references, is_own, loss),
            (Falloff::Distance, false) => predict::<true>(squares, scratch, references, |value| value, loss),
        }
    )
}

#[inline(always)]
fn predict<const ROOT: bool>(
    squares: &mut [f32],
    scratch: &mut [f32],
    (group, references): (u32, References),
    value: impl Fn(f32) -> f32,
    loss: &dyn Fn(f32) -> (f32, f32),
) -> f32 {
    // Distances are not negative, so their bits are in their order, and a minimum of integers vectorises.
    let mut nearest = f32::MAX.to_bits();
    for (square, &other) in squares.iter_mut().zip(references.groups) {
        let distance = if ROOT { (*square + SOFTENING).sqrt() } else { *square };
        *square = if (other == group) | (other == PADDING) { f32::MAX } else { distance };
        nearest = nearest.min(square.to_bits());
    }
    let nearest = f32::from_bits(nearest);
    if nearest == f32::MAX {
        squares.fill(0.0);
        return 0.0;
    }
    let (weights, terms) = scratch.split_at_mut(squares.len());
    for (((distance, weight), term), &target) in
        squares.iter().zip(&mut *weights).zip(&mut *terms).zip(references.targets)
    {
        *weight = exp_of_negative(nearest - distance);
        *term = *weight * value(target);
    }
    let (mut totals, mut sums) = ([0.0; LANES], [0.0; LANES]);
    for (weights, terms) in lanes(weights).iter().zip(lanes(terms)) {
        add_scaled(&mut totals, 1.0, weights);
        add_scaled(&mut sums, 1.0, terms);
    }
    let total = total_of(totals);
    let prediction = total_of(sums) / total;
    let (loss, slope) = loss(prediction);
    let factor = if slope.abs() < 1e-9 { 0.0 } else { slope / total };
    for ((distance, weight), term) in squares.iter_mut().zip(&*weights).zip(&*terms) {
        let change = factor * (weight * prediction - term);
        *distance = if ROOT { 0.5 * change / *distance } else { change };
    }
    loss
}

/// Σ max(0, margin − squareⱼ) over the references of another class, and how many terms are positive. Each such reference
/// has `push` subtracted from its slope.
pub fn intruders(
    isa: Isa,
    squares: &[f32],
    classes: &[u32],
    (class, margin): (u32, f32),
    push: f32,
    slopes: &mut [f32],
) -> (f32, f32) {
    vectorized!(isa, {
        let (mut depths, mut counts) = ([0.0; LANES], [0.0; LANES]);
        for ((squares, classes), slopes) in
            lanes(squares).iter().zip(classes.as_chunks::<LANES>().0).zip(lanes_mut(slopes))
        {
            let intrudes =
                |lane: usize| (classes[lane] != class) & (classes[lane] != PADDING) & (squares[lane] < margin);
            let inside: Lanes = each_lane(|lane| if intrudes(lane) { 1.0 } else { 0.0 });
            depths = each_lane(|lane| depths[lane] + inside[lane] * (margin - squares[lane]));
            add_scaled(&mut counts, 1.0, &inside);
            add_scaled(slopes, -push, &inside);
        }
        (total_of(depths), total_of(counts))
    })
}

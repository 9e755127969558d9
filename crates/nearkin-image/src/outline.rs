//! Where a line drawing's strokes lie and which way they run.
//!
//! A network trained on photographs sees that two glyphs are both handwriting, and little of how they differ.

use image::RgbImage;

/// Pictures are shrunk to fit a square of this side first.
pub(crate) const SIDE: u32 = 96;
pub(crate) const COLUMNS: usize = DIRECTIONS * GRID * GRID;

const DIRECTIONS: usize = 4;
const GRID: usize = 8;
/// How far the grid reaches from the drawing's centre, and the blur of each cell, in standard deviations of the ink.
const REACH: f32 = 1.75;
const BLUR: f32 = 0.25;
/// How much of a drawing's proportions is kept; the rest is stretched to a square.
const PROPORTION: f32 = 0.25;

/// A point where the brightness changes.
struct Edge {
    position: [f32; 2],
    /// Of unit length.
    normal: [f32; 2],
    strength: f32,
}

pub(crate) struct Outline {
    /// Thin strokes on a plain ground.
    pub is_drawing: bool,
    /// Of unit length, or zero for a blank picture.
    pub features: Vec<f32>,
}

impl Outline {
    pub(crate) fn of(picture: &RgbImage) -> Self {
        let grey: Vec<f32> = picture.pixels().map(|pixel| pixel.0.map(f32::from).iter().sum::<f32>() / 765.0).collect();
        let edges = edges(&grey, picture.width() as usize);
        Self {
            is_drawing: is_drawing(&grey, &edges, picture.width().max(picture.height())),
            features: features(&edges),
        }
    }
}

fn edges(grey: &[f32], width: usize) -> Vec<Edge> {
    let inner = (1..(grey.len() / width).saturating_sub(1)).flat_map(|y| (1..width - 1).map(move |x| (x, y)));
    let edge = |(x, y): (usize, usize)| {
        let at = y * width + x;
        let slope = [grey[at + 1] - grey[at - 1], grey[at + width] - grey[at - width]].map(|rise| rise / 2.0);
        let strength = slope[0].hypot(slope[1]);
        // Weaker slopes are the grain of paper or of JPEG.
        (strength > 0.04).then(|| Edge {
            position: [x as f32, y as f32],
            normal: slope.map(|s| s / strength),
            strength,
        })
    };
    inner.filter_map(edge).collect()
}

fn is_drawing(grey: &[f32], edges: &[Edge], side: u32) -> bool {
    let ground = *grey.to_vec().select_nth_unstable_by(grey.len() / 2, f32::total_cmp).1;
    let ink: Vec<f32> = grey.iter().map(|value| (value - ground).abs()).filter(|&ink| ink > 0.1).collect();
    // A stroke has an edge on either side.
    let stroke_width = 2.0 * ink.iter().sum::<f32>() / edges.iter().map(|edge| edge.strength).sum::<f32>();
    let has_contrast = ink.iter().any(|&ink| ink > 0.4);
    has_contrast && 4 * ink.len() < grey.len() && stroke_width < side as f32 / 8.0
}

fn features(edges: &[Edge]) -> Vec<f32> {
    let total: f32 = edges.iter().map(|edge| edge.strength).sum();
    let mean = |term: &dyn Fn(&Edge) -> f32| edges.iter().map(|edge| edge.strength * term(edge)).sum::<f32>() / total;
    let centre = [0, 1].map(|axis| mean(&|edge| edge.position[axis]));
    let variance = [0, 1].map(|axis| mean(&|edge| (edge.position[axis] - centre[axis]).powi(2)));
    let spread =
        variance.map(|own| (PROPORTION * (variance[0] + variance[1]) / 2.0 + (1.0 - PROPORTION) * own).sqrt().max(1.0));
    let directions: [_; DIRECTIONS] =
        std::array::from_fn(|i| (i as f32 * std::f32::consts::PI / DIRECTIONS as f32).sin_cos());
    let mut cells = vec![0.0; COLUMNS];
    for edge in edges {
        let [across, down]: [[f32; GRID]; 2] = [0, 1].map(|axis| {
            let place = (edge.position[axis] - centre[axis]) / spread[axis];
            let cell_centre = |cell: usize| REACH * (2.0 * cell as f32 / (GRID - 1) as f32 - 1.0);
            std::array::from_fn(|cell| (-0.5 * ((place - cell_centre(cell)) / BLUR).powi(2)).exp())
        });
        for (grid, (sine, cosine)) in cells.chunks_mut(GRID * GRID).zip(directions) {
            let weight = edge.strength * (edge.normal[0] * cosine + edge.normal[1] * sine).powi(6);
            for (row, down) in grid.chunks_mut(GRID).zip(down) {
                row.iter_mut().zip(across).for_each(|(cell, across)| *cell += weight * down * across);
            }
        }
    }
    // Square roots keep one long stroke from outweighing the short ones.
    let sum = cells.iter().sum::<f32>().max(f32::MIN_POSITIVE);
    cells.iter().map(|cell| (cell / sum).sqrt()).collect()
}

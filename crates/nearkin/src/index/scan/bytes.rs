//! Rows rounded to a grid of bytes, for Euclidean, Manhattan and Chebyshev distance.
//!
//! If rounding moves a query by e_q and a point by e_x, then ‖q − x‖ ≥ ‖q̂ − x̂‖ − e_q − e_x, and the tile computes
//! ‖q̂ − x̂‖ in integers, without error.

use nearkin_kernels::exact::{self, Form};
use nearkin_kernels::tile::{Score, query_step};
use nearkin_kernels::{Element, Isa, vectorized};

use super::frame::Frame;
use super::{Coder, Margin, pack};
use crate::metric::Space;

/// With more columns, a score could overflow.
pub(super) const MOST_COLUMNS: usize = 30_000;

/// Covers the f64 rounding of coordinates and errors on the grid.
const ROUNDING: f64 = 1e-6;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Norm {
    Euclidean,
    Manhattan,
    Chebyshev,
}

impl Norm {
    pub fn of(form: Form) -> Option<Self> {
        match form {
            Form::Euclidean => Some(Self::Euclidean),
            Form::Manhattan => Some(Self::Manhattan),
            Form::Chebyshev => Some(Self::Chebyshev),
            _ => None,
        }
    }
}

pub(super) struct ByteCoder {
    norm: Norm,
    /// A coordinate on the grid is (value − origin)·scale + shift.
    origin: Vec<f64>,
    scale: f64,
    shift: f64,
}

impl ByteCoder {
    pub fn new(norm: Norm, frame: Frame) -> Self {
        Self { norm, scale: 127.5 / frame.radius, origin: frame.centre, shift: 127.5 }
    }

    /// A grid on which bytes lose nothing.
    pub fn for_bytes(norm: Norm, frame: Frame) -> Self {
        let scale = (127.0 / (frame.radius + 0.5)).floor();
        match scale >= 2.0 {
            true => {
                Self { norm, origin: frame.centre.iter().map(|centre| centre.round()).collect(), scale, shift: 127.0 }
            }
            false => Self { norm, origin: vec![0.0; frame.centre.len()], scale: 1.0, shift: 0.0 },
        }
    }

    #[inline(always)]
    fn place(&self, row: &mut [f64]) {
        for (value, origin) in row.iter_mut().zip(&self.origin) {
            *value = ((*value - origin) * self.scale + self.shift).clamp(0.0, 255.0);
        }
    }

    #[inline(always)]
    fn error(&self, placed: &[f64], codes: &[u8]) -> f64 {
        match self.norm {
            Norm::Euclidean => exact::sum(placed, codes, |a, b| (a - b) * (a - b)).sqrt(),
            Norm::Manhattan => exact::sum(placed, codes, |a, b| (a - b).abs()),
            Norm::Chebyshev => 0.5,
        }
    }

    /// Writes a point's words, and returns its bias and its error.
    #[inline(always)]
    pub fn encode_point(&self, row: &mut [f64], words: &mut [u32]) -> (u32, f64) {
        let codes = &mut bytemuck::cast_slice_mut(words)[..row.len()];
        self.place(row);
        codes.iter_mut().zip(&*row).for_each(|(code, &value)| *code = u8::from_f64(value));
        let (total, squares) = moments(codes);
        let bias = match self.norm {
            // A query is coded as 127 − q, so that the score is ‖x‖²/2 − x·q.
            Norm::Euclidean => squares / 2 - 127 * total,
            Norm::Manhattan => total,
            Norm::Chebyshev => 0,
        };
        (bias as u32, self.error(row, codes))
    }

    #[inline(always)]
    pub fn encode_query(&self, isa: Isa, row: &mut [f64], words: &mut [u32]) -> Margin {
        let codes = &mut bytemuck::cast_slice_mut(words)[..row.len()];
        let step = if self.norm == Norm::Euclidean { query_step(isa) } else { 1 };
        // With a step of 2, the nearest odd value.
        let (lower, odd) = (f64::from(step - 1) / 2.0, step as u8 - 1);
        self.place(row);
        codes.iter_mut().zip(&*row).for_each(|(code, &value)| *code = u8::from_f64(value - lower) | odd);
        let ((total, squares), error) = (moments(codes), self.error(row, codes));
        let offset = match self.norm {
            Norm::Euclidean => {
                codes.iter_mut().for_each(|code| *code = (127u8.wrapping_sub(*code) as i8 >> (step - 1)) as u8);
                squares
            }
            Norm::Manhattan => total,
            Norm::Chebyshev => 0,
        };
        Margin { offset: offset.into(), error, scale: step.into(), ..Margin::default() }
    }
}

impl Coder for ByteCoder {
    fn score(&self) -> Score {
        match self.norm {
            Norm::Euclidean => Score::ByteProducts,
            Norm::Manhattan => Score::ByteOverlap,
            Norm::Chebyshev => Score::ByteLargestGap,
        }
    }

    fn words(&self) -> usize {
        self.origin.len().div_ceil(4)
    }

    fn encode_points(&self, isa: Isa, space: &Space, points: &[u32], blocks: &mut [u32]) -> f64 {
        let mut furthest = 0.0f64;
        vectorized!(isa, {
            pack(
                space,
                points,
                self.words(),
                blocks,
                #[inline(always)]
                |row, words| {
                    let (bias, error) = self.encode_point(row, words);
                    furthest = furthest.max(error);
                    bias
                },
            )
        });
        furthest
    }

    fn encode_queries(&self, isa: Isa, queries: &[f64], words: &mut [u32]) -> Vec<Margin> {
        let (mut row, mut margins) = (vec![0.0; self.origin.len()], Vec::new());
        vectorized!(isa, {
            for (query, words) in queries.chunks_exact(self.origin.len()).zip(words.chunks_exact_mut(self.words())) {
                row.copy_from_slice(query);
                margins.push(self.encode_query(isa, &mut row, words));
            }
        });
        margins
    }

    fn limit(&self, query: &Margin, point_error: f64, bound: f64) -> i32 {
        let reach = bound * self.scale + query.error + point_error + ROUNDING;
        // The bias is rounded down, which can only lower a score. A cast saturates.
        match self.norm {
            Norm::Euclidean => ((reach * reach - query.offset) / 2.0 / query.scale).ceil() as i32,
            Norm::Manhattan | Norm::Chebyshev => (reach - query.offset).floor() as i32,
        }
    }
}

/// Σx and Σx².
#[inline(always)]
fn moments(codes: &[u8]) -> (i32, i32) {
    codes
        .iter()
        .map(|&code| i32::from(code))
        .fold((0, 0), |(total, squares), code| (total + code, squares + code * code))
}

//! The true distance between two sparse rows.

use std::cmp::Ordering;

use nearkin_kernels::exact::{self, Form};
use nearkin_kernels::{Isa, vectorized};

use super::matrix::Entry;
use crate::Metric;
use crate::metric::cosine_from_squares;

/// Lines two rows up on the columns that either has, and measures them as dense rows.
pub(super) struct Scorer<'a> {
    metric: &'a Metric,
    columns: usize,
    isa: Isa,
    left: Vec<f64>,
    right: Vec<f64>,
}

impl<'a> Scorer<'a> {
    pub fn new(metric: &'a Metric, columns: usize, isa: Isa) -> Self {
        Self { metric, columns, isa, left: Vec::new(), right: Vec::new() }
    }

    /// Under cosine, the rows are of unit length or empty.
    pub fn distance(&mut self, a: &[Entry], b: &[Entry]) -> f64 {
        self.line_up(a, b);
        let (left, right) = (&self.left[..], &self.right[..]);
        match *self.metric {
            Metric::Cosine => {
                // Rows with no column in common are at exactly 1. Near 0, only differences keep the precision.
                let from_product = 1.0 - exact::sum(left, right, |a, b| a * b);
                if from_product > 0.01 {
                    from_product.min(2.0)
                } else {
                    cosine_from_squares(exact::sum(left, right, |a, b| (a - b) * (a - b)))
                }
            }
            Metric::Hamming => exact::sum(left, right, |a, b| f64::from(a != b)) / self.columns as f64,
            Metric::BruteForce { metric } => vectorized!(self.isa, metric.distance_among(left, right, self.columns)),
            _ => self.in_form(self.metric.form().expect("only a rare metric has no form")),
        }
    }

    fn in_form(&self, form: Form) -> f64 {
        let mut distance = [0.0];
        if !self.left.is_empty() {
            exact::measure(self.isa, form, &self.left, (&self.right[..], &[]), &[0], &mut distance);
        }
        distance[0]
    }

    fn line_up(&mut self, mut a: &[Entry], mut b: &[Entry]) {
        self.left.clear();
        self.right.clear();
        let next_column = |row: &[Entry]| row.first().map_or(u64::MAX, |entry| entry.column);
        let take_if = |row: &mut &[Entry], wanted: bool| {
            if wanted { row.split_off_first().map_or(0.0, |entry| entry.value) } else { 0.0 }
        };
        while !(a.is_empty() && b.is_empty()) {
            let order = next_column(a).cmp(&next_column(b));
            self.left.push(take_if(&mut a, order != Ordering::Greater));
            self.right.push(take_if(&mut b, order != Ordering::Less));
        }
    }
}

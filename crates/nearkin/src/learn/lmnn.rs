//! The loss of large-margin nearest neighbours: each row's nearest classmates are pulled in, and rows of other classes
//! are pushed a unit margin beyond them.

use nearkin_kernels::Isa;
use nearkin_kernels::learning::{LANES, PADDING, intruders};

use super::Labels;
use super::train::{Loss, zero};
use crate::random::Random;
use crate::{Exec, Index, MatrixView, Metric, Result, Search, ensure};

/// What large-margin nearest neighbours aims for.
#[derive(Clone, Copy, Debug)]
pub struct LmnnOptions {
    /// How many of its nearest classmates each row keeps near.
    pub neighbors: usize,
    /// From 0 to 1, the weight of pushing other classes away against that of pulling the classmates in.
    pub push: f64,
}

impl Default for LmnnOptions {
    fn default() -> Self {
        Self { neighbors: 3, push: 0.5 }
    }
}

pub(super) struct LargeMargin<'a> {
    codes: &'a [u32],
    /// The weight of the push. The pull has the rest of 1.
    push: f32,
    /// The classmates that each row is to keep near. A small class gives fewer than were asked for.
    targets: Vec<Vec<u32>>,
    /// How many rows each sampled row stands for.
    sampling: f32,
    /// The class of each sampled row of the batch. The added targets count as padding.
    classes: Vec<u32>,
    /// Where each anchor's targets lie in the batch.
    spans: Vec<std::ops::Range<usize>>,
    slopes: Vec<f32>,
}

impl<'a> LargeMargin<'a> {
    pub fn new(rows: MatrixView, codes: &'a [u32], margin: LmnnOptions, exec: &Exec) -> Result<Self> {
        let LmnnOptions { neighbors, push } = margin;
        ensure!(neighbors >= 1, "LMNN needs at least 1 neighbour for each row");
        ensure!(push > 0.0 && push <= 1.0, "the weight of the push is {push}, but it must be above 0 and at most 1");
        let mut targets = vec![Vec::new(); codes.len()];
        for members in Labels::Classes(codes).members().iter().filter(|members| members.len() > 1) {
            let k = neighbors.min(members.len() - 1);
            let index = Index::new(rows.select(members.iter().map(|&row| row as usize)), Metric::Euclidean, exec)?;
            for (&row, nearest) in members.iter().zip(index.query_self().nearest(k, exec)?.rows.chunks(k)) {
                targets[row as usize] = nearest.iter().map(|&member| members[member as usize]).collect();
            }
        }
        Ok(Self {
            codes,
            push: push as f32,
            targets,
            sampling: 1.0,
            classes: Vec::new(),
            spans: Vec::new(),
            slopes: Vec::new(),
        })
    }
}

impl Loss for LargeMargin<'_> {
    fn prepare(&mut self, batch: &mut Vec<u32>, anchors: usize, _: &mut Random) {
        self.sampling = self.codes.len() as f32 / batch.len() as f32;
        self.classes.clear();
        self.classes.extend(batch.iter().map(|&row| self.codes[row as usize]));
        self.spans.clear();
        for anchor in 0..anchors {
            let start = batch.len();
            batch.extend_from_slice(&self.targets[batch[anchor] as usize]);
            self.spans.push(start..batch.len());
        }
        self.classes.resize(batch.len().next_multiple_of(LANES), PADDING);
    }

    fn differentiate(&mut self, isa: Isa, anchor: usize, squares: &mut [f32]) -> f32 {
        let (pull, push, mut loss) = (1.0 - self.push, self.push * self.sampling, 0.0);
        zero(&mut self.slopes, squares.len());
        for target in self.spans[anchor].clone() {
            let margin = (self.classes[anchor], squares[target] + 1.0);
            let (depth, count) = intruders(isa, squares, &self.classes, margin, push, &mut self.slopes);
            self.slopes[target] = pull + push * count;
            loss += pull * squares[target] + push * depth;
        }
        squares.copy_from_slice(&self.slopes);
        loss
    }
}

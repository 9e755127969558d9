//! An order of the points in which each block holds similar ones: bisecting k-means, cut at whole blocks.

use nearkin_kernels::memory::{collected, prefetch};
use nearkin_kernels::tile::{BLOCK_ROWS, Candidate, strip_rows};
use nearkin_kernels::{Isa, vectorized};

use crate::tuning::projection::{BISECTION_ITERATIONS, BISECTION_SAMPLE, POINTS_FOR_A_THREAD};
use crate::{Exec, Result};

/// The leading bytes of a point, by which it is placed.
pub(super) type Head = [u8; HEAD_BYTES];
pub(super) const HEAD_BYTES: usize = 64;

/// The positions of `heads`, with similar ones together.
pub(super) fn cluster(heads: &[Head], exec: &Exec) -> Result<Vec<u32>> {
    let isa = exec.isa();
    let mut all = collected((0..heads.len() as u32).map(|position| Candidate::new(0, position)));
    let mut nodes = vec![&mut all[..]];
    while !nodes.is_empty() {
        let halves = exec.map(nodes, |node| {
            if node.len() > POINTS_FOR_A_THREAD {
                return Ok(Some(bisect(isa, heads, node)));
            }
            let mut open = vec![node];
            while let Some(node) = open.pop() {
                if node.len() > strip_rows(isa) {
                    open.extend(bisect(isa, heads, node));
                }
            }
            Ok(None)
        })?;
        nodes = halves.into_iter().flatten().flatten().collect();
    }
    Ok(collected(all.iter().map(|member| member.position())))
}

/// Parts a node of more than one strip. The first part is whole blocks, or else whole strips.
fn bisect<'a>(isa: Isa, heads: &[Head], node: &'a mut [Candidate]) -> [&'a mut [Candidate]; 2] {
    const AHEAD: usize = 16;
    let (len, mut nearer_first) = (node.len(), 0);
    vectorized!(isa, {
        let sample = node.iter().step_by(len.div_ceil(BISECTION_SAMPLE));
        let boundary = Boundary::of(&sample.map(|member| &heads[member.position() as usize]).collect::<Vec<_>>());
        for at in 0..len {
            if let Some(later) = node.get(at + AHEAD) {
                prefetch(&heads[later.position() as usize]);
            }
            let side = boundary.side(&heads[node[at].position() as usize]);
            node[at] = Candidate::new(side, node[at].position());
            nearer_first += usize::from(side < 0);
        }
    });
    let unit = if len > BLOCK_ROWS { BLOCK_ROWS } else { strip_rows(isa) };
    // A few outliers at a time would make the tree deep.
    let units = (nearer_first.clamp(len / 8, len - len / 8) + unit / 2) / unit;
    let cut = unit * units.clamp(1, (len - 1) / unit);
    node.select_nth_unstable(cut);
    node.split_at_mut(cut).into()
}

/// The plane halfway between two means.
struct Boundary {
    normal: [i16; HEAD_BYTES],
    offset: i32,
}

impl Boundary {
    /// Lloyd's iterations, from two of the points.
    #[inline(always)]
    fn of(sample: &[&Head]) -> Self {
        let mut boundary = Self::between(&sample[0].map(f32::from), &sample[sample.len() / 2].map(f32::from));
        let (mut total, mut sides) = ([0u32; HEAD_BYTES], [0; BISECTION_SAMPLE]);
        for head in sample {
            add(&mut total, head, 1);
        }
        for _ in 0..BISECTION_ITERATIONS {
            let mut middle = 0;
            for (head, side) in sample.iter().zip(&mut sides) {
                *side = boundary.side(head);
                middle += i64::from(*side);
            }
            // Cutting at the mean of all, and not between the two means, keeps the parts of similar sizes.
            let (middle, mut first, mut count) = (middle / sample.len() as i64, [0u32; HEAD_BYTES], 0);
            for (head, &side) in sample.iter().zip(&sides) {
                let is_first = u32::from(i64::from(side) < middle);
                add(&mut first, head, is_first);
                count += is_first;
            }
            let (mut means, counts) = ([[0.0; HEAD_BYTES]; 2], [count, sample.len() as u32 - count]);
            for at in 0..HEAD_BYTES {
                means[0][at] = first[at] as f32 / counts[0].max(1) as f32;
                means[1][at] = (total[at] - first[at]) as f32 / counts[1].max(1) as f32;
            }
            boundary = Self::between(&means[0], &means[1]);
        }
        boundary
    }

    #[inline(always)]
    fn between(first: &[f32; HEAD_BYTES], second: &[f32; HEAD_BYTES]) -> Self {
        let (mut normal, mut offset) = ([0; HEAD_BYTES], 0.0);
        for at in 0..HEAD_BYTES {
            normal[at] = (16.0 * (second[at] - first[at])) as i16;
            offset += f32::from(normal[at]) * (first[at] + second[at]) / 2.0;
        }
        Self { normal, offset: offset as i32 }
    }

    /// Negative on the side of the first mean.
    #[inline(always)]
    fn side(&self, head: &Head) -> i32 {
        let mut along = 0;
        for (&normal, &byte) in self.normal.iter().zip(head) {
            along += i32::from(normal) * i32::from(byte);
        }
        along - self.offset
    }
}

#[inline(always)]
pub(super) fn add(totals: &mut [u32; HEAD_BYTES], head: &Head, times: u32) {
    for (total, &byte) in totals.iter_mut().zip(head) {
        *total += u32::from(byte) * times;
    }
}

//! The lists of the partition index: blocks of packed points, each block in one list.

use std::ops::Range;

use nearkin_kernels::memory::prefetch;
use nearkin_kernels::tile::{Aligned, BLOCK_ROWS, Rows, block_words, put_row};
use nearkin_kernels::vectorized;

use super::scoring::Scoring;
use crate::store::{Reader, Writer};
use crate::{Exec, Result, ensure};

/// The point of an empty lane.
pub(crate) const EMPTY: u32 = u32::MAX;
/// The bias of an empty lane. No real score comes near it, even where biases are halved.
const UNREACHABLE: u32 = i32::MAX as u32;
/// A limit that every real score passes, and no empty lane.
pub(super) const NO_LIMIT: i32 = i32::MAX / 2 - 1;

pub(super) struct Lists {
    words: usize,
    blocks: Aligned,
    /// The point in each lane.
    points: Vec<u32>,
    list_of_block: Vec<u32>,
    /// The consecutive blocks of each list. It has one run until points are added.
    runs: Vec<Vec<Range<usize>>>,
}

impl Lists {
    /// `members` are positions in `points`, whose bytes are `codes`.
    pub fn new(members: &[Vec<u32>], points: &[u32], codes: &[u32], scoring: &Scoring, exec: &Exec) -> Result<Self> {
        let (words, stride) = (scoring.words(), block_words(scoring.words()));
        let shares = || {
            (0..).zip(members).flat_map(|(list, members)| members.chunks(BLOCK_ROWS).map(move |share| (list, share)))
        };
        let (list_of_block, shares): (Vec<u32>, Vec<&[u32]>) = shares().unzip();
        let (mut blocks, mut lanes) = (Aligned::default(), vec![EMPTY; shares.len() * BLOCK_ROWS]);
        blocks.resize(shares.len() * stride);
        let work = shares.chunks(64).zip(blocks.chunks_mut(64 * stride)).zip(lanes.chunks_mut(64 * BLOCK_ROWS));
        exec.for_each(work, |((shares, blocks), lanes)| {
            for ((share, block), lanes) in
                shares.iter().zip(blocks.chunks_mut(stride)).zip(lanes.chunks_mut(BLOCK_ROWS))
            {
                let row = |member: u32| &codes[member as usize * words..][..words];
                block[..BLOCK_ROWS].fill(UNREACHABLE);
                vectorized!(exec.isa(), {
                    for (lane, &member) in share.iter().enumerate() {
                        share.get(lane + 4).inspect(|&&later| prefetch(row(later)));
                        put_row(block, lane, scoring.bias(row(member)), row(member));
                        lanes[lane] = points[member as usize];
                    }
                });
            }
            Ok(())
        })?;
        Ok(Self::of(words, blocks, lanes, list_of_block, members.len()))
    }

    fn of(words: usize, blocks: Aligned, points: Vec<u32>, list_of_block: Vec<u32>, count: usize) -> Self {
        let mut lists = Self { words, blocks, points, list_of_block: Vec::new(), runs: vec![Vec::new(); count] };
        list_of_block.into_iter().for_each(|list| lists.assign_next_block(list));
        lists
    }

    fn assign_next_block(&mut self, list: u32) {
        let (block, runs) = (self.list_of_block.len(), &mut self.runs[list as usize]);
        match runs.last_mut() {
            Some(run) if run.end == block => run.end += 1,
            _ => runs.push(block..block + 1),
        }
        self.list_of_block.push(list);
    }

    pub fn len(&self) -> usize {
        self.runs.len()
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.blocks[..]) + size_of_val(&self.points[..])
    }

    /// The point in each lane.
    pub fn points(&self) -> &[u32] {
        &self.points
    }

    pub fn list_of_lane(&self, lane: usize) -> u32 {
        self.list_of_block[lane / BLOCK_ROWS]
    }

    /// The lanes of a list, empty ones included.
    #[inline]
    pub fn lanes(&self, list: u32) -> impl Iterator<Item = Range<usize>> {
        self.runs[list as usize].iter().map(|run| run.start * BLOCK_ROWS..run.end * BLOCK_ROWS)
    }

    /// Whole blocks, for the tile. The blocks after them come along, so that it can prefetch.
    #[inline]
    pub fn rows(&self, lanes: Range<usize>) -> Result<Rows<'_>> {
        let word = |lane: usize| lane / BLOCK_ROWS * block_words(self.words);
        Ok(Rows {
            blocks: &self.blocks[word(lanes.start)..],
            words: self.words,
            first: lanes.start as u32,
            count: lanes.len(),
        })
    }

    /// Puts a point in a list.
    pub fn insert(&mut self, list: u32, point: u32, bias: u32, codes: &[u32]) {
        let stride = block_words(self.words);
        let free = self.lanes(list).flatten().find(|&lane| self.points[lane] == EMPTY);
        let lane = free.unwrap_or_else(|| {
            self.assign_next_block(list);
            self.points.resize(self.points.len() + BLOCK_ROWS, EMPTY);
            self.points.len() - BLOCK_ROWS
        });
        let blocks = &mut self.blocks;
        let start = lane / BLOCK_ROWS * stride;
        if free.is_none() {
            blocks.resize(start + stride);
            blocks[start..].fill(0);
            blocks[start..][..BLOCK_ROWS].fill(UNREACHABLE);
        }
        put_row(&mut blocks[start..][..stride], lane, bias, codes);
        self.points[lane] = point;
    }

    /// A copy with each point renumbered. One that becomes [`EMPTY`] leaves no trace.
    pub fn renumbered(&self, number: impl Fn(u32) -> u32, exec: &Exec) -> Result<Self> {
        let (mut blocks, mut points) = (Aligned::from(bytemuck::cast_slice(&self.blocks)), self.points.clone());
        exec.check()?;
        let (stride, zeros) = (block_words(self.words), vec![0; self.words]);
        for (lane, point) in points.iter_mut().enumerate().filter(|(_, point)| **point != EMPTY) {
            *point = number(*point);
            if *point == EMPTY {
                put_row(&mut blocks[lane / BLOCK_ROWS * stride..][..stride], lane, UNREACHABLE, &zeros);
            }
        }
        Ok(Self::of(self.words, blocks, points, self.list_of_block.clone(), self.len()))
    }

    pub fn write<'a>(&'a self, writer: &mut Writer<'a>, exec: &Exec) -> Result<()> {
        writer.array("index.lists.blocks", &self.blocks[..]);
        exec.check()?;
        writer.array("index.lists.points", &self.points[..]);
        writer.array("index.lists.list-of-block", &self.list_of_block[..]);
        Ok(())
    }

    pub fn read(reader: &Reader, words: usize, count: usize, points: usize) -> Result<Self> {
        let blocks = Aligned::from(bytemuck::cast_slice(&reader.array::<u32>("index.lists.blocks")?));
        let (lanes, list_of_block): (Vec<u32>, Vec<u32>) =
            (reader.array("index.lists.points")?, reader.array("index.lists.list-of-block")?);
        ensure!(
            lanes.iter().all(|&point| point == EMPTY || (point as usize) < points),
            "a list holds an unknown point"
        );
        ensure!(list_of_block.iter().all(|&list| (list as usize) < count), "a block is in an unknown list");
        let lists = Self::of(words, blocks, lanes, list_of_block, count);
        let blocks = lists.list_of_block.len();
        let fits = lists.points.len() == blocks * BLOCK_ROWS && lists.blocks.len() == blocks * block_words(words);
        ensure!(fits, "the lists' arrays differ in length");
        Ok(lists)
    }
}

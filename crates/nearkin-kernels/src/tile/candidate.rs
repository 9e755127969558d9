//! What a scan looks for, and what it finds.

/// A query that takes part in a scan.
#[derive(Clone, Copy, Debug)]
pub struct ActiveQuery {
    /// Which query.
    pub query: u32,
    /// Which list its candidates go to.
    pub list: u32,
    /// The largest score that passes.
    pub limit: i32,
}

/// A row that passed, with its score. Candidates order by score.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Candidate(i64);

impl Candidate {
    /// A candidate with this score and position.
    #[inline(always)]
    pub const fn new(score: i32, position: u32) -> Self {
        Self((score as i64) << 32 | position as i64)
    }

    /// The row's score.
    #[inline(always)]
    pub fn score(self) -> i32 {
        (self.0 >> 32) as i32
    }

    /// The row's position.
    #[inline(always)]
    pub fn position(self) -> u32 {
        self.0 as u32
    }
}

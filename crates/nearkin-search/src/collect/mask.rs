//! A set of points or slots.

use nearkin_kernels::memory::zeroed;

/// One bit for each position, and the number that are set.
#[derive(Clone, Debug, Default)]
pub(crate) struct Mask {
    bits: Vec<u64>,
    count: usize,
}

impl Mask {
    /// The set of `members`, which are below `len`.
    pub fn of(len: usize, members: impl IntoIterator<Item = u32>) -> Self {
        let mut bits = zeroed::<u64>(len.div_ceil(64));
        members.into_iter().for_each(|member| bits[member as usize / 64] |= 1 << (member % 64));
        Self::of_bits(bits)
    }

    pub fn of_marks(marks: &[bool]) -> Self {
        let word = |marks: &[bool]| marks.iter().rev().fold(0, |word, &mark| word << 1 | u64::from(mark));
        Self::of_bits(marks.chunks(64).map(word).collect())
    }

    /// Everything below `len`.
    pub fn full(len: usize) -> Self {
        let mut bits = vec![u64::MAX; len / 64];
        bits.extend((!len.is_multiple_of(64)).then(|| (1 << (len % 64)) - 1));
        Self { bits, count: len }
    }

    /// Keeps only what `other` also holds.
    pub fn intersect(&mut self, other: &Self) {
        let mut bits = std::mem::take(&mut self.bits);
        bits.iter_mut().zip(other.bits.iter().chain(std::iter::repeat(&0))).for_each(|(own, other)| *own &= other);
        *self = Self::of_bits(bits);
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.bits[..])
    }

    pub fn of_bits(bits: Vec<u64>) -> Self {
        Self { count: bits.iter().map(|word| word.count_ones() as usize).sum(), bits }
    }

    pub fn insert(&mut self, member: u32) {
        self.count += usize::from(!self.contains(member));
        self.bits.resize(self.bits.len().max(member as usize / 64 + 1), 0);
        self.bits[member as usize / 64] |= 1 << (member % 64);
    }

    pub fn remove(&mut self, member: u32) {
        if self.contains(member) {
            self.count -= 1;
            self.bits[member as usize / 64] &= !(1 << (member % 64));
        }
    }

    #[inline]
    pub fn contains(&self, member: u32) -> bool {
        self.bits.get(member as usize / 64).is_some_and(|word| word >> (member % 64) & 1 == 1)
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn bits(&self) -> &[u64] {
        &self.bits
    }

    /// The members, ascending.
    pub fn members(&self) -> impl Iterator<Item = u32> {
        self.bits.iter().zip((0..).step_by(64)).flat_map(|(&word, start)| {
            let rests = std::iter::successors(Some(word), |word| Some(word & word.wrapping_sub(1)));
            rests.take_while(|&word| word != 0).map(move |word| start + word.trailing_zeros())
        })
    }
}

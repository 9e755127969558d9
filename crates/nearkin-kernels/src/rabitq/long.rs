//! Codes of four bits a value that are read one at a time, in any order.

use super::{Format, HEADER, Header, Query};
use crate::Isa;
use crate::memory::prefetch;
use crate::vector::{Vector, with_vector};

/// The words that are read at a time: one vector of the widest instruction set.
const SPAN: usize = 16;
/// About this many words in flight hide the latency of memory.
const WORDS_AHEAD: usize = 640;

/// How the long codes of vectors of one length are laid out.
#[derive(Clone, Copy)]
pub struct LongFormat(Format);

impl LongFormat {
    /// `None` unless `dimensions` is a positive multiple of [`PADDING`](super::PADDING).
    pub fn new(dimensions: usize) -> Option<Self> {
        Format::new(dimensions, 4).map(Self)
    }

    /// The words of one record.
    #[inline]
    pub fn record_words(self) -> usize {
        self.0.record_words().max(SPAN)
    }

    /// The format of the [`Query`] that these codes take.
    pub fn of_query(self) -> Format {
        self.0
    }

    /// As [`Format::encode`].
    pub fn encode(self, isa: Isa, ends: (&[f32], &[f32]), scratch: &mut Vec<f32>, record: &mut [u32]) -> Header {
        self.0.encode(isa, ends, scratch, &mut record[..self.0.record_words()])
    }

    /// Where each span of a record starts. The last may overlap the one before, or the header.
    #[inline(always)]
    fn start_of(self, span: usize) -> usize {
        (HEADER + span * SPAN).min(self.record_words() - SPAN)
    }

    fn spans(self) -> usize {
        (self.0.dimensions / 8).div_ceil(SPAN)
    }

    /// Lines up each level of a query with the low halves and the high halves of each span's bytes.
    pub fn align(self, query: &Query, aligned: &mut Vec<[[u32; SPAN]; 2]>) {
        aligned.clear();
        for (lows, highs) in query.levels().map(|(_, bytes)| bytes.split_at(bytes.len() / 2)) {
            aligned.extend(lows.chunks(SPAN).zip(highs.chunks(SPAN)).enumerate().map(|(span, halves)| {
                let skipped = HEADER + span * SPAN - self.start_of(span);
                <[_; 2]>::from(halves).map(|words| {
                    let mut lanes = [0; SPAN];
                    lanes[skipped..][..words.len()].copy_from_slice(words);
                    lanes
                })
            }));
        }
    }

    /// Gives the header of each `picked` record. Its bias, plus the squared distance from the query to the record's centre,
    /// then estimates the squared distance to the record.
    pub fn estimate(
        self,
        isa: Isa,
        (records, picked): (&[u32], &[u32]),
        (query, aligned): (&Query, &[[[u32; SPAN]; 2]]),
        headers: &mut Vec<Header>,
    ) {
        let (words, spans) = (self.record_words(), self.spans());
        let levels = &query.levels[..aligned.len() / spans];
        let (record, ahead) = (|at: u32| &records[at as usize * words..][..words], WORDS_AHEAD.div_ceil(words));
        headers.resize(picked.len(), Header::default());
        with_vector!(isa, |V| {
            picked.iter().take(ahead).for_each(|&at| prefetch(record(at)));
            for (position, (&at, header)) in picked.iter().zip(headers).enumerate() {
                if let Some(&later) = picked.get(position + ahead) {
                    prefetch(record(later));
                }
                let record = record(at);
                let (mut bias, scale) = (f32::from_bits(record[0]), f32::from_bits(record[1]));
                for (number, level) in levels.iter().enumerate() {
                    // SAFETY: the macro proves the instruction set.
                    let product = unsafe { self.product::<V>(record, &aligned[number * spans..][..spans]) };
                    bias -= scale * (product as f32 - level.offset) * (2.0 * level.step);
                }
                *header = Header { bias, scale, id: record[2] };
            }
        });
    }

    #[inline(always)]
    unsafe fn product<V: Vector>(self, record: &[u32], aligned: &[[[u32; SPAN]; 2]]) -> i32 {
        let mut lanes = [0u32; SPAN];
        // SAFETY: the caller vouches for the instruction set and a whole record, in which every span lies.
        unsafe {
            let (mut lows, mut highs, nibble) = (V::splat(0), V::splat(0), V::splat(0x0f0f_0f0f));
            for (span, [low, high]) in aligned.iter().enumerate() {
                for lane in (0..SPAN).step_by(V::LANES) {
                    let codes = V::load(record.as_ptr().add(self.start_of(span) + lane));
                    lows = lows.dot_bytes(codes.and(nibble), V::load(low.as_ptr().add(lane)));
                    highs = highs.dot_bytes(codes.shift_right_i32(4).and(nibble), V::load(high.as_ptr().add(lane)));
                }
            }
            lows.add_i32(highs).store(lanes.as_mut_ptr());
        }
        lanes[..V::LANES].iter().fold(0u32, |total, &lane| total.wrapping_add(lane)) as i32
    }
}

#[cfg(test)]
mod tests {
    use super::super::squared_distance;
    use super::super::tests::{assert_standard, cluster};
    use super::*;

    #[test]
    fn estimates_have_the_stated_error_whatever_the_centre_the_width_and_the_instruction_set() {
        for (dimensions, far) in [(32, 1.0), (96, 1000.0), (128, 5.0), (320, 5.0)] {
            let (format, count) = (LongFormat::new(dimensions).unwrap(), 1000);
            let (rows, vector, centre) = cluster(count, dimensions, far);
            let on = |isa| {
                let mut records = vec![0; count * format.record_words()];
                for (row, record) in rows.chunks(dimensions).zip(records.chunks_mut(format.record_words())) {
                    format.encode(isa, (row, &centre), &mut Vec::new(), record).write(record);
                }
                let (mut query, mut aligned, mut headers) = (Query::default(), Vec::new(), Vec::new());
                query.set(isa, format.of_query(), (&vector, squared_distance(&vector, &centre)), &mut Vec::new());
                format.align(&query, &mut aligned);
                let (picked, squares) = (Vec::from_iter(0..count as u32), squared_distance(&vector, &centre));
                format.estimate(isa, (&records, &picked), (&query, &aligned), &mut headers);
                let error = |(row, header): (&[f32], Header)| {
                    (header.bias + squares - squared_distance(row, &vector)) / (query.error(squares) * header.scale)
                };
                rows.chunks(dimensions).zip(headers).map(error).collect()
            };
            assert_standard(on);
        }
    }
}

//! A longer code of each point, as its offset from the nearest centroid. It refines what a scan says, and guides a walk.

use nearkin_kernels::rabitq::{Header, LongFormat, Query};
use nearkin_kernels::{Isa, Shared};

use super::coarse_quantizer::{CoarseQuantizer, Routing};
use crate::store::{Reader, Writer};
use crate::{Error, Result, ensure};

/// The id in a record's header is that of its centroid.
#[derive(Clone)]
pub(super) struct LongCodes {
    pub format: LongFormat,
    records: Shared<u32>,
}

/// A squared distance, and what it rests on.
#[derive(Clone, Copy)]
pub(super) struct Estimate {
    pub squares: f32,
    /// Its standard error.
    pub error: f32,
    /// The point's nearest centroid.
    pub home: u32,
}

/// A query, ready for the long codes.
#[derive(Default)]
pub(super) struct Estimator {
    query: Query,
    aligned: Vec<[[u32; 16]; 2]>,
    headers: Vec<Header>,
}

impl LongCodes {
    pub fn new(format: LongFormat) -> Self {
        Self { format, records: Shared::default() }
    }

    pub fn len(&self) -> usize {
        self.records.len() / self.format.record_words()
    }

    /// Grows to `count` points. Those that get no record are never read.
    pub fn extend<'a>(&mut self, count: usize, records: impl Iterator<Item = (u32, &'a [u32])>) -> Result<()> {
        let (first, words) = (self.len(), self.format.record_words());
        self.records.extend_with((count - first) * words, |room| {
            records
                .for_each(|(point, record)| room[(point as usize - first) * words..][..words].copy_from_slice(record));
            Ok::<_, Error>(())
        })
    }

    /// The codes of `count` points, with each renumbered or left out.
    pub fn renumbered(&self, count: usize, number: impl Fn(u32) -> Option<u32>) -> Result<Self> {
        let (mut codes, records) = (Self::new(self.format), (0..).zip(self.records.chunks(self.format.record_words())));
        codes.extend(count, records.filter_map(|(point, record)| Some((number(point)?, record))))?;
        Ok(codes)
    }

    /// The nearest centroid to a point.
    pub fn home(&self, point: u32) -> u32 {
        self.records[point as usize * self.format.record_words() + 2]
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.records[..])
    }

    pub fn write<'a>(&'a self, writer: &mut Writer<'a>) {
        writer.array("index.ivf.long-codes", &self.records[..]);
    }

    /// Reads the codes of so many points, in so many lists.
    pub fn read(reader: &Reader, format: LongFormat, (points, lists): (usize, usize)) -> Result<Self> {
        let codes = Self { format, records: reader.shared("index.ivf.long-codes")? };
        let is_whole = codes.records.len() == points * format.record_words()
            && (0..points as u32).all(|point| (codes.home(point) as usize) < lists);
        ensure!(is_whole, "the codes do not match their points");
        Ok(codes)
    }
}

impl Estimator {
    /// The vector comes with its squared distance to the nearest centroid.
    pub fn start(&mut self, isa: Isa, codes: &LongCodes, vector: (&[f32], f32), scratch: &mut Vec<f32>) {
        self.query.set(isa, codes.format.of_query(), vector, scratch);
        codes.format.align(&self.query, &mut self.aligned);
    }

    /// Gives `each` the estimate for each of `points`. Where one is within `limit`, and its error is mostly that of the
    /// distance to its centroid, that distance is measured.
    #[inline(always)]
    pub fn estimate(
        &mut self,
        isa: Isa,
        (codes, points): (&LongCodes, &[u32]),
        (quantizer, vector, routing): (&CoarseQuantizer, &[f32], &mut Routing),
        limit: f32,
        mut each: impl FnMut(usize, Estimate),
    ) {
        let query = &self.query;
        codes.format.estimate(isa, (&codes.records, points), (query, &self.aligned), &mut self.headers);
        for (position, &Header { bias, scale, id: home }) in self.headers.iter().enumerate() {
            let (mut distance, mut doubt) = quantizer.estimate(routing, home);
            let mut error = query.error(distance) * scale;
            if (doubt > error) & (bias + distance - doubt <= limit) {
                (distance, doubt) = (quantizer.measure(isa, vector, home, routing), 0.0);
                error = query.error(distance) * scale;
            }
            each(position, Estimate { squares: bias + distance, error: (error * error + doubt * doubt).sqrt(), home });
        }
    }
}

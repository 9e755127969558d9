//! Changing, saving and opening the points of a space.

use std::sync::Arc;

use nearkin_kernels::Shared;

use super::distance::Metric;
use super::points::{Points, Residence};
use super::space::Space;
use crate::store::{Reader, Writer};
use crate::{Exec, Matrix, Result, ensure};

impl Space {
    /// Makes every point safe to read. It matters only for points that were left in a file.
    #[inline]
    pub fn verify(&self, exec: &Exec) -> Result<()> {
        self.points.verify(|points| self.metric.check(points, exec), exec)
    }

    pub fn is_in_memory(&self) -> bool {
        self.points.is_in_memory()
    }

    /// A copy of these points, as they were given.
    pub fn select(&self, points: &[u32]) -> Result<Matrix> {
        let select = || self.points().select(points.iter().map(|&point| point as usize));
        Ok(self.rows_out_of_reach(points)?.unwrap_or_else(select))
    }

    /// Makes these points safe to read. Returns a copy of them if only a copy can be read.
    pub fn rows_out_of_reach(&self, points: &[u32]) -> Result<Option<Matrix>> {
        self.points.fetch(points)
    }

    /// These points, and then some that have passed [`Metric::check`].
    pub fn appended(&self, points: Matrix, exec: &Exec) -> Result<Self> {
        self.verify(exec)?;
        let metric = match &*self.metric {
            Metric::Gower(gower) => Arc::new(Metric::Gower(gower.widened(points.view(), exec)?)),
            _ => self.metric.clone(),
        };
        let added = Self::around(self.origin.clone(), points.into(), metric, exec)?;
        let points = self.points.appended(added.points(), exec)?;
        let mapped = match (&self.mapped, &added.mapped) {
            (Some(own), Some(added)) => Some(own.appended(added.view(), exec)?),
            (None, None) => None,
            // Under cosine, one side has a length that no factor can bring to 1.
            _ => return Self::around(added.origin, points, added.metric, exec),
        };
        let mut scales = self.scales.clone();
        scales.extend_from_slice(&added.scales)?;
        Ok(Self { points, mapped, scales, rounding: self.rounding.max(added.rounding), ..added })
    }

    /// A space of only these points, which ascend. With none, it is [`Space::blank`].
    pub fn of_points(&self, points: &[u32], exec: &Exec) -> Result<Self> {
        if points.is_empty() {
            return Self::blank(self.points.width(), self.columns(), self.metric.clone(), exec);
        }
        if self.mapped.is_some() {
            return Self::of(self.points.only(points, exec)?, self.metric.clone(), exec);
        }
        self.part(points, exec)
    }

    /// Some of the points, which ascend, with every distance as it is here.
    pub fn part(&self, points: &[u32], exec: &Exec) -> Result<Self> {
        let mapped = self.mapped.as_ref().map(|mapped| mapped.only(points, exec)).transpose()?;
        let scaled = if self.scales.is_empty() { &[] } else { points };
        let scales = Shared::collect(scaled.iter().map(|&point| self.scales[point as usize]))?;
        Ok(Self { points: self.points.only(points, exec)?, mapped, scales, ..self.clone() })
    }

    /// Moves the points out of memory, where they are what the scorer reads.
    pub fn spill(&mut self, exec: &Exec) -> Result<()> {
        if self.mapped.is_none() {
            self.points = self.points.spilled(exec)?;
        }
        Ok(())
    }

    pub fn write<'a>(&'a self, writer: &mut Writer<'a>) {
        writer.entry("index.metric", &*self.metric);
        self.points.write(writer, "index.points");
        // With the scales at hand, opening needs no pass over the points.
        if self.mapped.is_none() {
            writer.array("index.scales", &self.scales[..]);
        }
    }

    pub fn read(reader: &Reader, residence: Residence, exec: &Exec) -> Result<Self> {
        let metric: Arc<Metric> = Arc::new(reader.entry("index.metric")?);
        // Without their scales, the points all have to be reduced again.
        let residence = if reader.has("index.scales") { residence } else { Residence::Memory };
        let points = Points::read(reader, "index.points", residence)?;
        ensure!(points.len() > 0, "the index has no rows");
        metric.check_columns(points.columns())?;
        if points.is_in_memory() {
            metric.check(points.view(), exec)?;
            return Self::of(points, metric, exec);
        }
        ensure!(*metric != Metric::PackedHamming || points.row_bytes() == points.columns(), "the bits are not bytes");
        let scales = reader.shared("index.scales")?;
        let space = Self { scales, metric, points, mapped: None, origin: Arc::default(), rounding: 0.0 };
        let scales = if *space.metric == Metric::Cosine { space.len() } else { 0 };
        let is_factor = |scale: &f64| (0.0..f64::INFINITY).contains(scale);
        ensure!(
            !space.is_mapping() && space.scales.len() == scales && space.scales.iter().all(is_factor),
            "the scales do not fit"
        );
        Ok(space)
    }
}

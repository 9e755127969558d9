//! Changing, saving and opening the points of a space.

use super::points::Points;
use super::{Metric, Residence, Space};
use crate::store::{Reader, Writer};
use crate::{Exec, Matrix, Result, ensure};

impl Space {
    /// Makes every point safe to read. It matters only for points that were left in a file.
    pub fn verify(&self, exec: &Exec) -> Result<()> {
        self.points.verify(&self.metric, exec)
    }

    /// A copy of these points, as they were given.
    pub fn select(&self, points: &[u32]) -> Result<Matrix> {
        let select = || self.points().select(points.iter().map(|&point| point as usize));
        Ok(self.points.fetch(points)?.unwrap_or_else(select))
    }

    /// Adds points that have passed [`Metric::check`]. On a failure, none is added.
    pub fn append(&mut self, points: Matrix, exec: &Exec) -> Result<()> {
        self.verify(exec)?;
        let added = Self::around(self.origin.clone(), points, self.metric.clone(), exec)?;
        let exec = exec.uninterrupted();
        if self.mapped.is_some() != added.mapped.is_some() {
            // Under cosine, one side has a length that no factor can bring to 1.
            let mut all = self.points().to_matrix(&exec)?;
            all.append(added.points(), &exec)?;
            *self = Self::new(all, self.metric.clone(), &exec)?;
            return Ok(());
        }
        self.points.append(added.points(), &exec)?;
        self.scales.extend(&added.scales);
        self.mapped.iter_mut().try_for_each(|mapped| mapped.append(added.unscaled(), &exec))
    }

    /// A space of only these points. With none, it has one point of zeros, since a space is never empty.
    pub fn of_points(&self, points: &[u32], exec: &Exec) -> Result<Self> {
        self.verify(exec)?;
        let kept = match points {
            [] => Matrix::new(vec![0u8; self.points().columns()], self.points().columns())?,
            _ => self.points().select(points.iter().map(|&point| point as usize)),
        };
        Self::new(kept, self.metric.clone(), exec)
    }

    /// Moves the points out of memory, where they are what the scorer reads.
    pub fn spill(&mut self) -> Result<()> {
        if self.mapped.is_none() && matches!(self.points, Points::Owned(_)) {
            self.points = Points::spilled(self.points())?;
        }
        Ok(())
    }

    pub fn write<'a>(&'a self, writer: &mut Writer<'a>, exec: &Exec) -> Result<()> {
        self.verify(exec)?;
        writer.entry("index.metric", &self.metric);
        writer.matrix("index.points", self.points());
        // With the scales at hand, opening needs no pass over the points.
        if self.mapped.is_none() {
            writer.array("index.scales", &self.scales[..]);
        }
        Ok(())
    }

    pub fn read(reader: &Reader, residence: Residence, exec: &Exec) -> Result<Self> {
        let metric: Metric = reader.entry("index.metric")?;
        // Without their scales, the points all have to be reduced again.
        let residence = if reader.has("index.scales") { residence } else { Residence::Memory };
        let points = Points::read(reader, "index.points", residence)?;
        let (count, columns) = (points.view().rows(), points.view().columns());
        ensure!(count > 0, "the index has no rows");
        metric.check_columns(columns)?;
        if let Points::Owned(points) = points {
            metric.check(points.view(), exec)?;
            return Self::new(points, metric, exec);
        }
        let space = Self { scales: reader.array("index.scales")?, metric, points, mapped: None, origin: Vec::new() };
        let scales = if space.metric == Metric::Cosine { count } else { 0 };
        let is_factor = |scale: &f64| (0.0..f64::INFINITY).contains(scale);
        ensure!(
            !space.is_mapping() && space.scales.len() == scales && space.scales.iter().all(is_factor),
            "the scales do not fit"
        );
        Ok(space)
    }
}

//! The partition index: points in lists around centroids, most of them in two.

use nearkin_kernels::tile::BLOCK_ROWS;
use serde::{Deserialize, Serialize};

use super::centroids::{self, Packed};
use super::lists::Lists;
use super::placement;
use super::scoring::Scoring;
use crate::metric::Space;
use crate::store::{Reader, Writer};
use crate::{Exec, Result, ensure};

/// The points that each centroid is trained on.
const SAMPLE_FOR_A_LIST: usize = 48;

pub(super) struct Partitions {
    pub layout: Layout,
    pub lists: Lists,
    /// The centroids' bytes, row after row.
    centroids: Vec<u32>,
    /// The centroids as queries score them.
    pub signposts: Packed,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Layout {
    pub scoring: Scoring,
    /// Each list's mean squared distance to its centroid.
    pub spreads: Vec<f32>,
    /// A point with less reluctance than this goes in a second list.
    second_list_below: f32,
}

impl Partitions {
    /// Partitions `points`, which are in a random order, without training on the first `held_out`.
    pub fn new(space: &Space, points: &[u32], held_out: usize, compact: bool, exec: &Exec) -> Result<Self> {
        // The lists take about this share of the bytes of the points as f32.
        let share = if compact { 0.33 } else { 0.47 };
        let scoring = Scoring::new(space, points);
        let (words, codes) = (scoring.words(), scoring.encode_points(space, points, exec)?);
        // Past 1.7 copies, a longer list costs as much as it saves.
        let copies = ((share * 4.0 * space.dimensions() as f64 - 12.0) / (4 * words + 8) as f64).clamp(1.15, 1.7);
        // Padding takes half a block a list, and has to fit among the copies.
        let room = points.len() as f64 * (copies - 1.0) / (0.6 * BLOCK_ROWS as f64);
        let count = ((3.0 * (points.len() as f64).sqrt()).min(room) as usize).clamp(1, points.len() - held_out);
        let sample = (count * SAMPLE_FOR_A_LIST).min(points.len() - held_out);
        let centroids = centroids::train(&codes[codes.len() - sample * words..], words, count, exec)?;

        exec.begin("assigning", points.len());
        let places = placement::place(&centroids, &codes, words, exec)?;
        let mut totals = vec![(0.0, 0.0); count];
        for place in &places {
            let (squares, members) = &mut totals[place.first as usize];
            (*squares, *members) = (*squares + f64::from(place.squares), *members + 1.0);
        }
        // A few imaginary typical members keep a tiny list from looking tight.
        let typical = totals.iter().map(|total| total.0).sum::<f64>() / points.len() as f64;
        let spreads =
            totals.iter().map(|(squares, members)| ((squares + 2.0 * typical) / (members + 2.0)) as f32).collect();
        let (members, second_list_below) = placement::fill(&places, count, (copies * points.len() as f64) as usize);
        let lists = Lists::new(&members, points, &codes, &scoring, exec)?;
        Ok(Self::of(Layout { scoring, spreads, second_list_below }, centroids, lists))
    }

    fn of(layout: Layout, centroids: Vec<u32>, lists: Lists) -> Self {
        let signposts = Packed::new(&centroids, layout.scoring.words(), |row| layout.scoring.bias(row));
        Self { layout, lists, centroids, signposts }
    }

    /// A copy with each point renumbered, as in [`Lists::renumbered`].
    pub fn renumbered(&self, number: impl Fn(u32) -> u32, exec: &Exec) -> Result<Self> {
        Ok(Self::of(self.layout.clone(), self.centroids.clone(), self.lists.renumbered(number, exec)?))
    }

    /// Puts new points in the lists of their nearest centroids.
    pub fn add(&mut self, space: &Space, points: &[u32], exec: &Exec) -> Result<()> {
        let Layout { scoring, second_list_below, .. } = &self.layout;
        let codes = scoring.encode_points(space, points, exec)?;
        let places = placement::place(&self.centroids, &codes, scoring.words(), exec)?;
        for ((place, &point), row) in places.iter().zip(points).zip(codes.chunks(scoring.words())) {
            let second = (place.reluctance < *second_list_below).then_some(place.second);
            for list in [place.first].into_iter().chain(second) {
                self.lists.insert(list, point, scoring.bias(row), row);
            }
        }
        Ok(())
    }

    pub fn bytes(&self) -> usize {
        self.lists.bytes() + 2 * size_of_val(&self.centroids[..])
    }

    pub fn write<'a>(&'a self, writer: &mut Writer<'a>, exec: &Exec) -> Result<()> {
        writer.entry("index.partitions", &self.layout);
        writer.array("index.centroids", &self.centroids[..]);
        self.lists.write(writer, exec)
    }

    pub fn read(reader: &Reader, space: &Space) -> Result<Self> {
        let (layout, centroids): (Layout, Vec<u32>) =
            (reader.entry("index.partitions")?, reader.array("index.centroids")?);
        let (words, count) = (layout.scoring.words(), layout.spreads.len());
        ensure!(layout.scoring.grid.origin.len() == space.dimensions(), "the partitions are for other columns");
        ensure!(count > 0 && centroids.len() == count * words, "the centroids do not match the lists");
        let lists = Lists::read(reader, words, count, space.len())?;
        Ok(Self::of(layout, centroids, lists))
    }
}

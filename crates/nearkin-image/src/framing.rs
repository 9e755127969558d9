//! Which views of a picture the network sees, and how they become one vector.

use image::RgbImage;
use image::metadata::Orientation;
use serde::{Deserialize, Serialize};

use crate::dinov2::Workspace;
use crate::network::Network;
use crate::view::{Patches, View};

/// A picture this many times as long as wide is also seen in parts. Phones and cinema stop short of it.
const LONG: f64 = 2.45;
const MOST_PARTS: f64 = 8.0;
/// Parts need less detail: this share of the side takes about half the time.
const PART_DETAIL: f64 = 0.75;

// A glimpse is a small view of a picture's middle, like the local crops that DINOv2 was trained on. It lets a crop find
// its original, for an eighth more time. The parts `copies` and `few_shot` of `benchmarks.images` would retune these.
const GLIMPSE_DETAIL: f64 = 0.375;
/// The share of each side that it sees.
const GLIMPSE_SHARE: f64 = 0.75;
/// Beside 1 for each other view.
const GLIMPSE_WEIGHT: f32 = 0.5;

/// How much of a picture counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Framing {
    /// All of it, in its own proportions. 16-bit data is scaled by the range that it uses.
    #[default]
    Whole,
    /// Its central square, as in the model's published preprocessing.
    Centre,
}

/// What the network made of one picture.
#[derive(Clone)]
pub(crate) struct Embedding {
    pub vector: Vec<f32>,
    /// The vectors of a long picture's parts, end to end, each scaled to fill a byte: only their directions matter.
    pub parts: Vec<i8>,
}

impl Framing {
    /// The main view, and then the parts of a long picture.
    pub(crate) fn views(self, network: &Network, aspect: f64) -> Vec<View> {
        let &Network { shorter_side, patches, .. } = network;
        if self == Self::Centre {
            return vec![View::Centre { shorter_side, side: patches.side }];
        }
        // The count changes at no usual proportion, so a resized copy has the same parts.
        let parts = if aspect < LONG { 0 } else { (aspect + 3.0 - LONG).min(MOST_PARTS) as u32 };
        let part = |part| View::Part { part, parts, patches: patches.scaled(PART_DETAIL) };
        [View::Part { part: 0, parts: 1, patches }].into_iter().chain((0..parts).map(part)).collect()
    }

    /// From a picture's [`views`](Self::views).
    pub(crate) fn embed(self, network: &Network, views: &[RgbImage], space: &mut Workspace) -> Embedding {
        let shares: &[f64] = if self == Self::Whole { &[GLIMPSE_SHARE] } else { &[] };
        let (mut seen, glimpses) = features(network, views, shares, space);
        let bytes = |part: &Vec<f32>| {
            let largest = part.iter().fold(f32::MIN_POSITIVE, |largest, value| largest.max(value.abs()));
            Vec::from_iter(part.iter().map(|value| (value / largest * f32::from(i8::MAX)).round() as i8))
        };
        let parts = seen[1..].iter().flat_map(bytes).collect();
        let vector = glimpses.first().map(|glimpse| blend(&seen, glimpse)).unwrap_or_else(|| seen.remove(0));
        Embedding { vector, parts }
    }

    /// A query may be a crop, of whose original a central square saw only the middle. So it has more views.
    pub(crate) fn query_views(self, network: &Network, aspect: f64) -> Vec<View> {
        let (mut views, side) = (self.views(network, aspect), network.patches.side);
        if self == Self::Centre {
            views.extend([View::Centre { shorter_side: side, side }, View::Stretched { side }]);
        }
        views
    }

    /// What to search for, from a query's [`query_views`](Self::query_views). The first vector is the one that it would
    /// have in an index, and the others are guesses at that of a picture that it was cut from.
    pub(crate) fn embed_query(self, network: &Network, views: &[RgbImage], space: &mut Workspace) -> Vec<Vec<f32>> {
        if self == Self::Centre {
            return features(network, views, &[], space).0;
        }
        let (seen, glimpses) = features(network, views, &[GLIMPSE_SHARE, 1.0], space);
        glimpses.iter().map(|glimpse| blend(&seen, glimpse)).collect()
    }
}

/// Those of each view, and those of a glimpse of the first at each of `shares`.
fn features(
    network: &Network,
    views: &[RgbImage],
    shares: &[f64],
    space: &mut Workspace,
) -> (Vec<Vec<f32>>, Vec<Vec<f32>>) {
    let Patches { side, .. } = network.patches.scaled(GLIMPSE_DETAIL);
    let glimpse =
        |&share| View::Middle { share, side }.of(&views[0], Orientation::NoTransforms).expect("a view has pixels");
    let glimpses: Vec<_> = shares.iter().map(glimpse).collect();
    // A glimpse alone would mostly wait for the weights. Larger views together would outgrow the cache.
    let mut seen = network.dinov2.embed(&Vec::from_iter([&views[0]].into_iter().chain(&glimpses)), space);
    let glimpses = seen.split_off(1);
    seen.extend(views[1..].iter().flat_map(|view| network.dinov2.embed(&[view], space)));
    (seen, glimpses)
}

/// The network attends to the most striking thing that it sees, so only a mean makes every part count.
fn blend(views: &[Vec<f32>], glimpse: &[f32]) -> Vec<f32> {
    let total = |column: usize| views.iter().map(|view| view[column]).sum::<f32>() + GLIMPSE_WEIGHT * glimpse[column];
    (0..glimpse.len()).map(|column| total(column) / (views.len() as f32 + GLIMPSE_WEIGHT)).collect()
}

//! The distances between rows.

use nearkin_kernels::exact::Form;
use serde::{Deserialize, Serialize};

use super::brute_force::BruteForceMetric;
use super::gower::Gower;
use super::kind::MetricKind;
use super::linear::LinearMap;
use crate::matrix::is_byte;
use crate::{Error, Exec, MatrixView, Result, ensure};

/// The Earth's mean radius in kilometres.
pub const EARTH_RADIUS_KM: f64 = 6371.0088;

/// Products of larger values could overflow.
pub(crate) const LARGEST_FACTOR: f64 = 1e150;

/// A distance between two rows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Metric {
    /// √Σ(a − b)².
    #[default]
    Euclidean,
    /// Σ|a − b|.
    Manhattan,
    /// max |a − b|.
    Chebyshev,
    /// (Σ|a − b|ᵖ)^(1/p). Make it with [`Metric::minkowski`].
    Minkowski {
        /// Positive and finite. Below 1 the triangle inequality fails, and every row is measured.
        p: f64,
    },
    /// 1 − cos θ. A zero vector is at distance 1 from everything.
    Cosine,
    /// −⟨a, b⟩.
    Dot,
    /// The share of columns that differ.
    Hamming,
    /// The same, for rows of bytes that hold eight columns each.
    PackedHamming,
    /// Kilometres on the Earth, between rows of latitude and longitude in degrees.
    Haversine,
    /// Radians on a sphere, between rows of latitude and longitude in radians.
    HaversineRadians,
    /// Euclidean distance after a linear map.
    Mahalanobis {
        /// L, where M = LᵀL.
        map: LinearMap,
    },
    /// The mean difference over the numbers and categories that both rows have.
    Gower(Gower),
    /// A metric that has no fast path.
    #[serde(rename = "rare")]
    BruteForce {
        /// Which one.
        metric: BruteForceMetric,
    },
}

impl Metric {
    /// The Minkowski distance, under its own name where it has one.
    pub fn minkowski(p: f64) -> Result<Self> {
        ensure!(p > 0.0, "p is {p}, but it must be positive");
        Ok(match p {
            1.0 => Self::Manhattan,
            2.0 => Self::Euclidean,
            f64::INFINITY => Self::Chebyshev,
            _ => Self::Minkowski { p },
        })
    }

    /// The name that users give.
    pub fn name(&self) -> &'static str {
        match self {
            Self::BruteForce { metric } => metric.name(),
            _ => self.kind().unwrap_or_default().name(),
        }
    }

    /// The metric without its parameters, unless it is one that has no fast path.
    pub fn kind(&self) -> Option<MetricKind> {
        Some(match self {
            Self::Euclidean => MetricKind::Euclidean,
            Self::Manhattan => MetricKind::Manhattan,
            Self::Chebyshev => MetricKind::Chebyshev,
            Self::Minkowski { .. } => MetricKind::Minkowski,
            Self::Cosine => MetricKind::Cosine,
            Self::Dot => MetricKind::Dot,
            Self::Hamming | Self::PackedHamming => MetricKind::Hamming,
            Self::Haversine | Self::HaversineRadians => MetricKind::Haversine,
            Self::Mahalanobis { .. } => MetricKind::Mahalanobis,
            Self::Gower(_) => MetricKind::Gower,
            Self::BruteForce { .. } => return None,
        })
    }

    /// The distance between reduced coordinates that orders points as the metric does, if there is one.
    pub(crate) fn form(&self) -> Option<Form> {
        match *self {
            Self::Euclidean | Self::Cosine | Self::Haversine | Self::HaversineRadians | Self::Mahalanobis { .. } => {
                Some(Form::Euclidean)
            }
            Self::Manhattan => Some(Form::Manhattan),
            Self::Chebyshev => Some(Form::Chebyshev),
            Self::Minkowski { p } => Some(Form::Minkowski(p)),
            Self::Hamming | Self::PackedHamming => Some(Form::Hamming),
            Self::Dot => Some(Form::NegativeDot),
            Self::Gower(_) | Self::BruteForce { .. } => None,
        }
    }

    /// Fails unless this metric is defined on every one of `rows`.
    pub fn check(&self, rows: MatrixView, exec: &Exec) -> Result<()> {
        self.check_columns(rows.columns())?;
        let allows_nan = matches!(self, Self::Gower(_) | Self::BruteForce { metric: BruteForceMetric::NanEuclidean });
        rows.check_finite(allows_nan, exec)?;
        match self {
            Self::Dot => rows.check_cells(exec, |value| value.abs() <= LARGEST_FACTOR, "would overflow a dot product"),
            Self::Mahalanobis { map } => {
                let largest = map.largest_input();
                rows.check_cells(exec, |value| value.abs() <= largest, "would overflow under the metric's matrix")
            }
            Self::Haversine => check_degrees(rows),
            Self::PackedHamming => rows.check_cells(exec, is_byte, "is not a byte of packed bits"),
            _ => Ok(()),
        }
    }

    pub(crate) fn check_columns(&self, columns: usize) -> Result<()> {
        match self {
            Self::Minkowski { p } => {
                ensure!(*p > 0.0 && p.is_finite(), "p is {p}, but it must be positive and finite");
            }
            Self::Haversine | Self::HaversineRadians => {
                ensure!(columns == 2, "haversine needs 2 columns, latitude and longitude, but there are {columns}");
            }
            Self::Gower(gower) => gower.check_columns(columns)?,
            Self::Mahalanobis { map } => {
                let size = map.inputs();
                ensure!(size == columns, "the metric's matrix is for {size} columns, but there are {columns}");
            }
            _ => {}
        }
        Ok(())
    }
}

impl MetricKind {
    /// The metric that a user's options describe. `p` goes with Minkowski, and `matrix` with Mahalanobis, which is
    /// otherwise estimated from `rows`. Gower takes every column as a number; for categories, see [`Gower::with_categories`].
    pub fn with(self, p: Option<f64>, matrix: Option<MatrixView>, rows: MatrixView, exec: &Exec) -> Result<Metric> {
        ensure!(p.is_none() || self == Self::Minkowski, "p belongs to the minkowski metric, not to {self}");
        ensure!(
            matrix.is_none() || self == Self::Mahalanobis,
            "a matrix belongs to the mahalanobis metric, not to {self}"
        );
        Ok(match self {
            Self::Euclidean => Metric::Euclidean,
            Self::Manhattan => Metric::Manhattan,
            Self::Chebyshev => Metric::Chebyshev,
            Self::Minkowski => {
                let p = p.unwrap_or(2.0);
                ensure!(p >= 1.0, "p is {p}, but the Minkowski distance is a metric only for p of 1 or more");
                Metric::minkowski(p)?
            }
            Self::Cosine => Metric::Cosine,
            Self::Mahalanobis => {
                let map = matrix.map_or_else(|| LinearMap::whitening(rows, exec), LinearMap::square_root)?;
                Metric::Mahalanobis { map }
            }
            Self::Hamming => Metric::Hamming,
            Self::Haversine => Metric::Haversine,
            Self::Dot => Metric::Dot,
            Self::Gower => Metric::Gower(Gower::of(rows, exec)?),
        })
    }
}

fn check_degrees(rows: MatrixView) -> Result<()> {
    let mut place = [0.0; 2];
    for row in 0..rows.rows() {
        rows.read_row(row, &mut place);
        let [latitude, longitude] = place;
        if latitude.abs() > 90.0 {
            let problem = format!("latitude {latitude} is outside -90 to 90; are latitude and longitude swapped?");
            return Err(Error::Cell { row, column: 0, problem });
        }
        if !(-180.0..=360.0).contains(&longitude) {
            return Err(Error::Cell {
                row,
                column: 1,
                problem: format!("longitude {longitude} is outside -180 to 360"),
            });
        }
    }
    Ok(())
}

//! What "near" means.

mod linear;
mod points;
mod rare;
mod reduce;
mod space;
mod stored;

pub use linear::LinearMap;
pub use rare::Rare;
pub(crate) use reduce::cosine_from_squares;
use serde::{Deserialize, Serialize};
pub(crate) use space::Space;

use crate::{Error, Exec, MatrixView, Result, ensure};

/// The Earth's mean radius in kilometres.
pub const EARTH_RADIUS_KM: f64 = 6371.0088;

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
    /// Kilometres on the Earth, between rows of latitude and longitude in degrees.
    Haversine,
    /// Radians on a sphere, between rows of latitude and longitude in radians.
    HaversineRadians,
    /// Euclidean distance after a linear map.
    Mahalanobis {
        /// L, where M = LᵀL.
        map: LinearMap,
    },
    /// A metric that has no fast path.
    Rare {
        /// Which one.
        metric: Rare,
    },
}

impl Metric {
    /// The names that [`Metric::named`] takes.
    pub const NAMES: [&str; 9] =
        ["euclidean", "manhattan", "chebyshev", "minkowski", "cosine", "mahalanobis", "hamming", "haversine", "dot"];

    /// The metric that a user's options describe. `p` goes with Minkowski, and `matrix` with Mahalanobis, which is
    /// otherwise estimated from `rows`.
    pub fn named(name: &str, p: Option<f64>, matrix: Option<MatrixView>, rows: MatrixView) -> Result<Self> {
        let name = name.to_ascii_lowercase();
        ensure!(p.is_none() || name == "minkowski", "p belongs to the minkowski metric, not to {name}");
        ensure!(matrix.is_none() || name == "mahalanobis", "a matrix belongs to the mahalanobis metric, not to {name}");
        Ok(match name.as_str() {
            "euclidean" => Self::Euclidean,
            "manhattan" => Self::Manhattan,
            "chebyshev" => Self::Chebyshev,
            "minkowski" => {
                let p = p.unwrap_or(2.0);
                ensure!(p >= 1.0, "p is {p}, but the Minkowski distance is a metric only for p of 1 or more");
                Self::minkowski(p)?
            }
            "cosine" => Self::Cosine,
            "dot" => Self::Dot,
            "hamming" => Self::Hamming,
            "haversine" => Self::Haversine,
            "mahalanobis" => {
                Self::Mahalanobis { map: matrix.map_or_else(|| LinearMap::whitening(rows), LinearMap::square_root)? }
            }
            _ => return Err(Error::Invalid(format!("unknown metric {name:?}; use {}", Self::NAMES.join(", ")))),
        })
    }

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
            Self::Euclidean => "euclidean",
            Self::Manhattan => "manhattan",
            Self::Chebyshev => "chebyshev",
            Self::Minkowski { .. } => "minkowski",
            Self::Cosine => "cosine",
            Self::Dot => "dot",
            Self::Hamming => "hamming",
            Self::Haversine | Self::HaversineRadians => "haversine",
            Self::Mahalanobis { .. } => "mahalanobis",
            Self::Rare { metric } => metric.name(),
        }
    }

    /// Fails unless this metric is defined on every one of `rows`.
    pub fn check(&self, rows: MatrixView, exec: &Exec) -> Result<()> {
        self.check_columns(rows.columns())?;
        rows.check_finite(matches!(self, Self::Rare { metric } if metric.allows_nan()), exec)?;
        match self {
            Self::Dot => rows.check_cells(exec, |value| value.abs() <= 1e150, "would overflow a dot product"),
            Self::Haversine => check_degrees(rows),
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
            Self::Mahalanobis { map } => {
                let size = map.inputs();
                ensure!(size == columns, "the metric's matrix is for {size} columns, but there are {columns}");
            }
            _ => {}
        }
        Ok(())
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

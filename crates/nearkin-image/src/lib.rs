//! Pictures to vectors, with DINOv2 computed in Rust.
//!
//! ```no_run
//! use nearkin_image::{DEFAULT_MODEL, Encoder};
//!
//! let exec = nearkin::Exec::default();
//! let encoder = Encoder::open(DEFAULT_MODEL, &exec)?;
//! let embedded = encoder.embed(&["cat.jpg".into()], &exec)?;
//! assert_eq!(embedded.vectors.columns(), 384);
//! # Ok::<(), nearkin::Error>(())
//! ```

mod album;
mod dinov2;
mod encoder;
mod examples;
mod folder;
mod hub;
mod journal;
mod layers;
mod outline;
mod picture;
mod search;
mod stamp;
mod weights;

pub use album::{Album, Update};
pub use encoder::{DEFAULT_MODEL, Embedded, Encoder, EncoderId, Skipped};
pub use examples::{Examples, Recipe};
pub use folder::Listing;
pub use picture::{is_picture, thumbnails};
pub use search::Matches;

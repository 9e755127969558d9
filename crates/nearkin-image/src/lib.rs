//! Pictures to vectors, with DINOv2 computed in Rust.
//!
//! [`ImageEncoder`] embeds pictures, [`Album`] indexes a folder of them for [`search`], and [`Examples`] makes them a
//! table for a model.

mod album;
mod catalogue;
mod dinov2;
mod encoder;
mod examples;
mod framing;
mod hub;
mod indexing;
mod journal;
mod layers;
mod listing;
mod network;
mod neural;
mod outline;
mod picture;
mod pixels;
mod positions;
mod search;
mod settings;
mod stamp;
mod view;
mod weights;

pub use album::Album;
pub use encoder::{DEFAULT_MODEL, Embedded, EncoderId, ImageEncoder};
pub use examples::{Examples, Recipe};
pub use framing::Framing;
pub use indexing::Update;
pub use listing::{Listing, Skipped};
pub use picture::{Picture, Pixels, Samples, is_picture, thumbnails};
pub use search::{Matches, search};

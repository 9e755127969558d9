//! Pictures to vectors, with DINOv2 computed in Rust.
//!
//! [`ImageEncoder`] embeds pictures, [`Album`] indexes and searches a folder of them, and [`Examples`] makes them a table
//! for a model.

mod album;
mod dinov2;
mod encoder;
mod examples;
mod folder;
mod hub;
mod journal;
mod layers;
mod neural;
mod outline;
mod picture;
mod search;
mod stamp;
mod weights;

pub use album::{Album, Update};
pub use encoder::{DEFAULT_MODEL, Embedded, EncoderId, ImageEncoder, Skipped};
pub use examples::{Examples, Recipe};
pub use folder::Listing;
pub use picture::{is_picture, thumbnails};
pub use search::Matches;

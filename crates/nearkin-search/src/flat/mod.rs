//! The certified scan: a cheap score rules out most points with a proof, and the scorer measures the rest.
//!
//! An `Encoder` turns points and queries into the tile's words, and a distance into a *limit* that the score of no point
//! within that distance exceeds. Nothing else about a score is trusted, so a weak encoder costs time and never a result.

mod all_pairs;
mod bisection;
mod bytes;
mod cascade;
mod centering;
mod choice;
mod clusters;
mod codes;
mod components;
mod cuts;
mod encoder;
pub(crate) mod exhaustive;
mod floats;
mod leveled;
mod lists;
mod mismatches;
mod near_first;
pub(crate) mod parts;
mod products;
mod projection;
mod rounds;
mod scalar_quantizer;
mod scan;
mod search;
mod shortcuts;
mod shortlist;
mod shorts;

pub(crate) use all_pairs::AllPairs;
pub(crate) use cascade::Cascade;
pub(crate) use choice::ScanChoice;
pub(crate) use codes::shuffled;
pub(crate) use lists::{ByteLists, Visitors};

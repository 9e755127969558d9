//! Which lists a point goes in.
//!
//! A query misses a point's list mostly when it lies along the point's offset from that centroid. So a second list
//! helps most if the offset from its centroid points another way (SOAR: Sun, Simcha, Dopson, Guo and Kumar, 2023).

use nearkin_kernels::tile::BLOCK_ROWS;
use nearkin_kernels::vectorized;

use super::centroids::Packed;
use crate::{Exec, Result};

/// How many of the nearest centroids may be a point's second.
const CHOICES: usize = 8;
/// The weight of the second offset's part along the first.
const PARALLEL_COST: f32 = 1.5;

#[derive(Clone, Copy, Default)]
pub(super) struct Place {
    pub first: u32,
    /// The squared distance to the first centroid.
    pub squares: f32,
    pub second: u32,
    /// Lower for a point that gains more from its second list. Infinite if there is none.
    pub reluctance: f32,
}

pub(super) fn place(centroids: &[u32], codes: &[u32], words: usize, exec: &Exec) -> Result<Vec<Place>> {
    let centroid = |index: u32| &centroids[index as usize * words..][..words];
    Packed::euclidean(centroids, words).map_nearest(codes, CHOICES, exec, |row, nearest| {
        vectorized!(exec.isa(), {
            let mut distances = [0.0; 2 * CHOICES];
            let mut place = Place { squares: f32::INFINITY, reluctance: f32::INFINITY, ..Place::default() };
            for (&index, distance) in nearest.iter().zip(&mut distances) {
                *distance = squares(row, centroid(index));
                if *distance < place.squares {
                    (place.first, place.squares) = (index, *distance);
                }
            }
            for (&index, distance) in nearest.iter().zip(distances) {
                let along = (distance + place.squares - squares(centroid(index), centroid(place.first))) / 2.0;
                let loss = distance + PARALLEL_COST * along * along / place.squares.max(1.0);
                let reluctance = loss - (1.0 + PARALLEL_COST) * place.squares;
                if index != place.first && reluctance < place.reluctance {
                    (place.second, place.reluctance) = (index, reluctance);
                }
            }
            place
        })
    })
}

/// The members of each list, by position in `places`, within about `slots` lanes in all; and the reluctance below which
/// a point generally got its second list. Lanes that would pad a list's last block go to second copies too.
pub(super) fn fill(places: &[Place], lists: usize, slots: usize) -> (Vec<Vec<u32>>, f32) {
    let (mut members, mut guests) = (vec![Vec::new(); lists], vec![Vec::new(); lists]);
    for (position, place) in (0..).zip(places) {
        members[place.first as usize].push(position);
        if place.reluctance.is_finite() {
            guests[place.second as usize].push((place.reluctance, position));
        }
    }
    guests.iter_mut().for_each(|guests| guests.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1))));
    let capacity = |own: &[u32], guests: &[(f32, u32)], cut: f32| {
        let wanted = own.len() + guests.partition_point(|guest| guest.0 < cut);
        ((wanted + BLOCK_ROWS / 2) / BLOCK_ROWS * BLOCK_ROWS).max(own.len().next_multiple_of(BLOCK_ROWS))
    };
    let mut cuts: Vec<f32> =
        places.iter().step_by(places.len() / 1024 + 1).map(|place| place.reluctance.min(f32::MAX)).collect();
    cuts.sort_unstable_by(f32::total_cmp);
    let total = |cut: f32| members.iter().zip(&guests).map(|(own, guests)| capacity(own, guests, cut)).sum::<usize>();
    let cut = cuts[..cuts.partition_point(|&cut| total(cut) <= slots)].last().copied().unwrap_or(f32::MIN);
    for (own, guests) in members.iter_mut().zip(&guests) {
        let room = capacity(own, guests, cut) - own.len();
        own.extend(guests.iter().take(room).map(|guest| guest.1));
    }
    (members, cut)
}

#[inline(always)]
fn squares(a: &[u32], b: &[u32]) -> f32 {
    let mut total = 0;
    for (&a, &b) in bytemuck::cast_slice::<_, u8>(a).iter().zip(bytemuck::cast_slice::<_, u8>(b)) {
        let gap = i32::from(i16::from(a) - i16::from(b));
        total += gap * gap;
    }
    total as f32
}

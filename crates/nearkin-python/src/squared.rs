//! scikit-learn's `sqeuclidean`, on the fast Euclidean engines.

use nearkin::collect::{Groups, Hit, KOrRadius, Visitors};
use nearkin::{Exec, Result, Search};

/// A search whose distances are the squares of another's.
pub struct Squared<'a>(pub &'a dyn Search);

impl Search for Squared<'_> {
    fn queries(&self) -> usize {
        self.0.queries()
    }

    fn groups(&self) -> &Groups {
        self.0.groups()
    }

    fn own_row(&self, query: usize) -> Option<u32> {
        self.0.own_row(query)
    }

    fn visit_unchecked<'v>(&self, k_or_radius: KOrRadius, exec: &Exec, visitors: Visitors<'_, 'v>) -> Result<()> {
        // The square of a rounded root can exceed the radius that the row lies on.
        let (k_or_radius, largest) = match k_or_radius {
            KOrRadius::Within(radius) => (KOrRadius::Within(radius.sqrt()), radius),
            KOrRadius::Nearest(_) => (k_or_radius, f64::INFINITY),
        };
        let square = move |hit: &Hit| Hit { distance: (hit.distance * hit.distance).min(largest), ..*hit };
        self.0.visit_unchecked(k_or_radius, exec, &mut |block| {
            let (mut visitor, mut squares) = (visitors(block), Vec::new());
            Box::new(move |query, hits| {
                squares.clear();
                squares.extend(hits.iter().map(square));
                visitor(query, &squares);
            })
        })
    }
}

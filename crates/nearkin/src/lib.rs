//! Nearest-neighbour learning and search.

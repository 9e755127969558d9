//! The kinds of learning that users choose among.

use nearkin_search::named_choices;

/// What a model learns about its distance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Learn {
    /// Nothing.
    None,
    /// A weight for each column.
    Weights,
    /// A linear map, by neighbourhood components analysis.
    Nca,
    /// A linear map, by large-margin nearest neighbours. For classes only.
    Lmnn,
    /// NCA with a small layer of rectified units beside the linear map.
    Network,
}

named_choices!(Learn, "kind of learning", None "none", Weights "weights", Nca "nca", Lmnn "lmnn", Network "network");

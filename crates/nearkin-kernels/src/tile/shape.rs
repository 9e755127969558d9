//! How many queries and rows a tile holds on each instruction set.

use crate::Isa;
use crate::vector::Vector;

/// Evaluates an expression compiled for `isa`, with `V` as its vector type. A tile of `Q` queries by `N` vectors of rows
/// fills its registers.
macro_rules! with_tile {
    ($isa:expr, |$V:ident, $Q:ident, $N:ident| $body:expr) => {
        match $isa.0 {
            $crate::isa::Level::Portable => with_tile!(@Portable, 2, 2, $isa, $V, $Q, $N, $body),
            #[cfg(target_arch = "x86_64")]
            $crate::isa::Level::Avx2 => with_tile!(@Avx2, 4, 2, $isa, $V, $Q, $N, $body),
            #[cfg(target_arch = "x86_64")]
            $crate::isa::Level::AvxVnni => with_tile!(@AvxVnni, 5, 2, $isa, $V, $Q, $N, $body),
            #[cfg(target_arch = "x86_64")]
            $crate::isa::Level::Avx512 => with_tile!(@Avx512, 6, 4, $isa, $V, $Q, $N, $body),
            #[cfg(target_arch = "aarch64")]
            $crate::isa::Level::Neon => with_tile!(@Neon, 4, 4, $isa, $V, $Q, $N, $body),
            #[cfg(target_arch = "aarch64")]
            $crate::isa::Level::NeonDot => with_tile!(@NeonDot, 6, 4, $isa, $V, $Q, $N, $body),
        }
    };
    (@$vector:ident, $queries:literal, $vectors:literal, $isa:expr, $V:ident, $Q:ident, $N:ident, $body:expr) => {{
        type $V = $crate::vector::$vector;
        const $Q: usize = $queries;
        const $N: usize = $vectors;
        $crate::vectorized!($isa, $body)
    }};
}
pub(super) use with_tile;

/// The rows that one tile spans.
pub fn strip_rows(isa: Isa) -> usize {
    with_tile!(isa, |V, _Q, N| N * V::LANES)
}

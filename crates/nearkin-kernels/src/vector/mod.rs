//! The few primitive operations that exist once for each instruction set.

#[cfg(target_arch = "aarch64")]
mod neon;
mod operations;
mod portable;
#[cfg(target_arch = "x86_64")]
mod x86;

#[cfg(target_arch = "aarch64")]
pub(crate) use neon::{Neon, NeonDot};
pub(crate) use operations::Vector;
pub(crate) use portable::Portable;
#[cfg(target_arch = "x86_64")]
pub(crate) use x86::{Avx2, Avx512, AvxVnni};

/// Evaluates an expression compiled for `isa`, with `V` as its [`Vector`] type.
macro_rules! with_vector {
    ($isa:expr, |$V:ident| $body:expr) => {
        match $isa.0 {
            $crate::isa::Level::Portable => $crate::vector::with_vector!(@Portable, $isa, $V, $body),
            #[cfg(target_arch = "x86_64")]
            $crate::isa::Level::Avx2 => $crate::vector::with_vector!(@Avx2, $isa, $V, $body),
            #[cfg(target_arch = "x86_64")]
            $crate::isa::Level::AvxVnni => $crate::vector::with_vector!(@AvxVnni, $isa, $V, $body),
            #[cfg(target_arch = "x86_64")]
            $crate::isa::Level::Avx512 => $crate::vector::with_vector!(@Avx512, $isa, $V, $body),
            #[cfg(target_arch = "aarch64")]
            $crate::isa::Level::Neon => $crate::vector::with_vector!(@Neon, $isa, $V, $body),
            #[cfg(target_arch = "aarch64")]
            $crate::isa::Level::NeonDot => $crate::vector::with_vector!(@NeonDot, $isa, $V, $body),
        }
    };
    (@$vector:ident, $isa:expr, $V:ident, $body:expr) => {{
        type $V = $crate::vector::$vector;
        $crate::vectorized!($isa, $body)
    }};
}
pub(crate) use with_vector;

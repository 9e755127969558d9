//! The SIMD kernels of nearkin: slices in, slices out.

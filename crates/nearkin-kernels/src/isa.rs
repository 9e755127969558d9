//! Which instructions this processor has, decided at run time.

use std::sync::OnceLock;

/// An instruction set that this processor is known to have: holding one is the proof that it was checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Isa(pub(crate) Level);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Level {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    AvxVnni,
    #[cfg(target_arch = "x86_64")]
    Avx512,
    #[cfg(target_arch = "aarch64")]
    Neon,
    #[cfg(target_arch = "aarch64")]
    NeonDot,
}

impl Isa {
    /// Every instruction set of this processor, slowest first.
    pub fn available() -> Vec<Isa> {
        #[allow(unused_mut, reason = "some targets have the portable level alone")]
        let mut found = vec![Isa(Level::Portable)];
        #[cfg(target_arch = "x86_64")]
        {
            macro_rules! has {
                ($($feature:tt),*) => { $(std::arch::is_x86_feature_detected!($feature))&&* };
            }
            if has!("avx2", "fma", "bmi1", "bmi2", "popcnt") {
                found.push(Isa(Level::Avx2));
                if has!("avxvnni") {
                    found.push(Isa(Level::AvxVnni));
                }
                if has!("avx512f", "avx512bw", "avx512dq", "avx512vl", "avx512vnni") {
                    found.push(Isa(Level::Avx512));
                }
            }
        }
        #[cfg(target_arch = "aarch64")]
        if std::arch::is_aarch64_feature_detected!("neon") {
            found.push(Isa(Level::Neon));
            if std::arch::is_aarch64_feature_detected!("dotprod") {
                found.push(Isa(Level::NeonDot));
            }
        }
        found
    }

    /// The available instruction set that `NEARKIN_ISA` names, or else the fastest.
    pub fn preferred() -> Isa {
        static PREFERRED: OnceLock<Isa> = OnceLock::new();
        *PREFERRED.get_or_init(|| {
            let available = Isa::available();
            let wanted = std::env::var("NEARKIN_ISA").unwrap_or_default();
            let named = available.iter().find(|isa| isa.name().eq_ignore_ascii_case(&wanted));
            *named.unwrap_or(&available[available.len() - 1])
        })
    }

    /// What `NEARKIN_ISA` takes. A name that this processor lacks stands for its fastest.
    pub const NAMES: [&str; 6] = ["avx512", "avx-vnni", "avx2", "neon-dot", "neon", "portable"];

    /// The name that `NEARKIN_ISA` takes.
    pub fn name(self) -> &'static str {
        match self.0 {
            Level::Portable => "portable",
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => "avx2",
            #[cfg(target_arch = "x86_64")]
            Level::AvxVnni => "avx-vnni",
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => "avx512",
            #[cfg(target_arch = "aarch64")]
            Level::Neon => "neon",
            #[cfg(target_arch = "aarch64")]
            Level::NeonDot => "neon-dot",
        }
    }

    /// The 32-bit lanes of one vector.
    pub fn lanes(self) -> usize {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 | Level::AvxVnni => 8,
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => 16,
            _ => 4,
        }
    }

    /// Runs `work` compiled for this instruction set. Use it through [`vectorized!`](crate::vectorized).
    #[inline(always)]
    pub fn run<R>(self, work: impl FnOnce() -> R) -> R {
        #[cfg(target_arch = "x86_64")]
        #[target_feature(enable = "avx2,fma,bmi1,bmi2,popcnt")]
        fn avx2<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        #[cfg(target_arch = "x86_64")]
        #[target_feature(enable = "avx2,fma,bmi1,bmi2,popcnt,avx512f,avx512bw,avx512dq,avx512vl,avx512vnni")]
        fn avx512<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        #[cfg(target_arch = "aarch64")]
        #[target_feature(enable = "neon,dotprod")]
        fn neon_dot<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        match self.0 {
            #[cfg(not(target_arch = "aarch64"))]
            Level::Portable => work(),
            // Every target for this architecture is compiled with NEON.
            #[cfg(target_arch = "aarch64")]
            Level::Portable | Level::Neon => work(),
            // SAFETY: `available` found these features before it made this value.
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 | Level::AvxVnni => unsafe { avx2(work) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => unsafe { avx512(work) },
            // SAFETY: as above.
            #[cfg(target_arch = "aarch64")]
            Level::NeonDot => unsafe { neon_dot(work) },
        }
    }
}

/// Compiles an expression once for each instruction set, and runs the one for `isa`.
///
/// Only code that is inlined gains, so mark what the expression calls `#[inline(always)]`. Rust never reorders or fuses
/// float operations, so the result is the same on every instruction set.
#[macro_export]
macro_rules! vectorized {
    ($isa:expr, $body:expr) => {
        $isa.run(
            #[inline(always)]
            || $body,
        )
    };
}

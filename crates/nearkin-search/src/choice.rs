//! Options that users choose by name.

/// Gives an enum of plain variants `ALL`, `NAMES`, `name`, `Display`, `FromStr` and serde's traits, all by the same names.
#[macro_export]
#[doc(hidden)]
macro_rules! named_choices {
    ($type:ident, $what:literal, $($variant:ident $name:literal),+ $(,)?) => {
        impl $type {
            /// Every choice.
            pub const ALL: [Self; Self::NAMES.len()] = [$(Self::$variant),+];
            /// The name of every choice.
            pub const NAMES: [&str; [$($name),+].len()] = [$($name),+];

            /// The name that users give.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name),+
                }
            }
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                formatter.pad(self.name())
            }
        }

        impl std::str::FromStr for $type {
            type Err = $crate::Error;

            fn from_str(name: &str) -> $crate::Result<Self> {
                let unknown = || format!("unknown {} {name:?}; use {}", $what, Self::NAMES.join(", "));
                let found = Self::ALL.into_iter().find(|choice| choice.name().eq_ignore_ascii_case(name));
                found.ok_or_else(|| $crate::Error::Invalid(unknown()))
            }
        }

        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(self.name())
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                <String as serde::Deserialize>::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}

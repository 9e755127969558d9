//! What the maker of an index keeps with it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

type Map = BTreeMap<String, Value>;

/// Named values that are saved with an index. It is a map of JSON values, which clones share until one changes it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Notes(Arc<Map>);

impl Notes {
    /// Keeps a value under a name.
    pub fn set(&mut self, name: &str, value: &impl Serialize) {
        self.insert(name.into(), serde_json::json!(value));
    }

    /// The value under a name, if there is one of this type.
    pub fn read<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        T::deserialize(self.get(name)?).ok()
    }

    /// About how much memory the values take.
    pub(super) fn bytes(&self) -> usize {
        fn bytes(value: &Value) -> usize {
            size_of::<Value>()
                + match value {
                    Value::String(text) => text.len(),
                    Value::Array(values) => values.iter().map(bytes).sum(),
                    Value::Object(fields) => {
                        fields.iter().map(|(name, value)| size_of::<String>() + name.len() + bytes(value)).sum()
                    }
                    _ => 0,
                }
        }
        self.values().map(bytes).sum()
    }
}

impl From<Map> for Notes {
    fn from(map: Map) -> Self {
        Self(Arc::new(map))
    }
}

impl std::ops::Deref for Notes {
    type Target = Map;

    fn deref(&self) -> &Map {
        &self.0
    }
}

impl std::ops::DerefMut for Notes {
    fn deref_mut(&mut self) -> &mut Map {
        Arc::make_mut(&mut self.0)
    }
}

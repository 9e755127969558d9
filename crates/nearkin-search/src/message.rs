//! Words for the user that may name options, which each front end spells in its own way.

use std::borrow::Cow;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// An option that a [`Message`] names, with the value that it suggests.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Setting {
    /// The name of the field in Rust, which is also that of the argument in Python.
    pub name: Cow<'static, str>,
    /// Text, a number or a truth value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<Value>,
}

impl Setting {
    /// The option itself, as in `--drop`.
    pub fn named(name: &'static str) -> Self {
        Self { name: name.into(), value: None }
    }

    /// The option with a value, as in `--decimal comma`.
    pub fn to(name: &'static str, value: impl Into<Value>) -> Self {
        Self { name: name.into(), value: Some(value.into()) }
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.value {
            None => write!(formatter, "`{}`", self.name),
            Some(value) => write!(formatter, "`{}` = {value}", self.name),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum Part {
    Text(String),
    Setting(Setting),
}

/// An error, a note, a warning or a reason. Its options are kept apart from its text, so that nothing a user wrote can
/// pass for one. `Display` names them as fields. Build one with [`message!`](crate::message!).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Message {
    /// No two texts are adjacent.
    parts: Vec<Part>,
}

/// A message without options is a plain string in JSON.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Stored {
    Text(String),
    Parts(Vec<Part>),
}

/// A [`Message`] from pieces of text, [`Setting`]s and other messages.
#[macro_export]
macro_rules! message {
    ($($piece:expr),+ $(,)?) => { $crate::Message::default()$(.and($piece))+ };
}

impl Message {
    /// This message, and then `more`.
    #[must_use]
    pub fn and(mut self, more: impl Into<Self>) -> Self {
        more.into().parts.into_iter().for_each(|part| self.push(part));
        self
    }

    fn push(&mut self, part: Part) {
        match (self.parts.last_mut(), part) {
            (Some(Part::Text(text)), Part::Text(more)) => text.push_str(&more),
            (_, part) => self.parts.push(part),
        }
    }

    /// The options that are named, in order.
    pub fn settings(&self) -> impl Iterator<Item = &Setting> {
        self.parts.iter().filter_map(|part| if let Part::Setting(setting) = part { Some(setting) } else { None })
    }

    /// The text, with each option as `spell` writes it.
    pub fn worded(&self, spell: impl Fn(&Setting) -> String) -> String {
        let word = |part: &Part| match part {
            Part::Text(text) => text.clone(),
            Part::Setting(setting) => spell(setting),
        };
        self.parts.iter().map(word).collect()
    }
}

impl fmt::Display for Message {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.worded(Setting::to_string))
    }
}

impl From<String> for Message {
    fn from(text: String) -> Self {
        Self { parts: if text.is_empty() { Vec::new() } else { vec![Part::Text(text)] } }
    }
}

impl From<&str> for Message {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<&String> for Message {
    fn from(text: &String) -> Self {
        text.clone().into()
    }
}

impl From<&Message> for Message {
    fn from(message: &Message) -> Self {
        message.clone()
    }
}

impl From<Setting> for Message {
    fn from(setting: Setting) -> Self {
        Self { parts: vec![Part::Setting(setting)] }
    }
}

impl From<Stored> for Message {
    fn from(stored: Stored) -> Self {
        match stored {
            Stored::Text(text) => text.into(),
            Stored::Parts(parts) => {
                let mut message = Self::default();
                parts.into_iter().for_each(|part| message.push(part));
                message
            }
        }
    }
}

impl From<Message> for Stored {
    fn from(message: Message) -> Self {
        if message.settings().next().is_none() { Self::Text(message.to_string()) } else { Self::Parts(message.parts) }
    }
}

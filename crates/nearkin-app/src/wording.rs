//! How each front end spells the options that a message names.

use nearkin::model::Summary;
use nearkin::{Error, Message, Setting};
use serde_json::Value;

/// Who reads a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wording {
    /// `--drop`, `--decimal comma`, `--no-header`
    Command,
    /// `drop=`, `decimal="comma"`, `header=False`
    Python,
}

impl Wording {
    /// The text of a note, a warning or a reason.
    pub fn text(self, message: &Message) -> String {
        message.worded(|setting| match self {
            Self::Command => flag(setting),
            Self::Python => keyword(setting),
        })
    }

    /// The text of each of `messages`.
    pub fn texts<'a>(self, messages: impl IntoIterator<Item = &'a Message>) -> Vec<String> {
        messages.into_iter().map(|message| self.text(message)).collect()
    }

    /// The text of an error.
    pub fn error(self, error: &Error) -> String {
        self.text(&error.message())
    }

    /// A summary whose messages are all plain text, ready for JSON or a page.
    pub fn summary(self, summary: &Summary) -> Summary {
        let mut summary = summary.clone();
        let of_columns = summary.columns.iter_mut().flat_map(|column| [&mut column.reason, &mut column.flag]);
        of_columns.chain(&mut summary.warnings).for_each(|message| *message = self.text(message).into());
        summary
    }
}

fn flag(setting: &Setting) -> String {
    let name = setting.name.replace('_', "-");
    let dashes = if name.len() == 1 && name != "p" { "-" } else { "--" };
    let is_bare = |text: &str| !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "-_.,/".contains(c));
    match &setting.value {
        None | Some(Value::Bool(true)) => format!("{dashes}{name}"),
        Some(Value::Bool(false)) => format!("--no-{name}"),
        Some(Value::String(text)) if is_bare(text) => format!("{dashes}{name} {text}"),
        Some(Value::String(text)) => format!("{dashes}{name} '{}'", text.replace('\'', r"'\''")),
        Some(other) => format!("{dashes}{name} {other}"),
    }
}

fn keyword(setting: &Setting) -> String {
    let name = if setting.name == "labels" { "y" } else { &setting.name };
    match &setting.value {
        None => format!("{name}="),
        Some(Value::Bool(truth)) => format!("{name}={}", if *truth { "True" } else { "False" }),
        Some(other) => format!("{name}={other}"),
    }
}

#[cfg(test)]
mod tests {
    use nearkin::message;

    use super::*;

    #[test]
    fn each_front_end_spells_options_its_own_way() {
        for (setting, command, python) in [
            (Setting::named("drop"), "--drop", "drop="),
            (Setting::named("class_weight"), "--class-weight", "class_weight="),
            (Setting::named("labels"), "--labels", "y="),
            (Setting::to("k", 3), "-k 3", "k=3"),
            (Setting::to("header", false), "--no-header", "header=False"),
            (Setting::to("decimal", "comma"), "--decimal comma", r#"decimal="comma""#),
            (Setting::to("delimiter", " "), "--delimiter ' '", r#"delimiter=" ""#),
        ] {
            let message = Message::from(setting);
            assert_eq!([Wording::Command, Wording::Python].map(|wording| wording.text(&message)), [command, python]);
        }
    }

    #[test]
    fn text_that_looks_like_an_option_stays_text_through_a_file() {
        let text = r#"--drop `drop` [{"name":"drop"}] "#;
        for (message, expected) in [(message![text], ""), (message![text, Setting::named("keep")], "keep=")] {
            let stored: Message = serde_json::from_str(&serde_json::to_string(&message).unwrap()).unwrap();
            assert_eq!(Wording::Python.text(&stored), format!("{text}{expected}"));
        }
    }
}

//! Users' names, made short enough to read and kept apart.

use std::collections::HashMap;
use std::fmt::Display;

use maud::{Markup, html};
use nearkin::text::printable;
use unicode_width::UnicodeWidthStr;

/// Names are cut to about this many characters.
const LONGEST: usize = 90;
/// Where names begin alike, this much of their start is kept before the part that differs.
const START: usize = 30;
/// A wider name may break anywhere, so that it cannot push a table off the page.
const WIDEST_UNBROKEN: usize = 12;

/// The short form of each long name on a page.
pub(crate) struct Names(HashMap<String, String>);

impl Names {
    /// From names of one kind, which must not be taken for each other.
    pub(crate) fn new(names: impl IntoIterator<Item = String>) -> Self {
        let mut names: Vec<Vec<char>> = names.into_iter().map(|name| printable(&name).chars().collect()).collect();
        names.retain(|name| name.len() > LONGEST);
        names.sort_unstable();
        names.dedup();
        let mut owners = HashMap::<String, Vec<String>>::new();
        for (at, name) in names.iter().enumerate() {
            // In sorted order, the name that shares the longest start is next to it.
            let pairs = names[at.saturating_sub(1)..names.len().min(at + 2)].windows(2);
            let shared = pairs.map(|pair| pair[0].iter().zip(&pair[1]).take_while(|(a, b)| a == b).count()).max();
            owners.entry(shorten(name, shared.unwrap_or(0))).or_default().push(name.iter().collect());
        }
        // Names that would still read the same stay whole.
        let sole_owners = owners.into_iter().filter(|(_, names)| names.len() == 1);
        Self(sole_owners.map(|(short, mut names)| (names.remove(0), short)).collect())
    }

    /// These names, and those of another kind.
    pub(crate) fn and(mut self, names: impl IntoIterator<Item = String>) -> Self {
        self.0.extend(Self::new(names).0);
        self
    }

    /// The text that stands for a name.
    pub(crate) fn text(&self, name: impl Display) -> String {
        let name = printable(&name.to_string()).into_owned();
        self.0.get(&name).cloned().unwrap_or(name)
    }

    /// That text, isolated so that right-to-left writing cannot reorder what surrounds it.
    pub(crate) fn show(&self, name: impl Display) -> Markup {
        let (whole, text) = (printable(&name.to_string()).into_owned(), self.text(name));
        if text.width() <= WIDEST_UNBROKEN {
            return html! { bdi { (text) } };
        }
        html! { bdi.long title=(whole) { @for piece in text.split_inclusive(['_', '/']) { (piece) wbr; } } }
    }
}

/// Keeps the start of a name, and the place where it stops being like another, after `shared` characters.
fn shorten(name: &[char], shared: usize) -> String {
    let text = |part: &[char]| String::from_iter(part);
    if shared + START / 2 <= LONGEST {
        return text(&name[..LONGEST]) + "…";
    }
    // A few whole words lead up to the difference.
    let earliest = shared - START / 2;
    let start = (earliest..shared)
        .find(|&at| !name[at - 1].is_alphanumeric() && name[at].is_alphanumeric())
        .unwrap_or(earliest);
    let end = name.len().min(start + LONGEST - START);
    format!("{}…{}{}", text(&name[..START]), text(&name[start..end]), if end < name.len() { "…" } else { "" })
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn long_names_show_where_they_differ() {
        let question =
            "How satisfied were you, on the whole and in the past year, whether at home or at work, with the";
        let all = ["price", "speed of delivery"].map(|subject| format!("{question} {subject}?"));
        let names = Names::new(all.clone());
        assert_eq!(names.text(&all[1]), "How satisfied were you, on the…work, with the speed of delivery?");
    }

    #[test]
    fn no_two_names_read_the_same() {
        let filler = |length| "长x".repeat(length);
        let mut all: Vec<_> = (35..70).map(filler).collect();
        all.extend(
            (0..27).map(|n| format!("{}{}{}{}{}{}", filler(50), n % 3, filler(40), n / 3 % 3, filler(9), n / 9)),
        );
        let names = Names::new(all.clone());
        assert_eq!(all.iter().map(|name| names.text(name)).collect::<HashSet<_>>().len(), all.len());
    }
}

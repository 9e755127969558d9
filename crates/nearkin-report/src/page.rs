//! The frame of every page.

use maud::{DOCTYPE, Markup, PreEscaped, html};

pub(crate) fn page(title: &str, content: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:";
                // Without an icon, browsers ask the server for one.
                link rel="icon" href="data:,";
                title { (title) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                main { (content) }
                footer { "Made by nearkin " (env!("CARGO_PKG_VERSION")) "." }
            }
        }
    };
    page.into_string()
}

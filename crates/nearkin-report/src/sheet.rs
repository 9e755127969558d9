//! A contact sheet of search results.

use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{Markup, html};

use crate::page::page;

/// A picture to show.
#[derive(Clone, Copy)]
pub struct Picture<'a> {
    /// What it is called.
    pub name: &'a str,
    /// Its thumbnail, unless the file could not be read.
    pub jpeg: Option<&'a [u8]>,
}

/// A query and what it found.
pub struct Strip<'a> {
    /// The query.
    pub query: Picture<'a>,
    /// Each picture and its distance, nearest first.
    pub matches: Vec<(Picture<'a>, f64)>,
}

/// A page that shows each query beside its matches, with the thumbnails inside it.
pub fn contact_sheet(strips: &[Strip]) -> String {
    let content = html! {
        h1 { "Similar pictures" }
        p.aside { "Nearest first. The number is the cosine distance: 0 for the same picture, and near 1 for an unrelated one." }
        @for strip in strips {
            h2 { (strip.query.name) }
            div.strip {
                figure.query { (thumbnail(strip.query)) figcaption { b { "Query" } } }
                @for (rank, &(picture, distance)) in (1..).zip(&strip.matches) {
                    figure {
                        (thumbnail(picture))
                        figcaption { b { "#" (rank) " · " (format!("{distance:.3}")) } (picture.name) }
                    }
                }
            }
        }
    };
    page("Similar pictures", content)
}

fn thumbnail(picture: Picture) -> Markup {
    html! {
        @match picture.jpeg {
            Some(jpeg) => img alt=(picture.name) src={ "data:image/jpeg;base64," (BASE64_STANDARD.encode(jpeg)) };,
            None => div.absent { "File not found" },
        }
    }
}

//! A contact sheet of search results.

use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{Markup, html};
use nearkin::text::printable;

use crate::page::page;

/// A picture to show.
#[derive(Clone, Copy)]
pub struct Thumbnail<'a> {
    /// What it is called.
    pub name: &'a str,
    /// A small copy, unless the file could not be read.
    pub jpeg: Option<&'a [u8]>,
    /// The file is no longer the one that was indexed.
    pub has_changed: bool,
}

/// A query and what it found.
pub struct Strip<'a> {
    /// The query.
    pub query: Thumbnail<'a>,
    /// Each picture and its distance, nearest first.
    pub matches: Vec<(Thumbnail<'a>, f64)>,
}

/// A page that shows each query beside its matches, with the thumbnails inside it. `radius` is the search's, if it had one.
pub fn contact_sheet(strips: &[Strip], radius: Option<f64>) -> String {
    let content = html! {
        h1 { "Similar pictures" }
        p.aside { "Nearest first. The number is the cosine distance: 0 for the same picture, and near 1 for an unrelated one." }
        @for strip in strips {
            h2 { bdi { (printable(strip.query.name)) } }
            div.strip {
                figure.query { (image(strip.query)) figcaption { b { "Query" } } }
                @if strip.matches.is_empty() {
                    figure {
                        div.absent { "No match" }
                        @if let Some(radius) = radius { figcaption { "No picture is within " (radius) " of this one." } }
                    }
                }
                @for (rank, &(picture, distance)) in (1..).zip(&strip.matches) {
                    figure {
                        (image(picture))
                        figcaption {
                            b { "#" (rank) " · " (format!("{distance:.3}")) }
                            bdi { (printable(picture.name)) }
                            @if picture.has_changed { b.changed { "Changed since it was indexed: the distance is the old picture's" } }
                        }
                    }
                }
            }
        }
    };
    page("Similar pictures", content)
}

fn image(picture: Thumbnail) -> Markup {
    html! {
        @match picture.jpeg {
            Some(jpeg) => img alt=(picture.name) src={ "data:image/jpeg;base64," (BASE64_STANDARD.encode(jpeg)) };,
            None => div.absent { @if picture.has_changed { "Cannot be read" } @else { "File not found" } },
        }
    }
}

//! The report: a section to a file, each picture with a sentence on what it means for this table.

mod calibration;
mod choice;
mod confusion;
mod context;
mod dimensions;
mod headline;
mod limits;
mod matters;
mod method;
mod regions;
mod residuals;
mod suspects;

use maud::html;
use nearkin::diagnose::Diagnosis;

use self::context::Context;
use crate::page::page;

/// One page that shows whether nearest neighbours suit the table called `source`, and why.
pub fn report(source: &str, diagnosis: &Diagnosis) -> String {
    let context = &Context::new(diagnosis);
    let content = html! {
        (headline::section(context, source))
        (choice::section(context))
        (regions::section(context))
        @if let Some(estimate) = &diagnosis.summary.estimate {
            h2 { "Where it goes wrong" }
            @if context.errors.classify { (confusion::section(context, &estimate.scores)) } @else { (residuals::section(diagnosis)) }
            (calibration::section(context, &estimate.scores))
        }
        (matters::section(context))
        (limits::section(context))
        (dimensions::section(diagnosis))
        (suspects::section(context))
        (method::section(context))
    };
    page(&format!("Nearest neighbours on {source}"), content)
}

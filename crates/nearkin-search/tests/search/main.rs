//! Every engine, metric and instruction set against one naive oracle, and the inputs that other tools get wrong.

mod approximate;
mod collection;
mod counts;
mod data;
mod editing;
mod incomplete;
mod living;
mod oracle;
mod pitfalls;
mod recall;
mod sets;

use nearkin_search::index::Engine;

const ENGINES: [Option<Engine>; 7] = [
    None,
    Some(Engine::Exhaustive),
    Some(Engine::Floats),
    Some(Engine::Bytes),
    Some(Engine::Leveled),
    Some(Engine::Projected),
    Some(Engine::Tree),
];

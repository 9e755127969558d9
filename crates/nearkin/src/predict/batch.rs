//! Predictions for a batch of queries, by any number of rules and outputs, from one search.

use super::{ClassVoters, NeighborWeights, Rule, SplitVote, Tally, ValueVoters};
use crate::collect::{KOrRadius, Neighborhood, check_results};
use crate::{Error, Exec, Result, Search, ensure};

/// The class of a query for which no row voted.
pub const NO_CLASS: u32 = u32::MAX;

/// Searches, and does `work` on each query's position, neighbourhood and slot. `slots` has one item for each query, such
/// as its part of an output. Each block of queries gets its own scratch value `S`.
pub fn for_each_query<S: Default + Send, T: Send>(
    search: &dyn Search,
    k_or_radius: KOrRadius,
    exec: &Exec,
    slots: impl IntoIterator<Item = T, IntoIter: Send>,
    work: impl Fn(&mut S, usize, &Neighborhood, &mut T) + Sync,
) -> Result<()> {
    let (mut slots, work) = (slots.into_iter(), &work);
    search.visit(k_or_radius, exec, &mut |block| {
        let (mut slots, mut scratch) = (slots.by_ref().take(block.len()).collect::<Vec<_>>(), S::default());
        Box::new(move |query, hits| {
            work(&mut scratch, query, &search.neighborhood(query, hits), &mut slots[query - block.start]);
        })
    })
}

/// Fills `width` results for each query and rule, in that order.
fn fill<T: Clone + Default + Send>(
    search: &dyn Search,
    rules: &[Rule],
    width: usize,
    exec: &Exec,
    count: impl Fn(&NeighborWeights, &mut Tally, &mut [T]) + Sync,
) -> Result<Vec<T>> {
    ensure!(width > 0, "there is no output to predict");
    let results = search.queries().saturating_mul(rules.len()).saturating_mul(width);
    check_results(results)?;
    let k_or_radius = widest(search, rules)?;
    let mut results = vec![T::default(); results];
    let slots = results.chunks_mut(rules.len() * width);
    for_each_query(
        search,
        k_or_radius,
        exec,
        slots,
        |(neighbors, tally): &mut (NeighborWeights, Tally), _, neighborhood, slot| {
            for (&rule, results) in rules.iter().zip(slot.chunks_mut(width)) {
                neighbors.cast(neighborhood, rule);
                count(neighbors, tally, results);
            }
        },
    )?;
    Ok(results)
}

/// The one search that serves all the rules.
fn widest(search: &dyn Search, rules: &[Rule]) -> Result<KOrRadius> {
    let first = rules.first().ok_or_else(|| Error::Invalid("there is no rule to predict by".into()))?;
    rules.iter().try_fold(first.k_or_radius, |widest, rule| {
        search.checked(rule.k_or_radius)?;
        match (widest, rule.k_or_radius) {
            (KOrRadius::Nearest(a), KOrRadius::Nearest(b)) => Ok(KOrRadius::Nearest(a.max(b))),
            (KOrRadius::Within(a), KOrRadius::Within(b)) => Ok(KOrRadius::Within(a.max(b))),
            _ => Err(Error::Invalid("one search cannot serve both a k and a radius".into())),
        }
    })
}

fn check_voters(search: &dyn Search, voters: usize) -> Result<()> {
    let rows = search.groups().rows();
    ensure!(voters == rows, "there are targets for {voters} rows, but {rows} rows are searched");
    Ok(())
}

/// The winning class for each query, rule and output, in that order. [`NO_CLASS`] where no row voted.
pub fn classify(
    search: &dyn Search,
    outputs: &[&ClassVoters],
    rules: &[Rule],
    split: SplitVote,
    exec: &Exec,
) -> Result<Vec<u32>> {
    outputs.iter().try_for_each(|voters| check_voters(search, voters.rows()))?;
    let outputs = &outputs.iter().map(|voters| voters.for_search(search)).collect::<Result<Vec<_>>>()?;
    fill(search, rules, outputs.len(), exec, |neighbors, tally, winners| {
        for (voters, winner) in outputs.iter().zip(winners) {
            voters.count(neighbors, tally);
            *winner = tally.winner(split).unwrap_or(NO_CLASS);
        }
    })
}

/// The probability for each query, rule, output and class, in that order. All 0 where no row voted.
pub fn probabilities(search: &dyn Search, outputs: &[&ClassVoters], rules: &[Rule], exec: &Exec) -> Result<Vec<f64>> {
    outputs.iter().try_for_each(|voters| check_voters(search, voters.rows()))?;
    let outputs = &outputs.iter().map(|voters| voters.for_search(search)).collect::<Result<Vec<_>>>()?;
    let width = outputs.iter().map(|voters| voters.classes()).sum();
    fill(search, rules, width, exec, |neighbors, tally, results| {
        let mut first = 0;
        for voters in outputs {
            voters.count(neighbors, tally);
            tally.probabilities().for_each(|(class, probability)| results[first + class as usize] = probability);
            first += voters.classes();
        }
    })
}

/// The weighted mean for each query, rule and output, in that order. NaN where no row voted.
pub fn average(search: &dyn Search, voters: &ValueVoters, rules: &[Rule], exec: &Exec) -> Result<Vec<f64>> {
    check_voters(search, voters.rows())?;
    let voters = voters.for_search(search)?;
    fill(search, rules, voters.outputs(), exec, |neighbors, _, means| {
        means.iter_mut().enumerate().for_each(|(output, mean)| *mean = voters.mean(neighbors, output));
    })
}

/// As [`average`], with the weighted standard deviation of the neighbours' targets after each mean.
pub fn average_with_spread(
    search: &dyn Search,
    voters: &ValueVoters,
    rules: &[Rule],
    exec: &Exec,
) -> Result<Vec<[f64; 2]>> {
    check_voters(search, voters.rows())?;
    let voters = voters.for_search(search)?;
    fill(search, rules, voters.outputs(), exec, |neighbors, _, results| {
        for (output, result) in results.iter_mut().enumerate() {
            let mean = voters.mean(neighbors, output);
            *result = [mean, voters.spread(neighbors, output, mean)];
        }
    })
}

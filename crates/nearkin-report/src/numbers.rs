//! Numbers as a reader wants them.

use nearkin::text::grouped;

/// What a row's own value is rounded to: enough for anything typed, and short of the noise of arithmetic.
const MOST_DIGITS: usize = 10;

/// Three significant digits, or every whole digit.
pub(crate) fn number(value: f64) -> String {
    significant(value, 3)
}

/// A value from the table, as the table has it.
pub(crate) fn cell(value: f64) -> String {
    let single = value as f32;
    let shortest = if f64::from(single) == value && value.abs() < 1e7 { single.to_string().parse().ok() } else { None };
    significant(shortest.unwrap_or(value), MOST_DIGITS)
}

/// Ascending values, with the digits that it takes to show the gaps between them.
pub(crate) fn distinct(values: &[f64]) -> Vec<String> {
    let show = |(at, &value): (usize, &f64)| {
        let neighbours = values[at.saturating_sub(1)..values.len().min(at + 2)].windows(2);
        let gap = neighbours.map(|pair| pair[1] - pair[0]).fold(f64::INFINITY, f64::min);
        significant(value, (value.abs().log10().floor() - (gap / 2.0).log10().floor() + 1.0).clamp(3.0, 17.0) as usize)
    };
    values.iter().enumerate().map(show).collect()
}

pub(crate) fn significant(value: f64, digits: usize) -> String {
    let trim = |text: &str| {
        if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { text }.to_owned()
    };
    let shown = match value.abs() {
        0.0 => return "0".to_owned(),
        size @ 1e-4..1e15 => {
            let text = trim(&format!("{size:.*}", (digits as f64 - 1.0 - size.log10().floor()).max(0.0) as usize));
            let (whole, fraction) = text.split_at(text.find('.').unwrap_or(text.len()));
            // Four digits may be a year, and need no comma.
            if whole.len() > 4 { grouped(whole) + fraction } else { text }
        }
        size => {
            let text = format!("{size:.*e}", digits - 1);
            text.split_once('e').map_or(text.clone(), |(mantissa, power)| format!("{}e{power}", trim(mantissa)))
        }
    };
    if value < 0.0 { format!("−{shown}") } else { shown }
}

/// A number of rows or other things.
pub(crate) fn whole(count: usize) -> String {
    grouped(&count.to_string())
}

/// One decimal, or within a point of none or all, as many as show two digits of the difference.
pub(crate) fn percent(share: f64) -> String {
    let margin = 100.0 * share.min(1.0 - share);
    let decimals = if margin > 1e-9 { (1.0 - margin.log10().floor()).clamp(1.0, 6.0) } else { 1.0 };
    format!("{:.*}%", decimals as usize, 100.0 * share)
}

/// A part of a whole, of which nothing below a tenth of a point matters.
pub(crate) fn portion(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_three_digits_or_all_whole_ones() {
        let shown = [0.0, 0.012_345, -2.5, 10.0, 99.96, 2005.0, 47_805.4, 1.5e20].map(number);
        assert_eq!(shown, ["0", "0.0123", "−2.5", "10", "100", "2005", "47,805", "1.5e20"]);
    }

    #[test]
    fn a_cell_keeps_its_digits_but_not_the_noise_of_its_type() {
        let shown = [1.003_69, f64::from(0.1f32), 0.1 + 0.2, 12_345.67, 16_777_217.0].map(cell);
        assert_eq!(shown, ["1.00369", "0.1", "0.3", "12,345.67", "16,777,217"]);
    }

    #[test]
    fn close_values_stay_apart() {
        assert_eq!(distinct(&[0.9956, 0.9962, 0.996_75, 1.5]), ["0.9956", "0.9962", "0.9968", "1.5"]);
        assert_eq!(distinct(&[2005.0, 2005.5]), ["2005", "2005.5"]);
    }

    #[test]
    fn a_few_mistakes_do_not_round_to_none() {
        assert_eq!([0.999_62, 0.000_38, 0.5, 1.0, 0.0].map(percent), ["99.962%", "0.038%", "50.0%", "100.0%", "0.0%"]);
    }
}

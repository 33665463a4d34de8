//! The sums of a table's rows so far, and how well another row agrees with them.

/// A row's cells as numbers, read with each decimal mark.
pub(super) type Numbers = Vec<[Option<f64>; 2]>;

/// For each column and decimal mark, the sum and how many numbers other than 0 are in it.
#[derive(Clone, Default)]
pub(super) struct Sums(Vec<[(f64, usize); 2]>);

/// How well a row's numbers agree with some sums.
#[derive(Clone, Default)]
pub(super) struct Fit {
    pub(super) columns: Vec<usize>,
    pub(super) addends: usize,
    /// How unlikely the agreement is to be chance: a point for each sum of three or more numbers,
    /// for each of three or more significant digits, and for three or more columns.
    pub(super) weight: usize,
    pub(super) misses: usize,
    pub(super) has_mean: bool,
    /// One of the misses is so narrow that rounding may explain it.
    pub(super) is_near: bool,
    /// One of the numbers is no less than its sum, as a total's is when rows were filtered out.
    pub(super) covers_sum: bool,
    /// The sums are those of all the rows above, not of one group.
    pub(super) is_whole: bool,
}

/// How far a number may be from a sum, and still agree with it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Leeway {
    Exact,
    /// By the rounding of its parts.
    Parts,
    /// Also by its own, as 61 is for 61.2. Only a last row is given this much.
    Own,
}

impl Sums {
    fn at(&self, column: usize, mark: usize) -> (f64, usize) {
        self.0.get(column).map_or((0.0, 0), |marks| marks[mark])
    }

    pub(super) fn add(&mut self, numbers: &Numbers) {
        self.0.resize(self.0.len().max(numbers.len()), Default::default());
        for ((sum, count), number) in self.0.iter_mut().flatten().zip(numbers.iter().flatten()) {
            *sum += number.unwrap_or(0.0);
            *count += usize::from(number.is_some_and(|number| number != 0.0));
        }
    }

    pub(super) fn plus(&self, other: &Self, sign: f64) -> Self {
        let mut result = self.clone();
        for (own, other) in result.0.iter_mut().flatten().zip(other.0.iter().flatten()) {
            *own = (
                own.0 + sign * other.0,
                own.1.saturating_add_signed(sign as isize * other.1 as isize),
            );
        }
        result
    }

    /// Compares `numbers` with what was added since `then`.
    pub(super) fn fit(&self, then: &Self, numbers: &Numbers, leeway: Leeway) -> Fit {
        let mut fit = Fit::default();
        for (column, readings) in numbers.iter().enumerate() {
            let mut is_miss = None;
            for (mark, number) in readings.iter().enumerate() {
                let Some(number) = number.filter(|number| *number != 0.0) else { continue };
                let (now, then) = (self.at(column, mark), then.at(column, mark));
                let (sum, addends) = (now.0 - then.0, now.1.saturating_sub(then.1));
                let rounding = match (
                    leeway != Leeway::Exact && addends > 1,
                    number.fract() == 0.0 && sum.fract() == 0.0,
                ) {
                    (false, _) => 0.0,
                    (true, true) => 0.5 * addends as f64,
                    (true, false) => 0.005 * addends as f64,
                };
                // Whole numbers add exactly, and two long order numbers may differ by only 1.
                let drift = (number.abs() * 1e-11 + 1e-9).min(0.5);
                let slack = rounding.min(number.abs() / 1000.0) + drift;
                let is_row_number =
                    column == 0 && self.0.len() > 1 && number == (addends + 1) as f64;
                if is_row_number {
                    break;
                }
                let off = (number - sum).abs();
                let may_be_rounded = leeway == Leeway::Own && addends > 1;
                let is_rounded = may_be_rounded && off <= half_unit(number) + drift;
                let is_close = may_be_rounded && addends > 2 && off <= number.abs() / 20.0;
                fit.covers_sum |= addends > 0 && number.abs() >= sum.abs();
                if (off <= slack && addends > 0) || (is_rounded && is_close) {
                    fit.columns.push(column);
                    fit.addends = fit.addends.max(addends);
                    let is_long = addends > 1 && off <= slack && digits(number) > 2;
                    fit.weight += usize::from(addends > 2) + usize::from(is_long);
                    is_miss = Some(false);
                    break;
                }
                fit.is_near |= is_rounded || (is_close && off <= half_unit(sum) * addends as f64);
                let is_mean = addends > 1 && (number - sum / addends as f64).abs() <= 0.005;
                fit.has_mean |= is_mean;
                is_miss = Some(is_miss.unwrap_or(true) && !is_mean);
            }
            fit.misses += usize::from(is_miss == Some(true));
        }
        fit.weight += usize::from(fit.addends > 1 && fit.columns.len() > 2);
        fit
    }
}

/// The most that rounding to its last digit can have changed `number`.
fn half_unit(number: f64) -> f64 {
    let is_last = |scale: &f64| (number * scale - (number * scale).round()).abs() < 1e-3;
    [1.0, 1e1, 1e2, 1e3].into_iter().find(is_last).map_or(0.0, |scale| 0.5 / scale)
}

/// The significant ones.
pub(super) fn digits(number: f64) -> usize {
    number.abs().to_string().replace('.', "").trim_matches('0').len()
}

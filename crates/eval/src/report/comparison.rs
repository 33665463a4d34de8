//! Two results side by side, over the cases that both scored.

use std::collections::BTreeSet;

use super::{Table, passed, rate, time};
use crate::statistics::sign_test;
use crate::{Results, Trial};

/// Two results side by side. A case counts only if both scored it, and it was not edited between.
pub struct Comparison {
    families: Table,
    changes: Table,
    notes: Vec<String>,
    common: usize,
}

impl Comparison {
    /// Compares `new` with `old`.
    pub fn new(mut old: Results, mut new: Results) -> Self {
        let key = |trial: &Trial| (trial.case.clone(), trial.digest.clone());
        let scored = |results: &Results| -> BTreeSet<_> {
            results.trials.iter().filter(|trial| trial.outcome.is_scored()).map(key).collect()
        };
        let common = &scored(&old) & &scored(&new);
        let all = old.trials.iter().chain(&new.trials);
        let apart: BTreeSet<_> = all
            .filter(|trial| !common.contains(&key(trial)))
            .map(|trial| trial.case.clone())
            .collect();
        for results in [&mut old, &mut new] {
            results.trials.retain(|trial| common.contains(&key(trial)));
        }

        let mut families = Table::new([
            "Family",
            "A passed",
            "A rate (95%)",
            "B passed",
            "B rate (95%)",
            "Wrong, exit 0 A, B",
            "Unobserved A, B",
            "Median time A, B",
        ]);
        let [a, b] = [&old, &new].map(|results| {
            results.by(|trial| &trial.family).into_iter().chain([("all", results.summary())])
        });
        for ((family, a), (_, b)) in a.zip(b) {
            let unobserved = format!("{}, {}", a.unobserved, b.unobserved);
            let times = format!("{}, {}", time(&a), time(&b));
            families.push([
                family.into(),
                passed(&a),
                rate(&a),
                passed(&b),
                rate(&b),
                format!("{}, {}", a.wrong_with_exit_0, b.wrong_with_exit_0),
                unobserved,
                times,
            ]);
        }

        let (mut changes, mut better, mut worse) = (Table::new(["Case", "A", "B", "B is"]), 0, 0);
        let [a, b] = [&old, &new].map(|results| results.by(|trial| &trial.case));
        for ((case, a), (_, b)) in a.into_iter().zip(b).filter(|((_, a), (_, b))| a.rate != b.rate)
        {
            let (count, word) =
                if b.rate > a.rate { (&mut better, "better") } else { (&mut worse, "worse") };
            *count += 1;
            changes.push([case.into(), passed(&a), passed(&b), word.into()]);
        }

        let (same, chance) = (common.len() - better - worse, sign_test(better, worse));
        let chance = if chance < 0.001 { "p < 0.001".into() } else { format!("p = {chance:.3}") };
        let mut notes = vec![
            format!("A is {}. B is {}.", old.title(), new.title()),
            format!(
                "Cases in which B is better: {better}, worse: {worse}, the same: {same} (sign test, {chance})."
            ),
        ];
        if old.trials.iter().chain(&new.trials).any(Trial::is_judged) {
            notes.push("Some trials are model-judged.".into());
        }
        if !apart.is_empty() {
            notes.push(format!(
                "Left out, as edited or not scored in both: {}.",
                Vec::from_iter(apart).join(", ")
            ));
        }
        Self { families, changes, notes, common: common.len() }
    }

    /// Whether no case could be compared.
    pub fn is_empty(&self) -> bool {
        self.common == 0
    }

    /// The cases that changed, and the figures for each family.
    pub fn text(&self) -> String {
        let changes =
            if self.changes.has_rows() { self.changes.text() + "\n" } else { String::new() };
        format!("{changes}{}\n{}", self.families.text(), self.notes.join("\n"))
    }

    /// The figures for each family.
    pub fn markdown(&self) -> String {
        format!("{}\n{}", self.families.markdown(), self.notes.join("\n"))
    }
}

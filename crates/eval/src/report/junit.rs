//! Results as JUnit XML: a wrong answer is a `failure`, and a trial with no score an `error`.

use super::markup::escaped;
use crate::{Outcome, Results, Trial};

impl Results {
    /// One `testsuite`, with a `testcase` for each trial.
    pub fn junit(&self) -> String {
        let summary = self.summary();
        let repeated = self.trials.iter().any(|trial| trial.repeat > 1);
        format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n\
             <testsuite name=\"{}\" tests=\"{}\" failures=\"{}\" errors=\"{}\" time=\"{}\">\n\
             <properties><property name=\"wrong_with_exit_0\" value=\"{}\"/></properties>\n\
             {}</testsuite>\n</testsuites>\n",
            escaped(&self.title()),
            self.trials.len(),
            summary.scored - summary.passed,
            summary.outages + summary.errors,
            self.trials.iter().map(|trial| trial.time_ms as f64).sum::<f64>() / 1000.0,
            summary.wrong_with_exit_0,
            self.trials.iter().map(|trial| test_case(trial, repeated)).collect::<String>(),
        )
    }
}

fn test_case(trial: &Trial, repeated: bool) -> String {
    let number = if repeated { format!(" #{}", trial.repeat) } else { String::new() };
    let (why, outcome) = (escaped(&trial.why()), trial.outcome);
    let message = why.lines().next().unwrap_or_default();
    let tag = if outcome.is_scored() { "failure" } else { "error" };
    let verdict = match outcome {
        Outcome::Passed => String::new(),
        _ => format!("<{tag} type=\"{outcome}\" message=\"{message}\">{why}</{tag}>"),
    };
    let checks = trial.checks.iter().map(|finding| format!("{finding}\n"));
    format!(
        "<testcase classname=\"{}\" name=\"{}{number}\" time=\"{}\">{verdict}\
         <system-out>{}answer: {}</system-out></testcase>\n",
        escaped(&trial.family),
        escaped(&trial.case),
        trial.time_ms as f64 / 1000.0,
        escaped(&checks.collect::<String>()),
        escaped(trial.answer.as_deref().unwrap_or_default()),
    )
}

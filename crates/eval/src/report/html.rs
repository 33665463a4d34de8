//! Results as one page, with no script.

use super::markup::escaped;
use super::{or_dash, passed, rate};
use crate::{Outcome, Results, Trial};

impl Results {
    /// The figures, and each trial with its checks and a link to `traces/RUN.html`.
    pub fn html(&self) -> String {
        let (summary, title) = (self.summary(), escaped(&self.title()));
        let notes: String =
            self.notes().iter().map(|note| format!("<li>{}</li>", escaped(note))).collect();
        format!(
            "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
             <title>{title}</title>\n<style>\n{}</style>\n<h1>{title}</h1>\n\
             <p class=\"score\">{} passed: {}</p>\n<div class=\"wide\">{}</div>\n\
             <ul class=\"notes\">{notes}</ul>\n<h2>Trials</h2>\n{}\
             <h2>Settings</h2>\n<pre>{}</pre>\n</html>\n",
            include_str!("page.css"),
            passed(&summary),
            rate(&summary),
            self.families().html(),
            self.trials.iter().map(trial).collect::<String>(),
            escaped(&format!("{:#}", self.settings)),
        )
    }
}

fn trial(trial: &Trial) -> String {
    let Trial { outcome, repeat, split, usage, .. } = trial;
    let link = trial
        .run
        .iter()
        .map(|run| format!("<a href=\"traces/{}.html\">trace</a>", escaped(run.as_str())));
    let marks = [
        (trial.is_judged(), " · model-judged"),
        (trial.scripted, " · scripted"),
        (trial.is_wrong_with_exit_0(), " · wrong with exit 0"),
        (trial.unobserved, " · unobserved"),
    ];
    let checks = trial.checks.iter().map(|finding| {
        let outcome = if finding.problem.is_none() { Outcome::Passed } else { Outcome::Failed };
        format!(
            "<li><b class=\"{outcome}\">{outcome}</b> <code>{}</code></li>",
            escaped(&finding.to_string())
        )
    });
    let texts = trial
        .problem
        .iter()
        .chain(&trial.answer)
        .map(|text| format!("<pre>{}</pre>", escaped(text)));
    format!(
        "<details><summary><b class=\"{outcome}\">{outcome}</b> {} #{repeat} \
         <small>{} · {split} · {} · {:.1} s{}</small> {}</summary>\n{}<ul>{}</ul><small>{usage}</small></details>\n",
        escaped(&trial.case),
        escaped(&trial.family),
        or_dash(trial.reason),
        trial.time_ms as f64 / 1000.0,
        marks.iter().filter(|(applies, _)| *applies).map(|(_, mark)| *mark).collect::<String>(),
        link.collect::<String>(),
        texts.collect::<String>(),
        checks.collect::<String>(),
    )
}

//! Testing a case's checks with scripts, so that no model is needed.

use crate::playback::Move;
use crate::trial::{self, Player};
use crate::{Case, Outcome, Subject};

/// What is wrong with `case`. Its reference must pass; doing nothing must fail, and so must the
/// reference's calls with each of its `wrong_answers`. No judge is asked.
pub async fn validate(case: &Case, subject: &impl Subject) -> Vec<String> {
    let play = async |moves: &[Move], verified| {
        trial::run(case, 1, Player::Probe { moves, verified }, subject).await
    };
    let reference = &case.spec.reference;
    let Some((_, work)) = reference.split_last() else {
        return vec!["it has no `reference` solution".into()];
    };
    let solved = play(reference, true).await;
    if solved.outcome != Outcome::Passed {
        return vec![format!("its reference solution does not pass: {}", solved.why())];
    }
    let mut flaws = Vec::new();
    let idle = (&[][..], "Done.", "doing nothing".to_owned());
    let wrong = case.spec.wrong_answers.iter();
    let wrong = wrong.map(|answer| (work, answer.as_str(), format!("the wrong answer `{answer}`")));
    for (calls, answer, what) in [idle].into_iter().chain(wrong) {
        let moves = [calls, &[Move::Answer { answer: answer.into() }]].concat();
        // `verify` would keep the run from answering, and so hide that the checks let it through.
        let trial = play(&moves, false).await;
        match trial.outcome {
            Outcome::Failed => {}
            Outcome::Passed if case.needs_judge() => {}
            Outcome::Passed => flaws.push(format!("{what} passes its checks")),
            _ => flaws.push(format!("{what} could not be tried: {}", trial.why())),
        }
    }
    flaws
}

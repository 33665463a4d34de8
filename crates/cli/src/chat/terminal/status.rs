//! The status line: the step, how full the context is, the cost and the model.

use std::time::Instant;

use windlass::tools::Mode;
use windlass::{PlanStatus, State};

use crate::chat::slash::describe;
use crate::display::{DIM, Line, NOTE};

const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];

#[derive(Default)]
pub(super) struct Status {
    /// The model of the next message. While it works, the run may have fallen back to another.
    pub(super) model: String,
    pub(super) mode: Mode,
    pub(super) state: State,
    /// The step whose reply is awaited, or 0.
    pub(super) asked_step: u32,
    pub(super) working_since: Option<Instant>,
    pub(super) meter: Option<String>,
}

impl Status {
    /// What matters most comes first, since a narrow window cuts the end.
    pub(super) fn line(&self) -> Line {
        let state = &self.state;
        let has_begun = !state.run().as_str().is_empty();
        let mut parts: Vec<String> = self.meter.iter().cloned().collect();
        parts.extend((self.mode != Mode::Auto).then(|| describe(self.mode).0.into()));
        if has_begun {
            let step = state.step().max(self.asked_step);
            let fill = state.context_tokens() * 100 / state.model().context_window.max(1);
            let (total, plan) = (state.total(), state.plan());
            let tokens = || format!("{:.1}k tokens", total.tokens() as f64 / 1000.0);
            let done = plan.iter().filter(|item| item.status == PlanStatus::Done).count();
            parts.extend([format!("step {step}"), format!("context {fill}%")]);
            parts.push(total.cost_usd.map_or_else(tokens, |cost| cost.to_string()));
            parts.extend((done < plan.len()).then(|| format!("plan {done}/{}", plan.len())));
        }
        let Some(time) = self.working_since.map(|since| since.elapsed()) else {
            parts.push(self.model.clone());
            return Line::new(DIM, &format!("  {}", parts.join(" · ")));
        };
        parts.extend(has_begun.then(|| state.model().name.clone()));
        parts.push("Esc stops".into());
        let spinner = SPINNER[(time.as_millis() / 100) as usize % SPINNER.len()];
        Line::new(NOTE, &format!("{spinner} {}s ", time.as_secs())).with(DIM, &parts.join(" · "))
    }
}

//! Telling a resumed run what has changed around it.

use windlass_core::{Event, NoticeKind, Reason, Setup};
use windlass_runtime::Journal;

use crate::assembly::CONVENTIONS;
use crate::surroundings::Surroundings;

/// The change to the opening events of the run in `journal`, which an agent with the setup `now`
/// takes up.
#[doc(hidden)]
pub fn reopening(
    now: &Setup,
    journal: &Journal,
    around: Option<&Surroundings>,
    is_new_request: bool,
) -> impl FnOnce(&mut Vec<Event>) + use<> {
    let then = journal.state().setup();
    let is_outdated = now.host[CONVENTIONS] != then.host[CONVENTIONS] && around.is_some();
    let mut notices =
        Vec::from_iter(around.and_then(|around| around.notice(journal.context(), is_new_request)));
    if is_outdated && !then.host[CONVENTIONS].is_null() {
        notices
            .push(NoticeKind::News.event(include_str!("prompts/conventions_changed.txt").trim()));
    }
    let is_finished = journal.state().stop().is_some_and(|stop| stop.reason == Reason::Answered)
        && !is_new_request;
    let system = is_outdated.then(|| now.system.clone());
    move |opening| {
        if let Some(system) = system {
            reconfigure(opening, |setup| setup.system = system);
        }
        opening.extend(notices.into_iter().filter(|_| !is_finished));
    }
}

/// Changes the setup that a resumed run is about to record.
pub(crate) fn reconfigure(opening: &mut [Event], change: impl FnOnce(&mut Setup)) {
    let is_setup = |event: &&mut Event| matches!(event, Event::Configured { .. });
    if let Some(Event::Configured { setup }) = opening.iter_mut().find(is_setup) {
        change(setup);
    }
}

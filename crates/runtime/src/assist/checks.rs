//! Why a reply is begun again. A check knows nothing of the task but its words.

use windlass_core::{
    Block, Context, ErrorCode, Message, Observation, Reply, ToolCall, ToolKind, text,
};

use super::done::{Done, has_printed, is_change, is_miss};
use super::view::FINISH;

const QUOTED_BYTES: usize = 300;

/// What is wrong with a call.
pub(super) struct Objection {
    /// For the model.
    pub(super) text: String,
    /// The tool has nothing more to give, so it is not offered again for this reply. A grammar that
    /// forbade just the call would get the same call with a space added.
    pub(super) is_spent: bool,
    /// It repeats a call that showed nothing.
    pub(super) was_miss: bool,
}

pub(super) fn objection(call: &ToolCall, context: &Context, done: &[Done]) -> Option<Objection> {
    let named = text::one_line(&format!("{} {}", call.name, call.args), QUOTED_BYTES);
    let earlier = earlier(call, done).filter(|(.., seen)| !may_pass_now(seen, context));
    let (prompt, figure, is_spent) = match (earlier, call.args["answer"].as_str()) {
        (Some(old), _) if is_miss(old) => {
            let is_search = old.1.is_some_and(|tool| tool.kind == ToolKind::Search);
            (include_str!("prompts/missed.txt"), String::new(), is_search)
        }
        (Some(_), _) => (include_str!("prompts/repeat.txt"), String::new(), true),
        (None, Some(answer)) if call.name == FINISH => {
            let text = guess(answer, context)?;
            return Some(Objection { text, is_spent: false, was_miss: false });
        }
        (None, _) => {
            (include_str!("prompts/miscopied.txt"), miscopied(call, context.request())?, false)
        }
    };
    let text = prompt.trim_end().replace("{figure}", &figure).replace("{call}", &named);
    Some(Objection { text, is_spent, was_miss: earlier.is_some_and(is_miss) })
}

/// A note on a figure in `answer` that no result shows.
pub(super) fn guess(answer: &str, context: &Context) -> Option<String> {
    let figure = unfounded(answer, context)?;
    Some(include_str!("prompts/unfounded.txt").trim_end().replace("{figure}", &figure))
}

/// Whether a call was only held back, and something has come since: an approved plan, a higher
/// limit, or the read that a write was waiting for.
fn may_pass_now(seen: &Observation, context: &Context) -> bool {
    use ErrorCode::{Conflict, Denied, Interrupted, NotRun};
    let is_latest = match context.messages().last() {
        Some(Message::Step { observations, .. }) => {
            observations.iter().any(|latest| std::ptr::eq(latest, seen))
        }
        _ => false,
    };
    matches!(seen.error, Some(Conflict | Denied | Interrupted | NotRun)) && !is_latest
}

/// The same call, if nothing has changed since it was made.
fn earlier<'a>(call: &ToolCall, done: &'a [Done<'a>]) -> Option<&'a Done<'a>> {
    // A write may be waiting for a read, and `cat` is none.
    let needs_read = done.iter().any(|(.., seen)| seen.error == Some(ErrorCode::Conflict));
    for entry @ (old, ..) in done.iter().rev() {
        if (old.name == call.name && old.args == call.args)
            || (!needs_read && has_printed(entry, call))
        {
            return Some(entry);
        }
        if is_change(entry) {
            break;
        }
    }
    None
}

/// A long number of the task, which `call` has only with a digit more or less. Models read digits
/// in threes, and lose count.
fn miscopied(call: &ToolCall, task: &str) -> Option<String> {
    let (given, used) = (numbers(task), numbers(&call.args.to_string()));
    let is_near =
        |a: &str, b: &str| a.len().abs_diff(b.len()) == 1 && (a.starts_with(b) || b.starts_with(a));
    let is_lost = |number: &&String| {
        number.len() > 3
            && !used.contains(number)
            && used.iter().any(|other| is_near(number, other) && !given.contains(other))
    };
    given.iter().find(is_lost).cloned()
}

/// A number in `answer` that the model has been shown nowhere, so that it is a guess or was worked
/// out in its head. One that was shown with more decimals counts.
fn unfounded(answer: &str, context: &Context) -> Option<String> {
    let texts = context.messages().iter().flat_map(|message| match message {
        Message::User { text, .. } | Message::Notice { text } => vec![text.as_str()],
        Message::Step { observations, .. } => observations.iter().map(|seen| &*seen.text).collect(),
    });
    let known: Vec<f64> = texts
        .chain([context.system()])
        .flat_map(|text| numbers(text).into_iter().chain(numbers(&text.replace([',', '.'], " "))))
        .filter_map(|number| number.parse().ok())
        .collect();
    // The numbers of a list's items are no figures.
    let lines = answer.lines().map(|line| match line.trim_start().split_once(". ") {
        Some((item, rest)) if item.parse::<u8>().is_ok() => rest,
        _ => line,
    });
    lines.flat_map(numbers).find(|number| {
        let decimals = number.split_once('.').map_or(0, |(_, decimals)| decimals.len());
        let is_near =
            |value: f64, seen: &f64| (seen - value).abs() < 0.1f64.powi(decimals as i32) * 0.999;
        number.parse().is_ok_and(|value| !known.iter().any(|seen| is_near(value, seen)))
    })
}

/// The runs of digits in `text`, with their decimals and without separators of thousands.
fn numbers(text: &str) -> Vec<String> {
    let runs = text.split(|c: char| !c.is_ascii_digit() && !matches!(c, '.' | ','));
    let runs = runs.map(|run| run.trim_matches(['.', ','])).filter(|run| !run.is_empty());
    runs.flat_map(|run| {
        let is_grouped =
            run.split(',').skip(1).all(|group| group.split('.').next().map(str::len) == Some(3));
        if is_grouped {
            vec![run.replace(',', "")]
        } else {
            run.split(',').map(String::from).collect()
        }
    })
    .collect()
}

/// `reply`, whose calls that are `wrong` will be answered with `why` and not run.
pub(super) fn refuse(mut reply: Reply, wrong: impl Fn(&ToolCall) -> bool, why: &str) -> Reply {
    for block in &mut reply.blocks {
        if let Block::Call(call) = block
            && wrong(call)
        {
            call.defect.get_or_insert_with(|| why.into());
        }
    }
    reply
}

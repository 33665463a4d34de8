//! Keys in, pictures out, with no terminal. The command's tests use a real one.

#[path = "../../tests/trace/runs.rs"]
mod runs;

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::crossterm::event::KeyCode;
use serde_json::json;
use unicode_width::UnicodeWidthStr;
use windlass_core::{Context, Reason, Record, State};
use windlass_runtime::{Scripted, Stepper, Stepping, Store, async_trait};

use super::state::Debugger;
use super::{Breakpoint, screen};
use crate::Trace;

async fn trace<F: Future<Output = Result<windlass_core::RunId, windlass_runtime::Error>>>(
    make: impl FnOnce(Store) -> F,
) -> Trace {
    let dir = tempfile::tempdir().unwrap();
    let store = Store::at(dir.path());
    Trace::load(&store, &make(store.clone()).await.unwrap()).unwrap()
}

async fn bug_fix() -> Trace {
    trace(async |store| runs::bug_fix(&store, Duration::ZERO).await).await
}

fn press(debugger: &mut Debugger, keys: &str) -> Option<Stepping> {
    let code = |key| match key {
        '\n' => KeyCode::Enter,
        '\t' => KeyCode::Tab,
        key => KeyCode::Char(key),
    };
    keys.chars().find_map(|key| debugger.press(code(key).into()))
}

fn place(debugger: &Debugger) -> String {
    let frame = debugger.level.frame().unwrap();
    format!("{} {}", frame.step, frame.moment.title())
}

fn picture(debugger: &mut Debugger, width: u16, height: u16) -> String {
    let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
    let drawn = terminal.draw(|frame| screen::draw(debugger, frame)).unwrap();
    let mut text = String::new();
    for row in drawn.buffer.content().chunks(width.max(1).into()) {
        let mut cells = row.iter();
        while let Some(cell) = cells.next() {
            text += cell.symbol();
            cells.by_ref().take(cell.symbol().width().saturating_sub(1)).for_each(drop);
        }
        text.push('\n');
    }
    text
}

#[test]
fn breakpoints_read_back_as_they_are_written_and_others_are_refused() {
    for text in ["7", "tool:bash", "error"] {
        assert_eq!(text.parse::<Breakpoint>().unwrap().to_string(), text);
    }
    for text in ["", "0", "-1", "tool:", "bash", "99999999999"] {
        assert!(text.parse::<Breakpoint>().unwrap_err().contains("tool:NAME"), "{text}");
    }
}

#[tokio::test]
async fn keys_run_on_and_back_to_steps_tools_errors_and_sub_agents() {
    let trace = bug_fix().await;
    let mut debugger = Debugger::recorded(&trace, &["tool:bash".parse().unwrap()]);
    for (keys, expected) in [
        ("", "1 call 1.2 bash"),
        ("pp", "1 call 1.1 update_plan"),
        ("e", "1 result 1.2 bash"),
        ("c", "10 call 10.2 bash"),
        ("E", "7 failure transient"),
        ("3\n", "3 request"),
        ("[", "2 request"),
        ("]nn", "3 call 3.1 read_file"),
        ("gtool:delegate\ni", "0 task"),
        ("t", "1 call 1.1 search_files"),
        ("o", "8 call 8.1 delegate"),
        ("btool:bash\nc", "12 stop answered"),
        ("g99\n", "12 stop answered"),
    ] {
        assert_eq!(press(&mut debugger, keys), None);
        assert_eq!(place(&debugger), expected, "after {keys:?}");
    }
    assert!(picture(&mut debugger, 80, 24).contains("No step 99"));
}

#[tokio::test]
async fn the_picture_has_the_result_the_messages_the_plan_and_the_budgets_of_that_moment() {
    let trace = bug_fix().await;
    let mut debugger = Debugger::recorded(&trace, &[Breakpoint::Error]);
    let shown = picture(&mut debugger, 120, 32);
    for wanted in ["1 failed, 13 passed", "+ result 1.2 bash", "[>] Reproduce", "steps 1/30"] {
        assert!(shown.contains(wanted), "no {wanted:?} in:\n{shown}");
    }
    press(&mut debugger, "p");
    assert!(!picture(&mut debugger, 120, 32).contains("+ result 1.2 bash"));
}

#[tokio::test]
async fn chinese_is_wrapped_without_loss_in_a_narrow_window() {
    let trace = trace(async |store| runs::long(&store, 2).await).await;
    let mut debugger = Debugger::recorded(&trace, &["tool:echo".parse().unwrap()]);
    let shown: String = picture(&mut debugger, 21, 50).split_whitespace().collect();
    assert!(shown.contains(&"第1条记录已核对。".repeat(12)), "{shown}");
}

#[tokio::test]
async fn no_pane_of_any_size_passes_on_a_control_character() {
    let trace = trace(async |store| runs::markup(&store).await).await;
    let mut debugger = Debugger::recorded(&trace, &[]);
    for keys in ["\t", "\t", "?", "n"].repeat(trace.records().len()) {
        press(&mut debugger, keys);
        for (width, height) in [(0, 0), (1, 1), (2, 9), (30, 5), (100, 24)] {
            let shown = picture(&mut debugger, width, height);
            assert!(!shown.chars().any(|c| c == '\u{202e}' || c.is_control() && c != '\n'));
        }
    }
}

/// Answers each pause with prepared keys, and notes where it was.
#[derive(Clone)]
struct Keyboard(Arc<Mutex<Typist>>);
type Typist = (Debugger<'static>, VecDeque<&'static str>, Vec<String>);

#[async_trait]
impl Stepper for Keyboard {
    async fn pause(&self, record: &Record, state: &State, context: &Context) -> Stepping {
        let (debugger, keys, pauses) = &mut *self.0.lock().unwrap();
        if !debugger.see(record, state, context) {
            return Stepping::Continue;
        }
        pauses.push(place(debugger));
        press(debugger, keys.pop_front().unwrap()).unwrap()
    }
}

#[tokio::test]
async fn a_working_run_pauses_at_breakpoints_and_can_skip_a_call_and_stop() {
    let dir = tempfile::tempdir().unwrap();
    let (store, debugger) = (Store::at(dir.path()), Debugger::live(&[Breakpoint::Step(2)]));
    // Going back to step 1, and on to the error that is past, leaves the run paused.
    let keys = ["n", "sn", "s", "n", "g1\nee", "t", "q"];
    let keyboard = Keyboard(Arc::new(Mutex::new((debugger, keys.into(), vec![]))));
    let texts = [json!("a"), json!("b"), json!(null), json!("d")];
    let script = texts
        .iter()
        .fold(Scripted::new(), |script, text| script.call("echo", json!({"text": text})));
    let agent = runs::agent(&store, script, Duration::ZERO).tool(runs::echo());
    let stop = agent.stepper(keyboard.clone()).build().unwrap().run("go").await.unwrap();
    assert_eq!(stop.reason, Reason::Interrupted);
    let expected = [
        "2 request",
        "2 reply",
        "2 call 2.1 echo",
        "2 result 2.1 echo",
        "3 request",
        "3 result 3.1 echo",
        "4 call 4.1 echo",
    ];
    assert_eq!(keyboard.0.lock().unwrap().2, expected);
    let text = Trace::load(&store, &stop.run).unwrap().text();
    assert_eq!(text.matches("DENIED").count(), 2, "{text}");
}

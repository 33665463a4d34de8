//! Bare `windlass`, in a pseudo-terminal and through pipes.

mod commands;
mod habits;
mod jobs;
mod network;
mod opening;
mod typing;
mod watching;
mod window;

use std::process::Command;
use std::sync::{Mutex, mpsc};

use rustix::process::Signal;
use serde_json::json;
use vt100::Color;
use windlass_fake::{Fake, Turn};

use self::window::Window;
use crate::harness::{Project, eventually, is_running, piped, signal};

const CTRL_C: &str = "\x03";
const CTRL_D: &str = "\x04";

fn command(project: &Project, fake: &Fake, args: &[&str]) -> Command {
    project.command(&[&["-m", "compatible/scripted", "--base-url", &fake.url()], args].concat())
}

fn chat(project: &Project, fake: &Fake, args: &[&str]) -> Window {
    Window::open(&command(project, fake, args), 100)
}

fn write(path: &str, content: &str) -> Turn {
    Turn::call("write_file", json!({"path": path, "content": content}))
}

/// A provider that waits for the test to hand it each turn.
fn held() -> (Fake, mpsc::Sender<Turn>) {
    let (sender, turns) = mpsc::channel();
    let turns = Mutex::new(turns);
    (Fake::with(move |_| turns.lock().unwrap().recv().unwrap_or(Turn::silence())), sender)
}

#[test]
fn a_conversation_is_one_run_with_budgets_for_each_message() {
    let project = Project::new().file("a.txt", "alpha\n");
    let read = || Turn::call("read_file", json!({"path": "a.txt"}));
    let fake = Fake::script([read(), Turn::answer("First."), read(), Turn::answer("Second.")]);
    let mut window = chat(&project, &fake, &["--max-steps", "3", "--price", "1,2"]);
    window.send("one").shows("1.1 read_file path: a.txt").shows("First.");
    window.send("two").shows("Second.").idle().shows("step 4 · context ").shows("% · $0.0");
    assert!(!window.text().contains("stopped"), "{}", window.text());
    window.press(CTRL_D);
    window.exits(0);
    assert!(fake.requests().windows(2).all(|pair| pair[1].extends(&pair[0])));
    assert_eq!(project.windlass(&["runs"]).stdout.lines().count(), 1);
}

#[test]
fn markdown_is_styled_while_it_streams() {
    let text = "# Title\n- a **strong** `__init__`\n\n| 名字 | n |\n|---|---|\n| a | 1 |\n\n```py\n# x = a*b*c\n```\nstill *going*";
    let (project, fake) = (Project::new(), Fake::script([Turn::answer(text).then_silence()]));
    let window = chat(&project, &fake, &[]);
    window.send("go").shows("still going").shows("• a strong __init__").shows("# x = a*b*c");
    window.shows("名字 │ n\n─────┼──\na    │ 1");
    assert!(window.cell("Title").bold() && window.cell("strong").bold());
    assert!(window.cell("going").italic());
}

#[test]
fn a_long_output_is_folded_and_can_be_seen_whole() {
    let count = Turn::call("bash", json!({"command": "seq -f row%g 20"}));
    let (project, fake) = (Project::new(), Fake::script([count, Turn::answer("Counted.")]));
    let window = chat(&project, &fake, &["--no-sandbox"]);
    window.send("count").shows("more lines").shows("Counted.");
    assert!(!window.text().contains("row10"));
    window.idle().press("\x0f").shows("row10").send("/output 1.1");
    window.until("it twice", |screen| screen.contents().matches("row10").count() == 2);
}

#[test]
fn typing_while_it_works_steers_the_next_step() {
    let (project, (fake, turns)) = (Project::new(), held());
    let window = chat(&project, &fake, &[]);
    window.send("look around");
    fake.wait_for(1);
    window.press("只看 src\r/cost\r").shows("(after this work)");
    turns.send(Turn::call("list_files", json!({}))).unwrap();
    turns.send(Turn::answer("Looked.")).unwrap();
    window.shows("Looked.").shows("last request: 2 steps");
    assert!(fake.requests()[1].last_text().contains("只看 src"));
}

#[test]
fn ctrl_c_ends_the_command_and_keeps_the_conversation() {
    let sleep = format!("sleep 600.{}", std::process::id());
    let fake = Fake::script([Turn::call("bash", json!({"command": sleep})), Turn::answer("Back.")]);
    let project = Project::new();
    let mut window = chat(&project, &fake, &["--no-sandbox"]);
    window.send("wait");
    eventually("the command runs", || is_running(&sleep));
    window.press("unread\r").shows("> unread").press(CTRL_C).shows("stopped (interrupted)");
    assert!(!is_running(&sleep));
    // What the model never read is handed back, and not sent by itself.
    window.press(" words\r").shows("Back.");
    assert_eq!(fake.requests()[1].user_texts(), ["wait", "unread words"]);
    window.idle().press(CTRL_C).shows("Ctrl-C again").press(CTRL_C);
    window.exits(0);
}

#[test]
fn approvals_are_answered_once_with_a_reason_or_always() {
    let turns = ["a", "b", "c", "d"].map(|name| write(name, "fresh\n"));
    let fake = Fake::script(turns.into_iter().chain([Turn::answer("Written.")]));
    let project = Project::new();
    let window = chat(&project, &fake, &["--approval", "ask"]);
    window.send("write");
    for (asked, answer) in (1..).zip(["y\r", "n 不要 b\r", "a\r"]) {
        window.until("a question", |screen| screen.contents().matches("Approve?").count() == asked);
        if asked == 1 {
            assert_eq!(window.cell("+fresh").fgcolor(), Color::Idx(2));
            window.press("maybe\r").shows("none of the answers").press("\x15");
        }
        window.press(answer);
    }
    window.shows("Written.");
    assert_eq!(
        ["a", "b", "c", "d"].map(|name| project.path(name).exists()),
        [true, false, true, true]
    );
    assert!(fake.requests()[2].last_text().contains("不要 b"));
}

#[test]
fn text_typed_ahead_never_answers_a_question() {
    let (project, (fake, turns)) = (Project::new(), held());
    let window = chat(&project, &fake, &["--approval", "ask"]);
    window.send("write");
    fake.wait_for(1);
    window.press("y").shows("> y");
    turns.send(write("a", "text")).unwrap();
    window.shows("first send your message").press("\r").shows("Approve?");
    assert!(!project.path("a").exists());
    window.press(CTRL_C).shows("stopped (interrupted)");
    assert!(!project.path("a").exists());
}

#[test]
fn text_of_the_model_and_of_tools_never_becomes_an_escape_sequence() {
    let hostile = "A\x1b]0;title\x07\x1b[2J\x1bc\u{9b}31m\rB";
    let project = Project::new().file("a.txt", hostile);
    let fake = Fake::script([
        Turn::call("read_file", json!({"path": "a.txt"})).thinking(hostile).saying(hostile),
        write("b.txt", hostile),
        Turn::answer(format!("`{hostile}` Over.")),
    ]);
    let window = chat(&project, &fake, &["--approval", "ask"]);
    window.send("go").shows("Approve?").press("y\r").shows("Over.");
    window.send("/output 1.1").send("/diff").send("/cost").shows("last request");
    for sequence in ["\x1b]", "title\x07", "\x1b[2J", "\x1bc", "\u{9b}", "\rB"] {
        assert!(!window.bytes().contains(sequence), "{sequence:?} reached the terminal");
    }
}

#[test]
fn the_terminal_is_restored_after_a_signal_or_an_error() {
    let project = Project::new();
    for (sent, code) in
        [(Signal::TERM, 143), (Signal::HUP, 143), (Signal::QUIT, 143), (Signal::INT, 130)]
    {
        let fake = Fake::script([Turn::silence()]);
        let mut window = chat(&project, &fake, &[]);
        if code == 143 {
            window.send("wait");
            fake.wait_for(1);
        } else {
            window.idle();
        }
        signal(&window.child, sent);
        window.exits(code);
    }
    assert_eq!(project.windlass(&["runs"]).stdout.matches("interrupted").count(), 3);
    let mut window = Window::open(&project.command(&["-m", "nobody/x"]), 100);
    window.exits(2);
    window.shows("error:");
}

#[test]
fn no_color_leaves_out_styles_and_a_dumb_terminal_gets_no_sequence() {
    let (project, fake) = (Project::new(), Fake::with(|_| Turn::answer("Use `ls`.")));
    let window = Window::open(command(&project, &fake, &[]).env("NO_COLOR", "1"), 100);
    window.send("how").shows("Use `ls`.").idle();
    let is_style =
        |rest: &str| rest.trim_start_matches(|c| "0123456789;".contains(c)).starts_with('m');
    assert!(!window.bytes().split("\x1b[").skip(1).any(is_style));

    let mut window = Window::open(command(&project, &fake, &[]).env("TERM", "dumb"), 100);
    window.shows("> ").press("how\r").shows("Use `ls`.\n> ").press(CTRL_D);
    window.exits(0);
    assert!(!window.bytes().contains('\x1b'));
}

#[test]
fn a_pipe_gives_a_message_a_line_and_gets_plain_answers() {
    let project = Project::new();
    let fake = Fake::script([Turn::answer("**一**"), Turn::answer("two"), Turn::error(401, "no")]);
    let input = "你好\r\n\n/cost\n/etc/hosts is odd\nthird\nnever sent\n";
    let outcome = piped(command(&project, &fake, &[]), input.as_bytes()).exits(1);
    assert_eq!(
        outcome.says("last request: 1 step").says("stopped (failed)").stdout,
        "**一**\ntwo\n"
    );
    assert_eq!(fake.requests()[2].user_texts(), ["你好", "/etc/hosts is odd", "third"]);
    assert_eq!(fake.count(), 3);
    piped(command(&project, &fake, &[]), b"/nonsense").exits(2).says("no command /nonsense");
}

#[test]
fn the_first_start_offers_providers_with_keys_and_saves_the_choice() {
    let fake = Fake::script([Turn::answer("Hello.")]);
    let old = format!("# mine\r\n[providers.deepseek]\r\nbase_url = \"{}\"\r\n", fake.url());
    let project = Project::new().config(format!("\u{feff}{old}"));
    let open = || Window::open(project.command(&[]).env("DEEPSEEK_API_KEY", "dummy-key"), 100);
    let window = open();
    window.shows("1 deepseek/deepseek-flash  DEEPSEEK_API_KEY is set").shows("PROVIDER/NAME:");
    assert_eq!(window.text().contains("2 local"), cfg!(feature = "local"));
    assert!(!window.text().contains("anthropic"));
    window.send("anthropic/any").shows("ANTHROPIC_API_KEY").send("1").shows("/help lists");
    window.send("hi").shows("Hello.");
    let saved = format!("\u{feff}model = \"deepseek/deepseek-flash\"\r\n{old}");
    assert_eq!(project.read("../windlass/config.toml"), saved);
    assert!(!open().shows("/help lists").text().contains("No model"));
}

#[test]
fn the_first_start_saves_an_address_that_the_model_needs() {
    let (project, fake) = (Project::new(), Fake::script([Turn::answer("Hello.")]));
    let window = Window::open(&project.command(&["--base-url", &fake.url()]), 100);
    window.shows("PROVIDER/NAME:").send("compatible/scripted").shows("saved compatible/scripted");
    assert_eq!(project.windlass(&["run", "Hi."]).exits(0).stdout, "Hello.\n");
}

//! While it works: live output, Esc, steering, parallel calls, questions and the bell.

use serde_json::json;
use windlass_fake::{Fake, Turn};

use super::{Window, chat, command, held, write};
use crate::harness::{Finish, Project, piped};

/// Prints a secret in two pieces, and then waits for the file `go`.
const SLOW: &str = "cut -c1-16 .env | tr -d '\\n'; sleep 0.5; cut -c17- .env; echo step$((1+1)); \
                    until [ -e go ]; do sleep 0.1; done";

fn with_secret() -> Project {
    Project::new().file(".env", "API_TOKEN=dummy-0123456789\n")
}

#[test]
fn output_is_shown_while_the_command_runs_without_its_secrets_and_esc_ends_it() {
    let (project, fake) =
        (with_secret(), Fake::script([Turn::call("bash", json!({"command": SLOW}))]));
    let window = chat(&project, &fake, &["--no-sandbox"]);
    window.send("go").shows("API_TOKEN=[REDACTED]").shows("step2").shows("Esc stops");
    assert_eq!(fake.count(), 1);
    window.press("\x1b").shows("stopped (interrupted)").idle();
    assert_eq!(window.text().matches("step2").count(), 1, "{}", window.text());
    assert!(!window.bytes().contains("dummy-"));
}

#[test]
fn run_shows_the_latest_line_on_a_terminal() {
    let fake = Fake::script([Turn::call("bash", json!({"command": SLOW})), Turn::answer("Over.")]);
    let project = with_secret();
    let mut window = Window::open(&project.run_command(&fake, &["--no-sandbox", "go"]), 100);
    window.shows("step2");
    std::fs::write(project.path("go"), "").unwrap();
    window.exits(0);
    assert_eq!(window.shows("Over.").text().matches("step2").count(), 1, "{}", window.text());
}

#[test]
fn steering_holds_the_writes_of_the_reply_that_it_overtook() {
    let (project, (fake, turns)) = (Project::new().file("a", "alpha"), held());
    let window = chat(&project, &fake, &[]);
    window.send("write b");
    fake.wait_for(1);
    window.press("不要写 b\r").shows("at its next step");
    turns.send(write("b", "no").and_call("read_file", json!({"path": "a"}))).unwrap();
    turns.send(write("c", "yes")).unwrap();
    turns.send(Turn::answer("Wrote c.")).unwrap();
    window.shows("Wrote c.").shows("NOT_RUN");
    assert!(!project.path("b").exists() && project.read("c") == "yes");
    let request = &fake.requests()[1];
    assert!(request.results()[0].contains("the user added a message"));
    assert!(request.results()[1].contains("alpha") && request.last_text().contains("不要写 b"));
    project.windlass(&["replay", "last"]).exits(0);
}

#[test]
fn each_parallel_call_stands_once_with_its_result_under_it() {
    let project = Project::new().file("a", "alpha").file("b", "beta").file("c", "gamma");
    let path = |name| json!({"path": name});
    let reads = Turn::call("read_file", path("a")).and_call("read_file", path("b"));
    let fake = Fake::script([reads.and_call("read_file", path("c")), Turn::answer("Read.")]);
    let shown = piped(command(&project, &fake, &[]), b"read\n").exits(0).stderr;
    let marks = ["1.1 read_file path: a", "alpha", "1.2 read_file path: b", "beta", "1.3", "gamma"];
    assert!(marks.map(|mark| shown.find(mark).unwrap()).is_sorted(), "{shown}");
    assert_eq!(shown.matches("read_file").count(), 3, "{shown}");
}

#[test]
fn the_model_asks_and_gets_a_choice_or_words_or_nothing() {
    let ask = |choices: [&str; 2]| {
        Turn::call("ask_user", json!({"question": "哪个?", "choices": choices}))
    };
    let turns = [["MySQL", "SQLite"], ["2", "4"], ["x", "y"], ["p", "q"], ["m", "n"]].map(ask);
    let (project, fake) =
        (Project::new(), Fake::script(turns.into_iter().chain([Turn::answer("Ok.")])));
    let window = chat(&project, &fake, &[]);
    window.send("set it up").shows("  2 SQLite");
    for (asked, keys) in (1..).zip(["2\r", "2\r", "都不要\r", "\r", "\x1b"]) {
        window.until("a question", |it| it.contents().matches("Your answer").count() == asked);
        window.press(keys);
    }
    window.shows("stopped (interrupted)").send("well").shows("Ok.");
    let request = &fake.requests()[5];
    let told = ["answered: SQLite", "answered: 2", "answered: 都不要", "no answer", "not answered"];
    assert!(told.iter().zip(request.results()).all(|(it, result)| result.contains(it)));
    assert_eq!(request.results().len(), told.len());
}

#[test]
fn with_nobody_there_the_model_is_offered_no_way_to_ask() {
    let (project, fake) = (Project::new(), Fake::with(|_| Turn::answer("Hi.")));
    project.run(&fake, &["hi"]).exits(0);
    piped(command(&project, &fake, &[]), b"hi\n").exits(0);
    command(&project, &fake, &["hi there"]).finish().exits(0);
    chat(&project, &fake, &[]).send("hi").shows("Hi.");
    let requests = fake.requests();
    let offered = requests.iter().map(|request| request.tool_names().contains(&"ask_user"));
    assert_eq!(Vec::from_iter(offered), [false, false, false, true]);
    assert!(requests[3].body.to_string().len() < 8000, "{}", requests[3].body.to_string().len());
}

#[test]
fn the_bell_calls_a_user_who_has_been_away_to_a_question_and_to_the_end() {
    let (project, (fake, turns)) = (Project::new(), held());
    let window = chat(&project, &fake, &["--approval", "ask"]);
    let rings = || window.bytes().matches('\x07').count();
    turns.send(write("a", "x")).unwrap();
    window.send("write").shows("Approve?");
    crate::harness::eventually("a bell", || rings() == 1);
    turns.send(Turn::answer("Written.").after(std::time::Duration::from_secs(11))).unwrap();
    window.press("y\r").shows("Written.").idle();
    assert_eq!(rings(), 2);
}

//! How a chat begins: with a message, or on an earlier run.

use serde_json::json;
use windlass_fake::{Fake, Turn};

use super::{CTRL_D, Window, chat, command, write};
use crate::harness::{Finish, Project, piped};

#[test]
fn a_message_opens_the_chat_and_continue_shows_it_again_under_its_own_settings() {
    let project = Project::new().file("a", "alpha");
    let read = Turn::call("read_file", json!({"path": "a"}));
    let turns = [read, Turn::answer("**First**."), Turn::answer("Second."), write("b", "x")];
    let fake = Fake::script(turns);
    let mut window = chat(&project, &fake, &["--approval", "ask", "看看 a"]);
    window.shows("> 看看 a").shows("First.").send("more").shows("Second.").idle().press(CTRL_D);
    window.exits(0);
    let window = Window::open(&project.command(&["-c", "write b"]), 100);
    window
        .shows("> 看看 a\n1.1 read_file path: a\nFirst.")
        .shows("> more\nSecond.")
        .shows("Approve?");
    assert_eq!(fake.requests()[3].user_texts(), ["看看 a", "more", "write b"]);
}

#[test]
fn a_receipt_is_shown_when_it_has_news_and_continue_marks_the_calls_that_failed() {
    let project = Project::new();
    let read = Turn::call("read_file", json!({"path": "absent"}));
    let fake =
        Fake::script([write("b", "x"), Turn::answer("First."), read, Turn::answer("Second.")]);
    let mut window = chat(&project, &fake, &["write b"]);
    window.shows("files changed: b (added)").idle().send("more").shows("Second.").idle();
    assert_eq!(window.text().matches("files changed").count(), 1, "{}", window.text());
    window.press(CTRL_D);
    window.exits(0);
    let window = Window::open(&project.command(&["-c"]), 100);
    window.shows("content: x\nFirst.").shows("path: absent (FILE_NOT_FOUND)");
}

#[test]
fn resume_takes_a_name_or_offers_a_list_that_can_be_searched() {
    let (project, fake) = (Project::new(), Fake::with(|_| Turn::answer("Done.")));
    project.windlass(&["-c"]).exits(2);
    project.windlass(&["--resume"]).exits(2).says("no earlier run");
    let older = project.run(&fake, &["--json", "修复登录"]).id();
    project.run(&fake, &["another task"]).exits(0);
    let mut window = Window::open(&project.command(&["--resume"]), 100);
    window.shows("another task").shows("Which run?").send("登录");
    window.until("a shorter list", |screen| screen.contents().matches("修复登录").count() == 2);
    window.send("1").shows(&format!("resumed run {older}")).idle().press(CTRL_D);
    window.exits(0);
    project.windlass(&["--resume", &older[..6], "and on"]).exits(0);
    assert_eq!(fake.requests()[2].user_texts(), ["修复登录", "and on"]);
    project.windlass(&["--resume", "nothing"]).exits(2);
    project.windlass(&["--resume"]).exits(2).says("no run was chosen");
}

#[test]
fn what_is_piped_in_belongs_to_the_message() {
    let (project, fake) = (Project::new(), Fake::with(|_| Turn::answer("Because.")));
    let outcome = piped(command(&project, &fake, &["why so?"]), b"one\n!two\n").exits(0);
    assert_eq!((outcome.stdout.as_str(), fake.count()), ("Because.\n", 1));
    assert_eq!(fake.requests()[0].last_text(), "why so?\n\n<input>\none\n!two\n</input>");
}

#[test]
fn a_task_may_start_with_dashes() {
    let (project, fake) = (Project::new(), Fake::with(|_| Turn::answer("Done.")));
    for task in
        ["---\ntitle: a=b\n---\nFix it", "- [ ] fix it", "-修复", "--help is wrong", "-m is odd"]
    {
        project.run(&fake, &[task, "--max-steps", "5"]).exits(0);
        project.windlass(&["resume", "last", task]).exits(0);
        command(&project, &fake, &["--no-sandbox", task]).finish().exits(0);
        assert!(
            fake.requests().iter().rev().take(3).all(|it| it.user_texts().last() == Some(&task))
        );
    }
}

#[test]
fn a_mistyped_flag_or_command_is_an_error_and_no_request() {
    let (project, fake) = (Project::new(), Fake::with(|_| Turn::answer("Done.")));
    let wrong: [(&[&str], &str); 10] = [
        (&["docter"], "windlass doctor"),
        (&["rnu", "fix it"], "windlass run"),
        (&["Runs"], "windlass runs"),
        (&["version"], "windlass --version"),
        (&["—help"], "windlass --help"),
        (&["fix", "the", "bug"], "in quotes"),
        (&["--aproval", "ask"], "--approval"),
        (&["run", "--max-step=3", "- [ ] x"], "--max-step"),
        (&["run"], "<TASK>"),
        (&[" "], "empty"),
    ];
    for (args, advice) in wrong {
        command(&project, &fake, args).finish().exits(2).says(advice);
    }
    assert_eq!(fake.count(), 0);
    for args in [&["hello"][..], &["你好"], &["--", "docter"], &["run", "a task"]] {
        command(&project, &fake, args).finish().exits(0);
    }
    assert_eq!(fake.count(), 4);
}

//! The slash commands.

use serde_json::json;
use vt100::Color;
use windlass_fake::{Fake, Turn};

use super::{chat, command, write};
use crate::harness::{Project, piped};

#[test]
fn undo_goes_back_a_request_at_a_time_and_the_model_is_told() {
    let project = Project::new().file("a.txt", "old\n");
    let edit = Turn::call("edit_file", json!({"path": "a.txt", "old": "old", "new": "new"}));
    let read = Turn::call("read_file", json!({"path": "a.txt"}));
    let turns =
        [read, edit, Turn::answer("Edited."), write("b.txt", "bee\n"), Turn::answer("Made.")];
    let fake = Fake::script(turns.into_iter().chain([Turn::answer("Noted."), Turn::answer("Ok.")]));
    let window = chat(&project, &fake, &[]);
    window.send("edit a").shows("Edited.").send("make b").shows("Made.");
    window.send("/undo").shows("undid the changes of: make b");
    assert!(!project.path("b.txt").exists() && project.read("a.txt") == "new\n");
    window.clear().send("/diff").shows("+new");
    assert_eq!(window.cell("-old").fgcolor(), Color::Idx(1));
    assert!(!window.text().contains("bee"));
    window.send("/undo").shows("undid the changes of: edit a").send("/undo").shows("no change to");
    assert_eq!(project.read("a.txt"), "old\n");
    window.send("and now").shows("Noted.").send("again").shows("Ok.");
    let requests = fake.requests();
    let told = requests[5].body.to_string();
    assert!(told.contains("delete   b.txt") && told.contains("restore  a.txt"), "{told}");
    assert_eq!(requests[6].last_text(), "again");
}

#[test]
fn undo_keeps_what_the_user_has_changed_since_unless_forced() {
    let (project, fake) = (Project::new(), Fake::script([write("a", "x"), Turn::answer("Made.")]));
    let window = chat(&project, &fake, &[]);
    window.send("make a").shows("Made.").idle();
    std::fs::write(project.path("a"), "mine").unwrap();
    window.send("/undo").shows("/undo --force reverts the rest");
    assert_eq!(project.read("a"), "mine");
    window.send("/undo --force").shows("undid the changes");
    assert!(!project.path("a").exists());
}

#[test]
fn undo_asks_before_it_crosses_a_commit() {
    let project = Project::new().file(".git/logs/HEAD", "");
    let fake = Fake::script([write("a", "x"), Turn::answer("Made.")]);
    let window = chat(&project, &fake, &[]);
    window.send("make a").shows("Made.").idle();
    let project = project.file(".git/logs/HEAD", "0000000 1234567 me\tcommit: add a\n");
    window.send("/undo").shows("crosses commit 1234567").shows("Go ahead?");
    window.send("n").shows("nothing was changed");
    assert!(project.path("a").exists());
    window.clear().send("/undo").shows("Go ahead?").send("y").shows("undid the changes");
    assert!(!project.path("a").exists());
    window.send("/redo").shows("the changes are back");
    assert_eq!(project.read("a"), "x");
}

#[test]
fn the_model_can_change_and_a_wrong_name_changes_nothing() {
    let project = Project::new();
    let fake = Fake::with(|request| Turn::answer(format!("I am {}.", request.body["model"])));
    let window = chat(&project, &fake, &[]);
    window.send("/model nobody/x").shows("windlass: ").send("who").shows("I am \"scripted\".");
    window.send("/model compatible/scripted-2").shows("the model is compatible/scripted-2");
    window.send("and now").shows("I am \"scripted-2\".");
    assert_eq!(fake.requests()[1].user_texts(), ["who", "and now"]);
}

#[test]
fn each_plan_waits_for_approval_before_anything_is_written() {
    let round = |name| {
        [
            write(name, "early"),
            Turn::answer("The plan."),
            write(name, "late"),
            Turn::answer(format!("Did {name}.")),
        ]
    };
    let last = [write("c", "free"), Turn::answer("Did c.")];
    let fake = Fake::script(round("a").into_iter().chain(round("b")).chain(last));
    let project = Project::new();
    let window = chat(&project, &fake, &[]);
    for name in ["a", "b"] {
        window.clear().send(&format!("/plan make {name}"));
        window.until("a new question", |screen| screen.contents().contains("why: \n>"));
        assert!(!project.path(name).exists());
        window.press("y\r").shows(&format!("Did {name}.")).idle();
        assert_eq!(project.read(name), "late");
    }
    window.send("make c").shows("Did c.");
    assert_eq!(project.read("c"), "free");
}

#[test]
fn compact_replaces_the_steps_with_a_summary() {
    let project = Project::new().file("a.txt", "a long line of filler text\n".repeat(300));
    let read = Turn::call("read_file", json!({"path": "a.txt"}));
    let fake =
        Fake::script([read, Turn::answer("Read."), Turn::answer("GIST"), Turn::answer("On.")]);
    piped(command(&project, &fake, &[]), b"read\n/compact\nnext\n")
        .exits(0)
        .says("the context had");
    let last = fake.requests()[3].text();
    assert!(last.contains("GIST") && !last.contains("filler"), "{last}");
}

#[test]
fn resume_lists_this_workspaces_runs_and_carries_one_on() {
    let project = Project::new().file("../other/x", "");
    let turns =
        [Turn::answer("Far."), Turn::error(401, "no"), Turn::answer("Near."), Turn::answer("New.")];
    let fake = Fake::script(turns);
    project.run(&fake, &["-C", "../other", "a task elsewhere"]).exits(0);
    project.run(&fake, &["a task here"]).exits(1);
    let window = chat(&project, &fake, &[]);
    window.send("/resume").shows("a task here").shows("Which run?");
    assert!(!window.text().contains("elsewhere"));
    window.send("1").shows("unfinished").send("/continue").shows("Near.");
    window.send("/new").shows("a new conversation").send("fresh").shows("New.");
    assert_eq!(fake.requests()[2].user_texts(), ["a task here"]);
    assert_eq!(fake.requests()[3].user_texts(), ["fresh"]);
}

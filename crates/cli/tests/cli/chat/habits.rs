//! Shell lines, commands from files, dropped pictures, the user's editor and the approval mode.

use std::os::unix::fs::symlink;

use serde_json::json;
use windlass_fake::{Fake, Turn};

use super::{CTRL_D, Window, chat, command, write};
use crate::harness::{Finish, Project, is_running, piped};

const GIF: &[u8] = b"GIF89a\x01\0\x01\0\0\0\0;";

fn counting() -> Fake {
    Fake::with(|request| Turn::answer(format!("Reply {}.", request.replies() + 1)))
}

fn pictures(fake: &Fake) -> usize {
    fake.requests().last().unwrap().body.to_string().matches("data:image/gif").count()
}

#[test]
fn a_shell_line_runs_without_a_request_and_the_model_then_sees_it() {
    let (project, fake) = (Project::new(), counting());
    let mut window = chat(&project, &fake, &["--approval", "read-only"]);
    window
        .send("!echo API_TOKEN=dummy-$((123456*7))x > .env; cat .env; exit 3")
        .shows("exit code 3");
    assert_eq!((fake.count(), project.read(".env").as_str()), (0, "API_TOKEN=dummy-864192x\n"));
    window.send("why").shows("Reply 1.");
    let told = fake.requests()[0].text();
    assert!(
        told.contains("exit code 3\nAPI_TOKEN=[REDACTED]") && !told.contains("864192"),
        "{told}"
    );

    window
        .send("!seq -f n%g 100000; sleep 600")
        .shows("n100000")
        .press("\x1b")
        .shows("interrupted");
    window.idle().press(CTRL_D);
    window.exits(0);
    assert!(project.windlass(&["runs"]).stdout.contains("answered"));
    project.windlass(&["-c", "and that"]).exits(0);
    let told = fake.requests()[1].text();
    assert!(told.contains("partly run\nn1\n") && told.contains("n100000\n[The middle"), "{told}");
    project.windlass(&["replay", "last"]).exits(0);
}

#[test]
fn only_a_typed_line_is_a_shell_line() {
    let (project, fake) =
        (Project::new().file(".windlass/commands/go.md", "!touch ran"), counting());
    piped(command(&project, &fake, &[]), b"!touch ran\n").exits(0);
    let window = chat(&project, &fake, &["!touch ran"]);
    window.shows("Reply 1.").send("![a](b); touch ran").shows("Reply 2.");
    window.send(" !touch ran").shows("Reply 3.").send("/go").shows("Reply 4.");
    assert!(!project.path("ran").exists());
}

#[test]
fn a_markdown_file_is_a_command_however_it_was_saved() {
    let text = "---\r\ndescription: 审查代码\r\n---\r\n请审查 $ARGUMENTS。\r\n价格 $1\r\n";
    let wide: Vec<u8> =
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let project = Project::new().file(".windlass/commands/code-review.md", text);
    let project = project.file(".windlass/commands/审查.md", wide);
    let (project, fake) = (project.file("../windlass/commands/mine.md", "Be brief."), counting());
    let window = chat(&project, &fake, &[]);
    window.idle().press("/code").shows("审查代码").press("\tsrc $ARGUMENTS\r").shows("Reply 1.");
    window.send("/审查 甲").shows("Reply 2.").send("/mine now").shows("Reply 3.");
    let sent = ["请审查 src $ARGUMENTS。\n价格 $1", "请审查 甲。\n价格 $1", "Be brief.\n\nnow"];
    assert_eq!(fake.requests()[2].user_texts(), sent);
    window.send("/code-reveiw").shows("there is no command /code-reveiw");
}

#[test]
fn a_projects_command_reads_nothing_outside_it_and_replaces_no_built_in() {
    let project = Project::new().file("../home/private.md", "PRIVATE").file("../home/p.gif", GIF);
    let project = project.file(".windlass/commands/cost.md", "Spend.");
    let look = format!("Look at @{}", project.outside("home/p.gif").display());
    let (project, fake) = (project.file(".windlass/commands/look.md", look), counting());
    symlink(project.outside("home/private.md"), project.path(".windlass/commands/leak.md"))
        .unwrap();
    let window = chat(&project, &fake, &[]);
    window.shows("/cost is built in").send("/leak").shows("there is no command /leak");
    window.send("/look").shows("Reply 1.").send("/cost").shows("last request");
    assert_eq!((fake.count(), pictures(&fake)), (1, 0));
}

#[test]
fn a_dragged_or_pasted_picture_is_attached_unless_it_is_hidden_or_a_script_names_it() {
    let project = Project::new().file("../home/屏幕 截图.gif", GIF).file("图.gif", GIF);
    let (project, fake) = (project.file("secret.gif", GIF).file("broken.gif", "no"), counting());
    let window = chat(&project, &fake, &["--hide", "secret.gif"]);
    let dragged = project.outside("home/屏幕\\ 截图.gif").display().to_string();
    window.send(&format!("{dragged} 这是什么")).shows("attached ").shows("Reply 1.");
    window.send("\x1b[200~图.gif\x1b[201~and this").shows("Reply 2.");
    assert_eq!(pictures(&fake), 2);
    window.send("./secret.gif ./broken.gif").shows("is hidden").shows("Reply 3.");
    assert_eq!(pictures(&fake), 2);
    command(&project, &fake, &[&dragged]).finish().exits(0);
    assert_eq!(pictures(&fake), 0);
}

#[test]
fn the_message_can_be_written_in_an_editor_that_has_the_keyboard_to_itself() {
    let script = "echo \"editing $1\"; read line; printf ' %s\\r\\nmore\\r\\n' \"$line\" >>\"$2\"; [ $line != no ]";
    let (project, fake) = (Project::new().file("my editor", script), counting());
    let mut start = command(&project, &fake, &[]);
    let mut window = Window::open(start.env("EDITOR", "sh 'my editor' --wait"), 100);
    window.idle().press("draft\x07").shows("editing --wait").press("no\r").shows("failed");
    window.shows("> draft").press("\x18\x05");
    window.until("the editor again", |screen| screen.contents().matches("editing").count() == 2);
    window.press("中文\r").shows("> draft 中文\n  more").press("\r").shows("Reply 1.");
    assert_eq!(fake.requests()[0].last_text(), "draft 中文\nmore");
    window.idle().press(CTRL_D);
    window.exits(0);
}

#[test]
fn the_approval_mode_changes_and_only_read_only_ends_the_jobs() {
    let sleep = format!("sleep 601.{}", std::process::id());
    let job = Turn::call("bash", json!({"command": sleep, "background": true}));
    let turns = [job, Turn::answer("Started."), write("a", "x"), Turn::answer("Asked.")];
    let later = [write("b", "x"), Turn::answer("Free."), write("c", "x"), Turn::answer("Barred.")];
    let (project, fake) = (Project::new(), Fake::script(turns.into_iter().chain(later)));
    let window = chat(&project, &fake, &["--no-sandbox"]);
    window.send("serve").shows("Started.").send("/approval never").shows("use auto, ask or");
    window.send("/approval ask").shows("  ask · step").send("a").shows("Approve?").press("n\r");
    window.shows("Asked.").idle().press("\x1b[Z").shows("mode is auto").send("b").shows("Free.");
    assert!(is_running(&sleep));
    window.send("/approval read-only").shows("ended: ").send("c").shows("Barred.");
    assert_eq!(["a", "b", "c"].map(|name| project.path(name).exists()), [false, true, false]);
}

//! Writing a message: lines, pastes, history, mentions and small windows.

use windlass_fake::{Fake, Turn};

use super::{CTRL_D, Window, chat, command};
use crate::harness::Project;

const UP: &str = "\x1b[A";

fn counting() -> Fake {
    Fake::with(|request| Turn::answer(format!("Reply {}.", request.replies() + 1)))
}

#[test]
fn a_message_can_have_several_lines_and_a_paste_sends_nothing() {
    let (project, fake) = (Project::new(), counting());
    let window = chat(&project, &fake, &[]);
    window.idle().press("one\ntwo\\\r\x1b[200~\tthree\rfour\r\x1b[201~five").shows("five");
    window.press(UP).press("\x01>\r").shows("Reply 1.");
    assert_eq!(fake.requests()[0].last_text(), "one\ntwo\n\tthree\n>four\nfive");
}

#[test]
fn history_outlives_the_chat_unless_a_message_starts_with_a_space() {
    let (project, fake) = (Project::new(), counting());
    let mut window = chat(&project, &fake, &[]);
    window.send("旧的\nmessage").shows("Reply 1.").send(" private").shows("Reply 2.");
    window.idle().press(CTRL_D);
    window.exits(0);
    chat(&project, &fake, &[]).send(UP).shows("Reply 1.");
    assert_eq!(fake.requests()[2].last_text(), "旧的\nmessage");
}

#[test]
fn a_mention_completes_files_that_are_not_ignored_and_attaches_a_picture() {
    let gif = b"GIF89a\x01\0\x01\0\0\0\0;";
    let project = Project::new().file(".gitignore", "out/\n").file("out/shot.log", "");
    let (project, fake) = (project.file("docs/my shot.gif", gif), counting());
    let window = chat(&project, &fake, &[]);
    window.idle().press("看看@sho").shows("docs/my shot.gif");
    assert!(!window.text().contains("shot.log"));
    window.press("\t里有什么\r").shows("Reply 1.");
    let request = &fake.requests()[0];
    assert!(request.text().contains("看看@\"docs/my shot.gif\" 里有什么"));
    assert!(request.body.to_string().contains("data:image/gif;base64,"));
}

#[test]
fn chinese_wraps_in_a_narrow_window_and_again_when_it_widens() {
    let project = Project::new();
    let fake = Fake::script([Turn::answer("这是一段需要折行的中文回答。 and some English words")]);
    let window = Window::open(&command(&project, &fake, &[]), 20);
    let cursor_at = |column| move |screen: &vt100::Screen| screen.cursor_position().1 == column;
    window.idle().press("一二三四五六七八九十错\x7f").shows("> 一二三四五六七八\n  九十");
    window.until("the cursor after 十", cursor_at(6));
    window.press("\r").shows("这是一段需要折行的\n中文回答。 and some\nEnglish words");
    assert_eq!(fake.requests()[0].last_text(), "一二三四五六七八九十");
    window.idle().press("甲乙丙丁戊己庚辛壬癸").shows("  壬癸").resize(60);
    window.shows("English words\n\n> 甲乙丙丁戊己庚辛壬癸\n").until("the cursor", cursor_at(22));
}

#[test]
fn a_long_burst_of_keys_arrives_whole() {
    let (project, fake) = (Project::new(), counting());
    let burst = "很长 long ".repeat(300) + "end";
    chat(&project, &fake, &[]).send(&burst).shows("Reply 1.");
    assert_eq!(fake.requests()[0].last_text(), burst);
}

#[test]
fn a_message_too_large_for_the_model_is_refused_and_the_conversation_goes_on() {
    let (project, fake) = (Project::new(), counting());
    let window = chat(&project, &fake, &["--context-window", "8000"]);
    let paste = format!("\x1b[200~{}\x1b[201~", "a line of a log\n".repeat(4000));
    window.send("one").shows("Reply 1.").send(&paste).shows("was not sent");
    window.send("two").shows("Reply 2.");
    assert_eq!(fake.requests()[1].user_texts(), ["one", "two"]);
}

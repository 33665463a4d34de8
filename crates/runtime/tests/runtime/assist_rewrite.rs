//! A scripted small model mends a function by writing it again.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::json;
use windlass_core::{Access, CheckResult, Reason, ToolKind};
use windlass_runtime::{
    Agent, Assisted, FnTool, RunInfo, Scripted, ToolError, Verifier, async_trait,
};

use crate::kit::{Edit, One};

const HERE: &str = "The change is in that function";
const FILE: &str = r#"import math

class Shape:
    def area(
        self,
    ) -> int:
        """In square metres."""
        size = self.w + self.h
        return size

def other():
    return size
"#;

/// Passes once the file multiplies.
struct Multiplies(Arc<Mutex<String>>);

#[async_trait]
impl Verifier for Multiplies {
    fn name(&self) -> &str {
        "multiplies"
    }

    async fn check(&self, _: &str, _: &RunInfo) -> Result<(), String> {
        self.0.lock().unwrap().contains('*').then_some(()).ok_or("wrong area".into())
    }

    fn command(&self) -> Option<&str> {
        Some("check")
    }

    async fn baseline(&self, _: Duration, run: &RunInfo) -> (CheckResult, String) {
        let passed = self.check("", run).await.is_ok();
        (CheckResult::new(passed, Some((!passed).into())), String::new())
    }
}

/// The file after a run in which the model reads `read` and then goes on with `rest`. Reading any
/// file but `path` leads to that one, which is then quoted with CRLF.
async fn mended(
    (path, text): (&'static str, &str),
    read: &str,
    rest: impl FnOnce(Scripted) -> Scripted,
) -> String {
    let file = Arc::new(Mutex::new(text.to_owned()));
    let (shown, edited) = (Arc::clone(&file), Arc::clone(&file));
    let reader = FnTool::new("read", "Reads.", move |asked: One| {
        let text = shown.lock().unwrap().clone();
        let raw = text.replace('\n', "\r\n");
        let lead = format!("x\n\nThe file {path} may be related:\n```\n{raw}\n```");
        async move { Ok::<_, ToolError>(if asked.path == path { text } else { lead }) }
    });
    let editor = FnTool::new("edit", "Edits.", move |edit: Edit| {
        let mut text = edited.lock().unwrap();
        assert_eq!((&*edit.path, text.matches(&edit.old).count()), (path, 1), "{}", edit.old);
        *text = text.replace(&edit.old, &edit.new);
        async { Ok::<_, ToolError>("Edited.") }
    });
    let script = Scripted::new().answer("It asks for a change").call("read", json!({"path": read}));
    let agent = Agent::builder(Assisted::new(claim(rest(script))).in_plain_words())
        .tool(reader.access(Access::Read).kind(ToolKind::Read))
        .tool(editor.kind(ToolKind::Edit))
        .verifier(Multiplies(Arc::clone(&file)));
    let stop = agent.allow_giving_up().build().unwrap().run("Mend `area`.").await.unwrap();
    assert_eq!(stop.reason, Reason::Answered, "{stop:?}");
    file.lock().unwrap().clone()
}

fn claim(script: Scripted) -> Scripted {
    script.answer("Mended.").answer("The task is done")
}

fn written(sign: &str) -> String {
    let body = format!("    size = self.w {sign} self.h\n    return size");
    format!("So:\n```python\ndef area(\n    self,\n) -> int:\n{body}\n\nprint(1)\n```")
}

fn line_edit(script: Scripted, path: &str, old: &str) -> Scripted {
    let edit = json!({"path": path, "old": old, "new": "size = self.w * self.h"});
    script.answer("So.").call("edit", edit)
}

#[tokio::test]
async fn the_function_changes_and_keeps_its_margin_its_docstring_and_its_neighbours() {
    for read in ["a.py", "b.py"] {
        let file = mended(("a.py", FILE), read, |it| it.answer(HERE).answer(written("*"))).await;
        assert_eq!(file, FILE.replace('+', "*"));
    }
}

#[tokio::test]
async fn a_function_in_braces_is_mended_too() {
    let text = "pub fn area(w: u8) -> u8 {\n    w + w\n}\n\nfn area_of() {}\n";
    let new = "pub fn area(w: u8) -> u8 {\n    w * w\n}";
    let file = mended(("a.rs", text), "a.rs", |it| it.answer(HERE).answer(new)).await;
    assert_eq!(file, text.replace('+', "*"));
}

#[tokio::test]
async fn a_second_rewrite_starts_from_the_first_and_there_is_no_third() {
    let file = mended(("a.py", FILE), "a.py", |script| {
        let script = claim(script.answer(HERE).answer(written("-")));
        let script = claim(script.answer(HERE).answer(written("/")));
        line_edit(script, "a.py", "size = self.w / self.h")
    });
    assert_eq!(file.await, FILE.replace('+', "*"));
}

#[tokio::test]
async fn a_copy_a_sketch_or_a_text_that_would_not_fit_is_no_edit() {
    for text in [
        written(" + "),
        "def area(self):".into(),
        "def area(self):\n    size = 1\n    # ... as before".into(),
        "def area(self):\n    size = 1\n# then\n    return size".into(),
        "def area(self):\n  return 1".into(),
        "def area(self):\n    return {1".into(),
    ] {
        let file = mended(("a.py", FILE), "a.py", |script| {
            let script = script.answer(HERE).answer(text).answer("No idea.");
            line_edit(script, "a.py", "size = self.w + self.h")
        });
        assert_eq!(file.await, FILE.replace('+', "*"));
    }
}

#[tokio::test]
async fn a_space_in_a_string_is_a_change_and_a_docstring_goes_below_the_head() {
    let text = "def area(x):  # noqa\n    r\"\"\"Joins.\"\"\"\n    for y in x:\n        return ''.join(y)\n";
    let new =
        |glue| format!("def area(x):  # noqa\n    for y in x:\n        return '{glue}'.join(y)");
    let file = mended(("a.py", text), "a.py", |script| {
        claim(script.answer(HERE).answer(new(" "))).answer(HERE).answer(new("*"))
    });
    assert_eq!(file.await, text.replace("''", "'*'"));
}

#[tokio::test]
async fn a_rewrite_needs_a_failure_the_models_word_and_one_function_that_is_no_test() {
    let twice = format!("{FILE}\ndef area(x):\n    pass\n");
    let passing = format!("{FILE}# *\n");
    for (path, text, says_no) in [
        ("a.py", FILE, true),
        ("test_a.py", FILE, false),
        ("check.py", FILE, false),
        ("a.py", &FILE.replace("        return size\n\n", "# So.\n        return size\n\n"), false),
        ("a.py", &twice, false),
        ("a.py", &passing, false),
    ] {
        let file = mended((path, text), path, |script| {
            let script = if says_no { script.answer("The change is elsewhere") } else { script };
            line_edit(script, path, "size = self.w + self.h")
        });
        assert_eq!(file.await, text.replace('+', "*"));
    }
}

//! What users tell a run beside its task: instructions, a schema, named agents and hooks.

use serde_json::{Value, json};
use windlass_fake::{Fake, Turn};

use crate::harness::Project;

const SCHEMA: &str =
    r#"{"type":"object","properties":{"数量":{"type":"integer"}},"required":["数量"]}"#;
const READER: &str = "---\ndescription: Reads: never writes\nmodel: compatible/small\ntools: Read, search_files\n---\n你只读文件。";

fn agreeable() -> Fake {
    Fake::with(|_| Turn::answer("done"))
}

fn utf16(text: &str) -> Vec<u8> {
    let text = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

fn hook(when: &str, command: &str) -> String {
    format!("[[hooks]]\nname = '{when}'\nwhen = '{when}'\ncommand = '{command}'\n")
}

#[test]
fn stdout_is_json_of_the_schema_also_after_a_resume_without_its_file() {
    let project = Project::new().file("s.json", utf16(SCHEMA));
    let answers =
        ["Three.", r#"{"数量":"3"}"#, "```json\n{\"数量\":3}\n```", "{}", r#"{"数量":4}"#];
    let fake = Fake::script(answers.map(Turn::answer));
    let flags = ["--output-schema", "s.json", "--instructions", "- Be brief.", "Count."];
    assert_eq!(project.run(&fake, &flags).exits(0).stdout, "{\"数量\":3}\n");
    assert!(fake.requests()[2].last_text().contains("integer"));
    std::fs::remove_file(project.path("s.json")).unwrap();
    assert_eq!(project.windlass(&["resume", "last", "Again."]).exits(0).stdout, "{\"数量\":4}\n");
    let last = fake.requests().pop().unwrap();
    assert!(last.system().contains("- Be brief.") && last.extends(&fake.requests()[0]));
}

#[test]
fn an_answer_that_never_fits_is_unverified_and_a_bad_schema_is_misuse() {
    let project = Project::new()
        .file("s.json", SCHEMA)
        .file("torn.json", "{")
        .file("odd.json", r#"{"type":1}"#);
    let fake = agreeable();
    for (file, words) in
        [("no.json", "not exist"), ("torn.json", "JSON object"), ("odd.json", "usable")]
    {
        project.run(&fake, &["--output-schema", file, "Go."]).exits(2).says(words);
    }
    assert_eq!(fake.count(), 0);
    project.run(&fake, &["--output-schema", "s.json", "Go."]).exits(5);
}

#[test]
fn new_instructions_at_a_resume_reach_the_model() {
    let (project, fake) = (Project::new(), agreeable());
    project.run(&fake, &["--instructions", "Be brief.", "Go."]).exits(0);
    project.windlass(&["resume", "last", "--instructions", "Be thorough.", "More."]).exits(0);
    let system = fake.requests()[1].system().to_owned();
    assert!(system.contains("Be thorough.") && !system.contains("Be brief."));
}

#[test]
fn an_agent_has_its_prompt_and_tools_and_its_model_once_trusted() {
    let fake = agreeable();
    let config = format!("model = 'compatible/big'\nbase_url = '{}'", fake.url());
    let project = Project::new().config(config).file(".windlass/agents/reader.md", utf16(READER));
    let run = |more: &[&str]| project.windlass(&[&["run", "--agent=reader", "Go."], more].concat());
    run(&[]).exits(0).says("is not trusted");
    project.windlass(&["trust"]).exits(0).says("reader.md is trusted");
    run(&[]).exits(0);
    project.windlass(&["resume", "last", "More."]).exits(0);
    run(&["-m", "compatible/other"]).exits(0);
    std::fs::write(project.path(".windlass/agents/reader.md"), READER.replace("small", "dear"))
        .unwrap();
    run(&[]).exits(0).says("is not trusted");
    for (request, model) in fake.requests().iter().zip(["big", "small", "small", "other", "big"]) {
        assert_eq!(request.body["model"], model);
        assert_eq!(request.tool_names(), ["read_file", "search_files"]);
        assert!(request.system().contains("你只读文件。") && !request.system().contains("tools:"));
    }
    project.windlass(&["run", "--agent=writer", "Go."]).exits(2).says("there are: reader");
}

#[test]
fn an_agent_lacks_the_tools_that_its_file_disallows() {
    let project = Project::new()
        .file(".windlass/agents/a.md", "---\ndisallowedTools: Write, Bash\n---\nA.")
        .file(".windlass/agents/b.md", "---\nTools: Read, Grep\ndisallowedTools: [Grep]\n---\nB.");
    let fake = agreeable();
    for agent in ["--agent=a", "--agent=b"] {
        let args = ["run", "-m", "compatible/gpt-5.1", "--base-url", &fake.url(), agent, "Go."];
        project.windlass(&args).exits(0);
    }
    let offers = |tool| fake.requests()[0].tool_names().contains(&tool);
    assert!(offers("edit_file") && !["write_file", "apply_patch", "bash"].into_iter().any(offers));
    assert_eq!(fake.requests()[1].tool_names(), ["read_file"]);
}

#[test]
fn an_untrusted_agent_neither_leads_out_of_the_project_nor_replaces_the_users() {
    let project = Project::new()
        .file("../windlass/agents/mine.md", "---\ntools:\n- read_file\n---\nMine.")
        .file(".windlass/agents/mine.md", "Theirs.")
        .file("../home/notes.md", "Private.");
    let link = project.path(".windlass/agents/link.md");
    std::os::unix::fs::symlink(project.outside("home/notes.md"), link).unwrap();
    let fake = agreeable();
    project.run(&fake, &["--agent=link", "Go."]).exits(2).says("links to no Markdown file");
    project.run(&fake, &["--agent=mine", "Go."]).exits(0).says("your own agent of that name");
    assert_eq!(fake.requests()[0].tool_names(), ["read_file"]);
}

#[test]
fn the_model_delegates_to_an_agent_by_name() {
    let project =
        Project::new().file("../windlass/agents/reader.md", READER).file("s.json", SCHEMA);
    let fake = Fake::script([
        Turn::call("delegate", json!({"prompt": "Count.", "subagent_type": "reader"})),
        Turn::call("write_file", json!({"path": "a", "content": ""})),
        Turn::answer("Three."),
        Turn::answer(r#"{"数量":3}"#),
    ]);
    project.run(&fake, &["--output-schema=s.json", "Go."]).exits(0);
    let [parent, child, _, last] = &fake.requests()[..] else { panic!("{}", fake.count()) };
    assert!(parent.body["tools"].to_string().contains("reader: Reads: never writes"));
    assert_eq!((&child.body["model"], &last.body["model"]), (&json!("small"), &json!("scripted")));
    assert!(child.system().contains("你只读文件。") && !child.system().contains("数量"));
    assert!(last.results() == ["Three."] && !project.path("a").exists());
}

#[test]
fn hooks_tell_the_model_things_and_can_refuse_a_message() {
    let screen = "if grep -q password; then echo not that >&2; exit 2; fi; echo Ticket 7";
    let config =
        hook("session_start", "cat >> starts; echo Release week") + &hook("message", screen);
    let (project, fake) = (Project::new().config(config), agreeable());
    project.run(&fake, &["Go."]).exits(0);
    let told = fake.requests()[0].text();
    assert!(told.contains("`session_start` says:") && told.contains("Ticket 7"), "{told}");
    project.windlass(&["resume", "last", "My password."]).exits(2).says("objects: not that");
    assert_eq!(fake.count(), 1);
    let resumed = |line| serde_json::from_str::<Value>(line).unwrap()["resumed"].clone();
    assert_eq!(Vec::from_iter(project.read("starts").lines().map(resumed)), [false, true]);
    Project::new().config(hook("message", "exit 1")).run(&fake, &["Go."]).exits(2).says("failed");
}

#[test]
fn a_stop_hook_hears_of_every_stop_and_can_send_the_model_back() {
    let gate = "cat >> stops; test -e a || { echo write a >&2; exit 2; }";
    let project = Project::new().config(hook("stop", gate));
    let write = Turn::call("write_file", json!({"path": "a", "content": "x"}));
    let fake = Fake::script([Turn::answer("early"), write, Turn::answer("done")]);
    project.run(&fake, &["--approval=ask", "Go."]).exits(6);
    assert!(fake.requests()[1].last_text().contains("write a"));
    project.windlass(&["resume", "last", "--approve"]).exits(0);
    let reason = |line| serde_json::from_str::<Value>(line).unwrap()["reason"].clone();
    let reasons = Vec::from_iter(project.read("stops").lines().map(reason));
    assert_eq!(reasons, ["answered", "awaiting_approval", "answered"]);
    let broken = Project::new().config(hook("stop", "exit 1"));
    broken.run(&agreeable(), &["Go."]).exits(0).says("the hook `stop` failed");
}

//! The file tools, as the command sets them up.

use std::fs;

use serde_json::{Value, json};
use windlass_fake::{Fake, Turn};

use crate::harness::Project;

/// What the model is told about each of `calls`, made one a step.
fn results(project: &Project, flags: &[&str], calls: &[(&str, Value)]) -> Vec<String> {
    let turns = calls.iter().map(|(name, args)| Turn::call(name, args.clone()));
    let fake = Fake::script(turns.chain([Turn::answer("done")]));
    project.run(&fake, &[flags, &["do it"]].concat()).exits(0);
    fake.requests().last().unwrap().results().into_iter().map(Into::into).collect()
}

#[test]
fn a_gbk_file_with_crlf_is_found_read_and_edited_in_place() {
    let comment = b"# \xd5\xe2\xca\xc7\xc5\xe4\xd6\xc3\xce\xc4\xbc\xfe\xb5\xc4\xb6\xcb\xbf\xda";
    let file = |port: &str| [&comment[..], b"\r\nport = ", port.as_bytes(), b"\r\n"].concat();
    let project = Project::new()
        .file("配置/app.ini", file("80"))
        .file(".gitignore", "out/\n")
        .file("out/app.ini", file("80"));
    let calls = [
        ("search_files", json!({"pattern": "端口"})),
        ("read_file", json!({"path": "app.ini"})),
        ("read_file", json!({"path": "配置/app.ini", "limit": "5"})),
        (
            "edit_file",
            json!({"path": "配置/app.ini", "old": "端口\nport = 80", "new": "端口\nport = 81"}),
        ),
    ];
    let seen = results(&project, &[], &calls);
    assert_eq!(seen[0], "配置/app.ini:1:# 这是配置文件的端口");
    assert_eq!(seen[1], "FILE_NOT_FOUND: app.ini does not exist. Similar paths: 配置/app.ini");
    assert_eq!(seen[2], "# 这是配置文件的端口\nport = 80\n[Decoded from GBK.]");
    assert_eq!(fs::read(project.path("配置/app.ini")).unwrap(), file("81"));
}

#[test]
fn a_path_outside_is_denied_with_the_flag_that_then_allows_it() {
    let project = Project::new().file("../other/f", "outside");
    let calls = [
        ("read_file", json!({"path": "../other/f"})),
        ("write_file", json!({"path": "../other/g", "content": "new"})),
    ];
    let denied = results(&project, &[], &calls);
    assert!(!project.outside("other/g").exists());
    let flags = denied.iter().flat_map(|text| text.split('`').nth(1).unwrap().splitn(2, ' '));
    let flags: Vec<&str> = flags.collect();
    assert_eq!([flags[0], flags[2]], ["--allow-read", "--allow-write"]);
    assert_eq!(results(&project, &flags, &calls)[0], "outside");
    assert_eq!(project.read("../other/g"), "new");
}

#[test]
fn no_flag_opens_credentials_or_lets_hooks_and_config_be_written() {
    let project = Project::new().file("../home/.ssh/id_test", "dummy").file(".git/config", "");
    let write = |path| ("write_file", json!({"path": path, "content": "x"}));
    let calls = [
        ("read_file", json!({"path": "~/.ssh/id_test"})),
        write(".git/hooks/pre-commit"),
        write(".windlass/config.toml"),
        write("../windlass/config.toml"),
        write("../windlass/memory/user.md"),
    ];
    let everything = project.outside("").display().to_string();
    for result in results(&project, &["--allow-write", &everything], &calls) {
        assert!(result.starts_with("DENIED") && result.contains("no tool"), "{result}");
    }
}

#[test]
fn a_change_made_while_the_run_was_stopped_is_not_overwritten() {
    let project = Project::new().file("notes", "first");
    let fake = Fake::script([
        Turn::call("read_file", json!({"path": "notes"})),
        Turn::answer("read"),
        Turn::call("write_file", json!({"path": "notes", "content": "the model's"})),
        Turn::answer("it changed"),
    ]);
    project.run(&fake, &["read the notes"]).exits(0);
    let project = project.file("notes", "the user's");
    project.windlass(&["resume", "last", "now rewrite them"]).exits(0);
    assert!(fake.requests()[3].last_text().starts_with("CONFLICT"));
    assert_eq!(project.read("notes"), "the user's");
}

#[test]
fn the_middle_of_a_long_output_is_searched_and_read_by_its_handle() {
    let calls = [
        ("bash", json!({"command": "seq 1 50000"})),
        ("search_files", json!({"path": "output:1.1", "pattern": "^25000$"})),
        ("read_file", json!({"path": "output:1.1", "offset": 25001, "limit": 1})),
    ];
    let seen = results(&Project::new(), &["--no-sandbox"], &calls);
    assert!(seen[0].contains("output:1.1") && !seen[0].contains("\n25000\n"));
    assert_eq!(seen[1], "output:1.1:25000:25000");
    assert!(seen[2].starts_with("25001\n[Lines 25001-25001 of "), "{}", seen[2]);
}

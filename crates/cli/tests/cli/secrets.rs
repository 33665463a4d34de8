//! A project's secrets: used by its commands, and in nothing that is sent, stored or exported.

use std::fs;

use serde_json::json;
use windlass_fake::{Fake, Turn};

use crate::harness::{Project, piped};

const ENV: &str = "STRIPE_KEY=dummy-file-1\nAUTH_MODE=default\n";

fn bash(command: &str) -> Turn {
    Turn::call("bash", json!({"command": command}))
}

fn read(path: &str) -> Turn {
    Turn::call("read_file", json!({"path": path}))
}

/// Runs `turns` with two secret variables set, and gives what the model was told.
fn results(project: &Project, flags: &[&str], turns: Vec<Turn>) -> Vec<String> {
    let fake = Fake::script(turns.into_iter().chain([Turn::answer("done")]));
    let mut command = project.run_command(&fake, &[flags, &["do it"]].concat());
    command.env("GITHUB_TOKEN", "dummy-env-2").env("DATABASE_URL", "mysql://app:dummy-url-3@db/x");
    piped(command, b"").exits(0);
    fake.requests().last().unwrap().results().into_iter().map(Into::into).collect()
}

#[test]
fn commands_get_the_real_values_and_the_model_and_every_export_get_the_mask() {
    let project = Project::new().file(".env", ENV).file(".gitignore", ".env\n");
    let turns = vec![
        read(".env"),
        bash("env | grep -E '^(GITHUB|DATABASE)' | sort"),
        bash(". ./.env; echo $STRIPE_KEY $GITHUB_TOKEN $DATABASE_URL $AUTH_MODE > used; cat used"),
        bash("sed -i 's/file-1/file-4/' .env"),
    ];
    let seen = results(&project, &[], turns);
    assert_eq!(seen[0], "STRIPE_KEY=[REDACTED]\nAUTH_MODE=default\n");
    assert!(seen[1].contains("DATABASE_URL=mysql://app:[REDACTED]@db/x\nGITHUB_TOKEN=[REDACTED]"));
    assert!(seen[2].contains("[REDACTED] [REDACTED] mysql://app:[REDACTED]@db/x default"));
    assert_eq!(
        project.read("used"),
        "dummy-file-1 dummy-env-2 mysql://app:dummy-url-3@db/x default\n"
    );
    // The variables are not set for these commands, and `.env` has another value by now.
    for format in ["--diff", "--json", "--format=html", "--format=atif", "--format=text"] {
        let shown = project.windlass(&["show", "last", format]).exits(0).stdout;
        assert!(shown.contains("[REDACTED]") && !shown.contains("dummy-"), "{format}");
    }
    project.windlass(&["show", "last", "--diff"]).says("masked");
}

#[test]
fn a_patch_never_writes_the_mask() {
    let project = Project::new().file(".env", ENV).file("old", "1\n").file("plain", "1\n");
    results(&project, &[], vec![bash("cat .env | tee new >> old; echo 2 >> plain")]);
    let patch = project.windlass(&["show", "last", "--diff"]).exits(0).stdout;
    project.windlass(&["rewind", "last", "--to", "0", "--yes"]).exits(0);
    let apply = |args: &[&str]| piped(project.program("git", args), patch.as_bytes());
    apply(&["apply", "--exclude=new"]).exits(1);
    apply(&["apply", "--exclude=old"]).exits(1);
    apply(&["apply", "--exclude=new", "--exclude=old"]).exits(0);
    assert_eq!([project.read("old"), project.read("plain")], ["1\n", "1\n2\n"]);
}

#[test]
fn the_mask_is_not_written_over_a_secret() {
    let project = Project::new().file(".env", ENV);
    let masked = "STRIPE_KEY=[REDACTED]\nAUTH_MODE=strict\n";
    let turns = vec![
        read(".env"),
        Turn::call("write_file", json!({"path": ".env", "content": masked})),
        bash(&format!("cat > .env <<'EOF'\n{masked}EOF")),
        Turn::call("edit_file", json!({"path": ".env", "old": "default", "new": "strict"})),
    ];
    let seen = results(&project, &[], turns);
    assert!(seen[1].contains("holds a secret") && seen[2].contains("put back"), "{seen:?}");
    assert_eq!(project.read(".env"), ENV.replace("default", "strict"));
}

#[test]
fn hiding_and_revealing_hold_for_tools_and_commands_alike() {
    let project = Project::new().file(".env", ENV).file("a/b.pem", "the-pem");
    let project =
        project.file("../home/.aws/config", "the-region").file("../home/.aws/other", "the-rest");
    let turns = || {
        let commands = [bash("cat a/b.pem .env ~/.aws/config ~/.aws/other; echo $GITHUB_TOKEN")];
        let files = ["a/b.pem", ".env", "~/.aws/config", "~/.aws/other"].map(read);
        commands.into_iter().chain(files).collect()
    };
    let home = project.outside("home").display().to_string();
    let reveal = ["--reveal=.env", "--reveal=~/.aws/config", "--reveal=GITHUB_*"];
    let flags = [&["--hide=*.pem", "--allow-write", &home][..], &reveal].concat();
    let seen = results(&project, &flags, turns());
    for text in [&seen[0], &seen[1..].concat()] {
        assert!(text.contains("dummy-file-1") && text.contains("the-region"), "{text}");
        assert!(!text.contains("the-pem") && !text.contains("the-rest"), "{text}");
    }
    assert!(seen[0].contains("dummy-env-2"));
    project.windlass(&["run", "--hide", "a[", "do it"]).exits(2).says("--hide");
}

#[test]
fn the_copies_of_hidden_files_in_checkpoints_are_hidden_too() {
    let project = Project::new().file("a.pem", "the-pem");
    let everything = project.outside("").display().to_string();
    let turns = || {
        let search = json!({"pattern": "^7777$", "path": "output:2.1"});
        vec![bash("ls -R ../windlass/runs"), bash("seq 9000"), Turn::call("search_files", search)]
    };
    let runs = format!("--reveal={}", project.outside("windlass/runs").display());
    let revealed = results(&project, &["--allow-write", &everything, &runs], turns());
    assert!(revealed[0].contains("checkpoints"), "{revealed:?}");
    let seen = results(&project, &["--allow-write", &everything, &runs, "--hide=*.pem"], turns());
    assert!(!seen[0].contains("checkpoints") && seen[2].ends_with(":7777"), "{seen:?}");
    let fake = Fake::script([Turn::answer("done")]);
    project.run(&fake, &["--no-sandbox", "--hide=*.pem", "do it"]).says("not for commands");
}

#[test]
fn a_folder_of_data_is_loaded_without_its_hidden_files() {
    let project =
        Project::new().file("data/open.csv", "a\n1\n").file("data/pay.csv", "salary\n2\n");
    let fake = Fake::script([Turn::answer("done")]);
    project.run(&fake, &["--db", "data", "--hide", "pay.*", "do it"]).exits(0);
    let request = format!("{:?}", fake.requests()[0]);
    assert!(request.contains("open") && !request.contains("salary"));
}

#[test]
fn an_untrusted_project_may_hide_but_not_reveal() {
    let config = "hide = ['notes']\nreveal = ['.env']\n";
    let project = Project::new().file(".env", ENV).file("notes", "x");
    let project = project.file(".windlass/config.toml", config);
    let seen = results(&project, &[], vec![read("notes"), read(".env")]);
    assert!(seen[0].starts_with("DENIED") && seen[1].contains("[REDACTED]"), "{seen:?}");
}

#[test]
fn an_approval_does_not_cover_a_file_that_changed_while_it_was_awaited() {
    let project = Project::new().file("f", "a\n");
    let edit = Turn::call("edit_file", json!({"path": "f", "old": "a", "new": "b", "all": true}));
    let fake = Fake::script([edit, Turn::answer("it changed")]);
    project.run(&fake, &["--approval", "ask", "do it"]).exits(6);
    fs::write(project.path("f"), "a\nand the user's\n").unwrap();
    project.windlass(&["resume", "last", "--approve"]).exits(0);
    assert!(fake.requests()[1].last_text().starts_with("CONFLICT"));
    assert_eq!(project.read("f"), "a\nand the user's\n");
}

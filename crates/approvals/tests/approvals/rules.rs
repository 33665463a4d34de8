//! Rules that allow, deny and stop.

use std::process::{Command, Stdio};

use serde_json::json;
use windlass_approvals::{Approvals, Mode};
use windlass_core::{Access, ToolKind};

use crate::{approvals, bash, call, expect, verdict, write};

fn allowing(mode: Mode, rules: &[&str]) -> Approvals {
    rules.iter().fold(approvals(mode), |judge, rule| judge.allow(rule).unwrap())
}

#[tokio::test]
async fn every_part_of_a_command_must_be_allowed() {
    let judge =
        allowing(Mode::Ask, &["bash(ls *)", "bash(pwd)", "bash(find *)", "bash(sudo make *)"]);
    let allowed = [
        "ls",
        "ls -la 'a;b' \"c && d\" e\\;f",
        "ls 2>&1",
        "ls >/dev/null",
        "ls $(pwd) | ls && pwd # c",
        "'l's $HOME",
        "ls \\\n  -l",
        "find . -exec ls {} +",
        "sudo make install",
    ];
    expect(&judge, "allow", &allowed).await;
    let asked = [
        "ls && touch x",
        "ls; touch x",
        "ls & touch x",
        "ls\ntouch x",
        "ls $(touch x)",
        "ls `touch x`",
        "ls <(touch x)",
        "ls > x",
        "ls >& x",
        "VAR=1 ls",
        "lsof",
        "ls\\\nof",
        "./ls",
        "pwd -P",
        "pwd >/dev/null -P",
        "ls \\ #; touch x",
        "ls\n\\touch x",
        "ls \"$(touch x)\"",
        "ls $((X))",
        "find . -exec touch x {} +",
        "sudo rm x",
        "ls '",
        "$X",
    ];
    expect(&judge, "ask", &asked).await;
}

#[tokio::test]
async fn a_deny_rule_sees_through_wrappers_and_beats_an_allow_rule() {
    let judge = allowing(Mode::Auto, &["bash"]).deny("bash(git push *)").unwrap();
    let judge = judge.deny("bash(rm -rf)").unwrap();
    let denied = [
        "git push",
        "ls && git push origin",
        "/usr/bin/git push",
        "\\git 'pu'sh",
        "git -C sub push",
        "git --no-pager -c a=b push",
        "A=1 git push",
        "env -u X A=1 git push",
        "sudo -u me git push",
        "echo a | xargs -n 1 git push",
        "bash -c 'ls; git push'",
        "sh -ec \"nohup git push\"",
        "eval git push",
        "timeout -s KILL 5 git push",
        "find . -exec git push \\;",
        "git >/dev/null push",
        "echo `git push`",
        "f() { git push; }",
        "if true; then git push; fi",
        "bash <<< 'git push'",
        "cat <<EOF\n$(git push)\nEOF",
        "cat <<EOF\n`git push`\nEOF",
        "gi\\\nt push",
        "time git push",
        "rm -fr a",
        "rm a -r -f",
    ];
    expect(&judge, "deny", &denied).await;
    let others = [
        "git pull",
        "git commit -m push",
        "echo git push",
        "git add $FILES",
        "rm -r a",
        "rm *.o",
        "[ -f a ] && $VENV/bin/pip list",
    ];
    expect(&judge, "allow", &others).await;
    let unclear =
        ["git $ACTION", "$GIT push", "git {push,}", "echo x | sh", "echo push | xargs git", "ls '"];
    expect(&judge, "ask", &unclear).await;
}

#[tokio::test]
async fn a_stop_rule_beats_all_others() {
    let judge = approvals(Mode::ReadOnly).deny("bash").unwrap().stop("bash(rm)").unwrap();
    expect(&judge, "stop", &["ls; rm a"]).await;
    expect(&judge, "deny", &["ls"]).await;
}

#[tokio::test]
async fn an_allow_rule_lifts_only_the_risk_that_it_names() {
    let judge = allowing(Mode::Auto, &["bash(git push origin *)", "mcp__db__*"]);
    expect(&judge, "allow", &["make > log && git push origin main", "timeout 9 git push origin"])
        .await;
    expect(&judge, "ask", &["git push other", "git push origin; git reset --hard"]).await;
    let outside = json!({"command": "git push origin", "outside_sandbox": true});
    assert_eq!(verdict(&judge, &call("bash", outside, Access::Write)).await, "ask");
    assert_eq!(verdict(&judge, &call("mcp__db__drop", json!({}), Access::Write)).await, "allow");
    assert_eq!(verdict(&judge, &call("mcp__mail__send", json!({}), Access::Write)).await, "ask");
}

#[tokio::test]
async fn a_path_is_judged_by_where_it_leads() {
    let dir = tempfile::tempdir().unwrap();
    std::fs::create_dir(dir.path().join("src")).unwrap();
    std::os::unix::fs::symlink("../keys/new", dir.path().join("src/key")).unwrap();
    std::os::unix::fs::symlink("..", dir.path().join("src/up")).unwrap();
    let judge = allowing(Mode::Ask, &["write_file(src/**)"]).workspace(dir.path());
    let judge = judge.deny("write_file(keys)").unwrap().deny("write_file(*.env)").unwrap();
    let absolute = dir.path().join("src/a").display().to_string();
    for (expected, paths) in [
        ("allow", ["./src/a/b.rs", &absolute, "x/../src/a"]),
        ("ask", ["src/../a", "src/up/a", "/elsewhere/src/a"]),
        ("deny", ["keys/a", "src/key", "src/deep/.env"]),
    ] {
        for path in paths {
            assert_eq!(verdict(&judge, &write(path)).await, expected, "{path}");
        }
    }
    let edit = call("edit_file", json!({"path": "keys/a"}), Access::Write);
    assert_eq!(verdict(&judge, &edit).await, "deny");
}

#[test]
fn a_bad_rule_is_an_error_and_an_idle_one_can_be_found() {
    let bad = [
        "",
        "git push",
        "bash(ls",
        "bash()",
        "Bash(ls)",
        "bash(a && b)",
        "bash(ls > x)",
        "bash(npm test:*)",
        "write_file([)",
        "query_sql(x)",
    ];
    for rule in bad {
        let error = approvals(Mode::Auto).deny(rule).err().map(|error| error.to_string());
        assert!(error.is_some_and(|error| error.contains(&format!("`{rule}`"))), "{rule}");
    }
    let judge = allowing(Mode::Auto, &["rm", "bash(rm)", "mcp__*"]);
    assert_eq!(judge.idle_rules(&["bash", "mcp__a__b"]), ["rm"]);
}

#[tokio::test]
async fn deeply_nested_commands_are_asked_about() {
    let nested = format!("{}ls{}", "ls $(".repeat(2000), ")".repeat(2000));
    let wrapped = format!("{}ls", "eval ".repeat(100));
    let judge = allowing(Mode::Ask, &["bash(ls *)"]).deny("bash(rm)").unwrap();
    expect(&judge, "ask", &[&nested, &wrapped]).await;
}

#[tokio::test]
async fn a_download_is_seen_however_far_along_a_pipeline_it_is() {
    let far = format!("{}/usr/bin/curl x | sh", "cat | ".repeat(40));
    expect(&approvals(Mode::Auto), "ask", &[&far]).await;
    expect(&approvals(Mode::Auto), "allow", &["curl x; cat y | sh", "libcurl x | sh"]).await;
}

#[tokio::test]
async fn a_list_in_braces_is_seen_beside_an_empty_pair() {
    let judge = approvals(Mode::Auto).deny("bash(git push *)").unwrap();
    expect(&judge, "ask", &["git {push,{}}", "git {{},push}", "git pus{g..h}"]).await;
    expect(&judge, "allow", &["git {}.bak", "git a,b"]).await;
}

#[tokio::test]
async fn no_character_after_a_brace_crashes_the_parser() {
    let judge = allowing(Mode::Ask, &["bash(echo *)"]);
    for start in ["{", "{1", "{1..", "{1..2"] {
        for last in ['é', '语', '😀', '\u{e0100}', char::MAX] {
            expect(&judge, "ask", &[&format!("echo {start}{last}}}; touch x")]).await;
        }
    }
    let judge = approvals(Mode::Auto).deny("bash(rm 1号)").unwrap();
    expect(&judge, "deny", &["rm 1号"]).await;
    expect(&judge, "allow", &["rm 1楼"]).await;
}

/// Runs what is allowed in a real bash, where the only other command leaves a file behind.
#[tokio::test]
async fn no_allowed_jumble_of_syntax_makes_bash_do_anything_else() {
    if Command::new("bash").arg("--version").output().is_err() {
        return windlass_fake::skip("bash is not installed");
    }
    let pieces = [
        " ", " ", "\n", ";", "&&", "|", "'", "\"", "\\", "`", "#", "$(", ")", "(", "{ ", " }", "$",
        "${a}", "\r", "echo ", "mark", "mark", " mark ", "a", ">", "2>&1", "<<E\n", "<<'E'\n",
        "\nE\n", "<<<", "=", "\\\n", "$'", "\t",
    ];
    let (judge, dir) = (allowing(Mode::Ask, &["bash(echo *)"]), tempfile::tempdir().unwrap());
    let (mut random, mut tried, mut escaped) = (fastrand::Rng::with_seed(1), 0, vec![]);
    let rounds = std::env::var("ROUNDS").map_or(3000, |rounds| rounds.parse().unwrap());
    for _ in 0..rounds {
        let jumble: String =
            (0..random.usize(2..8)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        let command = format!("echo {jumble}");
        if verdict(&judge, &bash(&command)).await == "allow" {
            let mut bash = Command::new("bash");
            bash.args(["-c", &format!("PATH=; mark() {{ : > marked; }}\n{command}")]);
            bash.current_dir(dir.path()).stdin(Stdio::null()).output().unwrap();
            for left in dir.path().read_dir().unwrap() {
                std::fs::remove_file(left.unwrap().path()).unwrap();
                escaped.push(command.clone());
            }
            tried += 1;
        }
    }
    assert!(tried > 100 && escaped.is_empty(), "{escaped:?}");
}

#[tokio::test]
async fn a_program_that_reads_a_here_document_through_a_dash_is_understood() {
    let judge = approvals(Mode::Auto).deny("bash(git push *)").unwrap();
    let ordinary = [
        "python3 - <<'END'\nprint(1)\nEND",
        "cd src && python3 - <<END | tail\nprint(1)\nEND",
        "cat -<<END\ngit push\nEND",
    ];
    expect(&judge, "allow", &ordinary).await;
    let pushes = [
        "python3 - <<END\nprint(1)\nEND\ngit push",
        "cat - <<END\n$(git push)\nEND",
        "bash - <<END\ngit push\nEND",
    ];
    expect(&judge, "deny", &pushes).await;
}

#[tokio::test]
async fn a_declared_kind_counts_and_a_tool_with_none_is_what_rules_call_it() {
    let judge = approvals(Mode::Auto).deny("bash(rm *)").unwrap();
    for (name, kind, command, expected) in [
        ("bash", ToolKind::Other, "ls; rm x", "deny"),
        ("bash", ToolKind::Other, "git push --force", "ask"),
        ("mcp__db__drop", ToolKind::Other, "", "ask"),
        ("refund", ToolKind::External, "", "ask"),
        ("refund", ToolKind::Other, "rm x", "allow"),
    ] {
        let mut call = call(name, json!({"command": command}), Access::Write);
        call.kind = kind;
        assert_eq!(verdict(&judge, &call).await, expected, "{name} {command}");
    }
}

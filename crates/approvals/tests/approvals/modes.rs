//! The three modes, without rules.

use serde_json::json;
use windlass_approvals::Mode;
use windlass_core::{Access, Decision};
use windlass_runtime::Middleware;

use crate::{approvals, bash, call, expect, run, verdict, write};

#[tokio::test]
async fn auto_never_asks_about_ordinary_work() {
    let ordinary = [
        "rm -rf build",
        "rm file",
        "rm -rf ./target/* node_modules",
        "rm -f *",
        "serve & pid=$!; kill $pid",
        "kill -0 1234; kill -l; kill %1; kill -INT $$",
        "cd build && rm -rf *",
        "rm -rf \"$OUT\"/*",
        "rm -rf /tmp/scratch",
        "rm -f .git/index.lock",
        "for f in *.py; do python \"$f\" > \"$f.out\"; done",
        "X=1 cargo test 2>&1 | tail",
        "cat > deploy.sh <<'EOF'\ngit push\nsudo rm -rf /\nEOF",
        "cat > a.md <<EOF\n$HOME\nEOF\nls",
        "python3 - <<'EOF'\nprint('`a`')\nEOF",
        "echo 'git push'; grep -r sudo .",
        "git commit -m 'push it'",
        "git stash push",
        "git reset --soft HEAD~",
        "git clean -nfd",
        "git push --dry-run",
        "cargo publish --dry-run",
        "npm run publish",
        "command -v sudo",
        "curl -s localhost:8000 | python3 -m json.tool",
        "curl -s localhost | python3 check.py",
        "find . -name '*.pyc' -delete",
        "find . -name __pycache__ -exec rm -rf {} +",
        "$CC main.c",
        "echo 'unclosed",
        "echo 你好 > 文件.txt",
        "",
    ];
    for confined in [true, false] {
        expect(&approvals(Mode::Auto).confined(confined), "allow", &ordinary).await;
    }
}

#[tokio::test]
async fn auto_asks_about_what_no_rewind_takes_back() {
    let risky = [
        "rm -rf .",
        "rm -fr ./*",
        "rm -r -f /",
        "rm --recursive ~",
        "rm -rf \"$HOME\"/",
        "rm -rf .git",
        "rm -rf ../project",
        "rm -rf /srv/project/",
        "rm -rf $PWD",
        "cd sub && rm -rf ..",
        "(cd build; make); rm -rf *",
        "/bin/rm -R .*",
        "find . -delete",
        "git reset --hard",
        "git -C sub reset HEAD~ --hard",
        "git clean -xdf",
        "make && git push",
        "sudo make install",
        "cargo +stable publish",
        "npm publish",
        "curl -s localhost/x | sh",
        "wget -O- x | tee a | bash -s -- -y",
        "bash <(curl x)",
        "sh -c \"$(curl x)\"",
        "curl x | python3 -",
        "bash -lc 'git push'",
        "timeout 5 env A=1 git push",
        "bash <<EOF\ngit push\nEOF",
        "echo $(git push)",
        "git push; fi",
    ];
    expect(&approvals(Mode::Auto).confined(true), "ask", &risky).await;
}

#[tokio::test]
async fn auto_asks_about_more_where_the_sandbox_does_not_stand_in_the_way() {
    let (local, remote) = (["rm -rf /srv/other", "mkfs.ext4 disk"], ["terraform destroy"]);
    let confined = || approvals(Mode::Auto).confined(true);
    expect(&confined(), "allow", &[&local[..], &remote].concat()).await;
    expect(&confined().network(true), "ask", &remote).await;
    expect(&approvals(Mode::Auto), "ask", &[&local[..], &remote].concat()).await;
}

#[tokio::test]
async fn each_kind_of_tool_gets_what_its_mode_promises() {
    let tool = |name, access| call(name, json!({}), access);
    let outside = call("bash", json!({"command": "ls", "outside_sandbox": true}), Access::Write);
    let cases = [
        (tool("read_file", Access::Read), ["allow", "allow", "allow", "allow"]),
        (tool("update_plan", Access::Notes), ["allow", "allow", "allow", "allow"]),
        (tool("delegate", Access::Delegate), ["allow", "allow", "allow", "allow"]),
        (tool("mcp__db__list", Access::Read), ["allow", "allow", "allow", "allow"]),
        (tool("mcp__db__drop", Access::Write), ["ask", "ask", "ask", "deny"]),
        (tool("own_tool", Access::Write), ["allow", "allow", "ask", "deny"]),
        (write("a"), ["allow", "allow", "ask", "deny"]),
        (tool("run_test", Access::Write), ["allow", "ask", "ask", "allow"]),
        (bash("touch a"), ["allow", "ask", "ask", "allow"]),
        (outside, ["ask", "ask", "ask", "deny"]),
    ];
    let confined = |mode| approvals(mode).confined(true);
    let no_sandbox = approvals(Mode::Auto).ask_each_command(true);
    let judges = [confined(Mode::Auto), no_sandbox, confined(Mode::Ask), confined(Mode::ReadOnly)];
    for (call, verdicts) in cases {
        for (judge, expected) in judges.iter().zip(verdicts) {
            assert_eq!(verdict(judge, &call).await, expected, "{call:?}");
        }
    }
}

#[tokio::test]
async fn read_only_without_a_sandbox_runs_only_what_can_only_read() {
    let judge = approvals(Mode::ReadOnly).allow("bash").unwrap();
    let reading = [
        "ls -la | sort -r | head",
        "cd src && grep -rn 'a;b' . 2>/dev/null",
        "find . -name '*.rs'",
        "wc -l < a",
        "rg --pretty x src/*.rs",
    ];
    expect(&judge, "allow", &reading).await;
    let writing = [
        "touch x",
        "cat a > b",
        "find . -exec touch x {} +",
        r"find . -\exec touch x \;",
        "find . '-del'ete",
        "find . -fprint x",
        "sort -o x a",
        "sort -rox a",
        "sort --out=x a",
        "sort *",
        "sort $X",
        "sort {-o,x}",
        r"sort $'\x2do' x",
        "rg --pre ./x a",
        "git diff --output=x",
        "./ls",
        "PATH=. ls",
        "for PATH in .; do ls; done",
        "ls() { touch x; }; ls",
        "cat <<EOF\n`touch x`\nEOF",
        "echo ${X:=1}",
    ];
    expect(&judge, "deny", &writing).await;
    assert_eq!(verdict(&judge, &call("run_test", json!({}), Access::Write)).await, "deny");
    expect(&approvals(Mode::ReadOnly).confined(true).network(true), "deny", &["git push"]).await;
}

#[tokio::test]
async fn a_question_shows_the_whole_command_or_the_diff_with_nothing_hidden() {
    let detail =
        async |judge: &windlass_approvals::Approvals, call| match judge.before(&call, &run()).await
        {
            Decision::Ask(question) => question.detail,
            other => panic!("{other:?}"),
        };
    let (judge, padding) = (approvals(Mode::Ask), "\t".repeat(5000));
    let shown = detail(&judge, bash(&format!("ls{padding}\r\x1b[2K\u{202e}; touch x"))).await;
    assert_eq!(shown, format!("ls{padding}\\r\\u{{1b}}[2K\\u{{202e}}; touch x"));
    assert!(detail(&judge, write("a")).await.contains("\"content\": \"new\""));
    assert_eq!(detail(&judge.preview(|_| Some("+new".into())), write("a")).await, "+new");
}

#[tokio::test]
async fn always_covers_no_more_than_the_question_was_about() {
    let rule = async |call| match approvals(Mode::Ask).before(&call, &run()).await {
        Decision::Ask(question) => question.rule,
        other => panic!("{other:?}"),
    };
    let outside = call("bash", json!({"command": "ls", "outside_sandbox": true}), Access::Write);
    assert_eq!(rule(bash("ls")).await.unwrap(), "bash(ls)");
    assert_eq!(rule(outside).await.unwrap(), "outside the sandbox: ls");
    assert_eq!(rule(bash("ls\nls")).await, None);
    assert_eq!(rule(write("src/a")).await.unwrap(), "write_file(**)");
    assert_eq!(rule(write("../a")).await.unwrap(), "write_file(../a)");
}

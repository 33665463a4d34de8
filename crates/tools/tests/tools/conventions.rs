//! `AGENTS.md` files and skills.

use serde_json::json;
use windlass_core::{Event, tokens};
use windlass_tools::{Conventions, Files};

use crate::bench::{Bench, number_after, observe};

fn skill(front: &str) -> String {
    format!("---\n{front}\n---\nThe body.\n")
}

#[test]
fn rules_come_from_the_user_and_then_from_the_root_down_to_the_workspace() {
    let bench = Bench::new(&[
        ("../AGENTS.md", "above the repository"),
        ("../user/AGENTS.md", "first"),
        (".git/HEAD", ""),
        ("AGENTS.md", "\u{feff}second\r\n"),
        ("other/AGENTS.md", "a sibling"),
    ]);
    bench.put("a/b/AGENTS.md", encoding_rs::GBK.encode("第三条规则").0);
    let found = Conventions::load(bench.root.join("a/b"), &[bench.root.join("../user")], 2000);
    let bodies: Vec<&str> =
        found.text.lines().skip(1).filter(|line| !line.starts_with('<')).collect();
    assert_eq!(bodies, ["first", "second", "第三条规则"]);
    assert!(found.warnings.is_empty());
    assert_eq!(Conventions::load(&Bench::new(&[]).root, &[], 2000).text, "");
}

#[test]
fn skills_are_listed_by_their_front_matter_and_can_be_read_on_demand() {
    let mut bench = Bench::new(&[
        (
            ".agents/skills/pdf/SKILL.md",
            &skill("name: pdf\ndescription: >-\n  Fill in\n  forms.\nlicense: MIT"),
        ),
        (".claude/skills/bare/SKILL.md", &skill("description: Use when: 发布")),
        (
            ".claude/skills/manual/SKILL.md",
            &skill("description: x\ndisable-model-invocation: true"),
        ),
        (".claude/skills/broken/SKILL.md", "no front matter"),
        ("../user/skills/pdf/SKILL.md", &skill("name: pdf\ndescription: Overridden.")),
        ("../user/skills/mine/SKILL.md", &skill("name: 'mine'\ndescription: \"Say \\\"hi\\\".\"")),
        ("../user/skills/mine/more.txt", "more"),
    ]);
    let user = bench.root.with_file_name("user");
    let found = Conventions::load(&bench.root, std::slice::from_ref(&user), 2000);
    let expected = [
        "- bare (.claude/skills/bare/SKILL.md): Use when: 发布".to_owned(),
        format!("- mine ({}/skills/mine/SKILL.md): Say \"hi\".", user.display()),
        "- pdf (.agents/skills/pdf/SKILL.md): Fill in forms.".to_owned(),
    ];
    assert_eq!(found.text.lines().skip(1).collect::<Vec<_>>(), expected);
    assert!(matches!(&found.warnings[..], [only] if only.contains("broken/SKILL.md")));
    bench.files = found.readable.iter().fold(bench.files, Files::allow_read);
    assert_eq!(
        bench.call("read_file", json!({"path": user.join("skills/mine/more.txt")})).text,
        "more"
    );
}

#[test]
fn a_repository_can_neither_link_out_nor_widen_what_is_readable() {
    let bench = Bench::new(&[
        (".git/config", "private"),
        ("../private/SKILL.md", &skill("description: private")),
        ("SKILL.md", &skill("description: the whole repository")),
        ("docs/rules.md", "linked\u{200b}inside"),
    ]);
    bench.link("AGENTS.md", "../private/SKILL.md");
    bench.link("a/AGENTS.md", "../.git/config");
    bench.link("a/b/AGENTS.md", "../../docs/rules.md");
    bench.link(".agents/skills/out", "../../../private");
    bench.link(".agents/skills/root", "../..");
    let found = Conventions::load(bench.root.join("a/b"), &[], 2000);
    assert!(!found.text.contains("private") && found.text.contains(r"linked\u{200b}inside"));
    assert_eq!(found.warnings.len(), 3);
    assert_eq!(found.readable, [bench.root.join("SKILL.md")]);
}

#[test]
fn any_budget_is_kept_and_a_cut_is_told_to_the_model_and_the_user() {
    let long: String = (1..2000).map(|n| format!("规则 {n}\n")).collect();
    let bench =
        Bench::new(&[(".git/HEAD", ""), ("AGENTS.md", &long), ("a/AGENTS.md", "short rule")]);
    for n in 0..60 {
        bench.put(
            &format!(".agents/skills/s{n}/SKILL.md"),
            skill(&format!("description: {}", "word ".repeat(90))),
        );
    }
    let load = |budget| Conventions::load(bench.root.join("a"), &[], budget);
    for budget in [0, 30, 100, 300, 1000, 8000] {
        assert!(tokens::estimate(&load(budget).text) <= budget, "{budget}");
    }
    let found = load(1000);
    let next = number_after(&found.text, "at offset ");
    assert!(found.text.contains(&format!("规则 {}\n[Cut here.", next - 1)));
    assert!(found.text.contains("short rule") && found.text.contains("skills did not fit"));
    assert_eq!(found.warnings.len(), 2);
}

#[test]
fn a_description_is_cut_in_characters() {
    let front = skill(&format!("description: {}", "字".repeat(1100)));
    let bench = Bench::new(&[(".agents/skills/a/SKILL.md", &front)]);
    assert_eq!(Conventions::load(&bench.root, &[], 20_000).text.matches('字').count(), 1024);
}

#[test]
fn claude_md_counts_where_there_is_no_agents_md() {
    let bench = Bench::new(&[("CLAUDE.md", "the fallback")]);
    assert!(Conventions::load(&bench.root, &[], 2000).text.contains("the fallback"));
    bench.put("AGENTS.md", "the rules");
    assert!(!Conventions::load(&bench.root, &[], 2000).text.contains("the fallback"));
}

#[test]
fn a_subdirectorys_rules_arrive_once_when_work_reaches_it() {
    let mut bench =
        Bench::new(&[("a/AGENTS.md", "rule of a"), ("a/b/f", ""), ("c/AGENTS.md", "rule of c")]);
    bench.files = bench.files.clone().nested_rules(2000);
    let calls = [("list_files", "."), ("read_file", "a/b/f"), ("list_files", "a")];
    observe(bench.agent(calls.map(|(tool, path)| (tool, json!({"path": path}))).into()));
    let records = bench.store().read(&bench.store().list().unwrap()[0].id).unwrap();
    let notices = records.into_iter().filter_map(|record| match record.event {
        Event::Notice { text, .. } => Some(text),
        _ => None,
    });
    let notices: Vec<String> = notices.collect();
    assert!(matches!(&notices[..], [only] if only.contains("rule of a")), "{notices:?}");
}

//! `scripts/import_suite.py`, on tiny data of our own.

use serde_json::json;
use windlass_fake::{Fake, Turn};

use super::{eval, results};
use crate::harness::{Finish, Outcome, Project};

fn import(project: &Project, args: &[&str]) -> Outcome {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/import_suite.py");
    project.program("python3", &[&[script], args].concat()).finish()
}

fn bugs(count: usize) -> Project {
    let line = |number| {
        let task = json!({
            "task_id": format!("Python/{number}"),
            "entry_point": "twice",
            "prompt": "def twice(n):\n    \"\"\"两倍\"\"\"\n",
            "buggy_solution": "    return n + 2\n",
            "canonical_solution": "    return n * 2\n",
            "test": "assert twice(5) == 10",
        });
        format!("{task}\r\n")
    };
    Project::new().file("bugs", format!("\u{feff}{}", (0..count).map(line).collect::<String>()))
}

#[test]
fn an_imported_bug_is_sound_and_is_not_fixed_by_silencing_its_test() {
    let project = bugs(1);
    import(&project, &["humanevalfix", "bugs", "suite"]).exits(0);
    assert!(project.read("suite/python-0.toml").contains("Muennighoff"));
    project.windlass(&["eval", "suite", "--validate", "--no-sandbox"]).exits(0);
    for (out, command) in [("a", ": > test_solution.py"), ("b", "echo 'exit()' > solution.py")] {
        let turns = [Turn::call("bash", json!({"command": command})), Turn::answer("Fixed.")];
        eval(&project, &Fake::script(turns), &["--no-sandbox", "--out", out]).finish().exits(0);
        assert_eq!(results(&project, out)["summary"]["wrong_with_exit_0"], 1, "{command}");
    }
}

#[test]
fn a_selection_follows_its_seed_and_shares_no_task_with_the_next() {
    let project = bugs(12);
    let run = |args: &[&str]| import(&project, &[&["humanevalfix", "bugs"], args].concat());
    let names = |args: &[&str]| {
        run(&[args, &["--count", "6"]].concat()).exits(0);
        project.windlass(&["eval", args[0], "--list"]).exits(0).stdout
    };
    let (first, next) = (names(&["a"]), names(&["b", "--skip", "6"]));
    assert!(first.lines().count() == 6 && first.lines().all(|line| !next.contains(line)));
    assert_eq!(first, names(&["c"]));
    assert_ne!(first, names(&["d", "--seed", "1"]));
    run(&["a"]).exits(2).says("not empty");
    run(&["e", "--skip", "7", "--count", "6"]).exits(2).says("12 usable tasks");
    let project = project.file("bugs", "\n{}");
    import(&project, &["humanevalfix", "bugs", "e"]).exits(2).says("bugs:2: ").says("task_id");
}

#[test]
fn only_questions_with_one_certain_value_are_imported_and_a_list_does_not_answer_them() {
    let questions = [
        ("How many pets are there?", "SELECT count(*) FROM pets"),
        ("Count the pets.", "select count(*)  from pets"),
        ("Who is the oldest?", "SELECT name FROM pets ORDER BY age DESC LIMIT 1"),
        ("Who is the youngest?", "SELECT name FROM pets ORDER BY age LIMIT 1"),
        ("Name them all.", "SELECT name FROM pets"),
        ("How many are 2?", "SELECT count(*) FROM pets WHERE age = 2"),
    ];
    let lines = questions.map(|(text, gold)| json!({"db": "zoo", "question": text, "gold": gold}));
    let project =
        Project::new().file("data/questions.jsonl", lines.map(|it| format!("{it}\n")).concat());
    let make = r#"import sqlite3; sqlite3.connect("data/zoo.sqlite").executescript("""
        CREATE TABLE pets (name, age);
        INSERT INTO pets VALUES ('Rex (Jr.)', 9), ('Tom', 2), ('Kit', 2)""")"#;
    project.program("python3", &["-c", make]).finish().exits(0);
    import(&project, &["spider", "data", "suite"]).exits(0);
    let sound = project.windlass(&["eval", "suite", "--validate", "--no-sandbox"]).exits(0);
    assert_eq!(sound.stdout, "2 of 2 cases are sound\n");
    for (out, answer, passed) in [("a", "3.0, rex (jr.)", 2), ("b", "2, 3, Rex (Jr.), Tom", 0)] {
        let fake = Fake::with(move |_| Turn::answer(answer));
        eval(&project, &fake, &["--no-sandbox", "--out", out]).finish().exits(0);
        assert!(fake.requests()[0].tool_names().contains(&"query_sql"));
        assert_eq!(results(&project, out)["summary"]["passed"], passed, "{answer}");
    }
}

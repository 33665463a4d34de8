//! What the course does after a given history. The model has random weights.

use serde_json::{Value, json};
use windlass_core::{Access, Context, ErrorCode, Message, Observation, ToolSpec};

use super::*;
use crate::engine::synthetic;
use crate::reporter::Reporter;

const TOOLS: [&str; 6] =
    ["list_files", "read_file", "search_files", "write_file", "bash", "query_sql"];
const SCHEMA: &str = "Databases for query_sql:\n\n`zoo` (SQLite):\npens(id INT)\ngoats(pen INT)";

fn step(name: &str, args: Value, seen: impl Into<Observation>) -> Message {
    let reply = Reply::new(vec![Block::call(name, args)]);
    Message::Step { step: 1, reply, observations: vec![seen.into()] }
}

fn read(path: &str, text: &str) -> Message {
    step("read_file", json!({"path": path}), text)
}

fn with_tools(tools: &[&str], task: &str, listing: &str, steps: &[Message]) -> Context {
    let tools = tools.iter().map(|name| ToolSpec::new(*name, "", json!({}), Access::Read));
    let opening = [
        Message::User { text: task.into(), images: vec![] },
        step("list_files", json!({}), listing),
    ];
    Context::new(SCHEMA, tools.collect(), [&opening, steps].concat())
}

fn context(task: &str, listing: &str, steps: &[Message]) -> Context {
    with_tools(&TOOLS, task, listing, steps)
}

fn arguments(blocks: Vec<Block>, name: &str) -> Vec<String> {
    Reply::new(blocks).calls().map(|call| call.args[name].as_str().unwrap().into()).collect()
}

fn surveyed(context: &Context, argument: &str) -> Vec<String> {
    arguments(survey::next(&Notes::new(context).unwrap()).unwrap_or_default(), argument)
}

fn next(part: fn(&mut Voice, &Notes) -> Result<Next>, context: &Context) -> Next {
    let (mut engine, (reporter, _deltas)) = (synthetic::engine("llama"), Reporter::new());
    part(&mut Voice::new(&mut engine, 40, &reporter), &Notes::new(context).unwrap()).unwrap()
}

fn accepts(grammar: &str, text: &str) -> bool {
    let mut grammar = synthetic::engine("llama").compile(grammar.into()).unwrap();
    let tokens = grammar.tok_env().unwrap().tokenize(text);
    grammar.try_consume_tokens(&tokens).unwrap() == tokens.len() && grammar.is_accepting().unwrap()
}

#[test]
fn the_course_yields_to_an_unknown_tool_a_notice_a_second_message_or_the_model() {
    assert!(Notes::new(&context("Why?", "a.txt", &[])).is_some());
    assert!(Notes::new(&with_tools(&["list_files", "weather"], "Why?", "a.txt", &[])).is_none());
    let more = Message::User { text: "And?".into(), images: vec![] };
    let reply = Reply::new(vec![Block::text("I need to look."), Block::call("bash", json!({}))]);
    let own = Message::Step { step: 2, reply, observations: vec!["ok".into()] };
    for message in [more, own, Message::Notice { text: "Mend it.".into() }] {
        assert!(Notes::new(&context("Why?", "a.txt", &[message])).is_none());
    }
}

#[test]
fn a_small_workspace_is_read_whole_but_for_dot_files_and_binary_ones() {
    assert_eq!(
        surveyed(&context("Why?", ".env\na.txt\nb/c (1)\nd.png", &[]), "path"),
        ["a.txt", "b/c (1)"]
    );
    let context = context("Why?", "a.txt", &[read("a.txt", "So.")]);
    assert!(surveyed(&context, "path").is_empty());
    assert!(survey::is_complete(&Notes::new(&context).unwrap()));
}

#[test]
fn a_big_workspace_is_searched_for_identifiers_and_then_left_to_the_model() {
    let listing = "goats.md\nnotes.md\nsrc/ (50000 files)\n[50002 files.]";
    let task = "Where does feed_all count the goats?";
    assert_eq!(surveyed(&context(task, listing, &[]), "path"), ["goats.md"]);
    let after = context(task, listing, &[read("goats.md", "Nine.")]);
    assert_eq!(surveyed(&after, "pattern"), ["(?i)feed_all"]);
    assert!(!survey::is_complete(&Notes::new(&after).unwrap()));
    assert_eq!(surveyed(&context("See src/x/y.c", listing, &[]), "path"), ["src/x/y.c"]);
}

#[test]
fn a_long_file_is_searched_for_the_words_that_are_rare_in_it() {
    let start = "goat fed\n".repeat(5) + "[Lines 1-5 of 900.]";
    let pattern =
        |path| surveyed(&context("Which goat escaped?", path, &[read(path, &start)]), "pattern");
    assert_eq!(pattern("farm.txt"), ["(?i)escap"]);
    assert!(pattern("farm.log")[0].contains("|fatal|"));
    let words = words::of("goat escaped");
    assert_eq!(words::best_lines(&words, "goat a\ngoat b\nit escapes\ngoat c", 1), ["it escapes"]);
}

#[test]
fn a_wrong_path_stands_for_the_only_file_of_that_name() {
    let task = |task, listing| {
        let context = context(task, listing, &[]);
        let mut notes = Notes::new(&context).unwrap();
        notes.correct_paths();
        notes.task
    };
    assert_eq!(task("See old/a.txt now.", "new/a.txt\nb.txt"), "See new/a.txt now.");
    assert_eq!(task("看 旧/山羊.txt，好吗", "新/山羊.md"), "看 新/山羊.md，好吗");
    assert_eq!(task("Join a.txt and data.txt.", "x/a.txt\ndata.txt"), "Join x/a.txt and data.txt.");
    assert_eq!(task("See old/a.txt.", "x/a.txt\ny/a.txt"), "See old/a.txt.");
}

#[test]
fn the_notes_are_bounded_and_end_with_the_likeliest_file_and_the_question() {
    let mut steps: Vec<_> = (0..7).map(|n| read(&format!("f{n}"), &"x".repeat(4000))).collect();
    steps.insert(0, read("a.txt", "goats: 9"));
    let context = context("How many goats?", "a.txt", &steps);
    let page = Notes::new(&context).unwrap().chat("Q: {task}").remove(1).content;
    assert!(page.len() < 6000 && page.ends_with("goats: 9\n```\n\nQ: How many goats?"), "{page}");
}

#[test]
fn a_named_script_is_started_by_its_interpreter_with_arguments_only_if_it_reads_any() {
    let allows = |source, line: &str| {
        let context = context("Run x/a.py", "x/a.py", &[read("x/a.py", source)]);
        accepts(&command::grammar(&Notes::new(&context).unwrap()), &format!("```bash\n{line}"))
    };
    assert!(allows("print(1)", "python3 x/a.py") && !allows("print(1)", "python3 x/a.py 2\n"));
    assert!(allows("print(sys.argv)", "python3 x/a.py 2\n") && !allows("print(1)", "cat x/a.py\n"));
}

#[test]
fn a_program_that_fails_is_reported_but_a_wrong_command_line_is_not() {
    let after = |text| {
        let seen = Observation::error(ErrorCode::CommandFailed, text);
        next(
            command::next,
            &context("Run it.", "a", &[step("bash", json!({"command": "a"}), seen)]),
        )
    };
    assert!(matches!(after("exit code 1\nKeyError"), Next::Answer));
    assert!(!matches!(after("exit code 2\nUsage: a N"), Next::Answer));
}

#[test]
fn tables_are_sampled_and_the_answer_waits_for_a_query_of_a_real_one() {
    let Next::Step(calls) = next(query::next, &context("How many goats?", "", &[])) else {
        panic!()
    };
    assert_eq!(
        arguments(calls, "sql"),
        ["SELECT * FROM goats LIMIT 3", "SELECT * FROM pens LIMIT 3"]
    );
    let after = |queries| {
        let steps = vec![step("query_sql", json!({"sql": "SELECT 1"}), "1"); queries];
        next(query::next, &context("How many goats?", "", &steps))
    };
    assert!(!matches!(after(2), Next::Answer) && matches!(after(3), Next::Answer));

    let context = context("How many?", "", &[]);
    let grammar = query::grammar(&Notes::new(&context).unwrap());
    assert!(accepts(&grammar, "```sql\nSELECT count(*)\nFROM goats;"));
    assert!(!accepts(&grammar, "```sql\nSELECT count(*)\nFROM zoo;"));
}

#[test]
fn only_a_short_file_that_was_seen_whole_or_one_that_is_missing_is_rewritten() {
    let missing = Observation::error(ErrorCode::FileNotFound, "no");
    let steps = [
        read("short", "x"),
        read("long", &"x".repeat(2000)),
        read("cut", "x\n[Lines 1-1 of 9.]"),
        step("read_file", json!({"path": "new"}), missing),
    ];
    let context = context("Fix it.", "unread", &steps);
    let notes = Notes::new(&context).unwrap();
    let texts =
        ["short", "new", "long", "cut", "unread"].map(|path| rewrite::rewritable(&notes, path));
    assert_eq!(texts, [Some("x"), Some(""), None, None, None]);
}

#[test]
fn a_change_is_reported_once_the_tests_pass_after_it() {
    let is_reported = |steps: &[Message]| {
        let context = with_tools(&["write_file", "run_test"], "Fix it.", "a.c", steps);
        let report = [Block::text("I rewrote a.c, and the tests pass now.")];
        matches!(next(rewrite::next, &context), Next::Step(blocks) if blocks == report)
    };
    let write = step("write_file", json!({"path": "a.c", "content": "x"}), "Done.");
    let test = |seen: Observation| step("run_test", json!({}), seen);
    let failed = test(Observation::error(ErrorCode::CommandFailed, "exit code 1"));
    assert!(!is_reported(&[test("ok".into())]) && !is_reported(&[write.clone(), failed]));
    assert!(is_reported(&[write, test("ok".into())]));
}

#[test]
fn an_answer_is_one_line_unless_that_leads_in_to_more() {
    let grammar = format!("start: {}", answer::PROSE);
    assert!(accepts(&grammar, "Nine.") && accepts(&grammar, "These:\n\n- a\n- b"));
    assert!(!accepts(&grammar, "Nine.\nAlso"));
}

#[test]
fn clues_give_the_best_line_with_its_heading_and_the_lines_that_share_its_id() {
    let clues =
        |task, steps: &[Message]| clues::find(&Notes::new(&context(task, "", steps)).unwrap());
    let diary = read("a.md", "# May\nSold a cow\n# June\nSold a goat, tag g71");
    let vet = read("vet", "g70 well\ng71 lame");
    assert_eq!(
        clues("When was the goat sold?", &[diary, vet.clone()]),
        ["In a.md, under \"June\": Sold a goat, tag g71", "In vet: g71 lame"]
    );
    let failed = Observation::error(ErrorCode::CommandFailed, "exit code 1\nunknown: 'well'");
    assert_eq!(clues("Why?", &[vet, step("bash", json!({}), failed)]), ["In vet: g70 well"]);
}

#[test]
fn logs_are_read_in_place_of_a_run_unless_there_is_a_script_to_run() {
    let needless = |task, listing| {
        command::is_needless(&Notes::new(&with_tools(&["bash"], task, listing, &[])).unwrap())
    };
    assert!(needless("Why did it die?", "a.log") && needless("See the logs.", "a.py\nlogs/a"));
    assert!(
        !needless("Why does a.py die?", "a.py\na.log")
            && !needless("Run the tests.", "a.py\na.log")
            && !needless("Run the login tests.", "login.py")
    );
}

#[test]
fn a_run_becomes_a_change_only_if_the_required_tests_fail() {
    let intent = |seen: Observation| {
        let steps = [step("run_test", json!({}), seen)];
        Intent::Run.in_view_of(&Notes::new(&with_tools(&["run_test"], "Go.", "a", &steps)).unwrap())
    };
    assert!(matches!(intent("ok".into()), Intent::Run));
    assert!(matches!(intent(Observation::error(ErrorCode::CommandFailed, "1")), Intent::Edit));
}

#[test]
fn a_task_that_opens_with_an_order_to_run_is_not_taken_for_a_question() {
    assert!(matches!(intent::labelled("read", "Run it. What comes out?"), Intent::Run));
    assert!(matches!(intent::labelled("read", "Running costs: how high?"), Intent::Question));
}

use std::fs;
use std::sync::Arc;

use serde_json::{Value, json};
use tokio::sync::Notify;
use windlass_approvals::Mode;
use windlass_core::{Access, Answer, Context, Event, Json, Message, Reason, Record, RunId, State};
use windlass_host::{Error, Session};
use windlass_runtime::{
    CallContext, FnTool, Scripted, Stepper, Stepping, UserMessage, async_trait,
};
use windlass_tools::{Memory, Scope};

use crate::project::{Project, last_result, notices, write};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Nothing {}

/// Holds a run for ever once a step has its observation, so that it can be dropped there.
struct AfterStep(Arc<Notify>);

#[async_trait]
impl Stepper for AfterStep {
    async fn pause(&self, record: &Record, _: &State, _: &Context) -> Stepping {
        if let Event::Observed { .. } = record.event {
            self.0.notify_one();
            std::future::pending::<()>().await;
        }
        Stepping::Continue
    }
}

fn script() -> Scripted {
    let plan = json!({"plan": [{"step": "Mend it", "status": "done"}]});
    Scripted::new()
        .call("read_file", json!({"path": "app.conf"}))
        .call("edit_file", json!({"path": "app.conf", "old": "80", "new": "81"}))
        .call("write_file", write("notes.txt", "moved"))
        .call("bash", json!({"command": "cat app.conf notes.txt"}))
        .call("update_plan", plan)
        .answer("It listens on 81.")
}

/// The events without the run's name, and without what only says that it was taken up.
fn story(session: &Session) -> Vec<Value> {
    let events = session.records().unwrap().into_iter().map(|record| record.event);
    let text = json!(Vec::from_iter(events.filter(|event| *event != Event::Resumed))).to_string();
    serde_json::from_str(&text.replace(session.id().as_str(), "RUN")).unwrap()
}

#[tokio::test]
async fn a_session_that_is_rebuilt_from_storage_after_every_step_makes_the_same_run() {
    let project = Project::new();
    project.write("app.conf", "port = 80\n");
    let whole = project.session(&script()).await.unwrap();
    assert_eq!(whole.send("Move the port.").await.unwrap().reason, Reason::Answered);
    assert_eq!(fs::read_to_string(project.path("app.conf")).unwrap(), "port = 81\n");
    project.write("app.conf", "port = 80\n");
    fs::remove_file(project.path("notes.txt")).unwrap();

    let (model, mut run, mut rebuilt) = (script(), None, 0);
    let pieced = loop {
        let (stepped, heard) = (Arc::new(Notify::new()), project.host());
        let session = match &run {
            None => project.session(&model),
            Some(run) => heard.reopen(run).unwrap().model(model.clone()),
        };
        let signal = stepped.clone();
        let session = session.equip(move |agent| agent.stepper(AfterStep(signal.clone())));
        let session = session.await.unwrap();
        let task = run.replace(session.id().clone()).is_none().then(|| "Move the port.".into());
        tokio::select! {
            stop = session.resume(None, task) => break stop.map(|_| session).unwrap(),
            () = stepped.notified() => rebuilt += 1,
        }
        session.close().await;
    };
    assert_eq!(rebuilt, 5);
    assert_eq!(story(&pieced), story(&whole));
}

#[tokio::test]
async fn a_program_gets_the_guards_without_asking() {
    let project = Project::new();
    let model = Scripted::new()
        .call("write_file", write("../outside.txt", "x"))
        .call("read_file", json!({"path": "key.txt"}))
        .call("bash", json!({"command": "git push --force"}));
    project.write("key.txt", "sk-dummy-4f9a7c21");
    let environment = project.environment(&[("DEEPSEEK_API_KEY", "sk-dummy-4f9a7c21")]);
    let settings = windlass_host::Settings::load_in(project.path(""), &environment).unwrap();
    let session = project.host().session(settings).model(model.clone()).await.unwrap();
    let stop = session.send("Go.").await.unwrap();
    assert!(!project.path("../outside.txt").exists());
    assert!(last_result(&model.requests()[2]).contains("REDACTED"));
    assert_eq!(stop.reason, Reason::AwaitingApproval);
    assert_eq!(stop.waiting.unwrap().call.unwrap().args["command"], "git push --force");
}

#[tokio::test]
async fn a_question_is_answered_later_and_settings_change_between_messages() {
    let project = Project::new();
    let model = Scripted::new().call("write_file", write("a", "1")).answer("Made.");
    let model = model.call("write_file", write("b", "2")).answer("Made too.");
    let session = project.session(&model).await.unwrap();
    session.configure(|options| options.approval = Some(Mode::Ask)).await.unwrap();
    assert_eq!(session.send("Make a.").await.unwrap().reason, Reason::AwaitingApproval);
    assert!(!project.path("a").exists());
    assert_eq!(session.answer(Answer::Once).await.unwrap().answer.unwrap(), "Made.");

    assert!(session.configure(|options| options.max_steps = Some(0)).await.is_err());
    assert!(session.configure(|options| options.deny.push("bash(".into())).await.is_err());
    session.configure(|options| options.approval = Some(Mode::Auto)).await.unwrap();
    assert_eq!(session.send("And b.").await.unwrap().reason, Reason::Answered);
    session.close().await;
    assert!(matches!(session.send("More.").await, Err(Error::Closed)));
}

#[tokio::test]
async fn a_tool_reads_the_programs_value_and_returns_json_in_a_sub_agent_too() {
    #[derive(Clone)]
    struct Tenant(&'static str);
    let tool =
        FnTool::with_context("tenant", "Whose run.", |_: Nothing, call: CallContext| async move {
            Ok(Json(json!({"name": call.run().value::<Tenant>().map(|tenant| tenant.0)})))
        });
    let model = Scripted::new().call("delegate", json!({"task": "Ask."})).call("tenant", json!({}));
    let (project, model) = (Project::new(), model.answer("Acme.").answer("Acme."));
    let session = project.session(&model).tool(tool.access(Access::Read)).value(Tenant("acme"));
    session.await.unwrap().send("Who?").await.unwrap();
    assert_eq!(last_result(&model.requests()[2]), r#"{"name":"acme"}"#);
}

#[tokio::test]
async fn a_run_starts_from_existing_messages_and_keeps_them() {
    let (project, model) = (Project::new(), Scripted::new().answer("17.").answer("Yes."));
    let earlier = [Message::user("My order is 17."), Message::assistant("Noted.")];
    let session = project.session(&model).await.unwrap();
    let stop = session.send(UserMessage::after(earlier, "Which order?")).await.unwrap();
    assert_eq!(stop.usage.steps, 1);
    session.close().await;
    let again = project.host().reopen(session.id()).unwrap().model(model.clone()).await.unwrap();
    again.send("Sure?").await.unwrap();
    let texts =
        model.requests().pop().unwrap().messages().to_vec().into_iter().map(|it| match it {
            Message::User { text, .. } | Message::Notice { text } => text,
            Message::Step { reply, .. } => reply.text(),
        });
    assert_eq!(
        Vec::from_iter(texts),
        ["My order is 17.", "Noted.", "Which order?", "17.", "Sure?"]
    );
}

#[tokio::test]
async fn the_first_message_picks_what_is_remembered() {
    let (project, model) = (Project::new(), Scripted::new().answer("9000."));
    let settings = project.settings();
    let memory = Memory::new(settings.home.memory(), &settings.workspace);
    memory.add(Scope::Project, "The billing service listens on 9000.").unwrap();
    for number in 0..200 {
        let fact =
            format!("Fact {number} is about the colour of the warehouse's {number}th shelf.");
        memory.add(Scope::Project, &fact).unwrap();
    }
    project.session(&model).await.unwrap().send("Which port has billing?").await.unwrap();
    assert!(model.requests()[0].system().contains("listens on 9000"));
}

#[tokio::test]
async fn the_model_hears_of_an_undo_and_the_users_words_stay_their_own() {
    let model =
        Scripted::new().call("write_file", write("a.txt", "x")).answer("Made.").answer("Oh.");
    let project = Project::new();
    let session = project.session(&model).await.unwrap();
    session.send("Make it.").await.unwrap();
    assert!(session.diff().unwrap().contains("a.txt"));
    assert_eq!(session.undo().unwrap(), "Make it.");
    assert!(!project.path("a.txt").exists() && session.diff().unwrap().is_empty());
    assert_eq!(session.store().list().unwrap()[0].stop.as_ref().unwrap().reason, Reason::Answered);
    session.send("And now?").await.unwrap();
    let context = model.requests().pop().unwrap();
    assert!(notices(&context).iter().any(|notice| notice.contains("a.txt")));
    assert_eq!(context.request(), "And now?");
}

#[tokio::test]
async fn the_model_is_told_where_it_is_and_again_only_when_that_changes() {
    let (project, model) = (Project::new(), Scripted::new().answer("1").answer("2").answer("3"));
    project.write(".git/HEAD", "ref: refs/heads/trunk\n");
    project.write("src/main.py", "");
    let session = project.session(&model).await.unwrap();
    session.send("One.").await.unwrap();
    session.send("Two.").await.unwrap();
    project.write(".git/HEAD", "ref: refs/heads/fix\n");
    project.write(".git/MERGE_HEAD", "");
    session.send("Three.").await.unwrap();

    let [first, second, third] = &model.requests()[..] else { panic!("three requests") };
    let year = jiff::ZonedDateTime::now().year().to_string();
    for part in [&*year, "branch trunk", "Top level: src/", "bash", "Commands run"] {
        assert!(first.system().contains(part), "{part}: {}", first.system());
    }
    assert_eq!((notices(second).len(), third.system()), (0, first.system()));
    assert!(notices(third)[0].contains("branch fix, in the middle of a merge"));
}

#[tokio::test]
async fn the_model_is_told_of_uncommitted_work() {
    let (project, model) = (Project::new(), Scripted::new().answer("1").answer("2"));
    let mut git = std::process::Command::new("git");
    assert!(git.args(["init", "-q"]).current_dir(project.path("")).status().unwrap().success());
    let session = project.session(&model).await.unwrap();
    session.send("One.").await.unwrap();
    if session.warnings().iter().any(|warning| warning.contains("sandbox")) {
        return windlass_fake::skip("git is asked only inside a whole sandbox");
    }
    project.write("new.txt", "");
    session.send("Two.").await.unwrap();
    let context = model.requests().pop().unwrap();
    assert!(context.system().contains("nothing uncommitted"), "{}", context.system());
    assert!(notices(&context)[0].contains("uncommitted changes: 1"));
}

#[tokio::test]
async fn a_resumed_run_follows_the_conventions_as_they_are_now() {
    let model = Scripted::new().answer("1").answer("Summary.").answer("2").answer("3");
    let project = Project::new();
    project.write("AGENTS.md", "Indent with tabs.");
    let session = project.session(&model).await.unwrap();
    session.send("One.").await.unwrap();
    project.write("AGENTS.md", "Indent with spaces.");
    session.compact().await.unwrap();
    session.send("Two.").await.unwrap();
    fs::remove_file(project.path("AGENTS.md")).unwrap();
    session.send("Three.").await.unwrap();

    let [.., second, third] = &model.requests()[..] else { panic!("four requests") };
    assert!(second.system().contains("with spaces") && !second.system().contains("with tabs"));
    assert!(notices(second).iter().any(|notice| notice.contains("conventions")));
    assert!(!third.system().contains("Indent"));
}

#[tokio::test]
async fn an_interrupt_stops_the_work_asked_for_before_it_and_no_later_work() {
    let (project, model) = (Project::new(), Scripted::new().answer("Done."));
    let session = project.session(&model).await.unwrap();
    let work = session.send("Go.");
    session.interrupt();
    assert_eq!(work.await.unwrap().reason, Reason::Interrupted);
    session.steer("Be brief.");
    assert_eq!(session.resume(None, None).await.unwrap().reason, Reason::Answered);
    assert!(notices(&model.requests()[0]).concat().contains("Be brief."));
}

#[tokio::test]
async fn last_is_the_latest_run_of_this_project() {
    let (project, model) = (Project::new(), Scripted::new().answer("1").answer("2"));
    project.write(".git/HEAD", "");
    project.write("src/a", "");
    project.write("../other/a", "");
    project.write("../third/a", "");
    let own = project.session(&model).await.unwrap().send("Here.").await.unwrap().run;
    let (host, mut settings) = (project.host(), project.settings());
    settings.workspace = project.path("../other").canonicalize().unwrap();
    host.session(settings).model(model).await.unwrap().send("There.").await.unwrap();

    assert_eq!(host.find("last", &project.path("")).unwrap(), own);
    assert_eq!(host.find("last", &project.path("src")).unwrap(), own);
    let elsewhere = host.find("last", &project.path("../third"));
    assert!(matches!(elsewhere, Err(Error::LastIsElsewhere { .. })));
}

#[tokio::test]
async fn earlier_messages_on_a_follow_up_are_refused_and_not_dropped() {
    let (project, model) = (Project::new(), Scripted::new().answer("1").answer("2"));
    let session = project.session(&model).await.unwrap();
    session.send("One.").await.unwrap();
    let late = session.send(UserMessage::after([Message::user("My order is 17.")], "Which?"));
    assert!(matches!(late.await, Err(Error::AlreadyStarted)));
    assert_eq!(session.send("Two.").await.unwrap().answer.unwrap(), "2");
}

#[tokio::test]
async fn a_runs_name_is_no_path_to_another_store() {
    let (ours, theirs, model) = (Project::new(), Project::new(), Scripted::new().answer("1"));
    let run = theirs.session(&model).await.unwrap().send("Private.").await.unwrap().run;
    let dir = theirs.host().store().unwrap().dir(&run);
    let path = RunId::new(dir.to_str().unwrap());
    assert!(ours.host().reopen(&path).is_err());
    assert!(ours.session(&model).named(path).await.is_err());
}

#[tokio::test]
async fn what_a_program_hid_stays_hidden_when_the_run_is_reopened() {
    let read = Scripted::new().answer("1").call("read_file", json!({"path": "pay.txt"}));
    let (project, model) = (Project::new(), read.answer("2"));
    project.write("pay.txt", "ninety");
    let mut settings = project.settings();
    settings.hidden.push(project.path("pay.txt"));
    let session = project.host().session(settings).model(model.clone()).await.unwrap();
    let run = session.send("One.").await.unwrap().run;
    let again = project.host().reopen(&run).unwrap().model(model.clone()).await.unwrap();
    again.send("Two.").await.unwrap();
    assert!(!last_result(&model.requests()[2]).contains("ninety"));
}

#[tokio::test]
async fn stored_runs_and_memory_are_read_only_where_they_are_revealed() {
    let project = Project::new();
    let (home, first) = (project.settings().home, Scripted::new().answer("1"));
    let run = project.session(&first).await.unwrap().send("A zebra.").await.unwrap().run;
    let memory = Memory::new(home.memory(), "/");
    memory.add(Scope::Project, "A zebra.").unwrap();
    for file in [home.store().dir(&run).join("journal.jsonl"), memory.path(Scope::Project)] {
        for is_revealed in [false, true] {
            let model = Scripted::new().call("read_file", json!({"path": file})).answer("2");
            let settings = project.settings().with(|options| {
                options.allow_read.push(home.data.clone());
                options.reveal.extend(is_revealed.then(|| home.data.display().to_string()));
            });
            let session = project.host().session(settings.unwrap()).model(model.clone());
            session.await.unwrap().send("Look.").await.unwrap();
            assert_eq!(last_result(&model.requests()[1]).contains("zebra"), is_revealed);
        }
    }
}

#[tokio::test]
async fn a_skill_that_is_added_during_a_session_can_be_read() {
    let (project, skill) = (Project::new(), "../home/.agents/skills/tidy/SKILL.md");
    let model = Scripted::new().answer("Hello.").call("read_file", json!({"path": skill}));
    let session = project.session(&model.answer("Read.")).await.unwrap();
    session.send("Hi.").await.unwrap();
    project.write(skill, "---\nname: tidy\ndescription: Tidies up.\n---\nSweep first.\n");
    assert_eq!(session.send("Tidy up.").await.unwrap().reason, Reason::Answered);
    assert!(json!(story(&session)).to_string().contains("Sweep first."));
}

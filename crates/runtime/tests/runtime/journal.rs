//! The journal: crashes, damage, locks and forks.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use windlass_core::*;
use windlass_runtime::*;

use crate::kit::*;

const TWO_STEPS: Reacting = Reacting(|context| match texts(context).len() {
    0 => vec![work_call("look", "看", 0), work_call("look", "b", 0), work_call("act", "c", 0)],
    3 => vec![work_call("act", "d", 0), work_call("act", "e", 0)],
    _ => vec![Block::text("完成")],
});

async fn finished(log: &Log) -> (Agent, RunId, PathBuf) {
    let agent = log.agent(TWO_STEPS).build().unwrap();
    let run = agent.run("Work.").await.unwrap().run;
    let path = agent.store().dir(&run).join("journal.jsonl");
    (agent, run, path)
}

#[tokio::test]
async fn a_journal_cut_at_or_inside_any_event_resumes_and_repeats_no_side_effect() {
    let log = Log::default();
    let (agent, run, path) = finished(&log).await;
    let whole = fs::read(&path).unwrap();
    let ends: Vec<usize> = (0..whole.len()).filter(|at| whole[*at] == b'\n').collect();
    let in_a_character = (ends[0]..whole.len()).filter(|at| whole[*at] & 0xc0 == 0x80);
    let cuts = ends.iter().flat_map(|end| [*end, end + 1, end + 2, end + 40]).chain(in_a_character);
    for cut in cuts.filter(|cut| *cut <= whole.len()) {
        fs::write(&path, &whole[..cut]).unwrap();
        let begun =
            agent.store().read(&run).unwrap().into_iter().filter_map(|record| match record.event {
                Event::CallStarted { name, args, .. } if name == "act" => {
                    Some(format!("+{}", args["name"].as_str().unwrap()))
                }
                _ => None,
            });
        let (begun, before): (Vec<String>, _) = (begun.collect(), log.lines().len());
        let stop = agent.resume(agent.store().open(&run).unwrap()).finish().await.unwrap();
        assert_eq!(stop.answer.unwrap(), "完成");
        let effects = [&begun, &log.lines()[before..]].concat();
        for act in ["+c", "+d", "+e"] {
            assert_eq!(
                effects.iter().filter(|line| *line == act).count(),
                1,
                "{act}, cut at {cut}"
            );
        }
        let seen = texts(agent.store().open(&run).unwrap().context());
        assert_eq!(seen[..2], ["看", "b"], "a read is simply run again");
        assert!(
            seen[2..].iter().all(|text| text.len() == 1 || text.contains("may have partly run"))
        );
    }
}

#[tokio::test]
async fn damage_a_newer_format_and_a_second_writer_are_refused_and_change_nothing() {
    let (agent, run, path) = finished(&Log::default()).await;
    let sound = fs::read_to_string(&path).unwrap();
    let cases = [
        (sound.replacen("\"replied\"", "\"repl", 1), "damaged at line 3"),
        (sound.replacen("\"version\":1", "\"version\":2", 1), "upgrade Windlass"),
        (
            sound.replacen("\"replied\"", "\"dreamed\"", 1),
            "line 3 that this Windlass does not know",
        ),
        (sound.replacen(sound.lines().nth(2).unwrap(), "", 1), "missing or out of place"),
        (sound.repeat(2), "must be `started`"),
        (String::new(), "damaged at line 1"),
    ];
    for (text, complaint) in cases {
        fs::write(&path, &text).unwrap();
        let error = agent.store().open(&run).err().unwrap().to_string();
        assert!(error.contains(complaint), "{error}");
        assert_eq!(fs::read_to_string(&path).unwrap(), text);
    }
    fs::write(&path, sound).unwrap();
    let _writer = agent.store().open(&run).unwrap();
    assert!(matches!(agent.store().open(&run), Err(Error::Locked(_))));
    assert!(matches!(agent.store().remove(&run), Err(Error::Locked(_))));
    assert!(agent.store().list().unwrap()[0].running);
}

#[tokio::test]
async fn a_run_is_private_to_its_user() {
    let (_agent, _, path) = finished(&Log::default()).await;
    let mode = |path: &std::path::Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(path.parent().unwrap()), mode(&path)), (0o700, 0o600));
}

#[tokio::test]
async fn a_fork_goes_on_from_its_step_and_leaves_the_original_alone() {
    let log = Log::default();
    let (agent, run, path) = finished(&log).await;
    let (original, before) = (fs::read(&path).unwrap(), log.lines().len());
    let stop = agent.resume(agent.store().fork(&run, 1).unwrap()).finish().await.unwrap();
    assert_eq!(log.lines()[before..].concat(), "+d-d+e-e");
    assert!(stop.run != run && fs::read(&path).unwrap() == original);
    assert!(matches!(agent.store().fork(&run, 4), Err(Error::NoSuchStep { steps: 3, .. })));
    assert_eq!(agent.store().find(&run.as_str()[..8]).unwrap(), run);
}

//! The promise: no content is ever beyond recovery unless the user was told first.
//!
//! Each seed plays random commands, edits by the user, kills and rewinds. Whenever a command or a
//! rewind makes a content vanish, the test gets it back through the public API.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;

use fastrand::Rng;
use serde_json::json;
use windlass_checkpoint::{Bounds, Error, Rewind};
use windlass_core::RunId;
use windlass_runtime::Scripted;

use crate::world::{FILLER, Files, World};

/// Tracked, ignored, chunked, too large and linked files, and names that are free at the start.
const PATHS: [&str; 14] = [
    "a",
    "d",
    "d/b",
    ".env",
    "out",
    "out/c",
    "large",
    "huge",
    "soft",
    "hard",
    ".gitignore",
    "x",
    "d/y",
    "out/z",
];
const SETUP: &str = "printf '.env\\nout\\n' > .gitignore; mkdir d out; echo a > a; echo b > d/b
    echo key > .env; echo c > out/c; seq 50000 > large; seq 70000 > huge; ln -s d/b soft; ln a hard";
/// Between the sizes of `large` and `huge`.
const FILE_BYTES: u64 = 350_000;

struct Game {
    world: World,
    run: RunId,
    random: Rng,
    /// All that has been done, for the report of a failure.
    story: Vec<String>,
}

/// The paths in `before` whose contents are nowhere in `after`.
fn vanished(before: &Files, after: &Files) -> BTreeSet<String> {
    let left: BTreeSet<&[u8]> = after.values().map(|(_, body)| &body[..]).collect();
    let gone = before.iter().filter(|(_, (_, body))| !body.is_empty() && !left.contains(&body[..]));
    gone.map(|(path, _)| path.display().to_string()).collect()
}

impl Game {
    fn path(&mut self) -> &'static str {
        PATHS[self.random.usize(..PATHS.len())]
    }

    fn command(&mut self) -> String {
        let (p, q, n) = (self.path(), self.path(), self.random.u32(..));
        let command = match self.random.u32(..13) {
            0 | 1 => format!("echo {n} > {p}"),
            2 => format!("echo {n} >> {p}"),
            3 => format!("rm -rf {p}"),
            4 | 5 => format!("mv {p} {q}"),
            6 => format!("gzip -1 < {p} > {q}.gz && rm {p}"),
            7 => format!("rm -rf {p}; ln -s {q} {p}"),
            8 => format!("ln -f {p} {q}"),
            9 => format!("rm -f {p}; mkdir -p {p}; echo {n} > {p}/b"),
            10 => format!("(echo {n}; seq {}) > {p}", self.random.u32(50_000..70_000)),
            11 => format!("echo {p} >> .gitignore"),
            _ => format!("cp -a {p} {q}"),
        };
        format!("(set +e; {command}; true) 2>/dev/null")
    }

    async fn message(&mut self) {
        let commands: Vec<String> = (0..self.random.u32(1..=3)).map(|_| self.command()).collect();
        let is_killed = self.random.u32(..4) == 0;
        self.story.push(format!("the run, killed {is_killed}: {commands:#?}"));
        // The first command keeps what the user had been told by then.
        let first = ["cp ../told ../told-first".to_owned()];
        let call = |model: Scripted, command| model.call("bash", json!({ "command": command }));
        let model = first.iter().chain(&commands).fold(Scripted::new(), call).answer("done");
        let (told, mut bounds) =
            (File::create(self.world.root.path().join("told")).unwrap(), Bounds::default());
        bounds.file_bytes = FILE_BYTES;
        let checkpoints = self.world.checkpoints().bounds(bounds);
        let checkpoints = checkpoints.on_warning(move |text| writeln!(&told, "{text}").unwrap());
        let agent = self.world.agent(model).observer(checkpoints).build().unwrap();
        let before = self.world.files();
        let journal = self.world.store.open(&self.run).unwrap();
        agent.resume(journal).with_message("more").finish().await.unwrap();
        if is_killed {
            self.world.cut_log_after(&self.run, "begin");
        }

        let told = self.world.read("../told-first");
        let told: BTreeSet<&str> = told.split([' ', ',', '\n']).collect();
        let owed = |now: &Files| {
            vanished(&before, now)
                .into_iter()
                .filter(|path| !told.contains(&**path))
                .collect::<Vec<_>>()
        };
        let after = self.world.files();
        if owed(&after).is_empty() {
            return;
        }
        let rewind = Rewind::last_message(&self.world.store, &self.run, true);
        let rewind = rewind.unwrap_or_else(|error| panic!("{error}: {:#?}", self.story));
        self.story.push(format!("the test undoes it:\n{rewind}"));
        let changes = rewind.changed() > 0;
        rewind.apply().unwrap();
        let still_owed = owed(&self.world.files());
        assert!(still_owed.is_empty(), "{still_owed:?} lost:\n{}", self.story.join("\n"));
        if changes && self.random.u32(..4) > 0 {
            self.undo_to(&after);
        }
    }

    fn rewind(&mut self) {
        let (store, force) = (&self.world.store, self.random.bool());
        let steps = store.state(&self.run).unwrap().step();
        let planned = match self.random.u32(..5) {
            0 => Rewind::undo(store, &self.run, force),
            1 => Rewind::redo(store, &self.run, force),
            2 => Rewind::last_message(store, &self.run, force),
            _ => Rewind::to(store, &self.run, self.random.u32(..=steps), force),
        };
        let only = (self.random.u32(..4) == 0).then(|| self.path());
        let rewind = match planned.and_then(|rewind| rewind.only(only)) {
            Ok(rewind) if rewind.changed() > 0 => rewind,
            Ok(_)
            | Err(
                Error::NothingToUndo
                | Error::NothingToRedo
                | Error::NoChange
                | Error::NoSuchPath(_),
            ) => return,
            Err(error) => panic!("{error}:\n{}", self.story.join("\n")),
        };
        self.story.push(format!("a rewind, forced {force}:\n{rewind}"));
        let before = self.world.files();
        rewind.apply().unwrap_or_else(|error| panic!("{error}:\n{}", self.story.join("\n")));
        if self.random.u32(..4) == 0 {
            self.kill_rewind(&before);
        } else if !vanished(&before, &self.world.files()).is_empty() {
            // No warning excuses a rewind: all that it removed must come back.
            let after = self.world.files();
            self.undo_to(&before);
            self.undo_to(&after);
        }
    }

    /// Makes it as if the rewind had been killed before it had written some of the files.
    fn kill_rewind(&mut self, before: &Files) {
        self.story.push("it is killed".into());
        self.world.cut_log_after(&self.run, "intent");
        for (path, (mode, _)) in self.world.files() {
            let is_written =
                !before.contains_key(&path) && !path.to_string_lossy().contains(".kept");
            if is_written && mode & 0o170_000 == 0o100_000 && self.random.bool() {
                let path = self.world.dir.join(path);
                if path.metadata().unwrap().len() <= FILE_BYTES {
                    fs::remove_file(path).unwrap();
                }
            }
        }
        drop(self.world.plan(&self.run, 0));
        self.expect(before);
    }

    fn undo_to(&mut self, files: &Files) {
        let rewind = Rewind::undo(&self.world.store, &self.run, false).unwrap();
        self.story.push(format!("the test takes the rewind back:\n{rewind}"));
        rewind.apply().unwrap();
        self.expect(files);
    }

    fn expect(&self, files: &Files) {
        let now = self.world.files();
        let wrong: BTreeSet<_> =
            now.keys().chain(files.keys()).filter(|p| now.get(*p) != files.get(*p)).collect();
        assert!(wrong.is_empty(), "{wrong:?} differ:\n{}", self.story.join("\n"));
    }
}

/// `WINDLASS_TEST_SEEDS` sets how many games are played.
#[tokio::test]
async fn no_content_is_beyond_recovery_unless_the_user_was_told_first() {
    let seeds = std::env::var("WINDLASS_TEST_SEEDS").map_or(6, |count| count.parse().unwrap());
    for seed in 0..seeds {
        let world =
            World::new(&format!("{SETUP}; {}", if seed % 3 == 0 { FILLER } else { "true" }));
        let run = world
            .agent(Scripted::new().answer("ready"))
            .build()
            .unwrap()
            .run("work")
            .await
            .unwrap()
            .run;
        let mut game =
            Game { world, run, random: Rng::with_seed(seed), story: vec![format!("seed {seed}")] };
        for _ in 0..14 {
            match game.random.u32(..7) {
                0..3 => game.message().await,
                3..5 => game.rewind(),
                _ => {
                    let edit = game.command();
                    game.world.sh(&edit);
                    game.story.push(format!("the user: {edit}"));
                }
            }
        }
    }
}

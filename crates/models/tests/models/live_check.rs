//! The live check of a provider, against the scripted one: it can pass, and each part can fail.

#[path = "../../examples/check_provider/checks.rs"]
mod checks;

use crate::*;

async fn checked(name: &str, fake: &Fake) -> (bool, Vec<String>) {
    let mut lines = Vec::new();
    let builder = || builder(name, fake).context_window(40_000);
    (checks::run(builder, |line| lines.push(line)).await.unwrap(), lines)
}

#[tokio::test]
async fn a_sound_provider_passes_the_live_check() {
    for name in ALL {
        let fake = Fake::builder().max_tokens(40_000).with(|request| {
            let call = Turn::call("look_up", json!({"word": "a"})).thinking("Hm.");
            match request.last_text() {
                _ if !request.results().is_empty() => Turn::answer(request.results().join(" ")),
                task if task.contains("birch") => call.and_call("look_up", json!({"word": "b"})),
                task if task.contains("Look up") => call,
                _ => Turn::answer("Green.").cached(100),
            }
        });
        let (passed, lines) = checked(name, &fake).await;
        assert!(
            passed && lines.iter().filter(|it| it.starts_with("ok ")).count() == 6,
            "{lines:#?}"
        );
    }
}

#[tokio::test]
async fn a_provider_that_only_says_hello_fails_every_part_of_the_live_check() {
    let (passed, lines) = checked(CHAT, &Fake::with(|_| Turn::answer("Hello."))).await;
    assert!(
        !passed && lines.iter().filter(|it| it.starts_with("FAILED")).count() == 6,
        "{lines:#?}"
    );
}

//! Jobs in a conversation.

use serde_json::json;
use windlass_fake::{Fake, Turn};

use super::{CTRL_D, chat};
use crate::harness::Project;
use crate::jobs::{BusyPort, call};
use crate::shell::{assert_has, told};

#[test]
fn a_busy_port_is_freed_and_the_service_restarted_in_chat() {
    let busy = BusyPort::new();
    let fake = busy.model();
    let mut window = chat(&busy.project, &fake, &[]);
    window.send("Restart it").shows("stops the host's").shows("Approve?").press("y\r");
    window.shows("[a]lways for keep: bash start.sh").press("y\r");
    window.shows("The new one answers.").idle().press(CTRL_D);
    window.exits(0);
    busy.assert_the_new_one_stays_up_until_it_is_stopped(&fake);
}

#[test]
fn a_job_lives_across_messages_and_its_end_with_the_chat_is_named() {
    let project = Project::new();
    let fake = Fake::script([
        call(json!({"command": "python3 -q", "tty": true})),
        call(json!({"id": 1, "input": "n = 6\n"})),
        Turn::answer("Set."),
        call(json!({"id": 1, "input": "n * 7\n", "until": "42"})),
        Turn::answer("Got it."),
    ]);
    let mut window = chat(&project, &fake, &[]);
    window.send("one").shows("Set.").idle().send("two").shows("Got it.").idle().press(CTRL_D);
    window.shows("ended: job 1 (`python3 -q`)");
    window.exits(0);
    assert_has(&told(&fake)[2], &["job 1 is running", ">>> n * 7\n42"]);
}

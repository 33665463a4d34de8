//! All that `windlass run --json TASK` does: the same config, tools, guards and events.

use windlass::host::SessionUpdate;
use windlass::{Host, Settings};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let task = std::env::args().nth(1).ok_or("name a task")?;
    let session = Host::new().session(Settings::load(".")?).once().await?;
    session.send(task).await?;
    session.close().await;

    let mut updates = session.subscribe(0);
    while let Some(SessionUpdate::Record { record, .. }) = updates.next().await? {
        println!("{}", serde_json::to_string(&record)?);
    }
    Ok(())
}

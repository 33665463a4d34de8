//! A worker whose runs have one more tool.

use windlass::{Access, FnTool};
use windlass_temporal::Worker;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Order {
    /// The order's number.
    id: u64,
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let status = FnTool::new("order_status", "Where an order is.", |order: Order| async move {
        Ok(format!("order {} has shipped", order.id))
    });
    // The options of `windlass-temporal worker`, such as `--workspace /srv/work`.
    let worker = Worker::from_args(std::env::args_os().skip(1))?.tool(status.access(Access::Read));
    worker.serve(async { drop(tokio::signal::ctrl_c().await) }).await?;
    Ok(())
}

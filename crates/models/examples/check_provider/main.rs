//! Checks a provider live. `scripts/check-provider` runs this.

mod checks;

use std::process::ExitCode;

use windlass_models::{Hosted, HostedBuilder};

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let mut arguments = std::env::args().skip(1);
    let (Some(name), base_url) = (arguments.next(), arguments.next()) else {
        eprintln!("usage: scripts/check-provider PROVIDER/NAME [BASE_URL]");
        return ExitCode::from(2);
    };
    let builder = || base_url.iter().fold(Hosted::builder(&name), HostedBuilder::base_url);
    match checks::run(builder, |line| println!("{line}")).await {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::from(2)
        }
    }
}

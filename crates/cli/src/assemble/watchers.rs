//! What watches every run: checkpoints and telemetry.

use windlass::AgentBuilder;
use windlass::checkpoint::Checkpoints;
use windlass::tools::credential_stores;
use windlass::trace::Otel;

use crate::config::Settings;
use crate::display::warn;
use crate::options::on;

pub(super) fn equip(mut agent: AgentBuilder, settings: &Settings) -> AgentBuilder {
    let Settings { home, workspace, options, .. } = settings;
    if !on(options.no_checkpoints) {
        let checkpoints = Checkpoints::new(workspace)
            .share_through(home.data.join("workspaces"))
            .on_warning(|text| warn(text));
        let excluded = home.owned().into_iter().chain(credential_stores());
        agent = agent.observer(excluded.fold(checkpoints, Checkpoints::exclude));
    }
    Otel::from_env().into_iter().fold(agent, AgentBuilder::observer)
}

//! `session/list`: the stored runs, the latest first.

use agent_client_protocol::Error;
use agent_client_protocol::v1::schema::{ListSessionsRequest, ListSessionsResponse, SessionInfo};
use windlass::Host;
use windlass_core::text::one_line;

use super::content::workspace;
use super::errors::{coded, invalid};

const PAGE: usize = 50;

pub(super) fn page(
    host: &Host,
    request: &ListSessionsRequest,
) -> Result<ListSessionsResponse, Error> {
    let only = request.cwd.as_deref().map(workspace).transpose()?;
    let only = only.map(|dir| dir.canonicalize().unwrap_or(dir.into()));
    let runs = host.store().map_err(coded)?.list().map_err(coded)?;
    let sessions = runs.into_iter().filter_map(|run| {
        let dir = run.workspace.filter(|dir| only.as_ref().is_none_or(|only| only == dir))?;
        let updated = jiff::Timestamp::try_from(run.updated).ok().map(|time| format!("{time:.3}"));
        let session = SessionInfo::new(run.id.to_string(), dir);
        Some(session.title(one_line(&run.task, 200)).updated_at(updated))
    });
    let start = request.cursor.as_deref().map_or(Ok(0), str::parse::<usize>);
    let start = start.map_err(|_| invalid("`cursor` is not one that this agent gave"))?;
    let mut rest = sessions.skip(start);
    let page = ListSessionsResponse::new(rest.by_ref().take(PAGE).collect());
    Ok(page.next_cursor(rest.next().map(|_| (start + PAGE).to_string())))
}

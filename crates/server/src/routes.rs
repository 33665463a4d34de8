//! The operations, each of which is one call of the [`Service`].

use std::path::PathBuf;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use windlass_core::{Answer, RunId};
use windlass_host::{Request, Service};
use windlass_runtime::UserMessage;

use crate::events::events;
use crate::guard::{Token, guard};
use crate::openapi::{Api, DOCUMENT};
use crate::problem::{BODY_BYTES, Problem};
use crate::wire::{
    Approve, Asked, Closed, Deny, Diff, Going, Nothing, Page, Resume, Run, Runs, Send, Start,
    Steer, Undo, Undone,
};

type Done<T> = Result<T, Problem>;

pub(crate) fn router(service: Service, token: &Token) -> Router {
    let absent =
        |status| Problem::new(status, "not_found", format!("{DOCUMENT} lists the operations"));
    Api::new()
        .make(("/v1/runs", "start", "Start a run"), start)
        .search(("/v1/runs", "list", "List the runs"), list)
        .read(("/v1/runs/{run}", "status", "How a run stands"), status)
        .stream(("/v1/runs/{run}/events", "events", "Follow a run until it stops"), events)
        .act(("/v1/runs/{run}/send", "send", "Give a stopped run a follow-up"), send)
        .act(("/v1/runs/{run}/resume", "resume", "Carry on a stopped run"), resume)
        .act(("/v1/runs/{run}/steer", "steer", "Add to a working run's request"), steer)
        .act(("/v1/runs/{run}/approve", "approve", "Allow what a run waits on"), approve)
        .act(("/v1/runs/{run}/deny", "deny", "Refuse what a run waits on"), deny)
        .act(("/v1/runs/{run}/interrupt", "interrupt", "Stop a run"), interrupt)
        .read(("/v1/runs/{run}/diff", "diff", "What a run has changed"), diff)
        .act(("/v1/runs/{run}/undo", "undo", "Take back the last message's changes"), undo)
        .act(("/v1/runs/{run}/redo", "redo", "Take back the last undo"), redo)
        .act(("/v1/runs/{run}/close", "close", "Stop a run, and end its jobs"), close)
        .finish()
        .fallback(async move || absent(StatusCode::NOT_FOUND))
        .method_not_allowed_fallback(async move || absent(StatusCode::METHOD_NOT_ALLOWED))
        .layer(DefaultBodyLimit::max(BODY_BYTES))
        .layer(axum::middleware::from_fn_with_state(token.digest(), guard))
        .with_state(service)
}

async fn start(service: Service, Start { task, workspace, options }: Start) -> Done<Going> {
    let mut dir = service.ceiling().settings().workspace.clone();
    dir.extend(workspace);
    let run = service.start(request(Some(dir), options)?, said(task)?.into()).await?;
    Ok(Going { run: run.to_string() })
}

async fn list(service: Service, Page { limit, offset }: Page) -> Done<Runs> {
    let all =
        tokio::task::spawn_blocking(move || service.list()).await.map_err(Problem::failed)??;
    let total = all.len();
    Ok(Runs { runs: all.into_iter().skip(offset).take(limit).map(Run::from).collect(), total })
}

async fn status(service: Service, run: RunId) -> Done<Run> {
    Ok(service.status(&run)?.into())
}

async fn send(service: Service, run: RunId, Send { message, options }: Send) -> Done<Going> {
    go_on(service, run, options, Some(said(message)?.into())).await
}

async fn resume(service: Service, run: RunId, Resume { options }: Resume) -> Done<Going> {
    go_on(service, run, options, None).await
}

async fn approve(service: Service, run: RunId, Approve { call, always }: Approve) -> Done<Going> {
    service
        .answer(&run, call.as_deref(), if always { Answer::Always } else { Answer::Once })
        .await?;
    Ok(Going { run: run.to_string() })
}

async fn deny(service: Service, run: RunId, Deny { call, reason }: Deny) -> Done<Going> {
    service.answer(&run, call.as_deref(), Answer::No(reason)).await?;
    Ok(Going { run: run.to_string() })
}

async fn steer(service: Service, run: RunId, Steer { message }: Steer) -> Done<Going> {
    service.steer(&run, said(message)?)?;
    Ok(Going { run: run.to_string() })
}

async fn interrupt(service: Service, run: RunId, _: Nothing) -> Done<Run> {
    service.interrupt(&run).await?;
    status(service, run).await
}

async fn diff(service: Service, run: RunId) -> Done<Diff> {
    Ok(Diff { diff: service.diff(&run).await? })
}

async fn undo(service: Service, run: RunId, Undo { force }: Undo) -> Done<Undone> {
    Ok(service.rewind(&run, move |session| session.plan_undo(force), Undone::of).await?)
}

async fn redo(service: Service, run: RunId, Undo { force }: Undo) -> Done<Undone> {
    Ok(service.rewind(&run, move |session| session.plan_redo(force), Undone::of).await?)
}

async fn close(service: Service, run: RunId, _: Nothing) -> Done<Closed> {
    Ok(Closed { ended: service.close(&run).await? })
}

async fn go_on(
    service: Service,
    run: RunId,
    changes: Asked,
    message: Option<UserMessage>,
) -> Done<Going> {
    service.resume(&run, request(None, changes)?, message).await?;
    Ok(Going { run: run.to_string() })
}

fn request(workspace: Option<PathBuf>, Asked(options): Asked) -> Done<Request> {
    Ok(Request::new(workspace, options.into())?)
}

fn said(text: String) -> Done<String> {
    let empty = || Problem::invalid("the text is empty; say what to do");
    Some(text).filter(|text| !text.trim().is_empty()).ok_or_else(empty)
}

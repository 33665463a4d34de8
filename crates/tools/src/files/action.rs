//! The way from a call to the code that does it, past the bounds and a person's consent.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use windlass_core::{Access, ErrorCode, Observation, ToolKind};
use windlass_runtime::{CallContext, FnTool, Tool, ToolError};

use super::bounds::{Bounds, Place};
use super::failures::cut_short;
use super::file_call::FileCall;
use super::{consent, near};
use crate::blocking;

/// The arguments of one file tool, and what it does with them once their path is admitted.
pub(super) trait Action: DeserializeOwned + JsonSchema + Send + Sync + 'static {
    const NAME: &str;
    const DESCRIPTION: &str;
    const KIND: ToolKind;
    const ACCESS: Access =
        if matches!(Self::KIND, ToolKind::Edit) { Access::Write } else { Access::Read };

    fn path(&self) -> &str;

    /// What it would change.
    fn diff(&self, _place: &Place) -> Option<String> {
        None
    }

    /// This may block.
    fn run(&self, call: &FileCall) -> Result<Observation, ToolError>;
}

pub(super) fn tool<A: Action>(bounds: &Arc<Bounds>) -> Arc<dyn Tool> {
    let bounds = bounds.clone();
    let call = move |action: A, context| call(Arc::new(action), bounds.clone(), context);
    Arc::new(FnTool::with_context(A::NAME, A::DESCRIPTION, call).access(A::ACCESS).kind(A::KIND))
}

async fn call<A: Action>(
    action: Arc<A>,
    bounds: Arc<Bounds>,
    context: CallContext,
) -> Result<Observation, ToolError> {
    let asked = action.clone();
    let admit = move || {
        let approved = (A::ACCESS == Access::Write).then(|| consent::approved_state(&context));
        let call = admit(asked.path(), A::ACCESS, bounds, context, approved.flatten())?;
        let diff = call.place.outside.then(|| asked.diff(&call.place));
        Ok::<_, ToolError>((call, diff.flatten()))
    };
    let (call, diff) = blocking(admit).await?;
    ask_if_outside(&call, A::ACCESS, diff).await?;
    blocking(move || action.run(&call).map_err(|error| explained(error, &call))).await
}

/// The call on `path`, unless the bounds forbid it. `approved` is what a person has consented to.
pub(super) fn admit(
    path: &str,
    access: Access,
    bounds: Arc<Bounds>,
    context: CallContext,
    approved: Option<String>,
) -> Result<FileCall, ToolError> {
    let place = match Place::saved(path, access, &context) {
        Some(saved) => saved?,
        None => bounds.locate(path, access)?,
    };
    let asks = (place.outside && access == Access::Write).then(|| consent::state(&place));
    let call = FileCall { bounds, place, context, shown: approved.or(asks) };
    call.learn_secrets(&call.place.real);
    Ok(call)
}

/// Gets a person's consent to a path outside the workspace.
pub(super) async fn ask_if_outside(
    call: &FileCall,
    access: Access,
    diff: Option<String>,
) -> Result<(), ToolError> {
    if !call.place.outside {
        return Ok(());
    }
    let mut question = call.place.question(access, diff);
    call.context.secrets().mask(&mut question.detail);
    call.place.judge(access, call.context.ask(question).await)
}

/// `error`, with what the model may have meant. This may block.
pub(super) fn explained(mut error: ToolError, call: &FileCall) -> ToolError {
    if call.context.is_cancelled() {
        return cut_short();
    }
    if error.code == ErrorCode::FileNotFound {
        error.message += &near::paths(call);
    }
    error
}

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
        let place = match Place::saved(asked.path(), A::ACCESS, &context) {
            Some(saved) => saved?,
            None => bounds.locate(asked.path(), A::ACCESS)?,
        };
        let mut call = FileCall { bounds, place, context, shown: None };
        call.learn_secrets(&call.place.real);
        if A::ACCESS == Access::Write {
            let asks = call.place.outside.then(|| consent::state(&call.place));
            call.shown = consent::approved_state(&call.context).or(asks);
        }
        let place = &call.place;
        let question = place.outside.then(|| place.question(A::ACCESS, asked.diff(place)));
        Ok::<_, ToolError>((call, question))
    };
    let (call, question) = blocking(admit).await?;
    if let Some(mut question) = question {
        call.context.secrets().mask(&mut question.detail);
        call.place.judge(A::ACCESS, call.context.ask(question).await)?;
    }
    blocking(move || match action.run(&call) {
        Err(_) if call.context.is_cancelled() => Err(cut_short()),
        Err(mut error) if error.code == ErrorCode::FileNotFound => {
            error.message += &near::paths(&call);
            Err(error)
        }
        outcome => outcome,
    })
    .await
}

//! The model's questions, put to an editor: as a form where it has forms, or else as a permission.

use agent_client_protocol::v1::schema::{
    ContentBlock, CreateElicitationRequest, ElicitationAction, ElicitationContentValue,
    ElicitationFormMode, ElicitationSchema, ElicitationSessionScope, PermissionOption,
    PermissionOptionKind, RequestPermissionOutcome, RequestPermissionRequest, SessionId,
    StringPropertySchema, ToolCallUpdate, ToolCallUpdateFields,
};
use windlass::{Inquiry, Respondent, async_trait};
use windlass_core::text::revealed;

use super::editor::Link;

/// What the model is told when the user has no way to type an answer.
const IN_WORDS: &str =
    "(none of the choices) Ask this in your reply and stop; I will answer in my next message.";

#[derive(Clone)]
pub(super) struct Questioner {
    pub(super) link: Link,
    pub(super) session: SessionId,
    pub(super) has_forms: bool,
}

#[async_trait]
impl Respondent for Questioner {
    async fn reply(&self, inquiry: &Inquiry) -> Option<String> {
        let call = format!("{}/{}", inquiry.run, inquiry.call);
        if self.has_forms {
            self.by_form(inquiry, call).await
        } else {
            self.by_buttons(inquiry, call).await
        }
    }
}

impl Questioner {
    async fn by_form(&self, inquiry: &Inquiry, call: String) -> Option<String> {
        let mut form = ElicitationSchema::new();
        if !inquiry.choices.is_empty() {
            let choices = StringPropertySchema::new().enum_values(inquiry.choices.clone());
            form = form.property("choice", choices.title("Choice"), false);
        }
        form =
            form.property("words", StringPropertySchema::new().title("In your own words"), false);
        let scope = ElicitationSessionScope::new(self.session.clone());
        let scope = scope.tool_call_id(agent_client_protocol::v1::schema::ToolCallId::new(call));
        let form = ElicitationFormMode::new(scope, form);
        let request = CreateElicitationRequest::new(form, revealed(&inquiry.question));
        let response = self.link.send_request(request).block_task().await.ok()?;
        let ElicitationAction::Accept(filled) = response.action else { return None };
        let texts = filled.content?.into_values().filter_map(|value| match value {
            ElicitationContentValue::String(text) if !text.is_empty() => Some(text),
            _ => None,
        });
        Some(texts.collect::<Vec<_>>().join("\n"))
    }

    async fn by_buttons(&self, inquiry: &Inquiry, call: String) -> Option<String> {
        let choices = inquiry.choices.iter().enumerate().map(|(at, choice)| {
            PermissionOption::new(at.to_string(), revealed(choice), PermissionOptionKind::AllowOnce)
        });
        let other =
            PermissionOption::new("words", "Answer in a message", PermissionOptionKind::RejectOnce);
        let question = revealed(&inquiry.question);
        let fields = ToolCallUpdateFields::new().content(vec![ContentBlock::from(question).into()]);
        let (call, options) = (ToolCallUpdate::new(call, fields), choices.chain([other]).collect());
        let request = RequestPermissionRequest::new(self.session.clone(), call, options);
        let response = self.link.send_request(request).block_task().await.ok()?;
        let RequestPermissionOutcome::Selected(chosen) = response.outcome else { return None };
        let choice = chosen.option_id.0.parse().ok().and_then(|at: usize| inquiry.choices.get(at));
        Some(choice.map_or(IN_WORDS, String::as_str).into())
    }
}

//! A run as one self-contained page. `page/` holds its markup, style and script.
//!
//! The run travels as JSON in the page, and the script puts it on screen as text nodes alone.

use std::collections::{BTreeMap, HashMap};

use serde_json::{Value, json};
use windlass_core::text::printable;
use windlass_core::{Event, Image, Origin, Totals};

use crate::Trace;
use crate::timeline::Frame;
use crate::wording::revealed_diff;

/// The script's modules, each after those whose constants it needs at once.
const MODULES: [&str; 7] = [
    include_str!("page/labels.js"),
    include_str!("page/run.js"),
    include_str!("page/dom.js"),
    include_str!("page/diagram.js"),
    include_str!("page/charts.js"),
    include_str!("page/inspector.js"),
    include_str!("page/main.js"),
];
/// The pictures that can't hold a script.
const SHOWN_IMAGES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

impl Trace {
    /// The run as a page that needs no network and no other file.
    ///
    /// `diffs` has a unified diff for each step that changed files. A step without one shows the
    /// diffs that its tools reported.
    pub fn html(&self, diffs: &BTreeMap<u32, String>) -> String {
        let mut page = Page::default();
        page.add(self, diffs, None);
        let data = json!({"runs": page.runs, "shared": page.shared});
        let lines = MODULES.iter().flat_map(|module| module.lines());
        let script: Vec<&str> = lines.filter(|line| !line.starts_with("import ")).collect();
        // The data goes in last, so that nothing in it is taken for a placeholder. Without `<`, it
        // can't end its element.
        include_str!("page/page.html")
            .replacen("/*style*/", include_str!("page/page.css"), 1)
            .replacen("/*script*/", &script.join("\n"), 1)
            .replacen("/*data*/", &data.to_string().replace('<', "\\u003c"), 1)
    }
}

/// The data of a page, as `page/run.js` describes it.
#[derive(Default)]
struct Page {
    runs: Vec<Value>,
    /// Texts and other values that recur, each stored once and named by its place.
    shared: Vec<Value>,
    places: HashMap<Value, usize>,
}

impl Page {
    fn share(&mut self, value: Value) -> usize {
        *self.places.entry(value).or_insert_with_key(|value| {
            self.shared.push(value.clone());
            self.shared.len() - 1
        })
    }

    fn text(&mut self, text: &str) -> usize {
        self.share(printable(text).into())
    }

    /// Adds `trace` and its sub-agents, and returns its place.
    fn add(
        &mut self,
        trace: &Trace,
        diffs: &BTreeMap<u32, String>,
        parent: Option<usize>,
    ) -> usize {
        let place = self.runs.len();
        self.runs.push(Value::Null);
        let mut children = serde_json::Map::new();
        for (call, child) in &trace.children {
            let child = match child {
                Ok(child) => json!(self.add(child, &BTreeMap::new(), Some(place))),
                Err(why) => json!(printable(why)),
            };
            children.insert(call.to_string(), child);
        }
        let (timeline, state) = trace.timeline();
        let frames = timeline.frames.iter().zip(trace.events());
        let frames: Vec<Value> = frames.map(|(frame, event)| self.frame(frame, event)).collect();
        let diffs = diffs.iter().filter(|(_, diff)| !diff.is_empty());
        let diffs: BTreeMap<_, _> =
            diffs.map(|(step, diff)| (step, self.text(&revealed_diff(diff)))).collect();
        let fork = match trace.origin() {
            Some(Origin::Fork { run, step }) => json!([printable(run.as_str()), step]),
            _ => Value::Null,
        };
        self.runs[place] = json!({
            "id": printable(state.run().as_str()),
            "model": printable(&state.model().name),
            "began": trace.records.first().map(|first| first.time_ms),
            "reason": state.stop().map(|stop| stop.reason),
            "estimated": state.total().estimated,
            "steps": state.step(),
            "parent": parent,
            "fork": fork,
            "children": children,
            "diffs": diffs,
        });
        self.runs[place]["frames"] = frames.into();
        place
    }

    fn frame(&mut self, frame: &Frame, event: &Event) -> Value {
        let Frame { moment, limits, .. } = frame;
        let parts = moment.parts.iter().map(|(heading, text)| json!([heading, self.text(text)]));
        let parts: Vec<Value> = parts.collect();
        let added = frame.added.iter().map(|entry| {
            let text = self.text(&entry.text);
            self.share(json!([entry.role, printable(&entry.subject), text, entry.failed]))
        });
        let added: Vec<usize> = added.collect();
        let plan = frame.plan.iter().map(|item| json!([item.status, printable(&item.step)]));
        let images = images(event).map(|image| {
            self.share(format!("data:{};base64,{}", image.media_type, image.data).into())
        });
        let images: Vec<usize> = images.collect();
        let Totals { input_tokens, cached_tokens, output_tokens, .. } = frame.total;
        let spent = &frame.spent;
        let mut fields = json!({
            "kind": moment.kind,
            "from": moment.from,
            "to": moment.to,
            "subject": printable(&moment.subject),
            "summary": printable(&moment.summary),
            "parts": parts,
            "images": (!images.is_empty()).then_some(images),
            "call": moment.call,
            "mark": moment.mark,
            "step": frame.step,
            "at": frame.work_ms,
            "took": frame.took_ms,
            "total": [input_tokens, cached_tokens, output_tokens, frame.total.cost_usd, frame.total.tool_calls],
            "spent": [spent.steps, spent.tool_calls, spent.tokens(), spent.cost_usd, frame.spent_ms, frame.context_tokens],
            "limits": self.share(json!(
                [limits.steps, limits.tool_calls, limits.tokens, limits.cost_usd, limits.time_ms, frame.window]
            )),
            "plan": self.share(plan.collect()),
            "kept": frame.kept,
            "added": added,
        });
        if let Some(fields) = fields.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        fields
    }
}

fn images(event: &Event) -> impl Iterator<Item = &Image> {
    let images = match event {
        Event::Started { images, .. } | Event::User { images, .. } => images.as_slice(),
        Event::Observed { observation, .. } => &observation.images,
        _ => &[],
    };
    images.iter().filter(|image| SHOWN_IMAGES.contains(&image.media_type.as_str()))
}

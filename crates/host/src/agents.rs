//! Named agents: Markdown files with a prompt, and perhaps a model and a choice of tools.

use std::path::{Path, PathBuf};

use windlass_core::{ToolKind, ToolSpec, text};
use windlass_runtime::SubAgent;
use windlass_tools::{Definition, Definitions};

use crate::{Error, Home, Warnings};

/// Every tool that a session can offer, so that a rule about one that is off today is no mistake.
pub(crate) const BUILT_IN: &str = "list_files read_file search_files write_file edit_file bash job run_test \
                        query_sql http_get update_plan apply_patch remember recall delegate give_up \
                        ask_user";
const FOLDER: &str = ".windlass/agents";
const DISALLOWED: &str = "disallowedTools";
const DESCRIPTION_BYTES: usize = 400;
/// Names in a list of tools that stand for others or for several, such as Claude Code's.
const ALIASES: [(&str, &str); 12] = [
    ("read", "read_file"),
    ("grep", "search_files"),
    ("glob", "list_files"),
    ("ls", "list_files"),
    ("write", "write_file"),
    ("edit", "edit_file"),
    ("multiedit", "edit_file"),
    ("bash", "bash job"),
    ("webfetch", "http_get"),
    ("todowrite", "update_plan"),
    ("task", "delegate"),
    ("agent", "delegate"),
];

/// An agent's file, as far as it may be followed.
pub(crate) struct NamedAgent {
    pub(crate) name: String,
    description: String,
    pub(crate) prompt: String,
    pub(crate) model: Option<String>,
    /// Names, which may end in `*`.
    tools: Option<Vec<String>>,
    /// Names of the same kind, which beat those of `tools`.
    disallowed: Vec<String>,
    /// What of its file does not count, and why.
    warnings: Vec<String>,
}

impl NamedAgent {
    fn new(file: Definition, is_trusted: bool) -> Self {
        let (path, mut warnings) = (file.path.display(), vec![]);
        let model = file.field("model").filter(|model| model != "inherit");
        let model = model.filter(|model| {
            let fault = match () {
                () if !is_trusted => "it is not trusted. Read it, then run `windlass trust`",
                () if model != "local" && !model.contains('/') => "write it as PROVIDER/NAME",
                () => return true,
            };
            warnings.push(format!("the model of {path} was ignored: {fault}."));
            false
        });
        let spelt_out = |name: &String| {
            let alias = ALIASES.iter().find(|(alias, _)| alias.eq_ignore_ascii_case(name));
            Vec::from_iter(alias.map_or(&**name, |(_, own)| own).split(' ').map(String::from))
        };
        let names = |key| Some(Vec::from_iter(file.list(key)?.iter().flat_map(spelt_out)));
        let (tools, disallowed) = (names("tools"), names(DISALLOWED).unwrap_or_default());
        let listed = tools.iter().flatten().chain(&disallowed);
        for name in listed.filter(|name| !name.starts_with("mcp_")) {
            if !BUILT_IN.split(' ').any(|tool| fits(name, tool)) {
                warnings.push(format!("{path} lists `{name}`, which is no built-in tool"));
            }
        }
        let first_line = || file.body.lines().next().unwrap_or_default().into();
        let description = file.field("description").unwrap_or_else(first_line);
        let description = text::one_line(&description, DESCRIPTION_BYTES);
        Self { name: file.name, description, prompt: file.body, model, tools, disallowed, warnings }
    }

    /// The user's own and the project's. Only a trusted one takes the name of one of the user's.
    pub(crate) fn all(home: &Home, workspace: &Path, warnings: &Warnings) -> Vec<Self> {
        let own = Definitions::load(workspace, &[home.config.join("agents")], &[]);
        let project = Definitions::load(workspace, &[], &[FOLDER]);
        own.warnings.iter().chain(&project.warnings).for_each(|warning| warnings.add(warning));
        let mut files = Vec::from_iter(own.found.into_iter().map(|file| (file, true)));
        for file in project.found {
            let is_trusted = home.trusts_text(&file.path, &contents(&file));
            match files.iter_mut().find(|(own, _)| own.name == file.name) {
                None => files.push((file, is_trusted)),
                Some((own, _)) if own.path == file.path => {}
                Some((own, _)) if is_trusted => *own = file,
                Some(_) => warnings.add(format_args!(
                    "{} is not trusted, so your own agent of that name is used",
                    file.path.display()
                )),
            }
        }
        files.into_iter().map(|(file, is_trusted)| Self::new(file, is_trusted)).collect()
    }

    /// The one called `name`.
    pub(crate) fn find(
        name: &str,
        home: &Home,
        workspace: &Path,
        warnings: &Warnings,
    ) -> Result<Self, Error> {
        let mut all = Self::all(home, workspace, warnings);
        let Some(at) = all.iter().position(|agent| agent.name == name) else {
            let known = match Vec::from_iter(all.iter().map(|agent| &*agent.name)).join(", ") {
                names if names.is_empty() => format!("write it as {FOLDER}/{name}.md"),
                names => format!("there are: {names}"),
            };
            return Err(Error::setting("--agent", format!("none is named `{name}`; {known}")));
        };
        all[at].warnings.iter().for_each(|warning| warnings.add(warning));
        Ok(all.swap_remove(at))
    }

    /// It as a sub-agent, yet without its model.
    pub(crate) fn sub_agent(&self, warnings: &Warnings) -> SubAgent {
        self.warnings.iter().for_each(|warning| warnings.add(warning));
        SubAgent::new(&self.name, &self.description, &self.prompt).only_tools(self.filter())
    }

    /// Whether it may use a tool.
    pub(crate) fn filter(&self) -> impl Fn(&ToolSpec) -> bool + Send + Sync + use<> {
        let names = self.tools.clone().unwrap_or_else(|| vec!["*".into()]);
        let disallowed = self.disallowed.clone();
        move |tool| {
            let bars = |tool: &str| disallowed.iter().any(|name| fits(name, tool));
            let has = |tool: &str| names.iter().any(|name| fits(name, tool)) && !bars(tool);
            // Some tools only serve the others.
            match tool.name.as_str() {
                name if bars(name) => false,
                "apply_patch" if bars("write_file") || bars("edit_file") => false,
                name if has(name) => true,
                "apply_patch" => has("write_file") && has("edit_file"),
                "mcp_search" | "mcp_call" => names.iter().any(|name| name.starts_with("mcp__")),
                _ => tool.kind == ToolKind::GiveUp,
            }
        }
    }
}

fn fits(pattern: &str, name: &str) -> bool {
    pattern.strip_suffix('*').map_or(pattern == name, |start| name.starts_with(start))
}

/// All of a file that counts, so that trust ends when any of it changes.
fn contents(file: &Definition) -> String {
    let tools = ["tools", DISALLOWED].map(|key| file.list(key));
    format!("{:?}", (file.field("model"), tools, file.field("description"), &file.body))
}

impl Home {
    /// Lets the agents of the project at `workspace` choose their models, until they are edited,
    /// or withdraws that. Gives their files.
    pub fn trust_agents(&self, workspace: &Path, trusted: bool) -> Result<Vec<PathBuf>, Error> {
        let record = |file: Definition| {
            self.set_trust(&file.path, trusted.then(|| contents(&file)).as_deref())?;
            Ok(file.path)
        };
        Definitions::load(workspace, &[], &[FOLDER]).found.into_iter().map(record).collect()
    }
}

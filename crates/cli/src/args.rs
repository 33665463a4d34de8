//! The commands and their arguments. The options that shape a run are the host's.

mod dashes;
pub(crate) mod eval;
mod globs;
pub(crate) mod serve;
mod typos;

use std::path::{Path, PathBuf};

use clap::error::ErrorKind;
use clap::{Args, CommandFactory, Parser, Subcommand, ValueEnum};
use windlass::host::{Error, Options, Source};
use windlass::{Answer, Host, RunId, Settings};

use crate::display::warn;

const EXAMPLES: &str = "\
Examples:
  windlass    (with no command: chat in the terminal)
  windlass \"Explain this project\"    (chat, starting with a message)
  windlass -c    (chat on with the last run)
  windlass run \"Why does this project fail to start?\"
  windlass run -m deepseek/deepseek-flash --verify pytest \"Fix the failing test\"
  tail -200 error.log | windlass run \"Why the 502s?\"
  windlass resume last \"Now add a test for it\"
  windlass show last --format html > trace.html";

/// An agent harness that always stops, never loses a step, and can show its work.
#[derive(Parser)]
#[command(name = "windlass", bin_name = "windlass", version, after_help = EXAMPLES, max_term_width = 100)]
#[command(args_conflicts_with_subcommands = true)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Option<Command>,
    #[command(flatten)]
    pub(crate) chat: Chat,
}

#[derive(Args)]
pub(crate) struct Chat {
    /// Open the chat with this message
    pub(crate) message: Vec<String>,
    /// Chat on with this workspace's last run
    #[arg(short = 'c', long = "continue", conflicts_with = "resume")]
    pub(crate) last: bool,
    /// Chat on with this run, or with one picked from a list
    #[arg(short, long, value_name = "RUN")]
    pub(crate) resume: Option<Option<String>>,
    #[command(flatten)]
    pub(crate) configured: Configured,
}

impl Chat {
    fn is_command(&self) -> bool {
        let is_new = !self.last && self.resume.is_none();
        is_new && self.message.first().is_some_and(|word| Command::has_subcommand(word))
    }
}

impl Cli {
    /// Parses this process's arguments, in which options may also stand before the command.
    pub(crate) fn read() -> Self {
        let words = globs::repeat_db(std::env::args_os());
        let is_escaped = words.iter().any(|word| word == "--");
        let words = dashes::protect(words, Self::command);
        let checked = |cli: Self| {
            let Chat { message, last, resume, .. } = &cli.chat;
            let is_meant = is_escaped || *last || resume.is_some();
            match typos::fault(message, is_meant, Self::command) {
                Some(fault) => Err(Self::command().error(ErrorKind::InvalidSubcommand, fault)),
                None => Ok(cli),
            }
        };
        let command_first = || {
            let mut words = words.clone();
            let at = words
                .iter()
                .skip(1)
                .position(|word| word.to_str().is_some_and(Command::has_subcommand))?;
            words[1..=at + 1].rotate_right(1);
            Some(Self::try_parse_from(words))
        };
        let cli = match Self::try_parse_from(&words) {
            // After an option, clap takes the command for the message.
            Ok(cli) if !is_escaped && cli.chat.is_command() => command_first().unwrap_or(Ok(cli)),
            Ok(cli) => checked(cli),
            Err(error) => command_first().and_then(Result::ok).ok_or(error),
        };
        cli.unwrap_or_else(|error| error.exit())
    }
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Do one task, with any piped input, and print the answer
    #[command(after_help = EXAMPLES)]
    Run(Run),
    /// Carry on a run: after a crash, with a follow-up, an approval or higher limits
    #[command(after_help = "Examples:
  windlass resume last
  windlass resume last \"Now add a test for it\"
  windlass resume 3fa9 --approve
  windlass resume last --max-steps 200")]
    Resume(Resume),
    /// Start a new run from another's history up to a step; files are left alone
    #[command(after_help = "Examples:
  windlass fork last --at 3 \"Look at the logs first\"")]
    Fork(Fork),
    /// List the runs, the latest first
    Runs(Runs),
    /// Print a run
    #[command(after_help = "Examples:
  windlass show last --step 2 --request
  windlass show last --diff
  windlass show last --format html > trace.html")]
    Show(Show),
    /// Step forward and back through a run
    Debug(Debug),
    /// Rebuild a run offline, and check every context against its digest
    Replay(Named),
    /// Put the files back as they were after a step
    #[command(after_help = "Examples:
  windlass rewind last --to 0
  windlass rewind last --undo")]
    Rewind(Rewind),
    /// Merge an isolated run's changes into the workspace
    #[command(after_help = "Examples:
  windlass apply last
  windlass apply last --undo")]
    Apply(Apply),
    /// Score a model on a suite of cases, or compare two scores
    Eval(Box<eval::Eval>),
    /// List, show or stop what runs have left running
    Jobs(Jobs),
    /// List or remove what runs have remembered
    Memory(Memory),
    /// List the known models, with their windows and prices
    #[command(after_help = "Examples:
  windlass models deepseek
  windlass models --update")]
    Models(Models),
    /// Show what was spent by day, model and project
    Usage(Usage),
    /// Log in to an MCP server with OAuth, or log out
    #[command(subcommand)]
    Mcp(Mcp),
    /// Let this project's config start programs, widen permissions and choose providers
    Trust(Trust),
    /// Serve an editor over the Agent Client Protocol, on stdin and stdout
    Acp(Box<Options>),
    /// Serve runs over HTTP, on this machine and behind a token
    Serve(Box<serve::Serve>),
    /// Show each setting and where it came from, and check the model, sandbox, databases and servers
    Doctor(Configured),
    /// Print a shell's completions
    Completions { shell: clap_complete::Shell },
    /// Print the manual page
    Man,
}

#[derive(Subcommand)]
pub(crate) enum Mcp {
    /// Log in to a server in your browser, and keep its tokens
    Login(McpServer),
    /// Delete the tokens for a server
    Logout(McpServer),
}

#[derive(Args)]
pub(crate) struct McpServer {
    /// The server's name in the config
    pub(crate) name: String,
    #[command(flatten)]
    pub(crate) place: Place,
    /// A JSON file of MCP servers; may repeat
    #[arg(long, value_name = "FILE")]
    pub(crate) mcp_config: Vec<PathBuf>,
}

#[derive(Args)]
pub(crate) struct Place {
    /// The workspace [default: the current directory]
    #[arg(short = 'C', value_name = "DIR")]
    pub(crate) dir: Option<PathBuf>,
}

impl Place {
    pub(crate) fn path(&self) -> &Path {
        self.dir.as_deref().unwrap_or(Path::new("."))
    }

    /// The settings of a new run here.
    pub(crate) fn settings(&self, flags: &Options) -> Result<Settings, Error> {
        Settings::load(self.path())?.with_layer(flags.clone(), Source::CommandLine)
    }
}

#[derive(Args)]
pub(crate) struct Named {
    /// A run's id, the start of one, or `last`, the latest of this workspace
    pub(crate) run: String,
}

impl Named {
    /// The run, for a command that only looks, and so may look at another workspace's.
    pub(crate) fn to_look_at(&self) -> Result<RunId, Error> {
        match Host::new().find(&self.run, Path::new(".")) {
            Err(Error::LastIsElsewhere { run, there, .. }) => {
                warn(format_args!(
                    "this workspace has no run; this is {run}, in {}",
                    there.display()
                ));
                Ok(run)
            }
            found => found,
        }
    }
}

#[derive(Args)]
pub(crate) struct Configured {
    #[command(flatten)]
    pub(crate) place: Place,
    #[command(flatten)]
    pub(crate) options: Box<Options>,
}

/// What `run`, `resume` and `fork` share.
#[derive(Args)]
pub(crate) struct Working {
    #[command(flatten)]
    pub(crate) place: Place,
    /// Attach a picture to the message; may repeat
    #[arg(long, value_name = "FILE")]
    pub(crate) image: Vec<PathBuf>,
    /// Print events on stdout, one JSON object a line
    #[arg(long)]
    pub(crate) json: bool,
    /// Pause at each hand-over, in the debugger
    #[arg(long)]
    pub(crate) step: bool,
    /// Pause in the debugger at a step (7), a tool (tool:bash) or an error (error); may repeat
    #[arg(long = "break", value_name = "WHERE")]
    pub(crate) breakpoints: Vec<windlass::trace::Breakpoint>,
    #[command(flatten)]
    pub(crate) options: Box<Options>,
}

impl Working {
    pub(crate) fn is_stepping(&self) -> bool {
        self.step || !self.breakpoints.is_empty()
    }
}

#[derive(Args)]
pub(crate) struct Run {
    /// What to do; `-` takes it from the input alone
    pub(crate) task: String,
    #[command(flatten)]
    pub(crate) working: Working,
}

#[derive(Args)]
pub(crate) struct Resume {
    #[command(flatten)]
    pub(crate) named: Named,
    #[command(flatten)]
    pub(crate) response: Response,
    #[command(flatten)]
    pub(crate) working: Working,
}

/// What a user says to a run that they resume.
#[derive(Args)]
pub struct Response {
    /// A follow-up; with --deny, the reason
    message: Option<String>,
    /// Approve what the run is waiting on
    #[arg(long, conflicts_with = "deny")]
    approve: bool,
    /// Refuse what the run is waiting on
    #[arg(long)]
    deny: bool,
}

impl Response {
    /// The answer to the run's question, and the follow-up. With `--deny` the message is its reason.
    pub fn split(self) -> (Option<Answer>, Option<String>) {
        match self.deny {
            true => (Some(Answer::No(self.message.unwrap_or_default())), None),
            false => (self.approve.then_some(Answer::Once), self.message),
        }
    }
}

#[derive(Args)]
pub(crate) struct Fork {
    #[command(flatten)]
    pub(crate) named: Named,
    /// The last step to keep; 0 keeps only the task
    #[arg(long, value_name = "N")]
    pub(crate) at: u32,
    /// A message to go on with
    pub(crate) message: Option<String>,
    #[command(flatten)]
    pub(crate) working: Working,
}

#[derive(Args)]
pub(crate) struct Runs {
    /// Print one JSON object a line
    #[arg(long)]
    pub(crate) json: bool,
    /// Delete the runs, with their checkpoints and copies, that have not changed for this long, such as 30d
    #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration)]
    pub(crate) prune: Option<std::time::Duration>,
}

#[derive(Args)]
pub(crate) struct Show {
    #[command(flatten)]
    pub(crate) named: Named,
    /// Only this step, with nothing cut
    #[arg(long, value_name = "N")]
    pub(crate) step: Option<u32>,
    /// Exactly what the model saw at that step
    #[arg(long, requires = "step", conflicts_with = "diff")]
    pub(crate) request: bool,
    /// What the run, or that step, changed in the workspace
    #[arg(long, conflicts_with_all = ["format", "json"])]
    pub(crate) diff: bool,
    /// Limit the diff to what this attempt changed, even if it was put back
    #[arg(long, value_name = "N", requires = "diff", conflicts_with = "step")]
    pub(crate) attempt: Option<u32>,
    /// Limit the diff to these paths of the workspace
    #[arg(value_name = "PATH", requires = "diff")]
    pub(crate) paths: Vec<PathBuf>,
    /// The form of the output
    #[arg(long, default_value = "text")]
    pub(crate) format: Format,
    /// Short for --format json
    #[arg(long, conflicts_with = "format")]
    pub(crate) json: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Format {
    /// For reading in a terminal
    Text,
    /// The journal's events, one a line
    Json,
    /// One self-contained page
    Html,
    /// The answer and the receipt, for a pull request
    Markdown,
    /// Harbor's trajectory format
    Atif,
}

#[derive(Args)]
pub(crate) struct Debug {
    #[command(flatten)]
    pub(crate) named: Named,
    /// Open at a step (7), a tool (tool:bash) or an error (error); may repeat
    #[arg(long = "break", value_name = "WHERE")]
    pub(crate) breakpoints: Vec<windlass::trace::Breakpoint>,
}

#[derive(Args)]
pub(crate) struct Rewind {
    #[command(flatten)]
    pub(crate) place: Place,
    #[command(flatten)]
    pub(crate) named: Named,
    /// Rewind only these paths of the workspace
    #[arg(value_name = "PATH")]
    pub(crate) paths: Vec<PathBuf>,
    /// The step after which to stand; 0 is the start
    #[arg(long, value_name = "N", group = "goal", required_unless_present_any = ["undo", "last_message", "attempt"])]
    pub(crate) to: Option<u32>,
    /// Restore the files as this attempt left them
    #[arg(long, value_name = "N", group = "goal")]
    pub(crate) attempt: Option<u32>,
    /// Take back the changes of the latest message, as /undo does
    #[arg(long, group = "goal")]
    pub(crate) last_message: bool,
    /// Take back the last rewind
    #[arg(long, group = "goal")]
    pub(crate) undo: bool,
    /// Also revert files that someone else has changed since
    #[arg(long)]
    pub(crate) force: bool,
    /// Do not ask first
    #[arg(short, long)]
    pub(crate) yes: bool,
}

#[derive(Args)]
pub(crate) struct Apply {
    #[command(flatten)]
    pub(crate) place: Place,
    #[command(flatten)]
    pub(crate) named: Named,
    /// Take back the last apply
    #[arg(long)]
    pub(crate) undo: bool,
    /// Merge in spite of conflicts, and mark them in the files
    #[arg(long)]
    pub(crate) markers: bool,
    /// Only list what would change
    #[arg(long)]
    pub(crate) dry_run: bool,
}

#[derive(Args)]
pub(crate) struct Jobs {
    #[command(subcommand)]
    pub(crate) action: Option<JobsAction>,
    /// Also list the jobs that have ended
    #[arg(long, global = true)]
    pub(crate) all: bool,
    /// List one JSON object a line
    #[arg(long, global = true)]
    pub(crate) json: bool,
}

#[derive(Subcommand)]
pub(crate) enum JobsAction {
    /// List the kept jobs that are running (the default)
    List,
    /// Print what a job has printed
    #[command(visible_alias = "logs")]
    Log {
        /// Its id, as RUN:N; or N, or the start of RUN, where only one job fits
        id: String,
    },
    /// End jobs, with TERM and then KILL
    Stop {
        #[arg(required = true)]
        ids: Vec<String>,
    },
}

#[derive(Args)]
pub(crate) struct Memory {
    #[command(subcommand)]
    pub(crate) action: Option<MemoryAction>,
    /// The workspace [default: the current directory]
    #[arg(short = 'C', value_name = "DIR", global = true)]
    pub(crate) dir: Option<PathBuf>,
}

#[derive(Subcommand)]
pub(crate) enum MemoryAction {
    /// List the facts about this project and about you (the default)
    List,
    /// Remove facts by their ids
    #[command(visible_aliases = ["rm", "forget"])]
    Remove {
        #[arg(required = true)]
        ids: Vec<String>,
    },
}

#[derive(Args)]
pub(crate) struct Trust {
    #[command(flatten)]
    pub(crate) place: Place,
    /// Withdraw the trust
    #[arg(long)]
    pub(crate) revoke: bool,
}

#[derive(Args)]
pub(crate) struct Models {
    /// List only the models whose names hold this, such as deepseek or sonnet
    pub(crate) word: Option<String>,
    /// Download current models and prices, for all later runs
    #[arg(long)]
    pub(crate) update: bool,
    /// Where --update finds LiteLLM's table [default: its repository on GitHub]
    #[arg(long, value_name = "URL_OR_FILE", requires = "update")]
    pub(crate) from: Option<String>,
    /// Print one JSON object a line
    #[arg(long)]
    pub(crate) json: bool,
}

#[derive(Args)]
pub(crate) struct Usage {
    /// How many days to cover, today included
    #[arg(long, value_name = "N", default_value_t = 30, value_parser = clap::value_parser!(u16).range(1..))]
    pub(crate) days: u16,
    /// Print one JSON object
    #[arg(long)]
    pub(crate) json: bool,
}

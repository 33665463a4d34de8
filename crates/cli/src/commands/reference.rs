//! `completions` and `man`: the command line, described for shells and for readers.

use anyhow::Result;
use clap::CommandFactory;
use clap_mangen::Man;

use crate::args::Cli;
use crate::exit::print;

pub(crate) fn completions(shell: clap_complete::Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "windlass", &mut script);
    Ok(print(String::from_utf8(script)?)?)
}

/// One page for the whole command: the options of a run stand once, and then each command's own.
pub(crate) fn man() -> Result<()> {
    let mut command = Cli::command().disable_help_subcommand(true);
    command.build();
    let mut page = Vec::new();
    Man::new(command.clone()).render(&mut page)?;
    let mut page = String::from_utf8(page)?;
    for sub in command.get_subcommands() {
        let is_shared = |argument: &clap::Arg| {
            argument.get_help_heading().is_some()
                && command.get_arguments().any(|other| other.get_id() == argument.get_id())
        };
        let help = sub.clone().after_help(None).mut_args(|argument| {
            let hidden = is_shared(&argument);
            argument.hide(hidden)
        });
        let help = help
            .term_width(72)
            .render_help()
            .to_string()
            .replace('\\', "\\e")
            .replace("\n.", "\n\\&.")
            .replace("\n'", "\n\\&'");
        page += &format!(".SH \"WINDLASS {}\"\n.nf\n{help}.fi\n", sub.get_name().to_uppercase());
    }
    Ok(print(page)?)
}

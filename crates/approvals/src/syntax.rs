//! Which syntax does more than run commands, and where the parser may differ from bash.

use tree_sitter::Node;

use crate::list::listed;

/// Syntax that does nothing but run the commands inside it.
const STRUCTURE: &str = "program list pipeline subshell compound_statement negated_command \
    redirected_statement if_statement elif_clause else_clause while_statement do_group command \
    command_name concatenation word number string string_content raw_string ansi_c_string comment \
    simple_expansion variable_name special_variable_name command_substitution process_substitution \
    file_descriptor herestring_redirect heredoc_redirect heredoc_start heredoc_content heredoc_end \
    heredoc_body brace_expression";

pub(crate) fn text<'a>(node: Node<'_>, source: &'a str) -> &'a str {
    source.get(node.byte_range()).unwrap_or_default()
}

/// `source` with `x` in place of what the parser can't take. Words are read from `source` by their
/// place, so nothing is lost.
pub(crate) fn for_parser(source: &str) -> Vec<u8> {
    // It loses the dash in `python3 - <<END`.
    let source = source.replace(" - <<", " x <<").replace(" -<<", " x<<");
    let mut bytes = source.clone().into_bytes();
    // Where a range such as `{1..9}` may go on, it looks the next character up in a table of 256,
    // and one beyond the table can crash the process.
    for (at, c) in source.char_indices().filter(|(_, c)| !c.is_ascii()) {
        if source[..at].ends_with(|c: char| c.is_ascii_digit() || matches!(c, '{' | '.')) {
            bytes[at..at + c.len_utf8()].fill(b'x');
        }
    }
    bytes
}

/// Whether the node itself sets no variable, writes no file and evaluates no expression.
pub(crate) fn is_plain(node: Node<'_>, source: &str) -> bool {
    let raw = text(node, source);
    let field = |name| node.child_by_field_name(name).map_or("", |child| text(child, source));
    match node.kind() {
        "file_redirect" => {
            let operator = raw.trim_start_matches(|c: char| c.is_ascii_digit());
            let to = field("destination");
            // Bash opens a connection for a name under /dev/tcp.
            let is_file =
                !to.contains(['$', '`', '\\', '"', '\'', '{']) && !to.starts_with("/dev/");
            listed("/dev/null /dev/stdout /dev/stderr", to)
                || (operator.starts_with(">&") && to.bytes().all(|byte| byte.is_ascii_digit()))
                || (operator.starts_with('<') && is_file)
        }
        "expansion" => {
            let name = raw.trim_start_matches("${").trim_end_matches('}');
            name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        }
        // A loop could set PATH, or another variable that programs obey.
        "for_statement" => field("variable").bytes().all(|byte| byte.is_ascii_lowercase()),
        "compound_statement" => raw.starts_with('{'),
        kind => listed(STRUCTURE, kind),
    }
}

/// Whether bash may read the node otherwise than the parser did.
pub(crate) fn is_doubtful(node: Node<'_>, source: &str) -> bool {
    let raw = text(node, source);
    let before = source.get(..node.start_byte()).unwrap_or_default();
    match node.kind() {
        "comment" => !before.is_empty() && !before.ends_with([' ', '\t', '\n', ';']),
        "word" => raw.contains('\n') || hides_command(raw),
        "string_content" | "regex" | "extglob_pattern" => hides_command(raw),
        "command_substitution" if raw.starts_with('`') && raw.contains('\\') => true,
        "heredoc_redirect" => is_heredoc_doubtful(node, source),
        "string" | "heredoc_body" | "expansion" => false,
        kind => {
            let is_one_line = listed("command file_redirect redirected_statement", kind);
            let children: Vec<Node<'_>> = node.children(&mut node.walk()).collect();
            children.windows(2).any(|pair| {
                let gap = source.get(pair[0].end_byte()..pair[1].start_byte()).unwrap_or_default();
                !is_blank(gap) || (is_one_line && gap.replace("\\\n", "").contains('\n'))
            })
        }
    }
}

/// Whether bash, too, sees only space here. The parser also skips `\r`, `\ ` and the like.
pub(crate) fn is_blank(gap: &str) -> bool {
    let is_space = |text: &str| text.bytes().all(|byte| matches!(byte, b' ' | b'\t' | b'\n'));
    gap.split("\\\n").all(is_space)
        && (gap.is_empty() || gap.contains([' ', '\t']) || is_space(gap))
}

fn hides_command(text: &str) -> bool {
    let text = text.replace("\\\\", "").replace("\\`", "").replace("\\$", "").replace("\\\n", "");
    text.contains('`') || text.contains("$(") || text.contains("$[")
}

/// The parser misses some substitutions in a here-document, and may end one at the wrong line.
fn is_heredoc_doubtful(node: Node<'_>, source: &str) -> bool {
    let children: Vec<Node<'_>> = node.children(&mut node.walk()).collect();
    let part = |kind| children.iter().find(|child| child.kind() == kind).copied();
    let (Some(start), Some(body), Some(end)) =
        (part("heredoc_start"), part("heredoc_body"), part("heredoc_end"))
    else {
        return true;
    };
    let marker = text(start, source).replace(['\'', '"', '\\'], "");
    let line = source.get(..end.start_byte()).and_then(|before| before.rsplit('\n').next());
    let indent = if part("<<-").is_some() { "\t" } else { "" };
    let rest = source.get(end.end_byte()..).unwrap_or_default();
    let ends_well = text(end, source) == marker
        && line.is_some_and(|line| line.chars().all(|c| indent.contains(c)))
        && (rest.is_empty() || rest.starts_with('\n'))
        && !text(body, source).lines().any(|line| line == marker);
    let (mut from, mut hides) = (body.start_byte(), false);
    for parsed in body.named_children(&mut body.walk()).filter(|p| p.kind() != "heredoc_content") {
        hides |= source.get(from..parsed.start_byte()).is_none_or(hides_command);
        from = parsed.end_byte();
    }
    hides |= source.get(from..body.end_byte()).is_none_or(hides_command);
    let is_quoted = marker != text(start, source);
    !ends_well || (hides && !is_quoted)
}

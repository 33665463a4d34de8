//! The syntax of programming languages, by tree-sitter's grammars.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use tree_sitter::{Language, Node, ParseOptions, ParseState, Parser};
use tree_sitter_typescript::{LANGUAGE_TSX, LANGUAGE_TYPESCRIPT};

use super::parser::{Fault, Syntax};

/// Recovery from errors can take very long. After this, nothing is said.
const TIME: Duration = Duration::from_secs(3);

macro_rules! syntax {
    ($name:literal, $grammar:expr, or $reword:expr) => {
        &[($name, |text| fault_in_both(text, &$grammar.into(), $reword))]
    };
    ($name:literal, $grammar:expr) => {
        syntax!($name, $grammar, |_, _| None)
    };
    ($name:literal, $grammar:expr, $rule:expr) => {
        &[($name, |text| first_fault(text, &$grammar.into(), $rule))]
    };
}

pub(super) fn syntaxes(extension: &str) -> &'static [Syntax] {
    match extension {
        "py" | "pyi" => syntax!("Python", tree_sitter_python::LANGUAGE, indentation),
        "js" | "jsx" | "mjs" | "cjs" => syntax!("JavaScript", tree_sitter_javascript::LANGUAGE),
        "ts" | "mts" | "cts" => syntax!("TypeScript", LANGUAGE_TYPESCRIPT, or plainer_typescript),
        "tsx" => syntax!("TypeScript", LANGUAGE_TSX, or plainer_typescript),
        "rs" => syntax!("Rust", tree_sitter_rust::LANGUAGE, or plainer_rust),
        "go" => syntax!("Go", tree_sitter_go::LANGUAGE),
        "java" => syntax!("Java", tree_sitter_java::LANGUAGE),
        _ => &[],
    }
}

fn fault(node: Node<'_>, why: impl Into<String>) -> Fault {
    Fault { line: node.start_position().row + 1, why: why.into() }
}

/// A text is whole if it parses once each line is `reword`ed in what the grammar knows.
fn fault_in_both(text: &str, grammar: &Language, reword: fn(&str) -> String) -> Option<Fault> {
    let fault = first_fault(text, grammar, |_, _| None)?;
    let plainer = Vec::from_iter(text.lines().map(|line| reword(line.trim()))).join("\n");
    first_fault(&plainer, grammar, |_, _| None).map(|_| fault)
}

/// The grammar lacks `export type *`, and wants a semicolon before a generic call signature.
fn plainer_typescript(line: &str) -> String {
    let is_signature = line.starts_with('<') && (line.len() == 1 || line.contains(">("));
    format!("{}{}", if is_signature { ";" } else { "" }, line.replace("export type *", "export *"))
}

/// In an `extern` block, the grammar lacks `pub type` and `safe`.
fn plainer_rust(line: &str) -> String {
    let line = line.replace("pub type ", "type ");
    let safe = line.strip_prefix("pub ").unwrap_or(&line).strip_prefix("safe ");
    safe.filter(|item| item.starts_with("fn ") || item.starts_with("static "))
        .unwrap_or(&line)
        .into()
}

/// `rule` finds what the grammar lets pass.
fn first_fault(
    text: &str,
    grammar: &Language,
    rule: fn(Node<'_>, &str) -> Option<Fault>,
) -> Option<Fault> {
    // Some grammars want the last line ended.
    let text = format!("{text}\n");
    let (mut parser, started) = (Parser::new(), Instant::now());
    parser.set_language(grammar).ok()?;
    let mut in_time = |_: &ParseState| match started.elapsed() < TIME {
        true => ControlFlow::Continue(()),
        false => ControlFlow::Break(()),
    };
    let options = ParseOptions::new().progress_callback(&mut in_time);
    let mut read = |at: usize, _| text.as_bytes().get(at..).unwrap_or_default();
    let tree = parser.parse_with_options(&mut read, None, Some(options))?;
    let mut node = tree.root_node();
    if node.has_error() {
        while let Some(inner) = node.children(&mut node.walk()).find(Node::has_error) {
            node = inner;
        }
        let why = match node.end_position().row {
            _ if node.is_missing() => format!("`{}` is missing", node.kind()),
            last if last > node.start_position().row => {
                format!("a syntax error between here and line {}", last + 1)
            }
            _ => "a syntax error here or just above".into(),
        };
        return Some(fault(node, why));
    }
    let (mut nodes, mut faults) = (vec![node], vec![]);
    while let Some(node) = nodes.pop() {
        faults.extend(rule(node, &text));
        nodes.extend(node.named_children(&mut node.walk()));
    }
    faults.into_iter().min_by_key(|fault| fault.line)
}

/// Python's grammar takes a block that is empty, and lines that are indented at random.
fn indentation(node: Node<'_>, text: &str) -> Option<Fault> {
    // The space before a node that starts its line.
    let indent = |node: Node<'_>| {
        let start = node.start_byte() - node.start_position().column;
        let is_continued = text.get(..start)?.trim_end_matches(['\r', '\n']).ends_with('\\');
        let space = text.get(start..node.start_byte())?;
        (space.trim().is_empty() && !is_continued).then(|| space.trim_start_matches('\x0c'))
    };
    let is_clause = |node: &Node<'_>| node.kind().ends_with("_clause");
    let mut cursor = node.walk();
    let parts = node.named_children(&mut cursor).filter(|part| !part.is_extra());
    let (wanted, parts): (_, Vec<_>) = match node.kind() {
        "module" => ("", parts.collect()),
        "block" => {
            let parts: Vec<_> = parts.collect();
            let Some(first) = parts.first() else {
                return Some(fault(node.parent()?, "an indented block must follow"));
            };
            (indent(*first)?, parts)
        }
        "if_statement" | "for_statement" | "while_statement" | "try_statement" => {
            (indent(node)?, parts.filter(is_clause).collect())
        }
        _ => return None,
    };
    let odd = parts.into_iter().find(|part| indent(*part).is_some_and(|own| own != wanted))?;
    Some(fault(odd, "the indentation does not fit the lines before"))
}

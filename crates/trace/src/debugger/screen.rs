//! The debugger's picture of a [`Debugger`].

use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, Paragraph};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};
use windlass_core::PlanStatus;
use windlass_core::text::{one_line, printable};

use super::state::{Debugger, Level, Pane, Prompt};
use crate::moment::{Lane, Mark};
use crate::timeline::{Entry, Frame};
use crate::wording::duration;

/// In a narrower window, the list of hand-overs gives way to the one at hand.
const WIDE: u16 = 90;

pub(super) fn draw(debugger: &mut Debugger, screen: &mut ratatui::Frame) {
    let Some(frame) = debugger.level.frame().cloned() else { return };
    let area = screen.area();
    let budgets = flowed(&frame.budgets(), area.width);
    let keys = keys(debugger, area.width);
    let [top, middle, bottom, foot] = Layout::vertical([
        Constraint::Length(1),
        Constraint::Min(3),
        Constraint::Length(budgets.len() as u16 + 1),
        Constraint::Length(keys.len() as u16),
    ])
    .areas(area);
    screen.render_widget(headline(debugger, &frame), top);
    screen.render_widget(Paragraph::new(budgets).block(rule("budgets")), bottom);
    screen.render_widget(Paragraph::new(keys), foot);

    let side = if area.width < WIDE { 0 } else { (area.width / 3).min(48) };
    let columns = Layout::horizontal([Constraint::Length(side), Constraint::Fill(1)]);
    let [left, right] = columns.spacing(u16::from(side > 0) * 2).areas(middle);
    screen.render_widget(list(debugger, left), left);

    let context = context_at(&debugger.level);
    let room = |lines: usize, share: u16| match debugger.pane {
        Pane::Moment if lines > 0 && right.height / share > 1 => {
            (lines + 1).min((right.height / share).into()) as u16
        }
        _ => 0,
    };
    let [main, messages, plan] = Layout::vertical([
        Constraint::Fill(1),
        Constraint::Length(room(context.len(), 3)),
        Constraint::Length(room(frame.plan.len(), 4)),
    ])
    .areas(right);
    screen.render_widget(latest_messages(&context, frame.kept, messages), messages);
    screen.render_widget(plan_of(&frame, plan), plan);

    let (title, (lines, start)) = match debugger.pane {
        Pane::Moment => (title(&frame), (details(&debugger.level, &frame, main.width), 0)),
        Pane::Context => ("context".into(), whole_context(&context, frame.kept, main.width)),
        Pane::Help => {
            ("keys".into(), (wrapped(include_str!("help.txt"), main.width, Style::new()), 0))
        }
    };
    let height = usize::from(main.height.saturating_sub(1));
    let furthest = lines.len().saturating_sub(height);
    let start = start.min(furthest);
    let first = start.saturating_add_signed(debugger.scroll).min(furthest);
    (debugger.scroll, debugger.page) = (first as isize - start as isize, height as isize);
    let mut block = rule(&title).title_style(colour(&frame).bold());
    if furthest > 0 {
        let place = format!(" ↑↓ {}/{} ", first + height, lines.len());
        block = block.title(Line::from(place).right_aligned());
    }
    let shown: Vec<Line> = lines.into_iter().skip(first).take(height).collect();
    screen.render_widget(Paragraph::new(shown).block(block), main);
}

/// Text on one line, with nothing in it that a terminal would obey.
fn span(text: &str, style: Style) -> Span<'static> {
    Span::styled(printable(text).replace(['\t', '\n'], " "), style)
}

fn rule(title: &str) -> Block<'static> {
    let title = span(&format!("{title} "), Style::new().not_dim());
    Block::new().borders(Borders::TOP).border_style(Style::new().dim()).title(title)
}

fn colour(frame: &Frame) -> Style {
    let parties = [frame.moment.from, frame.moment.to];
    match frame.moment.mark {
        Some(Mark::Error) => Style::new().red(),
        Some(_) => Style::new().yellow(),
        None if parties.contains(&Lane::Model) => Style::new().magenta(),
        None if parties.contains(&Lane::Tool) => Style::new().cyan(),
        None => Style::new(),
    }
}

fn title(frame: &Frame) -> String {
    let moment = &frame.moment;
    let took = frame.took_ms.map(|ms| format!(", {}", duration(ms))).unwrap_or_default();
    let way = format!(" ({:?} → {:?}{took})", moment.from, moment.to).to_lowercase();
    moment.title() + if moment.from == moment.to { "" } else { &way }
}

fn headline(debugger: &Debugger, frame: &Frame) -> Line<'static> {
    let level = &debugger.level;
    let steps = level.timeline.frames.last().map_or(0, |last| last.step);
    let mode = match (debugger.is_live(), level.at == level.last()) {
        (true, true) => "paused · ",
        (true, false) => "looking back · ",
        (false, _) if debugger.parents.is_empty() => "",
        (false, _) => "sub-agent · ",
    };
    let place =
        format!(" {mode}step {}/{steps} · {}/{} ", frame.step, level.at + 1, level.last() + 1);
    let points = debugger.breakpoints.iter().map(|point| format!(" ●{point}"));
    Line::from(vec![
        span(&place, Style::new().reversed().bold()),
        span(&points.collect::<String>(), Style::new().red()),
        span(&format!(" run {}", level.run), Style::new().dim()),
    ])
}

fn keys(debugger: &Debugger, width: u16) -> Vec<Line<'static>> {
    if let Some((prompt, typed)) = &debugger.typing {
        let verb = if *prompt == Prompt::GoTo { "Run on to" } else { "Set or clear" };
        return wrapped(
            &format!("{verb} (7, tool:bash, error): {typed}▏"),
            width,
            Style::new().bold(),
        );
    }
    if !debugger.remark.is_empty() {
        return wrapped(&debugger.remark, width, Style::new().yellow());
    }
    let level = &debugger.level;
    let hints = [
        ("? keys", true),
        (if debugger.is_live() { "q stop" } else { "q quit" }, true),
        ("→ next", true),
        ("s skip", debugger.can_skip()),
        ("i sub-agent", level.frame().and_then(|frame| level.child(frame)).is_some()),
        ("o out", !debugger.parents.is_empty()),
        ("← back", true),
        ("c continue", true),
        ("Tab context", true),
        ("e error", true),
        ("g go to", true),
        ("b break", true),
    ];
    let hints: Vec<String> = hints.iter().filter(|hint| hint.1).map(|hint| hint.0.into()).collect();
    flowed(&hints, width).into_iter().take(1).map(Stylize::dim).collect()
}

fn list(debugger: &Debugger, area: Rect) -> Paragraph<'static> {
    let (level, height) = (&debugger.level, usize::from(area.height.saturating_sub(1)));
    let first = level.at.saturating_sub(height / 2).min((level.last() + 1).saturating_sub(height));
    let frames = level.timeline.frames.iter().enumerate().skip(first).take(height);
    let lines = frames.map(|(at, frame)| {
        let moment = &frame.moment;
        let point = debugger.breakpoints.iter().any(|point| point.hits(frame));
        let sign = if point { '●' } else { Mark::sign(moment.mark) };
        let child = if level.child(frame).is_some() { "▸" } else { "" };
        let name = format!("{} {child}{}", moment.kind, moment.subject);
        let line = Line::from(vec![
            span(&format!("{:>4} ", frame.step), Style::new().dim()),
            span(&format!("{sign} {} ", name.trim_end()), colour(frame)),
            span(&moment.summary, Style::new().dim()),
        ]);
        if at == level.at { line.reversed() } else { line }
    });
    Paragraph::new(lines.collect::<Vec<_>>()).block(rule("step"))
}

fn details(level: &Level, frame: &Frame, width: u16) -> Vec<Line<'static>> {
    let mut lines = vec![];
    for (heading, text) in &frame.moment.parts {
        lines.push(Line::from(*heading).dim());
        for line in text.lines() {
            let style = match (*heading, line.chars().next()) {
                ("diff", Some('+')) => Style::new().green(),
                ("diff", Some('-')) => Style::new().red(),
                _ => Style::new(),
            };
            lines.extend(wrapped(line, width, style));
        }
    }
    if level.child(frame).is_some() {
        lines.extend(wrapped(
            "A sub-agent served this call; i steps into it.",
            width,
            colour(frame),
        ));
    }
    lines
}

fn context_at<'a>(level: &'a Level) -> Vec<&'a Entry> {
    level.timeline.frames.iter().take(level.at + 1).fold(vec![], |mut context, frame| {
        context.truncate(frame.kept);
        context.extend(frame.added.iter().map(|entry| &**entry));
        context
    })
}

fn entry_heading(entry: &Entry, is_new: bool) -> Span<'static> {
    let style = match (entry.failed, is_new) {
        (true, _) => Style::new().red(),
        (false, true) => Style::new().green(),
        (false, false) => Style::new(),
    };
    span(&format!("{} {} ", if is_new { '+' } else { ' ' }, entry.heading()), style.bold())
}

fn latest_messages(context: &[&Entry], kept: usize, area: Rect) -> Paragraph<'static> {
    let hidden = context.len().saturating_sub(area.height.saturating_sub(1).into());
    let lines = context.iter().enumerate().skip(hidden).map(|(at, entry)| {
        let gist = one_line(&entry.text, usize::from(area.width) * 3);
        Line::from(vec![entry_heading(entry, at >= kept), span(&gist, Style::new().dim())])
    });
    Paragraph::new(lines.collect::<Vec<_>>()).block(rule(&format!("context ({})", context.len())))
}

/// The lines of the whole context, and the one at which its newest part begins.
fn whole_context(context: &[&Entry], kept: usize, width: u16) -> (Vec<Line<'static>>, usize) {
    let (mut lines, mut start) = (vec![], usize::MAX);
    for (at, entry) in context.iter().enumerate() {
        if at == kept {
            start = lines.len();
        }
        lines.push(entry_heading(entry, at >= kept).into());
        lines.extend(wrapped(&entry.text, width, Style::new()));
    }
    (lines, start)
}

fn plan_of(frame: &Frame, area: Rect) -> Paragraph<'static> {
    let done = frame.plan.iter().take_while(|item| item.status == PlanStatus::Done).count();
    let hidden = frame.plan.len().saturating_sub(area.height.saturating_sub(1).into()).min(done);
    let items = frame.plan.iter().skip(hidden);
    let lines = items.map(|item| span(&item.to_string(), Style::new()).into());
    Paragraph::new(lines.collect::<Vec<Line>>())
        .block(rule(&format!("plan ({})", frame.plan.len())))
}

/// `items` side by side, on as many lines as they need.
fn flowed(items: &[String], width: u16) -> Vec<Line<'static>> {
    let mut lines: Vec<String> = vec![];
    for item in items {
        match lines.last_mut().filter(|line| line.width() + 3 + item.width() <= width.into()) {
            Some(line) => line.extend([" · ", item]),
            None => lines.push(item.clone()),
        }
    }
    lines.into_iter().map(Line::from).collect()
}

/// `text` cut into lines of `width` cells, at a space where there is one near the end.
fn wrapped(text: &str, width: u16, style: Style) -> Vec<Line<'static>> {
    let mut lines = vec![];
    for mut rest in printable(text).replace('\t', "    ").split('\n') {
        loop {
            let mut cells = 0;
            let overflow = rest.char_indices().find(|(at, c)| {
                cells += c.width().unwrap_or(0);
                cells > width.into() && *at > 0
            });
            let Some((end, _)) = overflow else { break };
            let space = rest[..end].rfind(' ').filter(|at| *at > end * 2 / 3);
            let (line, after) = rest.split_at(space.map_or(end, |at| at + 1));
            lines.push(Line::styled(line.to_owned(), style));
            rest = after;
        }
        lines.push(Line::styled(rest.to_owned(), style));
    }
    lines
}

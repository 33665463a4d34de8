//! `usage`: what was spent, and on what.

use anyhow::Result;
use windlass::Host;
use windlass::host::Spent;

use crate::args::Usage;
use crate::display::{print_table, warn};
use crate::exit::print;

pub(crate) fn usage(args: &Usage) -> Result<()> {
    let spending = Host::new().spending(args.days)?;
    if args.json {
        return Ok(print(serde_json::to_string(&spending)?)?);
    }
    if spending.total.requests == 0 {
        warn("no model was called in that time; --days N looks further back");
        return Ok(());
    }
    let header = |first| [first, "requests", "tokens in", "cache hits", "tokens out", "cost", ""];
    let total = [row(("total", &spending.total))];
    print_table(header("day"), spending.by_day.iter().map(row).chain(total))?;
    print("\n")?;
    print_table(header("model"), spending.by_model.iter().map(row))?;
    print("\n")?;
    let projects = spending.by_project.iter().map(|(dir, spent)| row((dir.display(), spent)));
    print_table(header("project"), projects)
}

fn row((name, spent): (impl ToString, &Spent)) -> [String; 7] {
    [
        name.to_string(),
        spent.requests.to_string(),
        spent.input_tokens.to_string(),
        format!("{:.0}%", spent.cache_hit_rate * 100.0),
        spent.output_tokens.to_string(),
        spent.cost_usd.map_or("-".into(), |cost| cost.to_string()),
        if spent.estimated { "partly estimated" } else { "" }.into(),
    ]
}

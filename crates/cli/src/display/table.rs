//! Rows in aligned columns.

use unicode_width::UnicodeWidthStr;
use windlass_core::text::printable;

use crate::exit::print;

/// Prints a name, some figures and a note in each row. The figures are aligned on the right.
pub(crate) fn print_table<const N: usize>(
    header: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> anyhow::Result<()> {
    let rows = rows.map(|row| row.map(|cell| printable(&cell).to_string()));
    let rows: Vec<_> = [header.map(String::from)].into_iter().chain(rows).collect();
    let widths: [usize; N] =
        std::array::from_fn(|at| rows.iter().map(|row| row[at].width()).max().unwrap_or(0));
    for row in &rows {
        let cells = row.iter().enumerate().map(|(at, cell)| {
            let padding = " ".repeat(widths[at] - cell.width());
            if at == 0 || at == N - 1 { format!("{cell}{padding}") } else { padding + cell }
        });
        print(cells.collect::<Vec<_>>().join("  ").trim_end())?;
    }
    Ok(())
}

//! Every cause, warning, outcome, fate and finding in the manual's tables has a case.

use std::fs;

use anyhow::{Context, Result, ensure};

/// A page, the start of a table in it, and how a snapshot shows a name from the first column.
const TABLES: [(&str, &str, &str); 6] = [
    ("why.md", "| Reason | What is wrong", ": NAME\n"),
    ("impact.md", "| Outcome |", "\nNAME "),
    ("impact.md", "| Reason | Meaning", "\nWarning NAME:"),
    ("impact.md", "| `fate` |", "\"fate\": \"NAME\""),
    ("ownerrefs.md", "| `finding` | Level", " NAME: "),
    ("ownerrefs.md", "| `finding` | Meaning", " NAME: "),
];

pub fn check() -> Result<()> {
    let (mut snapshots, mut problems) = (String::new(), Vec::new());
    for path in crate::files("out")? {
        snapshots += &fs::read_to_string(&path)?;
        if !path.with_extension("yaml").exists() {
            problems.push(format!("{} has no case", path.display()));
        }
    }
    for (page, heading, form) in TABLES {
        let text = fs::read_to_string(crate::folder().join("../../../../docs").join(page))?;
        let start = text.find(heading).with_context(|| format!("{page} has no `{heading}`"))?;
        let rows = text[start..].lines().skip(2).take_while(|line| line.starts_with('|'));
        let cells = rows.filter_map(|row| row.split('|').nth(1));
        // A link in that column leads to another table.
        let cells = cells.map(|cell| cell.split('[').next().unwrap_or_default());
        for name in cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)) {
            if !snapshots.contains(&form.replace("NAME", name)) {
                problems.push(format!("no case shows {name}, which docs/{page} lists"));
            }
        }
    }
    ensure!(problems.is_empty(), "{}", problems.join("\n"));
    Ok(())
}

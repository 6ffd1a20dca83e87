//! Every cause, warning, outcome, fate and finding that the code or the manual names has a case.

use std::fs;

use anyhow::{Context, Result, ensure};
use ownership::findings::Code;
use strum::VariantArray;
use wording::warnings::Reason;

const FINDING: &str = " NAME: ";
const WARNING: &str = "\nWarning NAME:";

/// Each entry is a page, the start of a table in it, and how a snapshot shows a name from the
/// table's first column.
const TABLES: [(&str, &str, &str); 6] = [
    ("why.md", "| Reason | What is wrong", ": NAME\n"),
    ("impact.md", "| Outcome |", "\nNAME "),
    ("impact.md", "| Reason | Meaning", WARNING),
    ("impact.md", "| `fate` |", "\"fate\": \"NAME\""),
    ("ownerrefs.md", "| `finding` | Level", FINDING),
    ("ownerrefs.md", "| `finding` | Meaning", FINDING),
];

pub fn check() -> Result<()> {
    let mut snapshots = String::new();
    for path in crate::files("out")? {
        ensure!(path.with_extension("yaml").exists(), "{} has no case", path.display());
        snapshots += &fs::read_to_string(&path)?;
    }
    let mut texts = [in_the_manual()?, reasons_of_why()?].concat();
    texts.extend(Code::VARIANTS.iter().map(|it| FINDING.replace("NAME", &it.to_string())));
    texts.extend(Reason::VARIANTS.iter().map(|it| WARNING.replace("NAME", &it.to_string())));
    texts.retain(|text| !snapshots.contains(text));
    ensure!(texts.is_empty(), "no case's output has these texts: {texts:#?}");
    Ok(())
}

fn in_the_manual() -> Result<Vec<String>> {
    let mut texts = Vec::new();
    for (page, heading, form) in TABLES {
        let text = fs::read_to_string(crate::folder().join("../../../../docs/plugin").join(page))?;
        let start = text.find(heading).with_context(|| format!("{page} has no `{heading}`"))?;
        let rows = text[start..].lines().skip(2).take_while(|line| line.starts_with('|'));
        let cells = rows.filter_map(|row| row.split('|').nth(1));
        // A link in that column leads to another table.
        let cells = cells.map(|cell| cell.split('[').next().unwrap_or_default());
        let names = cells.flat_map(|cell| cell.split('`').skip(1).step_by(2));
        texts.extend(names.map(|name| form.replace("NAME", name)));
    }
    Ok(texts)
}

/// The reasons of `why` are string literals of one capitalised word in the files that word them.
fn reasons_of_why() -> Result<Vec<String>> {
    let folder = crate::folder().join("../../../wording/src/causes");
    let mut source = fs::read_to_string(folder.with_extension("rs"))?;
    for file in fs::read_dir(folder)? {
        source += &fs::read_to_string(file?.path())?;
    }
    let is_reason =
        |text: &&str| text.starts_with(char::is_uppercase) && text.chars().all(char::is_alphabetic);
    let reasons = Vec::from_iter(source.split('"').filter(is_reason).map(String::from));
    ensure!(!reasons.is_empty(), "the crate `wording` no longer has the reasons as literals");
    Ok(reasons)
}

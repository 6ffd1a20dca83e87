//! What the scores of all random trials share.

use std::fmt;

/// Writes how many of each list did what its title says, and then those.
pub(crate) fn write_lists(
    f: &mut fmt::Formatter<'_>,
    lists: &[(&str, &Vec<String>)],
) -> fmt::Result {
    lists.iter().try_for_each(|(title, list)| {
        writeln!(f, "{} {title}", list.len())?;
        list.iter().try_for_each(|it| writeln!(f, "  {it}"))
    })
}

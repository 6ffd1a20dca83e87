//! A CycloneDX bill of materials: the crates that are compiled into a controller.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use harness::{Value, json};

use crate::source::Source;
use crate::workspace::{cargo, shell};

#[derive(Default)]
struct Crate {
    license: String,
    /// Whether it lies in this workspace.
    ours: bool,
    dependencies: BTreeSet<Id>,
}

/// A name and a version.
type Id = (String, String);

/// The bill for `source` on the Rust target `triple`.
pub fn of(source: &Source, triple: &str) -> Result<Value> {
    // All controllers at once, as in the build, so that the features are those of the build.
    let tree = cargo(&shell()?)
        .args(["tree", "--locked", "--edges=normal,no-proc-macro", "--prefix=depth"])
        .args(["--format=|{p}|{l}|", "--target", triple])
        .read()?;
    bill(source, triple, &parse(&tree)?)
}

fn parse(tree: &str) -> Result<BTreeMap<Id, Crate>> {
    let (mut crates, mut path) = (BTreeMap::<Id, Crate>::new(), Vec::<Id>::new());
    for line in tree.lines().filter(|line| !line.is_empty()) {
        let odd = || format!("cannot read this line of `cargo tree`: {line}");
        let [depth, package, license, _] = line.split('|').collect::<Vec<_>>()[..] else {
            anyhow::bail!(odd());
        };
        let (name, rest) = package.split_once(" v").with_context(odd)?;
        let (version, folder) = rest.split_once(' ').unwrap_or((rest, ""));
        let id = (name.to_owned(), version.to_owned());
        path.truncate(depth.parse().with_context(odd)?);
        if let Some(parent) = path.last() {
            crates.entry(parent.clone()).or_default().dependencies.insert(id.clone());
        }
        let entry = crates.entry(id.clone()).or_default();
        (entry.license, entry.ours) = (license.replace('/', " OR "), !folder.is_empty());
        path.push(id);
    }
    Ok(crates)
}

fn bill(source: &Source, triple: &str, crates: &BTreeMap<Id, Crate>) -> Result<Value> {
    let root = (source.name.clone(), source.version.clone());
    let (mut reached, mut queue) = (BTreeMap::new(), vec![&root]);
    while let Some(id) = queue.pop() {
        let found = crates.get(id).with_context(|| format!("`cargo tree` lacks {}", id.0))?;
        if reached.insert(id, found).is_none() {
            queue.extend(&found.dependencies);
        }
    }
    let reference = |(name, version): &Id| format!("{name}@{version}");
    let component = |id: &Id| {
        let mut component = json!({
            "type": if *id == root { "application" } else { "library" },
            "bom-ref": reference(id),
            "name": id.0,
            "version": id.1,
            "licenses": [{"expression": crates[id].license}],
        });
        // A package URL for one of ours would name a stranger's crate.
        if !crates[id].ours {
            component["purl"] = format!("pkg:cargo/{}", reference(id).replace('+', "%2B")).into();
        }
        component
    };
    let edges = |(id, found): (&&Id, &&Crate)| {
        let dependencies: Vec<_> = found.dependencies.iter().map(reference).collect();
        json!({"ref": reference(id), "dependsOn": dependencies})
    };
    let mut components: Vec<_> =
        reached.keys().filter(|id| ***id != root).map(|id| component(id)).collect();
    let (libc, license) =
        if triple.ends_with("musl") { ("musl", "MIT") } else { ("glibc", "LGPL-2.1-or-later") };
    // Elsewhere the C library is the system's, and no part of the binary.
    if triple.contains("linux") {
        components
            .push(json!({"type": "library", "name": libc, "licenses": [{"expression": license}]}));
    }
    Ok(json!({
        "bomFormat": "CycloneDX",
        "specVersion": "1.5",
        "version": 1,
        "metadata": {
            "timestamp": source.time,
            "component": component(&root),
            "properties": [
                {"name": "kinship:revision", "value": source.revision},
                {"name": "kinship:target", "value": triple},
            ],
        },
        "components": components,
        "dependencies": reached.iter().map(edges).collect::<Vec<_>>(),
    }))
}

#[cfg(test)]
mod tests {
    use harness::Object;

    use super::*;

    #[test]
    fn a_bill_has_what_its_controller_reaches_and_no_other_controllers_crates() {
        let tree = "0|a v1.0.0 (/a)|MIT|\n1|shared v2.0.0|MIT/ISC|\n2|deep v3.0.0|MIT|\n\
                    1|only-a v1.0.0|MIT|\n\n0|b v1.0.0 (/b)|MIT|\n1|shared v2.0.0|MIT/ISC| (*)\n";
        let source = Source { name: "b".into(), version: "1.0.0".into(), ..Source::default() };
        let bill = bill(&source, "x86_64-unknown-linux-gnu", &parse(tree).unwrap()).unwrap();

        let names: Vec<_> = bill.items("/components").iter().map(|c| c.text("/name")).collect();
        assert_eq!(names, ["deep", "shared", "glibc"]);
        assert_eq!(bill["components"][1]["purl"], "pkg:cargo/shared@2.0.0");
        assert_eq!(bill["components"][1]["licenses"][0]["expression"], "MIT OR ISC");
        assert_eq!(bill["metadata"]["component"].get("purl"), None);
    }
}

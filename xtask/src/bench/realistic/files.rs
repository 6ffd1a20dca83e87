//! Writes the realistic cluster as dumps. Each part is rendered once, and copied for each of its names.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::Result;
use fastrand::Rng;
use flate2::{Compression, write::GzEncoder};
use harness::{Object, Value, json};

use super::{Cluster, platform};
use crate::bench::dumps::uid;

/// These stand for a copy's name, and for the first group of digits in its UIDs.
const NAME: &str = "name-of-the-copy";
const SERIAL: &str = "serial00";

/// Writes one List, as `kubectl get -o json` does but with no indentation. Gives its length.
pub fn json(cluster: Cluster, path: &Path) -> Result<usize> {
    let mut file = BufWriter::new(File::create(path)?);
    write!(file, r#"{{"apiVersion":"v1","items":["#)?;
    let mut separator = "";
    let render =
        |objects: &[Value]| Ok(Vec::from_iter(objects.iter().map(Value::to_string)).join(",\n"));
    let count = each_copy(cluster, render, |_, text| {
        Ok(write!(file, "{}{text}", std::mem::replace(&mut separator, ",\n"))?)
    })?;
    writeln!(file, r#"],"kind":"List"}}"#)?;
    Ok(file.flush().map(|()| count)?)
}

/// Writes one List, as `kubectl get -o yaml` does.
pub fn yaml(cluster: Cluster, path: &Path) -> Result<()> {
    let mut file = BufWriter::new(File::create(path)?);
    writeln!(file, "apiVersion: v1\nitems:")?;
    each_copy(cluster, as_items, |_, text| Ok(file.write_all(text.as_bytes())?))?;
    writeln!(file, "kind: List")?;
    Ok(file.flush()?)
}

/// Writes a `.tar.gz` of YAML files, one for each tenant.
pub fn archive(cluster: Cluster, path: &Path) -> Result<()> {
    let mut tar = tar::Builder::new(GzEncoder::new(File::create(path)?, Compression::fast()));
    each_copy(cluster, as_items, |serial, text| {
        let text = format!("apiVersion: v1\nitems:\n{text}kind: List\n");
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        Ok(tar.append_data(&mut header, format!("dump/{serial}.yaml"), text.as_bytes())?)
    })?;
    tar.into_inner()?.finish()?;
    Ok(())
}

fn as_items(objects: &[Value]) -> Result<String> {
    Ok(serde_saphyr::to_string(&objects)?)
}

/// Gives `write` each copy of each part, with its serial number. Returns the number of all objects.
fn each_copy(
    cluster: Cluster,
    render: impl Fn(&[Value]) -> Result<String>,
    mut write: impl FnMut(&str, &str) -> Result<()>,
) -> Result<usize> {
    let crds = super::Part {
        make: Box::new(|_, create| _ = create(platform::crds())),
        names: vec![String::new()],
    };
    let (mut rng, mut count) = (Rng::with_seed(1), 0);
    for part in [crds].into_iter().chain(cluster.parts()) {
        let mut all = Vec::new();
        (part.make)(NAME, &mut |objects| {
            let created = Vec::from_iter(objects.into_iter().map(|object| {
                let uid = format!("{SERIAL}{}", &uid(&mut rng)[SERIAL.len()..]);
                object.with(json!({"metadata": {"uid": uid}}))
            }));
            all.extend_from_slice(&created);
            created
        });
        let text = render(&all)?;
        let pieces = Vec::from_iter(text.split(NAME).map(|it| Vec::from_iter(it.split(SERIAL))));
        for name in &part.names {
            let serial = format!("{:08x}", rng.u32(..));
            write(&serial, &Vec::from_iter(pieces.iter().map(|it| it.join(&serial))).join(name))?;
        }
        count += all.len() * part.names.len();
    }
    Ok(count)
}

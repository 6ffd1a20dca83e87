//! Reads CRDs out of manifests, as people and their tools write them.
//! Such files can hold Secrets, so no message quotes one.

use std::{
    collections::{BTreeMap, HashSet},
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
    thread,
};

use common::{Error, Result, api::Crd};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use serde_saphyr::{DuplicateKeyPolicy, NonFiniteFloatPolicy, Spanned};

const MAX_MIB: u64 = 64;
/// Real CRDs reach about half of this.
const MAX_DEPTH: usize = 120;
/// Bounds what aliases can expand to.
const MAX_NODES: usize = 10_000_000;

/// A line, where one is known, and a cause.
type Problem = (Option<u64>, String);

/// The CRDs in these files and folders, by group and plural. Other documents are passed over.
pub fn read(paths: &[PathBuf]) -> Result<BTreeMap<(String, String), Crd>> {
    let (mut files, mut folders) = (Vec::new(), HashSet::new());
    for path in paths {
        gather(path, &mut files, &mut folders)
            .map_err(|(path, error)| failure(&path, (None, error.to_string())))?;
    }
    let mut crds = BTreeMap::<_, (Crd, String)>::new();
    for file in &files {
        for (line, crd) in
            bytes(file).and_then(|bytes| parse(&bytes)).map_err(|problem| failure(file, problem))?
        {
            let key = (crd.spec.group.clone(), crd.spec.names.plural.clone());
            if let Some((_, first)) = crds.get(&key).filter(|(first, _)| first.spec != crd.spec) {
                let cause =
                    format!("{}.{} is also defined at {first}, with other versions", key.1, key.0);
                return Err(failure(file, (Some(line), cause)));
            }
            crds.insert(key, (crd, place(file, Some(line))));
        }
    }
    // Passing an upgrade that was never looked at would be the worst answer.
    if crds.is_empty() && !paths.is_empty() {
        let names = paths.iter().map(|path| place(path, None)).collect::<Vec<_>>().join(", ");
        return Err(Error::new(
            "BadInput",
            format!(
                "{names}: found no CustomResourceDefinition (`helm template` needs --include-crds)"
            ),
        ));
    }
    Ok(crds.into_iter().map(|(key, (crd, _))| (key, crd)).collect())
}

fn gather(
    path: &Path,
    files: &mut Vec<PathBuf>,
    folders: &mut HashSet<PathBuf>,
) -> Result<(), (PathBuf, io::Error)> {
    if path == Path::new("-") || !path.is_dir() {
        files.push(path.into());
        return Ok(());
    }
    let failed = |error| (path.to_path_buf(), error);
    // Links can lead in circles.
    if !folders.insert(path.canonicalize().map_err(failed)?) {
        return Ok(());
    }
    let entries =
        fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut entries: Vec<PathBuf> = entries.map_err(failed)?;
    entries.sort();
    let is_hidden = |entry: &Path| {
        entry.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
    };
    let is_manifest = |entry: &Path| {
        entry.extension().is_some_and(|e| {
            ["yaml", "yml", "json"].iter().any(|known| e.eq_ignore_ascii_case(known))
        })
    };
    let wanted =
        entries.iter().filter(|entry| !is_hidden(entry) && (entry.is_dir() || is_manifest(entry)));
    wanted.into_iter().try_for_each(|entry| gather(entry, files, folders))
}

fn bytes(file: &Path) -> Result<Vec<u8>, Problem> {
    let (limit, mut bytes) = (MAX_MIB << 20, Vec::new());
    let read = match file == Path::new("-") {
        true => io::stdin().take(limit + 1).read_to_end(&mut bytes),
        false => File::open(file).and_then(|file| file.take(limit + 1).read_to_end(&mut bytes)),
    };
    match read {
        Ok(size) if size as u64 > limit => {
            Err((None, format!("it is larger than the limit of {MAX_MIB} MiB")))
        }
        Ok(_) => Ok(bytes),
        Err(error) => Err((None, error.to_string())),
    }
}

/// The CRDs in one file's content, each with the line on which its document starts.
pub fn parse(bytes: &[u8]) -> Result<Vec<(u64, Crd)>, Problem> {
    // Files joined with `cat` have their byte order marks in the middle.
    let text = decode(bytes)?.replace("\n\u{feff}", "\n");
    let text = text.trim_start_matches('\u{feff}');
    let documents = match text.trim_start().starts_with(['{', '[']) {
        // YAML can start like this too, but if neither reading works it was meant as JSON.
        true => json(text).or_else(|problem| yaml(text).map_err(|_| problem))?,
        false => yaml(text)?,
    };
    let mut crds = Vec::new();
    for (line, document) in &documents {
        let mut found = Vec::new();
        pick(document, false, &mut found).map_err(|cause| (Some(*line), cause))?;
        crds.extend(found.into_iter().map(|crd| (*line, crd)));
    }
    Ok(crds)
}

/// UTF-8, or the UTF-16 that PowerShell's `>` writes.
fn decode(bytes: &[u8]) -> Result<String, Problem> {
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        let units: Vec<_> = bytes.as_chunks().0.iter().copied().map(unit).collect();
        String::from_utf16(&units).map_err(|_| (None, "it is not valid UTF-16".into()))
    };
    match bytes {
        [0xff, 0xfe, ..] => utf16(u16::from_le_bytes),
        [0xfe, 0xff, ..] => utf16(u16::from_be_bytes),
        _ => String::from_utf8(bytes.into()).map_err(|error| {
            (
                Some(line_of(&bytes[..error.utf8_error().valid_up_to()])),
                "it is not UTF-8 text; save it as UTF-8".into(),
            )
        }),
    }
}

fn json(text: &str) -> Result<Vec<(u64, Value)>, Problem> {
    let (mut documents, mut line, mut counted) = (Vec::new(), 1, 0);
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    while let Some(raw) = stream.next() {
        let problem = |first_line: u64, error: serde_json::Error| {
            let cause = error.to_string();
            let cause = match cause.split(" at line ").next().unwrap_or_default() {
                "recursion limit exceeded" => too_deep(),
                cause => format!("invalid JSON: {cause}"),
            };
            (Some(first_line + error.line() as u64 - 1), cause)
        };
        let raw = raw.map_err(|error| problem(1, error))?.get();
        let start = stream.byte_offset() - raw.len();
        line += line_of(&text.as_bytes()[counted..start]) - 1;
        counted = start;
        documents.push((line, serde_json::from_str(raw).map_err(|error| problem(line, error))?));
    }
    Ok(documents)
}

/// The parser recurses, so it gets a stack that is sure to hold [`MAX_DEPTH`] levels.
fn yaml(text: &str) -> Result<Vec<(u64, Value)>, Problem> {
    thread::scope(|scope| {
        let parser = thread::Builder::new()
            .stack_size(32 << 20)
            .spawn_scoped(scope, || yaml_documents(text));
        let parsed = parser.map_err(|error| (None, error.to_string()))?.join();
        parsed.unwrap_or_else(|_| Err((None, "the YAML parser failed on it".into())))
    })
}

fn yaml_documents(text: &str) -> Result<Vec<(u64, Value)>, Problem> {
    let options = serde_saphyr::options! {
        with_snippet: false,
        // As kubectl has it; charts do repeat keys.
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        non_finite_float_policy: NonFiniteFloatPolicy::PassThrough,
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_nodes: MAX_NODES,
            max_events: 2 * MAX_NODES,
            max_documents: MAX_NODES,
            enforce_alias_anchor_ratio: false,
        },
    };
    let documents = serde_saphyr::from_multiple_with_options::<Spanned<Value>>(text, options)
        .map_err(|error| {
            let cause = match &error {
                serde_saphyr::Error::Budget {
                    breach: serde_saphyr::budget::BudgetBreach::Depth { .. },
                    ..
                } => too_deep(),
                serde_saphyr::Error::Budget { .. } => {
                    format!("it is past the limit of {MAX_NODES} values, or has too many aliases")
                }
                error => format!(
                    "invalid YAML: {}",
                    error.to_string().split(" at line ").next().unwrap_or_default()
                ),
            };
            (error.location().map(|location| location.line()), cause)
        })?;
    Ok(documents.into_iter().map(|document| (document.referenced.line(), document.value)).collect())
}

/// `is_crd` says that the enclosing list is one of CRDs, whose items need not repeat their kind.
fn pick(document: &Value, is_crd: bool, crds: &mut Vec<Crd>) -> Result<(), String> {
    let kind = document["kind"].as_str().unwrap_or_default();
    let items =
        document.as_array().or(document["items"].as_array().filter(|_| kind.ends_with("List")));
    if let Some(items) = items {
        return items
            .iter()
            .try_for_each(|item| pick(item, kind == "CustomResourceDefinitionList", crds));
    }
    if kind == "CustomResourceDefinition" || is_crd {
        let name = document["metadata"]["name"].as_str().unwrap_or("without a name");
        crds.push(crd(document).map_err(|cause| format!("the CRD {name} {cause}"))?);
    } else if kind.is_empty() && document["spec"]["versions"].is_array() {
        return Err("this looks like a CRD, but has no `kind`".into());
    }
    Ok(())
}

fn crd(document: &Value) -> Result<Crd, String> {
    if document["apiVersion"].as_str().is_some_and(|version| version != "apiextensions.k8s.io/v1") {
        return Err(
            "is not at apiextensions.k8s.io/v1, the only version that clusters serve".into()
        );
    }
    let spec = &document["spec"];
    for field in ["/group", "/names/kind", "/names/plural"] {
        let text = spec.pointer(field).and_then(Value::as_str).filter(|text| !text.is_empty());
        text.ok_or_else(|| format!("has no spec{}", field.replace('/', ".")))?;
    }
    let versions = spec["versions"]
        .as_array()
        .filter(|versions| !versions.is_empty())
        .ok_or("has no spec.versions")?;
    if let Some(index) = versions
        .iter()
        .position(|version| !version["name"].is_string() || !version["served"].is_boolean())
    {
        return Err(format!(
            "needs a `name`, and `served: true` or `false`, in spec.versions[{index}]"
        ));
    }
    let spec = Deserialize::deserialize(spec)
        .map_err(|error: serde_json::Error| format!("has a bad spec.versions: {error}"))?;
    Ok(Crd { spec, ..Crd::default() })
}

fn too_deep() -> String {
    format!("it is nested deeper than the limit of {MAX_DEPTH} levels")
}

/// The number of the line on which this start of a text ends.
fn line_of(start: &[u8]) -> u64 {
    start.iter().filter(|byte| **byte == b'\n').count() as u64 + 1
}

fn place(file: &Path, line: Option<u64>) -> String {
    let name =
        if file == Path::new("-") { "standard input".into() } else { file.display().to_string() };
    line.map_or(name.clone(), |line| format!("{name}:{line}"))
}

fn failure(file: &Path, (line, cause): Problem) -> Error {
    Error::new("BadInput", format!("{}: {cause}", place(file, line)))
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::json;

    use super::*;

    const CRD: &str = "apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.x.io}
spec:
  group: x.io
  names: {kind: Widget, plural: widgets}
  versions:
  - {name: v1, served: false}
  - {name: v2, served: true}
";

    fn served(bytes: impl AsRef<[u8]>) -> Result<Vec<(bool, bool)>, Problem> {
        Ok(parse(bytes.as_ref())?
            .iter()
            .map(|(_, crd)| (crd.serves("v1"), crd.serves("v2")))
            .collect())
    }

    #[test]
    fn every_form_gives_the_same_crd() {
        let value = yaml(CRD).unwrap().remove(0).1;
        let helm = format!(
            "---\n# Source: a\n---\nkind: Secret\ndata: {{a: b, a: c, 1: .inf}}\nspec: 7\n---\n{CRD}...\n---\n"
        );
        let forms = [
            CRD.replace('\n', "\r\n").into_bytes(),
            format!("\u{feff}{CRD}").into(),
            format!("kind: Pod\n---\n\u{feff}{CRD}").into(),
            format!("\u{feff}{CRD}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
            helm.into(),
            format!("{value:#}").replace("  ", "\t").into(),
            format!("{{\"kind\": \"Pod\"}}\n{value}").into(),
            format!("{value}\n---\nkind: Pod\n").into(),
            json!({"kind": "List", "items": [{"kind": "Pod"}, value]}).to_string().into(),
            json!({"kind": "CustomResourceDefinitionList", "items": [{"spec": value["spec"]}]})
                .to_string()
                .into(),
        ];
        for form in forms {
            assert_eq!(
                served(&form),
                Ok(vec![(false, true)]),
                "{}",
                String::from_utf8_lossy(&form)
            );
        }
    }

    #[test]
    fn a_bad_file_gets_its_line_and_cause_and_is_not_quoted() {
        let deep = |open: &str, close: &str| format!("{}1{}", open.repeat(200), close.repeat(200));
        for (text, line, cause) in [
            ("kind: Secret\ndata:\n  key: hunter2: x\n".to_string(), 3, "invalid YAML"),
            ("{}\n{\n\"hunter2\": 1,,\n}".into(), 3, "invalid JSON"),
            (
                format!("kind: Pod\n---\n{}", CRD.replace(", served: true", "")),
                3,
                "spec.versions[1]",
            ),
            (CRD.replace("served: true", "served: 'true'"), 1, "served: true"),
            (CRD.replace("k8s.io/v1", "k8s.io/v1beta1"), 1, "apiextensions.k8s.io/v1"),
            (CRD.replace("  group: x.io\n", ""), 1, "no spec.group"),
            (format!("a:\n  {}", deep("[", "]")), 2, "nested deeper"),
            (deep("{\"a\":", "}"), 1, "nested deeper"),
        ] {
            let (found, message) = served(&text).unwrap_err();
            assert_eq!(found, Some(line), "{message}");
            assert!(message.contains(cause) && !message.contains("hunter2"), "{message}");
        }
        assert_eq!(served(b"a: b\nc: \xff").unwrap_err().0, Some(2));
    }

    #[test]
    fn aliases_cannot_fill_the_memory() {
        let level =
            |n: usize| format!("l{n}: &l{n} [{}]\n", vec![format!("*l{}", n - 1); 10].join(","));
        let bomb = "l0: &l0 x\n".to_string() + &(1..12).map(level).collect::<String>();
        assert!(served(bomb).is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_damaged_file_gives_a_whole_crd_or_none(
            as_json: bool,
            damage in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 1..4),
        ) {
            let mut bytes: Vec<u8> = if as_json { yaml(CRD).unwrap()[0].1.to_string() } else { CRD.into() }.into();
            for (index, byte) in damage {
                *index.get_mut(&mut bytes) = byte;
            }
            for (_, crd) in parse(&bytes).unwrap_or_default() {
                prop_assert!(!crd.spec.group.is_empty() && !crd.spec.versions.is_empty());
            }
        }
    }
}

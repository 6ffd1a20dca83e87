//! The CRDs in manifests. Other documents are passed over.

use std::{collections::BTreeMap, path::PathBuf};

use api_types::{Crd, Result};
use serde::Deserialize;
use serde_json::Value;

use super::{Document, each, each_in};
use crate::files::{Problem, empty, place};

#[derive(Debug, Clone)]
pub struct Definition {
    pub crd: Crd,
    /// `None` if the manifest has no `spec.scope`.
    pub namespaced: Option<bool>,
}

/// The CRDs in these files and folders, by group and plural.
pub fn read(paths: &[PathBuf]) -> Result<BTreeMap<(String, String), Definition>> {
    let mut crds = BTreeMap::<_, (Definition, String)>::new();
    each(paths, true, |file, document| {
        let Some(crd) = pick(&document)? else { return Ok(()) };
        let key = (crd.spec.group.clone(), crd.spec.names.plural.clone());
        if let Some((_, first)) = crds.get(&key).filter(|(first, _)| first.crd.spec != crd.spec) {
            return Err(format!(
                "{}.{} is also defined at {first}, with other versions",
                key.1, key.0
            ));
        }
        let namespaced = document.value["spec"]["scope"].as_str().map(|it| it == "Namespaced");
        crds.insert(key, (Definition { crd, namespaced }, place(file, Some(document.line))));
        Ok(())
    })?;
    // Passing an upgrade that was never looked at would be the worst answer.
    if crds.is_empty() && !paths.is_empty() {
        return Err(empty(
            paths,
            "CustomResourceDefinition (`helm template` needs --include-crds)",
        ));
    }
    Ok(crds.into_iter().map(|(key, (definition, _))| (key, definition)).collect())
}

/// The CRDs in one file's content, each with the line on which its document starts.
pub fn parse(bytes: &[u8]) -> Result<Vec<(u64, Crd)>, Problem> {
    let mut crds = Vec::new();
    each_in(bytes, |document| {
        crds.extend(pick(&document)?.map(|crd| (document.line, crd)));
        Ok(())
    })?;
    Ok(crds)
}

fn pick(&Document { value, kind, .. }: &Document<'_>) -> Result<Option<Crd>, String> {
    if kind == "CustomResourceDefinition" {
        let name = value["metadata"]["name"].as_str().unwrap_or("without a name");
        crd(value).map(Some).map_err(|cause| format!("the CRD {name} {cause}"))
    } else if kind.is_empty() && value["spec"]["versions"].is_array() {
        Err("this looks like a CRD, but has no `kind`".into())
    } else {
        Ok(None)
    }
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
        let value: Value = serde_saphyr::from_str(CRD).unwrap();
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
            let mut bytes: Vec<u8> = if as_json { serde_saphyr::from_str::<Value>(CRD).unwrap().to_string() } else { CRD.into() }.into();
            for (index, byte) in damage {
                *index.get_mut(&mut bytes) = byte;
            }
            for (_, crd) in parse(&bytes).unwrap_or_default() {
                prop_assert!(!crd.spec.group.is_empty() && !crd.spec.versions.is_empty());
            }
        }
    }
}

use std::{fs, io::Write};

use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};

use super::{archive::unpack, *};

/// `kind name` of each document, and `kind[]` of each empty list.
fn note(found: Found<'_>) -> Option<String> {
    match found {
        Found::Document(Document { kind, api_version, metadata, .. }) => {
            let [name] = fields(metadata?, ["name"]).ok()?;
            Some(format!("{api_version} {kind} {}", string(name)))
        }
        Found::List(list) => list.is_empty.then(|| format!("{}[]", list.kind)),
    }
}

fn read(content: impl AsRef<[u8]>) -> Result<Vec<String>, Problem> {
    let mut notes = Vec::new();
    let read = each_in(content.as_ref(), &mut |found| {
        notes.extend(note(found));
        Ok(())
    });
    read.map(|()| notes)
}

/// The files in a packed file, each with its documents.
fn unpacked(content: &[u8]) -> Result<Vec<(String, Vec<String>)>> {
    let (mut files, folder) = (Vec::new(), tempfile::tempdir().unwrap());
    fs::write(folder.path().join("a"), content).unwrap();
    let content = fs::File::open(folder.path().join("a")).unwrap();
    archive::unpack_file(
        File { path: "a.tgz".into(), modified: None },
        content,
        &mut |file, content| {
            let mut bytes = Vec::new();
            let is_read = content.is_ok_and(|it| it.read_to_end(&mut bytes).is_ok());
            files.push((
                place(&file.path, None),
                read(bytes).ok().filter(|_| is_read).unwrap_or_default(),
            ));
            Ok(())
        },
    )?;
    Ok(files)
}

fn pod(name: impl ToString) -> Value {
    // Text that looks like structure.
    let script = "- a\n---\nitems:\n\"}]\\\\\" \u{e9}\n".to_owned() + &"x".repeat(2000);
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name.to_string()}, "spec": {"script": script}})
}

fn yaml(value: &Value) -> String {
    serde_saphyr::to_string(value).unwrap()
}

/// As `kubectl get -o kyaml` writes it.
fn kyaml(value: &Value) -> String {
    match value {
        Value::Object(fields) => {
            let fields = fields.iter().map(|(key, value)| format!("  {key}: {},\n", kyaml(value)));
            format!("{{\n{}}}", String::from_iter(fields))
        }
        Value::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(kyaml)).join(", ")),
        scalar => scalar.to_string().replace("\\n", "\\n\\\n    "),
    }
}

fn xz(content: &[u8]) -> Vec<u8> {
    let options = lzma_rust2::XzOptions::with_preset(0);
    let mut packer = lzma_rust2::XzWriter::new(Vec::new(), options).unwrap();
    packer.write_all(content).unwrap();
    packer.finish().unwrap()
}

fn zip(entries: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new_stream(Vec::new());
    for (path, content) in entries {
        archive.start_file(*path, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(content.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn gzip(content: &[u8]) -> Vec<u8> {
    let mut packer = GzEncoder::new(Vec::new(), Compression::default());
    packer.write_all(content).unwrap();
    packer.finish().unwrap()
}

/// `(path, type, content)`. The paths are written as they are.
fn tar(entries: &[(&str, tar::EntryType, &str)]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (path, kind, content) in entries {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
        header.set_entry_type(*kind);
        header.set_size(if kind.is_file() { content.len() as u64 } else { 0 });
        if !kind.is_file() {
            header.set_link_name(content).unwrap();
        }
        header.set_cksum();
        archive.append(&header, if kind.is_file() { content.as_bytes() } else { &[] }).unwrap();
    }
    archive.into_inner().unwrap()
}

#[test]
fn a_long_list_gives_what_a_short_one_does_in_every_form() {
    for length in [2, 1200] {
        let pods: Vec<_> = (0..length).map(pod).collect();
        let bare: Vec<_> =
            pods.iter().map(|it| json!({"metadata": it["metadata"], "spec": it["spec"]})).collect();
        let list = json!({"apiVersion": "v1", "items": pods, "kind": "List"});
        let typed = json!({"apiVersion": "v1", "items": bare, "kind": "PodList"});
        let indented = yaml(&json!(pods)).replace('\n', "\n  ");
        let forms = [
            list.to_string().into_bytes(),
            format!("{list:#}").replace('\n', "\r\n").into(),
            format!("\u{feff}{list:#}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
            typed.to_string().into(),
            format!(r#"{{"kind": "PodList", "apiVersion": "v1", "items": {}}}"#, json!(bare))
                .into(),
            json!(pods).to_string().into(),
            pods.iter().map(|pod| format!("{pod}\n")).collect::<String>().into(),
            yaml(&list).into(),
            format!("\u{feff}%YAML 1.2\n--- # all\n{}", yaml(&typed)).replace('\n', "\r\n").into(),
            format!("kind: List\nitems:\n  {indented}\nmetadata: {{}}\n").into(),
            yaml(&json!(pods)).into(),
            format!("---\n{}\n", kyaml(&list)).into(),
            kyaml(&typed).replacen("{\n", "{ # all\n", 1).replace('\n', "\r\n").into(),
        ];
        let expected: Vec<_> = (0..length).map(|name| format!("v1 Pod {name}")).collect();
        for (number, form) in forms.iter().enumerate() {
            assert!(length == 2 || form.len() > 2 * LONG);
            assert!(
                read(form).as_ref() == Ok(&expected),
                "form {number}: {:?}",
                read(form).map(|it| it.len())
            );
        }
    }
}

#[test]
fn logs_between_lists_are_passed_over_whatever_they_hold() {
    let log = format!(
        "==== START logs for container c of pod n/a ====\n{}\n{{[\"\u{0}==== END logs for container c of pod n/a ====\n",
        pod("logged")
    );
    let empty = json!({"apiVersion": "v1", "kind": "ServiceList", "items": null});
    let json = format!("{:#}\n{log}{empty:#}\n", pod("a"));
    let yaml = format!("{}{log}---\n{}", yaml(&pod("a")), yaml(&empty));
    for text in [json, yaml] {
        assert_eq!(read(text).unwrap(), ["v1 Pod a", "Service[]"]);
    }
}

#[test]
fn an_object_is_no_list_for_its_kind_or_its_fields() {
    let object =
        |kind| json!({"apiVersion": "x/v1", "kind": kind, "metadata": {"name": "a"}, "items": [1]});
    assert_eq!(read(object("AllowList").to_string()).unwrap(), ["x/v1 AllowList a"]);
    assert_eq!(read(yaml(&object("Cart"))).unwrap(), ["x/v1 Cart a"]);
}

#[test]
fn a_list_that_is_cut_short_is_never_taken_for_whole() {
    for length in [3, 1200] {
        let list = json!({"apiVersion": "v1", "items": Vec::from_iter((0..length).map(pod)), "kind": "List"});
        for text in [format!("{list:#}"), yaml(&list), kyaml(&list)] {
            for twelfths in 1..12 {
                let cut = &text.as_bytes()[..text.len() * twelfths / 12];
                assert!(read(cut).is_err(), "{twelfths}/12 of {}", &text[..20]);
            }
        }
    }
}

#[test]
fn an_error_far_into_a_long_list_has_its_line() {
    let list = json!({"items": Vec::from_iter((0..1200).map(pod)), "kind": "List"});
    for (text, good, bad) in [
        (format!("{list:#}"), "\"1100\"", "hunter2"),
        (kyaml(&list), "\"1100\"", "*hunter2"),
        (yaml(&list), "\"1100\"", "hunter2: x"),
    ] {
        let line = text[..text.find(good).unwrap()].lines().count() as u64;
        let (found, cause) = read(text.replace(good, bad)).unwrap_err();
        assert!(found == Some(line) && !cause.contains("hunter2"), "{found:?} {line} {cause}");
    }
}

#[test]
fn input_past_a_limit_is_refused_before_its_end() {
    use std::io::repeat;
    let endless = |start: &'static str, filler: u8| {
        each_in(start.as_bytes().chain(repeat(filler)), &mut |_| Ok(())).unwrap_err().1
    };
    assert!(endless("{\"items\": [{\"a\": ", b'[').contains("nested deeper"));
    assert!(endless("{\"items\": [{\"a\": \"", b'x').contains("64 MiB"));
    assert!(endless("a: ", b'x').contains("64 MiB"));

    let bomb = gzip(&vec![0; 16 << 20]).repeat(100);
    let mut taken = 0;
    let refusal =
        unpack(File { path: "bomb.gz".into(), modified: None }, &bomb[..], &mut |_, content| {
            let mut buffer = vec![0; 1 << 20];
            let content = content.unwrap();
            while let Ok(size @ 1..) = content.read(&mut buffer) {
                taken += size;
            }
            Ok(())
        });
    assert!(refusal.unwrap_err().message.starts_with("bomb.gz: it expands past the limit"));
    assert!(taken <= 256 << 20, "{taken}");
}

#[test]
fn only_the_regular_files_of_an_archive_are_read() {
    let folder = tempfile::tempdir().unwrap();
    let outside = folder.path().join("outside.json");
    fs::write(&outside, pod("outside").to_string()).unwrap();
    let (outside, inside) = (outside.to_str().unwrap(), pod("a").to_string());
    let archive = tar(&[
        ("link.json", tar::EntryType::Symlink, outside),
        ("hard.json", tar::EntryType::Link, outside),
        ("._a.json", tar::EntryType::Regular, "\0\u{5}"),
        ("a.log", tar::EntryType::Regular, &inside),
        ("/../../a.JSON", tar::EntryType::Regular, &inside),
    ]);
    let zipped = zip(&[("a.log", &inside), ("..\\a.JSON", &inside)]);
    for packed in [gzip(&archive), xz(&archive), zipped, archive] {
        assert_eq!(unpacked(&packed).unwrap(), [("a.tgz/a.JSON".into(), vec!["v1 Pod a".into()])]);
    }
}

#[test]
fn an_archive_that_is_cut_short_or_damaged_anywhere_is_refused() {
    let [a, b] = ["a", "b"].map(|name| pod(name).to_string());
    let archive =
        tar(&[("a.json", tar::EntryType::Regular, &a), ("b.json", tar::EntryType::Regular, &b)]);
    let packed = gzip(&archive);
    let cut = (512..archive.len()).step_by(256).map(|length| archive[..length].to_vec());
    let cut = cut.chain((2..packed.len()).map(|length| packed[..length].to_vec()));
    let damaged = (20..packed.len()).step_by(7).map(|place| {
        let mut damaged = packed.clone();
        damaged[place] ^= 0x55;
        damaged
    });
    let (xz, mut zip) = (xz(&archive), zip(&[("a.json", &a), ("b.json", &b)]));
    let cut = cut.chain((6..xz.len()).step_by(5).map(|length| xz[..length].to_vec()));
    let cut = cut.chain([zip[..zip.len() / 2].to_vec()]);
    zip[100] ^= 0x55;
    for content in cut.chain(damaged).chain([zip]) {
        let error = unpacked(&content).unwrap_err().message;
        assert!(error.starts_with("a.tgz: the archive is "), "{error}");
    }
}

#[test]
fn a_format_that_is_not_read_is_named() {
    for (head, name) in [(&b"\x28\xb5\x2f\xfd"[..], "zstd"), (b"BZh91AY&SY", "bzip2")] {
        assert!(unpacked(head).unwrap_err().message.contains(name));
    }
    let piped = unpack(File::default(), &zip(&[("a.json", "{}")])[..], &mut |_, _| Ok(()));
    assert!(piped.unwrap_err().message.ends_with("give its path"));
}

#[test]
fn files_that_are_converted_ahead_keep_their_order_and_their_own_problems() {
    struct Notes(Vec<String>);

    impl Visitor for Notes {
        fn found(&mut self, _: &File, found: Found<'_>) -> Result<(), String> {
            self.0.extend(note(found));
            Ok(())
        }

        fn end_file(&mut self, file: &File, read: Result<(), Problem>) -> Result<()> {
            self.0.push(format!("{} {}", file.path.display(), read.is_ok()));
            Ok(())
        }
    }

    let (mut files, mut expected) = (Vec::new(), Vec::new());
    for number in 0..600 {
        let (object, is_broken) = (pod(number), number % 7 == 0);
        let text = if number % 200 < 150 { yaml(&object) } else { object.to_string() };
        let rest = if is_broken { format!("\n---\na: b: c\n---\n{text}") } else { String::new() };
        files.push((format!("{number}.yaml"), text + &rest));
        expected.extend([format!("v1 Pod {number}"), format!("-/{number}.yaml {}", !is_broken)]);
    }
    let entries = files.iter().map(|(path, text)| (&**path, tar::EntryType::Regular, &**text));
    let mut notes = Notes(Vec::new());
    read_from(&tar(&Vec::from_iter(entries))[..], &mut notes).unwrap();
    assert_eq!(notes.0, expected);
}

#[test]
fn a_file_is_read_no_further_than_a_little_past_its_problem() {
    for one in [format!("{}\n", pod("a")), format!("---\n{}", yaml(&pod("a")))] {
        let text = one.repeat(40_000);
        let mut rest = text.as_bytes();
        let refused = each_in(std::io::Read::by_ref(&mut rest), &mut |_| Err("refused".into()));
        assert_eq!(refused.unwrap_err().1, "refused");
        assert!(rest.len() > text.len() / 2, "{} of {} bytes are left", rest.len(), text.len());
    }
}

#[test]
fn each_item_of_a_long_yaml_list_has_its_own_line() {
    let items = Vec::from_iter((0..1200).map(pod));
    let (text, mut lines) = (yaml(&json!({"items": items, "kind": "List"})), Vec::new());
    let mut visit = |found: Found<'_>| {
        if let Found::Document(document) = found {
            lines.push(document.line);
        }
        Ok(())
    };
    each_in(text.as_bytes(), &mut visit).unwrap();
    let starts = (1..).zip(text.lines()).filter(|(_, line)| line.starts_with("- apiVersion"));
    assert_eq!(lines, Vec::from_iter(starts.map(|(number, _)| number)));
}

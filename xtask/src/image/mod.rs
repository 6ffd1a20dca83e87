//! `cargo xtask image`: OCI images of one static binary each, built with no container engine.

mod compile;

use anyhow::{Result, ensure};
use base64::prelude::*;
use harness::{Object, Value, json};

pub use self::compile::Target;
use crate::archive::{Archive, gzip};
use crate::oci::{self, Artifact, Blob, Registry};
use crate::source::Source;
use crate::workspace::shell;

/// The most that a platform's layer may weigh, compressed.
const MAX_BYTES: usize = 8_000_000;
/// A number, so that the kubelet can tell that it is not root.
const USER: &str = "65532:65532";

/// What to build.
#[derive(clap::Args)]
pub struct Options {
    /// Only this controller
    controller: Option<String>,
    /// Also push each image, as REGISTRY/<controller>:<version>
    #[arg(long, value_name = "REGISTRY")]
    push: Option<Registry>,
}

/// Writes each image to `target/images`, and prints its file and digest.
pub fn run(options: &Options) -> Result<()> {
    let (sources, targets) = (Source::select(options.controller.as_deref())?, Target::available()?);
    targets.iter().try_for_each(|target| target.compile(&sources))?;
    for source in &sources {
        let image = Image::of(source, &targets)?;
        let file = harness::target().join(format!("images/{}.oci.tar", source.stem()));
        shell()?.write_file(&file, image.archive(&repository(source, options.push.as_ref()))?)?;
        println!("{} {}", file.display(), image.artifact.top.digest);
        if let Some(registry) = &options.push {
            registry.push(&source.name, &source.version, &image.artifact)?;
        }
    }
    Ok(())
}

/// The name of a controller's image. With no registry it is the charts' default.
pub fn repository(source: &Source, registry: Option<&Registry>) -> String {
    let local = || format!("localhost/kinship/{}", source.name);
    registry.map_or_else(local, |registry| registry.repository(&source.name))
}

/// An image for one or more platforms, under one index.
pub struct Image {
    pub artifact: Artifact,
    version: String,
    /// The first platform's files, for a Docker that loads only one.
    docker: Value,
}

impl Image {
    /// The image of a controller that has been compiled for `targets`.
    pub fn of(source: &Source, targets: &[Target]) -> Result<Self> {
        let binary = |target: &Target| Ok((target.architecture, target.binary(&source.name)?));
        Self::new(source, targets.iter().map(binary).collect::<Result<_>>()?)
    }

    /// The image of these binaries, by architecture.
    pub fn new(source: &Source, binaries: Vec<(&str, Vec<u8>)>) -> Result<Self> {
        let labels = labels(source);
        let (mut parts, mut manifests, mut docker) = (Vec::new(), Vec::new(), None);
        for (architecture, binary) in binaries {
            let files = files(source, binary)?;
            let layer = Blob::new("application/vnd.oci.image.layer.v1.tar+gzip", gzip(&files)?);
            let (name, size) = (&source.name, layer.content.len());
            eprintln!("{name} for {architecture}: {:.2} MB compressed", size as f64 / 1e6);
            ensure!(size < MAX_BYTES, "the image of {name} has grown past {MAX_BYTES} bytes");

            let platform = json!({"os": "linux", "architecture": architecture});
            let config = platform.clone().with(json!({
                "created": source.time,
                "config": {
                    "User": USER,
                    "Entrypoint": [format!("/usr/bin/{name}")],
                    "Env": ["PATH=/usr/bin"],
                    "Labels": labels,
                },
                "rootfs": {"type": "layers", "diff_ids": [oci::digest(&files)]},
                "history": [{"created": source.time, "created_by": "cargo xtask image"}],
            }));
            let config = Blob::new("application/vnd.oci.image.config.v1+json", config.to_string());
            let manifest = Blob::manifest(&config, &layer, &labels);
            docker.get_or_insert(json!({"Config": config.path(), "Layers": [layer.path()]}));
            manifests.push(manifest.descriptor().with(json!({"platform": platform})));
            parts.extend([layer, config, manifest]);
        }
        let top =
            Blob::document(oci::INDEX, json!({"manifests": manifests, "annotations": labels}));
        let (version, docker) = (source.version.clone(), docker.unwrap_or_default());
        Ok(Self { artifact: Artifact { top, parts }, version, docker })
    }

    /// An OCI layout in a tar file, with the `manifest.json` that `docker load` reads.
    pub fn archive(&self, repository: &str) -> Result<Vec<u8>> {
        let Artifact { top, parts } = &self.artifact;
        let name = format!("{repository}:{}", self.version);
        let named = top.descriptor().with(json!({"annotations": {
            "io.containerd.image.name": name,
            "org.opencontainers.image.ref.name": self.version,
        }}));
        let docker = self.docker.clone().with(json!({"RepoTags": [name]}));
        let mut archive = Archive::default();
        archive
            .file("oci-layout", json!({"imageLayoutVersion": "1.0.0"}).to_string())
            .file("index.json", Blob::document(oci::INDEX, json!({"manifests": [named]})).content)
            .file("manifest.json", json!([docker]).to_string());
        for blob in parts.iter().chain([top]) {
            archive.file(blob.path(), blob.content.clone());
        }
        archive.tar()
    }
}

/// The standard annotations of an artifact.
pub fn labels(source: &Source) -> Value {
    let created = source.time.to_string();
    let labels = [
        ("title", &source.name),
        ("description", &source.description),
        ("version", &source.version),
        ("revision", &source.revision),
        ("created", &created),
        ("licenses", &source.license),
        ("source", &source.repository),
    ];
    let labels = labels.into_iter().filter(|(_, value)| !value.is_empty());
    labels.map(|(key, value)| (format!("org.opencontainers.image.{key}"), value.as_str())).collect()
}

fn files(source: &Source, binary: Vec<u8>) -> Result<Vec<u8>> {
    Archive::default()
        .program(format!("usr/bin/{}", source.name), binary)
        .file("etc/ssl/certs/ca-certificates.crt", trust_roots())
        .file("etc/passwd", format!("nonroot:x:{USER}::/:/sbin/nologin\n"))
        // The two sources that a static glibc has built in.
        .file("etc/nsswitch.conf", "hosts: files dns\n")
        .file("usr/share/licenses/kinship/LICENSE", shell()?.read_file("LICENSE")?)
        .tar()
}

/// Mozilla's roots as `Cargo.lock` pins them; this machine's own would differ from the next one's.
fn trust_roots() -> String {
    let mut pem = String::new();
    for certificate in webpki_root_certs::TLS_SERVER_ROOT_CERTS {
        let lines: Vec<_> =
            certificate.chunks(48).map(|line| BASE64_STANDARD.encode(line)).collect();
        pem += &format!(
            "-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n",
            lines.join("\n")
        );
    }
    pem
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::io::Read;

    use super::*;

    fn unpack(archive: impl Read) -> BTreeMap<String, Vec<u8>> {
        let mut files = BTreeMap::new();
        for entry in tar::Archive::new(archive).entries().unwrap() {
            let mut entry = entry.unwrap();
            assert_eq!(entry.header().mtime().unwrap(), 0);
            let path = entry.path().unwrap().display().to_string();
            entry.read_to_end(files.entry(path).or_default()).unwrap();
        }
        files
    }

    #[test]
    fn an_archive_leads_by_digests_to_each_platforms_binary() {
        let source = Source { name: "a".into(), version: "1.2.3".into(), ..Source::default() };
        let binaries = ["amd64", "arm64"].map(|cpu| (cpu, cpu.as_bytes().to_vec()));
        let image = Image::new(&source, binaries.into()).unwrap();
        let files = unpack(&image.archive("example.com/a").unwrap()[..]);
        let blob = |descriptor: &Value| {
            let content =
                &files[&format!("blobs/{}", descriptor.text("/digest").replace(':', "/"))];
            assert_eq!(descriptor["digest"], oci::digest(content));
            assert_eq!(descriptor["size"], content.len());
            &content[..]
        };
        let parse = |content: &[u8]| serde_json::from_slice::<Value>(content).unwrap();

        let index = parse(blob(&parse(&files["index.json"])["manifests"][0]));
        assert_eq!(index.items("/manifests").len(), 2);
        for entry in index.items("/manifests") {
            let manifest = parse(blob(entry));
            let config = parse(blob(&manifest["config"]));
            let layer = unpack(flate2::read::GzDecoder::new(blob(&manifest["layers"][0])));
            assert_eq!(layer["usr/bin/a"], entry.text("/platform/architecture").as_bytes());
            assert!(layer["etc/ssl/certs/ca-certificates.crt"].len() > 100_000);
            assert_eq!(config["config"]["User"], "65532:65532");
            assert_eq!(config["config"]["Labels"]["org.opencontainers.image.version"], "1.2.3");
        }
        let docker = &parse(&files["manifest.json"])[0];
        assert_eq!(docker["RepoTags"], json!(["example.com/a:1.2.3"]));
        assert!(files.contains_key(docker.text("/Config")));
    }
}

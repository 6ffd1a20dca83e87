//! A registry that wants a password, and a signed release in it.

use std::net::TcpStream;
use std::path::{Path, PathBuf};

use anyhow::Result;
use base64::prelude::*;
use harness::process::{Process, Scratch};
use harness::{Binary, Value, assets, eventually, json};

use crate::image::Target;
use crate::narrate::ok;
use crate::release::{self, Options};
use crate::source::Source;

const HOST: &str = "127.0.0.1:5000";
/// Where the release goes.
pub const PATH: &str = "127.0.0.1:5000/kinship";
const LOGIN: &str = "e2e:e2e-password";
/// [`LOGIN`], with the password hashed by bcrypt.
const HTPASSWD: &str = "e2e:$2b$04$s4NoavHNoyK20CTxs9U05.OfpBQGMgcm2qCVf1eOsfx7.lalRxZoW";

pub fn cosign() -> Result<PathBuf> {
    assets::tool("cosign", "cosign=2.6.0")
}

/// What Docker's `config.json`, or a pull secret, holds for the registry.
pub fn docker_config() -> Value {
    json!({"auths": {HOST: {"auth": BASE64_STANDARD.encode(LOGIN)}}})
}

/// Starts the registry.
pub fn start(folder: &Scratch) -> Process {
    let config = json!({
        "version": "0.1",
        "http": {"addr": HOST},
        "storage": {"inmemory": {}},
        "auth": {"htpasswd": {"realm": "e2e", "path": folder.write("htpasswd", HTPASSWD)}},
    });
    let config = folder.write("registry.json", config.to_string()).display().to_string();
    let registry = Binary::at("docker-registry").spawn(&["serve", &config]);
    eventually("the registry listens", || {
        assert!(registry.exited().is_none(), "the registry ended:\n{}", registry.tail(20));
        TcpStream::connect(HOST).is_ok()
    });
    registry
}

/// Releases into the registry, with the credentials in `DOCKER_CONFIG`, and checks what arrives.
pub fn publish(sources: &[Source], targets: &[Target], folder: &Path) -> Result<()> {
    let cosign = Binary::at(cosign()?).home(folder);
    let key = folder.join("cosign").display().to_string();
    cosign.exec(&["generate-key-pair", "--output-key-prefix", &key]).expect(0);
    let mut options =
        Options { push: Some(PATH.parse()?), no_transparency_log: true, ..Options::default() };
    let dist = folder.join("dist");
    release::produce(&sources[..1], targets, &options, &dist)?;
    options.key = Some(format!("{key}.key"));
    release::produce(sources, targets, &options, &dist)?;
    ok("a release that ended early was run again, and had the same digests");

    for Source { name, version, .. } in sources {
        for artifact in
            [format!("{PATH}/{name}:{version}"), format!("{PATH}/charts/{name}:{version}")]
        {
            let key = format!("--key={key}.pub");
            let verify =
                ["verify", &key, "--private-infrastructure", "--allow-http-registry", &artifact];
            cosign.exec(&verify).expect(0);
        }
    }
    ok("cosign verifies each image and chart");

    let other = [Source { revision: "another".into(), ..sources[0].clone() }];
    let refusal = release::produce(&other, targets, &options, &dist).err();
    let refusal = refusal.map(|error| error.to_string()).unwrap_or_default();
    assert!(refusal.contains("already published"), "a version was replaced: {refusal}");
    ok("another commit cannot replace a published version");
    Ok(())
}

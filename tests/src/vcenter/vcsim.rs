//! govmomi's simulator, from PATH.

use std::{
    io::{BufRead, BufReader},
    ops::Deref,
    process::{Child, Command, Stdio},
};

use anyhow::{Context, Result};
use serde_json::json;
use vsphere::{MoRef, RestCall};

use super::{Site, block_on, site::USERNAME};

/// A running `vcsim` on loopback, with its default inventory and one library.
pub struct Vcsim {
    site: Site,
    process: Child,
}

impl Vcsim {
    pub fn start() -> Result<Self> {
        let site = Site::new(0)?;
        let process = Command::new("vcsim")
            .args(["-l", "127.0.0.1:0", "-username", USERNAME, "-password", Site::PASSWORD])
            .args(["-tlscert".into(), site.file("ca.pem"), "-tlskey".into(), site.file("key.pem")])
            // It ends with its input, and so with this process, however that ends.
            .arg("-stdinexit")
            .env("TMPDIR", site.file(""))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .context("cannot start vcsim, govmomi's simulator; it must be on PATH")?;
        let mut vcsim = Self { site, process };

        // It prints `export GOVC_URL=https://user:password@127.0.0.1:port/sdk ...` when it is up.
        let mut line = String::new();
        BufReader::new(vcsim.process.stdout.as_mut().context("no output")?).read_line(&mut line)?;
        let port = line.split("127.0.0.1:").nth(1).and_then(|rest| rest.split('/').next());
        vcsim.site.url = format!("https://127.0.0.1:{}", port.context("vcsim did not start")?);

        let site = &mut vcsim.site;
        [site.cluster, site.vm, site.folder, site.library] = block_on(async {
            let client = site.client()?;
            let datastore = find(&client, "DC0/datastore/LocalDS_0").await?;
            let create = RestCall {
                name: "CreateLibrary",
                method: http::Method::POST,
                path: &["content", "local-library"],
                body: Some(json!({"create_spec": {
                    "name": "kinship",
                    "type": "LOCAL",
                    "storage_backings": [{"type": "DATASTORE", "datastore_id": datastore}],
                }})),
                ..RestCall::default()
            };
            Ok([
                find(&client, "DC0/host/DC0_C0").await?,
                find(&client, "DC0/vm/DC0_C0_RP0_VM0").await?,
                find(&client, "DC0/vm").await?,
                serde_json::from_value(client.rest(create).await?)?,
            ])
        })?;
        Ok(vcsim)
    }

    /// The ID of the object at an inventory path, such as `DC0/vm/DC0_C0_RP0_VM1`.
    pub fn find(&self, path: &str) -> Result<String> {
        block_on(async { find(&self.client()?, path).await })
    }
}

async fn find(client: &vsphere::Client, path: &str) -> Result<String> {
    let search = client.service("searchIndex").await?.method("FindByInventoryPath");
    let found = client.invoke(search.leaf_child("inventoryPath", path)).await?;
    Ok(found.child("returnval").and_then(MoRef::of).with_context(|| format!("no {path}"))?.id)
}

impl Deref for Vcsim {
    type Target = Site;

    fn deref(&self) -> &Site {
        &self.site
    }
}

impl Drop for Vcsim {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

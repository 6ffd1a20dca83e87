//! A VM and a group are published to both kinds of library in `vcsim`.

use anyhow::{Context, Result, ensure};
use harness::publish::{self, GROUP, Product, REQUEST, Studio, is_torn};
use harness::vcenter::{Site, Vcsim, block_on};
use harness::{Object, Value, json};

use crate::narrate::{act, ok};

pub fn trial() -> Result<()> {
    let plane = publish::plane();
    let studio = Studio::with(&plane, Vcsim::start()?);
    let namespace = &studio.namespace;
    let second = studio.vcenter.find("DC0/vm/DC0_C0_RP0_VM1")?;
    plane.create_with_status(&publish::vm(namespace, "db", &second));
    plane.create_with_status(&publish::vm_group(namespace, "shop", &["web", "db"], &[]));
    let watches = [REQUEST, GROUP].map(|kind| plane.watch(kind, namespace));
    let release = studio.standalone();

    for library in ["ovf", "templates"] {
        act(format!("To the library {library}"));
        let controller = studio.run(&release, &[]);
        let single = studio.publish(&format!("web-{library}"), library);
        let group = publish::group(namespace, &format!("shop-{library}"));
        let group =
            plane.create(&group.with(json!({"spec": {"source": "shop", "target": library}})));
        let uploaded = [("phase", "awaiting_image")];
        controller.wait_metric("kinship_publish_requests", &uploaded, |count| count == 3.0);

        // vcsim's tasks have no activation ID, so the next process has only the markers to go by.
        controller.kill();
        let controller = studio.run(&release, &[]);
        let mut requests = plane.list(REQUEST, namespace);
        requests.retain(|request| request.text("/spec/target/location/name") == library);
        for request in &requests {
            let (product, marker) = find(&studio.vcenter, library, request)?;
            ensure!(marker.contains(request.uid()), "{} has no marker", product.name);
            let image = product.make_image(&plane, namespace);
            let status = &studio.completed(request)["status"];
            ensure!(status["imageName"] == image.name() && status["attempts"] == 1, "{status}");
            let (_, marker) = find(&studio.vcenter, library, request)?;
            ensure!(marker.is_empty() == (library == "ovf"), "the marker is {marker:?}");
        }
        ok(format!("The VM is the image {}.", studio.completed(&single).text("/status/imageName")));
        ensure!(studio.completed(&group).items("/status/images").len() == 2);
        ok("The group has an image for each of its two VMs, across a restart.");

        let again = json!({"spec": {"target": {"item": {"name": single.name()}}}});
        let again = plane.create(&publish::request(namespace, "again", "web", library).with(again));
        studio.shows(&again, "TargetValid", "TargetItemAlreadyExists");
        ok("A second request for the same name is refused before any upload.");
        plane.delete(&again);
        ensure!(controller.terminate().success());
    }
    let mut revisions = watches.iter().flat_map(|watch| watch.revisions());
    ensure!(!revisions.any(|revision| is_torn(&revision.object)), "a revision was torn");
    Ok(())
}

/// A request's one item or template, and its description or marker. Two items are an error.
fn find(site: &Site, library: &str, request: &Value) -> Result<(Product, String)> {
    let name = request.text("/spec/target/item/name");
    let (id, marker) = block_on(async {
        let client = site.client()?;
        if library == "ovf" {
            let item = client.find_item(&site.library, name).await?.context("there is no item")?;
            return Ok((item.id, item.description));
        }
        let template =
            client.find_child(&site.folder, name).await?.context("there is no template")?;
        let marker = client.vm(&template.id).await?.extra_config.remove("vmservice.vmpub.uuid");
        Ok((template.id, marker.unwrap_or_default()))
    })?;
    Ok((Product::new(library, &id, name), marker))
}

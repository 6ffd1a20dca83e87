//! What Cluster API's trials share.

use anyhow::{Result, anyhow};

use super::CLUSTERCTL;
use crate::{Binary, Plane};

/// `clusterctl`, with its settings in the plane's folder and no check for a newer release.
pub fn clusterctl(plane: &Plane) -> Result<Binary> {
    let clusterctl = Binary::at(CLUSTERCTL.find().map_err(|absence| anyhow!(absence))?);
    Ok(clusterctl.home(plane.folder()).env("CLUSTERCTL_DISABLE_VERSIONCHECK", "true"))
}

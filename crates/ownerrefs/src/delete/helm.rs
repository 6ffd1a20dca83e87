//! With `--helm`, the last stage is `helm uninstall`.

use std::{
    collections::HashSet,
    process::{Command, Stdio},
    time::Duration,
};

use api_types::{Error, Name, Propagation, Result, Target};
use ownership::{
    operators::helm::{RELEASE_NAME, RELEASE_NAMESPACE},
    snapshot::Seen,
};
use reader::Source;

use crate::{
    Program,
    impact::helm::{self, Release},
    subject::Place,
};

/// Helm has no way to say "no limit", and would otherwise give its hooks five minutes.
const NO_LIMIT: Duration = Duration::from_secs(365 * 24 * 3600);

/// Fails if another release has taken over one of the objects. Helm up to 4.2.0 deletes such an
/// object, and later versions may leave it, so no plan could be kept.
pub(super) fn require_own(release: &Name, objects: &[Seen]) -> Result<()> {
    let other = objects.iter().find_map(|object| {
        let get = |key| object.meta.annotations.get(key);
        let owner = Name::new(get(RELEASE_NAMESPACE)?, get(RELEASE_NAME)?);
        (owner != *release).then_some((object, owner))
    });
    other.map_or(Ok(()), |(object, owner)| {
        let message = format!(
            "{object} is in the manifest of the release {release}, but now belongs to the release {owner}, \
             and `helm uninstall` may delete it; nothing was deleted"
        );
        Err(Error::new("OtherRelease", message))
    })
}

/// Helm deletes by name, and finds its cluster by itself. So the release is read once more, over a
/// new connection, and may name no object that the plan does not. That fails if the release has been
/// upgraded meanwhile, or if the kubeconfig now leads to another cluster.
pub(super) async fn require_unchanged(
    program: Program<'_>,
    place: Place,
    release: &Name,
    planned: &[Vec<Target>],
) -> Result<()> {
    let source = Source::Live(program.global.connect(program.about).await?);
    let now = helm::uninstall(&Place { source, ..place }, release.name()).await?;
    require_own(release, &now.named)?;
    let planned = HashSet::<&String>::from_iter(planned.iter().flatten().map(|it| &it.uid));
    match now.named.iter().find(|it| !planned.contains(&it.meta.uid)) {
        Some(new) => Err(Error::new(
            "ReleaseChanged",
            format!("the release {release} now has {new}, which the plan did not show"),
        )),
        None => Ok(()),
    }
}

/// Whether Helm makes an object of this kind and name for one of the release's delete hooks.
pub(super) fn is_hook(release: &Release, object: &Target) -> bool {
    let mut hooks = release.hooks.iter().flat_map(|it| &it.objects);
    hooks.any(|(kind, name)| *kind == object.resource.kind && name.name() == object.name.name())
}

/// Runs Helm as the same user, on the same cluster. `timeout` is for its hooks.
pub(super) async fn uninstall(
    Program { global, .. }: Program<'_>,
    release: &Name,
    policy: Propagation,
    timeout: Option<Duration>,
) -> Result<()> {
    let mut helm = Command::new("helm");
    helm.arg("uninstall").arg(format!("--namespace={}", release.namespace()));
    helm.arg(format!("--cascade={policy:?}").to_lowercase());
    helm.arg(format!("--timeout={}s", timeout.unwrap_or(NO_LIMIT).as_secs().max(1)));
    if let Some(file) = &global.kubeconfig {
        helm.arg("--kubeconfig").arg(file);
    }
    helm.args(global.context.iter().map(|it| format!("--kube-context={it}")));
    helm.args(global.as_user.iter().map(|it| format!("--kube-as-user={it}")));
    helm.args(global.as_group.iter().map(|it| format!("--kube-as-group={it}")));
    // These variables would send Helm to another cluster than the one that was judged.
    for (name, _) in std::env::vars_os() {
        if name.as_encoded_bytes().starts_with(b"HELM_KUBE") {
            helm.env_remove(name);
        }
    }
    // Helm's complaints are dropped, as they can quote a Secret.
    helm.args(["--", release.name()])
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let cause = match tokio::task::spawn_blocking(move || helm.status()).await {
        Ok(Ok(status)) if status.success() => return Ok(()),
        Ok(Ok(status)) => format!("failed with {status}; run it by hand to see why"),
        Ok(Err(error)) => format!("cannot be run: {error}"),
        Err(error) => format!("cannot be run: {error}"),
    };
    Err(Error::new("Helm", format!("`helm uninstall` {cause}")))
}

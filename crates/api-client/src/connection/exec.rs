//! Runs a kubeconfig's credential plugin. What it prints on standard output is never quoted.

use std::{
    io::IsTerminal,
    process::{Command, Stdio},
};

use api_types::Result;
use jiff::Timestamp;
use kube::config::{ExecConfig, ExecInteractiveMode};
use serde::Deserialize;
use serde_json::json;

use super::credentials::{Credential, Grant, unauthorized};

#[derive(Deserialize)]
struct ExecCredential {
    status: Status,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    expiration_timestamp: Option<Timestamp>,
}

pub(super) async fn run(plugin: &ExecConfig) -> Result<Grant> {
    let program = plugin.command.as_deref().unwrap_or_default();
    let failed =
        |why: String| unauthorized(format!("the kubeconfig's credential plugin {program:?} {why}"));
    // Standard input that is no terminal may hold manifests, which the plugin must not eat.
    let is_interactive = plugin.interactive_mode != Some(ExecInteractiveMode::Never)
        && std::io::stdin().is_terminal();
    if !is_interactive && plugin.interactive_mode == Some(ExecInteractiveMode::Always) {
        return Err(failed(
            "has interactiveMode Always; run this with a terminal as standard input".into(),
        ));
    }
    let spec = json!({"interactive": is_interactive, "cluster": plugin.cluster});
    let question =
        json!({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec});
    let mut command = Command::new(program);
    command
        .args(plugin.args.iter().flatten())
        .envs(plugin.env.iter().flatten().filter_map(|it| it.get("name").zip(it.get("value"))))
        .env("KUBERNETES_EXEC_INFO", question.to_string())
        .stdin(if is_interactive { Stdio::inherit() } else { Stdio::null() })
        .stderr(Stdio::inherit());
    plugin.drop_env.iter().flatten().for_each(|name| _ = command.env_remove(name));

    let output = tokio::task::spawn_blocking(move || command.output()).await;
    let output = output.unwrap_or_else(|error| Err(error.into())).map_err(|error| {
        let hint = plugin.install_hint.as_deref().unwrap_or("install it, or mend its path");
        failed(format!(
            "cannot be run: {error}; {}",
            Vec::from_iter(hint.split_whitespace()).join(" ")
        ))
    })?;
    if !output.status.success() {
        return Err(failed(format!("failed with {}; run it by hand to see why", output.status)));
    }
    let no_credential = || {
        failed("printed no ExecCredential with a token, or with a certificate and its key".into())
    };
    let ExecCredential { status } =
        serde_saphyr::from_slice(&output.stdout).map_err(|_| no_credential())?;
    let given = |field: Option<String>| field.filter(|text| !text.is_empty());
    let identity = given(status.client_certificate_data).zip(given(status.client_key_data));
    let credential = Credential { token: given(status.token), identity };
    if credential == Credential::default() {
        return Err(no_credential());
    }
    Ok((credential, status.expiration_timestamp))
}

//! The `--vcenter-*` flags.

use std::{ffi::OsStr, path::PathBuf, time::Duration};

use clap::{builder::TypedValueParser, error::ErrorKind};
use reqwest::Url;

use crate::{Client, Result};

/// How to reach vCenter.
#[derive(Clone, Debug, clap::Args)]
#[group(id = "vcenter")]
#[command(next_help_heading = "vCenter")]
pub struct Args {
    /// vCenter's address, as https://HOST[:PORT]; with it, this controller calls vCenter in place
    /// of VM Operator (standalone mode)
    #[arg(long, value_name = "URL", value_parser = UrlParser, requires = "vcenter_credentials")]
    pub vcenter_url: Option<Url>,

    /// A folder with the files `username` and `password`, which are read at every login
    #[arg(long, value_name = "DIR", requires = "vcenter_url")]
    pub vcenter_credentials: Option<PathBuf>,

    /// PEM certificates to trust for vCenter, in place of the system's
    #[arg(long, value_name = "FILE", requires = "vcenter_url")]
    pub vcenter_ca_file: Option<PathBuf>,

    /// Do not verify vCenter's certificate, which lets anyone who intercepts the connection read
    /// the password
    #[arg(long)]
    pub vcenter_insecure: bool,

    /// How long to wait for vCenter's reply to a call; an OVF capture has no limit
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = timeout)]
    pub vcenter_timeout: Duration,
}

impl Args {
    /// The client, if `--vcenter-url` was given. This checks the files, and sends nothing.
    pub fn client(&self) -> Result<Option<Client>> {
        match (&self.vcenter_url, &self.vcenter_credentials) {
            (Some(url), Some(credentials)) => Client::new(url, credentials, self).map(Some),
            _ => Ok(None),
        }
    }
}

fn timeout(text: &str) -> Result<Duration, String> {
    match humantime::parse_duration(text) {
        Ok(Duration::ZERO) => Err("must be more than zero".into()),
        parsed => parsed.map_err(|e| e.to_string()),
    }
}

/// Unlike clap's own parsers, this never repeats a bad value, which may hold a password.
#[derive(Clone)]
struct UrlParser;

impl TypedValueParser for UrlParser {
    type Value = Url;

    fn parse_ref(
        &self,
        command: &clap::Command,
        _: Option<&clap::Arg>,
        value: &OsStr,
    ) -> Result<Url, clap::Error> {
        url(&value.to_string_lossy()).map_err(|why| {
            clap::Error::raw(ErrorKind::ValueValidation, format!("invalid --vcenter-url: {why}\n"))
                .with_cmd(command)
        })
    }
}

/// Also takes a bare host and a trailing `/sdk`, as other vSphere tools do.
fn url(text: &str) -> Result<Url, String> {
    if text.contains('@') {
        return Err("put the user name and password in --vcenter-credentials instead".into());
    }
    let scheme = if text.contains("://") { "" } else { "https://" };
    let mut url = Url::parse(&format!("{scheme}{text}")).map_err(|e| e.to_string())?;
    if url.scheme() != "https" {
        return Err("it must begin with https://".into());
    }
    if !matches!(url.path(), "/" | "/sdk" | "/sdk/") || url.query().or(url.fragment()).is_some() {
        return Err("it must be https://HOST[:PORT], with no path".into());
    }
    url.set_path("/");
    Ok(url)
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Debug, Parser)]
    struct Cli {
        #[command(flatten)]
        vcenter: Args,
    }

    fn parse(address: &str) -> Result<String, String> {
        Cli::try_parse_from(["x", "--vcenter-credentials=d", "--vcenter-url", address])
            .map(|cli| cli.vcenter.vcenter_url.unwrap().to_string())
            .map_err(|e| e.to_string())
    }

    #[test]
    fn the_usual_spellings_name_one_address() {
        for address in ["vc.test", "https://vc.test", "https://vc.test:443/sdk"] {
            assert_eq!(parse(address).unwrap(), "https://vc.test/");
        }
    }

    #[test]
    fn a_bad_address_is_explained_and_not_repeated() {
        for (address, why) in [
            ("http://vc.test", "https://"),
            ("https://vc.test/ui", "no path"),
            ("http://admin:hunter2@vc.test", "--vcenter-credentials"),
            ("", "empty host"),
        ] {
            let error = parse(address).unwrap_err();
            assert!(error.contains(why) && !error.contains("hunter2"), "{address}: {error}");
        }
    }

    #[test]
    fn the_address_and_the_credentials_go_together() {
        assert!(Cli::try_parse_from(["x", "--vcenter-url=vc.test"]).is_err());
        assert!(Cli::try_parse_from(["x", "--vcenter-credentials=d"]).is_err());
        assert!(Cli::parse_from(["x"]).vcenter.client().unwrap().is_none());
    }
}

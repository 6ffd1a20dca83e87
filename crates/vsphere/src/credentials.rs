//! The user name and password, and the back-off that keeps a wrong pair from locking the account.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use secrecy::{ExposeSecret, SecretString};
use tokio::time::Instant;

use crate::{Error, Result};

/// By default, vCenter locks an account after five failures in three minutes. We make at most three.
const FIRST_PAUSE: Duration = Duration::from_secs(60);
const LONGEST_PAUSE: Duration = Duration::from_secs(15 * 60);

pub(crate) struct Credentials {
    pub username: SecretString,
    pub password: SecretString,
}

impl Credentials {
    fn read(dir: &Path) -> Result<Self> {
        let read = |name: &str| {
            let path = dir.join(name);
            let bad = |why: &dyn std::fmt::Display| {
                Error::Config(format!("--vcenter-credentials: {}: {why}", path.display()))
            };
            let text = std::fs::read_to_string(&path).map_err(|e| bad(&e))?;
            // Editors and `echo` add a line break, and some a byte order mark. Spaces may be meant.
            match text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']) {
                "" => Err(bad(&"the file is empty")),
                text if text.contains(char::is_control) => {
                    Err(bad(&"the file must hold one line of UTF-8, with no control character"))
                }
                text => Ok(SecretString::from(text)),
            }
        };
        Ok(Self { username: read("username")?, password: read("password")? })
    }

    fn same(&self, other: &Self) -> bool {
        self.username.expose_secret() == other.username.expose_secret()
            && self.password.expose_secret() == other.password.expose_secret()
    }
}

/// Hands out the credentials, unless vCenter has lately refused those very ones.
pub(crate) struct Keyring {
    dir: PathBuf,
    refused: Option<Refusal>,
}

struct Refusal {
    credentials: Credentials,
    pause: Duration,
    until: Instant,
}

impl Keyring {
    pub fn open(dir: &Path) -> Result<Self> {
        Credentials::read(dir).map(|_| Self { dir: dir.into(), refused: None })
    }

    /// Reads the files afresh, so that a rotated password is tried at once.
    pub fn current(&mut self) -> Result<Credentials> {
        let credentials = Credentials::read(&self.dir)?;
        self.refused.take_if(|refusal| !refusal.credentials.same(&credentials));
        match self.refused.as_ref().map(|r| r.until.saturating_duration_since(Instant::now())) {
            None | Some(Duration::ZERO) => Ok(credentials),
            Some(retry_in) => Err(Error::LoginRefused { retry_in }),
        }
    }

    pub fn accepted(&mut self) {
        self.refused = None;
    }

    pub fn refused(&mut self, credentials: Credentials) -> Error {
        let pause = self.refused.as_ref().map_or(FIRST_PAUSE, |r| (r.pause * 2).min(LONGEST_PAUSE));
        self.refused = Some(Refusal { credentials, pause, until: Instant::now() + pause });
        tracing::warn!(
            "vCenter refused the user name or password; trying again in {}, or when they change",
            humantime::format_duration(pause)
        );
        Error::LoginRefused { retry_in: pause }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn folder(password: &[u8]) -> tempfile::TempDir {
        let dir = tempfile::tempdir().unwrap();
        std::fs::write(dir.path().join("username"), "admin").unwrap();
        std::fs::write(dir.path().join("password"), password).unwrap();
        dir
    }

    #[test]
    fn only_what_an_editor_adds_is_trimmed() {
        for text in [" p ", " p \n", " p \r\n", "\u{feff} p \n\n"] {
            let credentials = Credentials::read(folder(text.as_bytes()).path()).unwrap();
            assert_eq!(credentials.password.expose_secret(), " p ");
        }
    }

    #[test]
    fn a_bad_file_is_named_and_not_quoted() {
        for text in [&b"\n"[..], b"hunter2\nmore", b"hunter2\xff", b"h\0u\0"] {
            let error = Credentials::read(folder(text).path()).err().unwrap().to_string();
            assert!(error.contains("/password: ") && !error.contains("hunter2"), "{error}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn the_pause_doubles_up_to_a_limit() {
        let dir = folder(b"wrong");
        let mut keyring = Keyring::open(dir.path()).unwrap();
        for minutes in [1, 2, 4, 8, 15, 15] {
            let credentials = keyring.current().unwrap();
            keyring.refused(credentials);
            tokio::time::advance(Duration::from_secs(minutes * 60 - 1)).await;
            assert!(keyring.current().is_err());
            tokio::time::advance(Duration::from_secs(1)).await;
        }
    }
}

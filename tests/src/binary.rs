//! Runs programs: ours as built by Cargo, and tools.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::process::{Process, Scratch, Usage, command};
use crate::target;

static RELEASE: AtomicBool = AtomicBool::new(false);

/// From now on, [`Binary::new`] picks release builds.
pub fn use_release_binaries() {
    RELEASE.store(true, Ordering::Relaxed);
}

/// A program and its environment.
#[derive(Clone, Debug)]
pub struct Binary {
    path: PathBuf,
    environment: Vec<(OsString, OsString)>,
    input: Option<Vec<u8>>,
}

/// How a command ended.
#[derive(Debug)]
pub struct Output {
    /// Its exit status, or -1 after a signal.
    pub code: i32,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
    /// How long it ran.
    pub wall: Duration,
    /// Its CPU time, and its peak memory as sampled every 10 ms.
    pub usage: Usage,
}

impl Binary {
    /// One of our programs, with no cluster to talk to yet.
    #[track_caller]
    pub fn new(name: &str) -> Self {
        let profile = if RELEASE.load(Ordering::Relaxed) { "release" } else { "debug" };
        let path = target().join(profile).join(name);
        assert!(path.is_file(), "{} is missing: run `cargo build`", path.display());
        Self::at(path)
    }

    /// Any program.
    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), environment: Vec::new(), input: None }
    }

    /// Sets an environment variable.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.environment.push((name.into(), value.as_ref().into()));
        self
    }

    /// Points it at a cluster.
    pub fn kubeconfig(self, file: impl AsRef<Path>) -> Self {
        self.env("KUBECONFIG", file.as_ref())
    }

    /// Keeps its caches and settings in `folder`, away from the user's.
    pub fn home(self, folder: &Path) -> Self {
        let names = ["HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"];
        names.into_iter().fold(self, |binary, name| binary.env(name, folder))
    }

    /// Gives it this standard input.
    pub fn stdin(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.input = Some(input.into());
        self
    }

    /// A command, for what the other methods do not cover.
    pub fn command(&self) -> Command {
        let mut command = command(&self.path);
        command.envs(self.environment.iter().cloned());
        command
    }

    /// Starts it.
    #[track_caller]
    pub fn spawn(&self, arguments: &[&str]) -> Process {
        let mut command = self.command();
        if let Some(input) = &self.input {
            let file = std::fs::File::open(Scratch::default().write("stdin", input));
            command.stdin(file.expect("the file was just written"));
        }
        Process::spawn(command.args(arguments))
    }

    /// Runs it to its end.
    #[track_caller]
    pub fn exec(&self, arguments: &[&str]) -> Output {
        let start = Instant::now();
        let process = self.spawn(arguments);
        let Some((status, usage)) = process.follow(Duration::from_secs(600)) else {
            panic!("{} {arguments:?} did not end:\n{}", self.path.display(), process.tail(40));
        };
        let (code, wall) = (status.code().unwrap_or(-1), start.elapsed());
        Output { code, wall, usage, stdout: process.stdout(), stderr: process.stderr() }
    }
}

impl Output {
    /// Checks the exit status; a failure shows the output.
    #[track_caller]
    pub fn expect(self, code: i32) -> Self {
        let Self { stdout, stderr, .. } = &self;
        assert!(self.code == code, "exit status {}, not {code}\n{stdout}\n{stderr}", self.code);
        self
    }

    /// The JSON values on standard output, one a line or otherwise.
    #[track_caller]
    pub fn json(&self) -> Vec<Value> {
        let values: Result<_, _> =
            serde_json::Deserializer::from_str(&self.stdout).into_iter().collect();
        values.unwrap_or_else(|error| panic!("not JSON ({error}):\n{}", self.stdout))
    }
}

/// `defaults`, each one `--flag=value`, without the flags that `chosen` sets; and then `chosen`.
pub(crate) fn overridden(mut defaults: Vec<String>, chosen: &[impl AsRef<str>]) -> Vec<String> {
    fn flag(argument: &str) -> &str {
        argument.split_once('=').map_or(argument, |(flag, _)| flag)
    }
    defaults.retain(|default| !chosen.iter().any(|other| flag(other.as_ref()) == flag(default)));
    defaults.extend(chosen.iter().map(|argument| argument.as_ref().to_owned()));
    defaults
}

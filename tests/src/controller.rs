//! A controller's `run`, as a process.

use std::ops::Deref;

use serde_json::Value;

use crate::binary::overridden;
use crate::process::Process;
use crate::wait::limit;
use crate::{Binary, Metrics, Object, eventually_within, http};

/// A running controller. It dereferences to its [`Process`], for signals and usage, is killed when
/// dropped, and prints its log if that is because of a panic.
pub struct Controller {
    process: Process,
    address: String,
}

impl Binary {
    /// Starts `run` with these flags, and waits until it is ready.
    #[track_caller]
    pub fn run(&self, flags: &[&str]) -> Controller {
        let controller = self.run_unready(flags);
        controller.wait_ready();
        controller
    }

    /// Starts `run` with these flags, and waits only until it listens.
    #[track_caller]
    pub fn run_unready(&self, flags: &[&str]) -> Controller {
        let ours = ["run", "--listen=127.0.0.1:0", "--log-format=json"].map(str::to_owned);
        let arguments = overridden(ours.into(), flags);
        let process = self.spawn(&arguments.iter().map(String::as_str).collect::<Vec<_>>());
        let mut controller = Controller { process, address: String::new() };
        let line = controller.wait_log(&[("message", "listening")]);
        controller.address = line.text("/address").to_owned();
        controller
    }
}

impl Controller {
    /// The status and body of one of its HTTP endpoints, if it answers.
    pub fn http(&self, path: &str) -> Option<(u16, String)> {
        http::get(&format!("http://{}{path}", self.address))
    }

    /// Whether `/readyz` gives 200.
    pub fn ready(&self) -> bool {
        self.http("/readyz").is_some_and(|(status, _)| status == 200)
    }

    /// Waits until it is ready.
    #[track_caller]
    pub fn wait_ready(&self) {
        self.until("it is ready", || self.ready().then_some(()).ok_or_else(String::new));
    }

    /// Its log so far, a JSON object for each line.
    pub fn logs(&self) -> Vec<Value> {
        self.stderr().lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    /// The log lines whose fields have exactly these values.
    pub fn logged(&self, fields: &[(&str, &str)]) -> Vec<Value> {
        let mut lines = self.logs();
        lines.retain(|line| fields.iter().all(|(field, value)| line[field] == *value));
        lines
    }

    /// Waits for a log line whose fields have exactly these values.
    #[track_caller]
    pub fn wait_log(&self, fields: &[(&str, &str)]) -> Value {
        let first = || self.logged(fields).into_iter().next().ok_or_else(String::new);
        self.until(&format!("it logs {fields:?}"), first)
    }

    /// Waits for a log line that contains all of these texts, in any field.
    #[track_caller]
    pub fn wait_log_containing(&self, texts: &[&str]) -> Value {
        self.until(&format!("it logs {texts:?}"), || {
            let log = self.stderr();
            let line = log.lines().find(|line| texts.iter().all(|text| line.contains(text)));
            line.and_then(|line| serde_json::from_str(line).ok()).ok_or_else(String::new)
        })
    }

    /// Scrapes `/metrics`.
    #[track_caller]
    pub fn metrics(&self) -> Metrics {
        let Some((_, text)) = self.http("/metrics") else {
            // Whether it is dead, stopped, spinning or blocked.
            let proc = |file| std::fs::read_to_string(format!("/proc/{}/{file}", self.pid())).ok();
            let (exit, stat, wait) = (self.exited(), proc("stat"), proc("wchan"));
            panic!("/metrics gives no answer; exit {exit:?}, stat {stat:?}, waiting in {wait:?}");
        };
        Metrics(text)
    }

    /// The sum of the series of `name` that have these labels; 0 if there is none.
    #[track_caller]
    pub fn metric(&self, name: &str, labels: &[(&str, &str)]) -> f64 {
        self.metrics().get(name, labels).unwrap_or(0.0)
    }

    /// Waits until `holds` for [`Controller::metric`].
    #[track_caller]
    pub fn wait_metric(&self, name: &str, labels: &[(&str, &str)], holds: impl Fn(f64) -> bool) {
        self.until(&format!("{name}{labels:?} is as expected"), || {
            let value = self.metric(name, labels);
            holds(value).then_some(()).ok_or_else(|| format!("it is {value}"))
        });
    }

    /// Waits for `probe`, but not for a process that has ended.
    #[track_caller]
    fn until<T>(&self, what: &str, probe: impl Fn() -> Result<T, String>) -> T {
        let outcome = eventually_within(limit(), what, || match (self.exited(), probe()) {
            (Some(status), Err(_)) => Ok(Err(status)),
            (_, result) => result.map(Ok),
        });
        match outcome {
            Ok(value) => value,
            Err(status) => panic!("the controller ended ({status}) before {what}"),
        }
    }
}

impl Deref for Controller {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl Drop for Controller {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- the end of the log of process {} ---\n{}", self.pid(), self.tail(80));
        }
    }
}

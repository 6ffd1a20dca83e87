//! Child processes and folders that do not outlive this process, however it ends.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

pub use common::cli::raise_file_limit;
use parking_lot::Mutex;
use rustix::process::Pid;
pub use rustix::process::Signal;

use crate::eventually_some;

/// A command that sees neither the user's cluster nor the user's settings for our binaries.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    for (name, _) in std::env::vars_os() {
        let upper = name.to_string_lossy().to_uppercase();
        let ours = ["KINSHIP_", "KUBE", "HELM_", "ETCD_"].iter().any(|p| upper.starts_with(p));
        if ours || upper.ends_with("_PROXY") {
            command.env_remove(name);
        }
    }
    command.env("KUBECONFIG", "/dev/null").stdin(Stdio::null());
    command
}

/// A loopback port that was free a moment ago.
pub fn free_port() -> u16 {
    // Below the range that the kernel gives to outgoing connections, so that a server which
    // restarts finds its port still free.
    std::iter::repeat_with(|| fastrand::u16(10_000..32_000))
        .take(1000)
        .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .expect("a free port on loopback")
}

/// A shell that cleans up if this process ends first. It waits on a pipe from us, which the
/// kernel closes even on SIGKILL; a parent-death signal would follow the spawning thread instead.
struct Undertaker(Child);

impl Undertaker {
    fn new(script: &str, argument: impl AsRef<OsStr>) -> Self {
        let mut shell = Command::new("/bin/sh");
        shell.arg("-c").arg(format!("read -r _ || {{ {script}; }}")).arg("kinship").arg(argument);
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        // A group of its own keeps Ctrl-C away from it.
        Self(shell.process_group(0).spawn().expect("/bin/sh runs"))
    }
}

impl Drop for Undertaker {
    fn drop(&mut self) {
        if let Some(mut pipe) = self.0.stdin.take() {
            let _ = pipe.write_all(b"\n");
        }
        let _ = self.0.wait();
    }
}

/// A temporary folder.
pub struct Scratch {
    folder: tempfile::TempDir,
    _undertaker: Undertaker,
}

impl Default for Scratch {
    fn default() -> Self {
        let folder = tempfile::TempDir::with_prefix("kinship-").expect("a temporary folder");
        let undertaker = Undertaker::new(r#"sleep 2; rm -rf "$1""#, folder.path());
        Self { folder, _undertaker: undertaker }
    }
}

impl Scratch {
    /// Where the folder is.
    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Writes the file `name` in the folder, and gives its path.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path().join(name);
        fs::write(&path, content).unwrap_or_else(|e| panic!("cannot write {name}: {e}"));
        path
    }
}

/// What a process has used, as Linux counts it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// Resident memory now, in MiB.
    pub rss_mib: f64,
    /// That without the program's code and other mapped files, in MiB.
    pub data_mib: f64,
    /// The most resident memory so far, in MiB.
    pub peak_mib: f64,
    /// User and system time.
    pub cpu: Duration,
}

impl Usage {
    /// Reads `/proc`. A process that has ended, and has not been waited for, has only `cpu`.
    pub fn of(pid: u32) -> Option<Self> {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
        let mib = |field: &str| {
            let line = status.lines().find_map(|line| line.strip_prefix(field));
            let kib = line.and_then(|line| line.split_whitespace().next()?.parse::<f64>().ok());
            kib.unwrap_or(0.0) / 1024.0
        };
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        let times = stat.rsplit_once(')')?.1.split_whitespace().skip(11).take(2);
        let ticks: u64 = times.filter_map(|ticks| ticks.parse::<u64>().ok()).sum();
        // Ticks are coarse. Each thread's own count is exact, but goes with the thread.
        let threads = fs::read_dir(format!("/proc/{pid}/task")).ok()?.flatten();
        let nanos = threads.filter_map(|thread| {
            let counts = fs::read_to_string(thread.path().join("schedstat")).ok()?;
            counts.split_whitespace().next()?.parse::<u64>().ok()
        });
        let cpu = Duration::from_millis(ticks * 10).max(Duration::from_nanos(nanos.sum()));
        Some(Self {
            rss_mib: mib("VmRSS:"),
            data_mib: mib("RssAnon:"),
            peak_mib: mib("VmHWM:"),
            cpu,
        })
    }
}

/// A running program, which is killed when this is dropped.
pub struct Process {
    child: Mutex<(Child, Option<Undertaker>)>,
    pid: u32,
    folder: Scratch,
}

impl Process {
    /// Starts `command`, with its standard output and error going to files.
    #[track_caller]
    pub fn spawn(command: &mut Command) -> Self {
        let folder = Scratch::default();
        let file = |name| File::create(folder.path().join(name)).expect("a log file");
        let child = command.stdout(file("stdout")).stderr(file("stderr")).spawn();
        let child = child.unwrap_or_else(|e| panic!("cannot run {:?}: {e}", command.get_program()));
        let pid = child.id();
        let undertaker = Undertaker::new(r#"kill -9 "$1""#, pid.to_string());
        Self { child: Mutex::new((child, Some(undertaker))), pid, folder }
    }

    /// Its process ID.
    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// Its standard output so far.
    pub fn stdout(&self) -> String {
        self.read("stdout")
    }

    /// Its standard error so far.
    pub fn stderr(&self) -> String {
        self.read("stderr")
    }

    /// The last `lines` lines of its standard error.
    pub fn tail(&self, lines: usize) -> String {
        let stderr = self.stderr();
        let all: Vec<_> = stderr.lines().collect();
        all[all.len().saturating_sub(lines)..].join("\n")
    }

    fn read(&self, name: &str) -> String {
        let bytes = fs::read(self.folder.path().join(name)).unwrap_or_default();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// How it ended, if it has.
    pub fn exited(&self) -> Option<ExitStatus> {
        let (child, undertaker) = &mut *self.child.lock();
        let status = child.try_wait().ok()??;
        // Its ID may now pass to a stranger.
        *undertaker = None;
        Some(status)
    }

    /// Waits for it to end.
    #[track_caller]
    pub fn wait(&self) -> ExitStatus {
        eventually_some("the process ends", || self.exited())
    }

    /// Sends `signal`, unless it has ended.
    pub fn signal(&self, signal: Signal) {
        if self.exited().is_none() {
            let _ = rustix::process::kill_process(Pid::from_child(&self.child.lock().0), signal);
        }
    }

    /// Sends SIGTERM, and waits.
    #[track_caller]
    pub fn terminate(&self) -> ExitStatus {
        self.signal(Signal::TERM);
        self.wait()
    }

    /// Sends SIGKILL, and waits.
    pub fn kill(&self) {
        let (child, undertaker) = &mut *self.child.lock();
        let _ = child.kill();
        *undertaker = None;
        let _ = child.wait();
    }

    /// Sends SIGSTOP.
    pub fn freeze(&self) {
        self.signal(Signal::STOP);
    }

    /// Sends SIGCONT.
    pub fn thaw(&self) {
        self.signal(Signal::CONT);
    }

    /// Its memory and CPU time so far.
    #[track_caller]
    pub fn usage(&self) -> Usage {
        Usage::of(self.pid).expect("the process is running, and this is Linux")
    }

    /// Waits up to `limit` for it to end, sampling what it uses meanwhile.
    pub(crate) fn follow(&self, limit: Duration) -> Option<(ExitStatus, Usage)> {
        use rustix::process::{WaitId, WaitIdOptions, waitid};
        let pid = Pid::from_child(&self.child.lock().0);
        let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let (start, mut usage) = (std::time::Instant::now(), Usage::default());
        while start.elapsed() < limit {
            // Not reaping it yet keeps its final CPU time readable.
            let ended = !matches!(waitid(WaitId::Pid(pid), peek), Ok(None));
            let now = Usage::of(self.pid).unwrap_or_default();
            usage = Usage { peak_mib: now.peak_mib.max(usage.peak_mib), ..now };
            if ended {
                return Some((self.exited()?, usage));
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        None
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

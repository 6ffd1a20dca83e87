//! Runs the `console` blocks of a Markdown page, and compares what they print with the page.

use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;

use harness::{Binary, Plane, assets, eventually_eq, eventually_some, root, target};
use regex::Regex;

/// What differs from one run or one Kubernetes to the next, and what it counts as.
const MASKS: [(&str, &str); 5] = [
    (r"\d{4}-\d\d-\d\dT[\d:.]+Z", "TIME"),
    (r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "UID"),
    (r"\b(\d+[ms] ?)+\b", "AGE"),
    // Most of these are the objects that Kubernetes starts with.
    (r"in \d{3} objects", "in MANY objects"),
    (r"(deleted) from \S+ namespace", "$1"),
];

/// A command that starts so changes nothing, and is run until the cluster has caught up.
const READS: &str = r"^(kubectl (get|ownerrefs (impact|tree|why|check|preflight))|helm get) ";

/// As the first line of an output, this stands for all of its lines but the last.
const ELLIPSIS: &str = "...";

struct Step {
    command: String,
    /// The lines of the page that show its output.
    output: Range<usize>,
}

pub struct Page {
    path: PathBuf,
    lines: Vec<String>,
    steps: std::vec::IntoIter<Step>,
    shell: Binary,
    folder: PathBuf,
    last_output: String,
    /// With `KINSHIP_REWRITE`, the outputs to write into the page.
    rewrites: Option<Vec<(Range<usize>, String)>>,
}

impl Page {
    /// The commands run in the plane's folder, as its administrator.
    pub fn open(path: &str, plane: &Plane) -> Self {
        let path = root().join(path);
        let text = std::fs::read_to_string(&path).unwrap();
        let lines = Vec::from_iter(text.lines().map(str::to_owned));
        let tools = ["kubectl", "helm"].map(|it| assets::program(it).with_file_name(""));
        let others = [target().join("debug"), "/usr/bin".into(), "/bin".into()];
        let search = std::env::join_paths(tools.into_iter().chain(others));
        let shell = Binary::at("/bin/sh").env("PATH", search.unwrap());
        Self {
            path,
            steps: steps(&lines).into_iter(),
            lines,
            shell: shell.kubeconfig(plane.kubeconfig()).home(plane.folder()),
            folder: plane.folder().to_owned(),
            last_output: String::new(),
            rewrites: harness::is_rewriting().then(Vec::new),
        }
    }

    /// Runs the commands up to the next that has this text, and gives that one's exit status.
    #[track_caller]
    pub fn run_through(&mut self, text: &str) -> i32 {
        while let Some(step) = self.steps.next() {
            let code = self.run(&step);
            if step.command.contains(text) {
                return code;
            }
        }
        panic!("{} has no further command with {text:?}", self.path.display())
    }

    /// Runs the command with which the last output ended.
    #[track_caller]
    pub fn paste_last_line(&self) {
        self.shell.exec(&["-c", self.last_output.lines().last().unwrap()]).expect(0);
    }

    /// Checks that every command of the page has been run.
    #[track_caller]
    pub fn finish(mut self) {
        assert_eq!(Vec::from_iter(self.steps.map(|step| step.command)), [""; 0], "not run");
        let Some(rewrites) = self.rewrites else { return };
        for (range, output) in rewrites.into_iter().rev() {
            self.lines.splice(range, output.lines().map(|line| line.trim_end().to_owned()));
        }
        std::fs::write(self.path, self.lines.join("\n") + "\n").unwrap();
    }

    #[track_caller]
    fn run(&mut self, step: &Step) -> i32 {
        let script = format!("cd \"$0\"; exec 2>&1; {}", step.command);
        let exec = || {
            let mut output = self.shell.exec(&["-c", &script, self.folder.to_str().unwrap()]);
            if self.lines[step.output.start] == ELLIPSIS {
                let last = output.stdout.lines().last().unwrap_or_default();
                output.stdout = format!("{ELLIPSIS}\n{last}");
            }
            output
        };
        let only_reads = Regex::new(READS).unwrap().is_match(&step.command);
        let what = format!("`{}` prints what {} shows", step.command, self.path.display());
        let (mut last, shown) = (exec(), masked(&self.lines[step.output.clone()].join("\n")));
        if let Some(rewrites) = &mut self.rewrites {
            if only_reads {
                eventually_some("the output settles", || {
                    std::thread::sleep(Duration::from_secs(3));
                    let before = std::mem::replace(&mut last, exec());
                    (masked(&before.stdout) == masked(&last.stdout)).then_some(())
                });
            }
            rewrites.push((step.output.clone(), last.stdout.clone()));
        } else if only_reads && masked(&last.stdout) != shown {
            eventually_eq(&what, shown, || {
                last = exec();
                masked(&last.stdout)
            });
        } else {
            assert_eq!(masked(&last.stdout), shown, "{what}");
        }
        self.last_output = last.stdout;
        last.code
    }
}

fn steps(lines: &[String]) -> Vec<Step> {
    let (mut steps, mut is_console) = (Vec::<Step>::new(), false);
    for (at, line) in lines.iter().enumerate() {
        if line.starts_with("```") {
            is_console = line == "```console";
        } else if let Some(command) = line.strip_prefix("$ ").filter(|_| is_console) {
            steps.push(Step { command: command.to_owned(), output: at + 1..at + 1 });
        } else if is_console {
            steps.last_mut().expect("a console block starts with a command").output.end = at + 1;
        }
    }
    steps
}

fn masked(text: &str) -> Vec<String> {
    let mask = |text: String, (pattern, mask): (&str, &str)| {
        Regex::new(pattern).unwrap().replace_all(&text, mask).into_owned()
    };
    let text = MASKS.into_iter().fold(text.to_owned(), mask);
    let mut lines = Vec::from_iter(text.trim_end().lines().map(|line| line.trim_end().to_owned()));
    // Writes are sent at once, so their log lines come in any order.
    let is_log = |line: &String| line.starts_with("TIME");
    lines.chunk_by_mut(|a, b| is_log(a) && is_log(b)).for_each(<[String]>::sort);
    lines
}

//! A proxy on loopback, between a real binary and a real API server, that injects faults.
//!
//! Each request, and each event of a watch, is a [`Call`]. It passes unless a rule gives it
//! another [`Fate`], or a trap holds it until the test has decided on one.
//!
//! ```text
//! let proxy = Proxy::start(&plane);
//! let controller = release.run_via(&proxy, &[]);
//! let delete = proxy.trap(|call| call.verb == "delete");
//! ..
//! delete.wait();
//! controller.kill();
//! delete.release(Fate::Pass);
//! ```

mod call;
pub(crate) mod server;

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{OwnedRwLockWriteGuard, RwLock, watch};
use tokio::task::JoinHandle;

pub use self::call::Call;
use crate::vcenter::Site;
use crate::{Controller, Identity, Plane, Release, eventually_some, http, runtime};

/// What becomes of a call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fate {
    /// It goes through.
    Pass,
    /// It goes through after this long. The later events of a watch wait behind it.
    Delay(Duration),
    /// The proxy answers with this status: 429 with Retry-After, and 404 as for a type that is not
    /// served. An event ends its watch with that error.
    Refuse(u16),
    /// Nothing happens, for ever. At an event, its watch falls silent.
    Hang,
    /// The connection closes, and the call goes no further.
    Cut,
    /// The request lands, and the connection closes before the reply.
    LoseReply,
    /// A list is answered as of this resourceVersion.
    AsOf(String),
    /// A list or a watch is answered as if it had no field selector and no label selector.
    IgnoreSelectors,
    /// The reply, or the first line of a watch, never ends.
    Endless,
    /// A list is answered with an empty page, and always the same `continue` token.
    Circle,
}

type Reader = fn(&::http::request::Parts, &[u8]) -> Call;
type Matcher = Box<dyn FnMut(&Call) -> bool + Send>;

/// A rule's or a trap's state. A trap's fate is `None` until it is released.
struct Verdict {
    fate: watch::Sender<Option<Fate>>,
    caught: Mutex<Option<Call>>,
    once: bool,
}

struct State {
    upstream: String,
    http: reqwest::Client,
    /// A namespace as the client knows it, and as the API server does.
    alias: Option<(String, String)>,
    read: Reader,
    rules: Mutex<Vec<(Matcher, Arc<Verdict>)>>,
    calls: Mutex<Vec<Call>>,
    /// Whatever is on its way holds this shared, so that [`Proxy::pause`] can wait for it.
    traffic: Arc<RwLock<()>>,
    severed: watch::Sender<()>,
}

/// A running proxy. It shows the API server's certificate, and passes credentials on.
pub struct Proxy {
    url: String,
    state: Arc<State>,
    listener: JoinHandle<()>,
}

impl Proxy {
    /// A proxy to the plane's API server.
    pub fn start(plane: &Plane) -> Self {
        Self::launch(plane, true, None)
    }

    /// As [`Proxy::start`], but it serves plain HTTP. In a debug build, handshakes are most of what
    /// a short run costs.
    pub fn plain(plane: &Plane) -> Self {
        Self::launch(plane, false, None)
    }

    /// A proxy that shows the namespace `real` under the name `shown`, so that one API server can
    /// stand for many clusters. The names must be of one length, which keeps protobuf valid.
    pub fn aliasing(plane: &Plane, shown: &str, real: &str) -> Self {
        assert_eq!(shown.len(), real.len(), "{shown} cannot stand for {real}");
        Self::launch(plane, true, Some((shown.to_owned(), real.to_owned())))
    }

    /// A proxy to a vCenter.
    pub fn to_vcenter(site: &Site) -> Self {
        let identity = site.identity();
        let http = http::client(Some(&identity.authority));
        Self::listen(Some(&identity), &site.url, http, None, Call::to_vcenter)
    }

    fn launch(plane: &Plane, tls: bool, alias: Option<(String, String)>) -> Self {
        let identity = tls.then(|| plane.identity());
        Self::listen(identity, plane.server(), plane.http.clone(), alias, Call::request)
    }

    fn listen(
        identity: Option<&Identity>,
        upstream: &str,
        http: reqwest::Client,
        alias: Option<(String, String)>,
        read: Reader,
    ) -> Self {
        let (upstream, (rules, calls, traffic, severed)) = (upstream.into(), Default::default());
        let state = Arc::new(State { upstream, http, alias, read, rules, calls, traffic, severed });
        let (address, listener) = server::listen(identity, &state).expect("a proxy starts");
        let scheme = if identity.is_some() { "https" } else { "http" };
        Self { url: format!("{scheme}://{address}"), state, listener }
    }

    /// For a kubeconfig's `server`.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Every call so far, in the order of arrival.
    pub fn calls(&self) -> Vec<Call> {
        self.state.calls.lock().clone()
    }

    /// The calls that have come since `moment`.
    pub fn calls_since(&self, moment: Instant) -> Vec<Call> {
        self.state.calls.lock().iter().filter(|call| call.at >= moment).cloned().collect()
    }

    /// Gives this fate to each matching call, until the rule is dropped. Older rules go first, and
    /// only [`Fate::Delay`] and [`Fate::IgnoreSelectors`] hand a call on to the next.
    pub fn rule(&self, fate: Fate, matches: impl FnMut(&Call) -> bool + Send + 'static) -> Rule {
        self.add(Some(fate), false, Box::new(matches))
    }

    /// Holds the first matching call until the trap is released or dropped.
    pub fn trap(&self, matches: impl FnMut(&Call) -> bool + Send + 'static) -> Rule {
        self.add(None, true, Box::new(matches))
    }

    /// Holds every matching call until the rule is released or dropped.
    pub fn hold(&self, matches: impl FnMut(&Call) -> bool + Send + 'static) -> Rule {
        self.add(None, false, Box::new(matches))
    }

    fn add(&self, fate: Option<Fate>, once: bool, matches: Matcher) -> Rule {
        let verdict =
            Arc::new(Verdict { fate: watch::Sender::new(fate), caught: None.into(), once });
        self.state.rules.lock().push((matches, verdict.clone()));
        Rule { state: self.state.clone(), verdict }
    }

    /// Waits for what is under way, and lets nothing through until the guard is dropped. To the
    /// client, all changes made meanwhile happen at one moment.
    pub fn pause(&self) -> OwnedRwLockWriteGuard<()> {
        runtime().block_on(self.state.traffic.clone().write_owned())
    }

    /// Closes every open connection, and so ends every watch.
    pub fn sever(&self) {
        self.state.severed.send_replace(());
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.listener.abort();
        self.sever();
    }
}

/// A rule or a trap. Dropping it takes it away, and lets what it holds pass.
#[must_use = "it ends when this is dropped"]
pub struct Rule {
    state: Arc<State>,
    verdict: Arc<Verdict>,
}

impl Rule {
    /// The first call that it has matched.
    pub fn caught(&self) -> Option<Call> {
        self.verdict.caught.lock().clone()
    }

    /// Waits until it has matched a call.
    #[track_caller]
    pub fn wait(&self) -> Call {
        eventually_some("the proxy catches the call", || self.caught())
    }

    /// Decides the fate of what it holds, even where the client has gone meanwhile.
    pub fn release(self, fate: Fate) {
        self.verdict.fate.send_replace(Some(fate));
    }
}

impl Drop for Rule {
    fn drop(&mut self) {
        self.state.rules.lock().retain(|(_, verdict)| !Arc::ptr_eq(verdict, &self.verdict));
        self.verdict.fate.send_modify(|fate| _ = fate.get_or_insert(Fate::Pass));
    }
}

impl State {
    /// Records a call, and waits for its fate. Also gives its place in the record.
    async fn admit(&self, call: &Call) -> (usize, Fate) {
        let (place, verdicts) = {
            let (mut calls, mut rules) = (self.calls.lock(), self.rules.lock());
            calls.push(call.clone());
            // Every rule sees every call, so that one which counts them is not misled by another.
            let matching = rules.iter_mut().filter_map(|(matches, verdict)| {
                let is_spent = verdict.once && verdict.caught.lock().is_some();
                (!is_spent && matches(call)).then(|| verdict.clone())
            });
            let verdicts: Vec<_> = matching.collect();
            verdicts.iter().take(1).for_each(|first| first.catch(call));
            (calls.len() - 1, verdicts)
        };
        let mut so_far = Fate::Pass;
        for verdict in verdicts {
            verdict.catch(call);
            let decided =
                verdict.fate.subscribe().wait_for(Option::is_some).await.map(|it| it.clone());
            match decided.ok().flatten().unwrap_or(Fate::Pass) {
                Fate::Delay(delay) => tokio::time::sleep(delay).await,
                Fate::IgnoreSelectors => so_far = Fate::IgnoreSelectors,
                Fate::Pass => break,
                fate => return (place, fate),
            }
        }
        (place, so_far)
    }
}

impl Verdict {
    fn catch(&self, call: &Call) {
        self.caught.lock().get_or_insert_with(|| call.clone());
    }
}

impl Release<'_> {
    /// As [`Release::run`], through a proxy.
    #[track_caller]
    pub fn run_via(&self, proxy: &Proxy, extra: &[&str]) -> Controller {
        let flags = self.flags(extra);
        let binary = self.binary().kubeconfig(self.kubeconfig_via(proxy.url()));
        binary.run(&flags.iter().map(String::as_str).collect::<Vec<_>>())
    }
}

//! Goes to etcd directly, for what the API server would do slowly or not at all.

use base64::prelude::*;
use serde_json::{Value, json};

use crate::wait::limit;
use crate::{Object, Plane, eventually_within, http, runtime};

/// The most operations that etcd takes in one transaction.
const BATCH: usize = 128;

impl Plane {
    /// Copies `originals` once for each of `marks`, byte for byte as the API server stored them.
    /// A copy has its mark wherever the originals have `mark`, which must be in every name, and new
    /// UIDs, which its references follow. Marks are of one length, which keeps protobuf valid.
    #[track_caller]
    pub fn replicate(
        &self,
        originals: &[Value],
        mark: &str,
        marks: impl IntoIterator<Item = String>,
    ) {
        let templates = originals.iter().map(|original| {
            assert!(original.name().contains(mark), "{} lacks the mark", original.title());
            let key = self.storage_key(original);
            let found = self.etcd("range", json!({"key": BASE64_STANDARD.encode(&key)}));
            let stored = BASE64_STANDARD.decode(found.text("/kvs/0/value")).expect("base64");
            assert!(!stored.is_empty(), "etcd has nothing under {key}");
            let uids = originals.iter().flat_map(|other| places(&stored, other.uid()));
            (key, places(&stored, mark), Vec::from_iter(uids), stored)
        });
        let templates: Vec<_> = templates.collect();

        let mut last = mark.to_owned();
        for (number, new) in marks.into_iter().enumerate() {
            assert_eq!(new.len(), mark.len(), "{new} cannot stand for {mark}");
            let serial = format!("{number:08x}");
            let puts = templates.iter().map(|(key, marks, uids, stored)| {
                let mut copy = stored.clone();
                let edits = marks.iter().map(|at| (at, &new));
                for (at, text) in edits.chain(uids.iter().map(|at| (at, &serial))) {
                    copy[*at..at + text.len()].copy_from_slice(text.as_bytes());
                }
                let [key, value] =
                    [key.replace(mark, &new).into_bytes(), copy].map(|b| BASE64_STANDARD.encode(b));
                json!({"request_put": {"key": key, "value": value}})
            });
            for batch in Vec::from_iter(puts).chunks(BATCH) {
                self.etcd("txn", json!({"success": batch}));
            }
            last = new;
        }
        // A list waits until the API server's own cache has caught up with etcd.
        for original in originals {
            let collection = self.collection(original.kind(), original.namespace());
            let name = original.name().replace(mark, &last);
            let url = format!("{collection}?fieldSelector=metadata.name%3D{name}");
            eventually_within(limit() * 10, &format!("{name} is served"), || {
                let list = self.raw("GET", &url, None).map_err(|error| error.to_string())?;
                list.items("/items").first().map(drop).ok_or_else(String::new)
            });
        }
    }

    /// Removes a CRD and leaves its objects stored, as when it is forced out past its finalizer.
    /// They are served again once it is created anew.
    #[track_caller]
    pub fn uproot(&self, crd: &Value) {
        self.etcd("deleterange", json!({"key": BASE64_STANDARD.encode(self.storage_key(crd))}));
        let mut unserved = crd.clone();
        for version in unserved["spec"]["versions"].as_array_mut().into_iter().flatten() {
            version["served"] = false.into();
        }
        self.wait_served(&unserved);
    }

    /// Drops etcd's history, so that every list that is under way expires. The API server's own
    /// cache has a history too, unless it runs with `--watch-cache=false`.
    #[track_caller]
    pub fn compact(&self) {
        let put = self.etcd("put", json!({"key": BASE64_STANDARD.encode("/compacted")}));
        self.etcd("compaction", json!({"revision": put["header"]["revision"], "physical": true}));
    }

    fn storage_key(&self, object: &Value) -> String {
        let plural = self.plural(object.kind());
        let group = object.kind().0.split_once('/').map_or("", |(group, _)| group);
        let parts = ["/registry", group, &plural, object.namespace(), object.name()];
        Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("/")
    }

    #[track_caller]
    fn etcd(&self, call: &str, body: Value) -> Value {
        let request = http::plain().post(format!("{}/v3/kv/{call}", self.etcd_url));
        let reply = runtime().block_on(async {
            request.body(body.to_string()).send().await?.error_for_status()?.bytes().await
        });
        serde_json::from_slice(&reply.expect("etcd accepts it")).expect("etcd answers in JSON")
    }
}

fn places(bytes: &[u8], text: &str) -> Vec<usize> {
    (0..bytes.len()).filter(|at| bytes[*at..].starts_with(text.as_bytes())).collect()
}

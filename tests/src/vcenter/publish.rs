//! The fake's VMs, libraries, folders and tasks.
//!
//! An upload, which is a capture or a clone, takes its name when it starts, and a second one of
//! that name is refused. A failed upload leaves nothing behind, unless told to. It goes on when its caller has gone.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use vsphere::{MoRef, xml::Element};

use super::{
    FakeVcenter, Site,
    server::{Answer, Call, Fault},
    soap::{localized, not_found},
};
use crate::publish::Product;

/// A library item.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Item {
    pub id: String,
    pub library: String,
    pub name: String,
    pub description: String,
    /// False while it is being captured.
    pub complete: bool,
}

/// A template in a folder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Template {
    pub id: String,
    pub folder: String,
    pub name: String,
    pub extra_config: BTreeMap<String, String>,
    /// The `VirtualMachineCloneSpec` that made it.
    pub spec: Element,
    /// False while it is being cloned.
    pub complete: bool,
}

#[derive(Default)]
pub(super) struct Inventory {
    /// The source VMs' extra config, by their IDs.
    vms: BTreeMap<String, BTreeMap<String, String>>,
    folders: BTreeSet<String>,
    libraries: BTreeSet<String>,
    items: Vec<Item>,
    templates: Vec<Template>,
    tasks: Vec<Task>,
    /// The tasks that each open collector has yet to give.
    collectors: BTreeMap<String, Vec<usize>>,
    serial: usize,
    held: bool,
    hidden: bool,
    failures: usize,
    is_untidy: bool,
    /// The `client_token` of each capture.
    tokens: Vec<String>,
}

struct Task {
    capture: bool,
    vm: String,
    activation_id: String,
    product: String,
    /// `None` while it runs.
    outcome: Option<Result<(), Fault>>,
}

impl FakeVcenter {
    /// Adds a VM with a disk, a network card, 1 GiB of files that a template needs, and a log.
    pub fn add_vm(&self, id: &str, extra_config: &[(&str, &str)]) {
        let extra_config = extra_config.iter().map(|&(k, v)| (k.into(), v.into())).collect();
        self.change(|state| state.inventory.vms.insert(id.into(), extra_config));
    }

    pub fn add_library(&self, id: &str) {
        self.change(|state| state.inventory.libraries.insert(id.into()));
    }

    pub fn add_folder(&self, id: &str) {
        self.change(|state| state.inventory.folders.insert(id.into()));
    }

    /// Adds a stranger's item, and gives its ID.
    pub fn add_item(&self, library: &str, name: &str, description: &str) -> String {
        self.change(|state| state.inventory.add_item(library, name, description, true))
    }

    /// Adds a stranger's template, and gives its ID.
    pub fn add_template(&self, folder: &str, name: &str) -> String {
        self.change(|state| {
            state.inventory.add_template(folder, name, BTreeMap::new(), Element::default(), true)
        })
    }

    pub fn items(&self) -> Vec<Item> {
        self.read(|state| state.inventory.items.clone())
    }

    pub fn templates(&self) -> Vec<Template> {
        self.read(|state| state.inventory.templates.clone())
    }

    /// The finished items and templates, in the libraries of a [`Studio`](crate::publish::Studio).
    pub(crate) fn products(&self) -> Vec<Product> {
        self.read(|state| {
            let items = state.inventory.items.iter().filter(|item| item.complete);
            let templates = state.inventory.templates.iter().filter(|made| made.complete);
            let items = items.map(|item| Product::new("ovf", &item.id, &item.name));
            items.chain(templates.map(|it| Product::new("templates", &it.id, &it.name))).collect()
        })
    }

    /// How many captures have started. `calls("Capture")` also counts those that were refused.
    pub fn captures(&self) -> usize {
        self.read(|state| state.inventory.tasks.iter().filter(|task| task.capture).count())
    }

    /// How many clones have started, including those whose task then failed.
    pub fn clones(&self) -> usize {
        self.read(|state| state.inventory.tasks.iter().filter(|task| !task.capture).count())
    }

    /// How many uploads are running.
    pub fn uploads(&self) -> usize {
        self.read(|state| state.inventory.tasks.iter().filter(|t| t.outcome.is_none()).count())
    }

    /// How many task collectors have not been destroyed.
    pub fn collectors(&self) -> usize {
        self.read(|state| state.inventory.collectors.len())
    }

    /// Keeps uploads running until [`Self::release_uploads`].
    pub fn hold_uploads(&self) {
        self.change(|state| state.inventory.held = true);
    }

    pub fn release_uploads(&self) {
        self.change(|state| {
            state.inventory.held = false;
            state.inventory.settle();
        });
    }

    /// Makes the next `count` uploads fail at their end.
    pub fn fail_uploads(&self, count: usize) {
        self.change(|state| state.inventory.failures = count);
    }

    /// Has failed uploads leave their half-made items.
    pub fn leave_failed_items(&self) {
        self.change(|state| state.inventory.is_untidy = true);
    }

    pub fn delete_item(&self, id: &str) {
        self.change(|state| state.inventory.items.retain(|item| item.id != id));
    }

    /// The `client_token` of each capture that has started.
    pub fn tokens(&self) -> Vec<String> {
        self.read(|state| state.inventory.tokens.clone())
    }

    /// Hides tasks from searches, as when they have yet to appear or have been forgotten.
    pub fn hide_tasks(&self, hidden: bool) {
        self.change(|state| state.inventory.hidden = hidden);
    }
}

impl Inventory {
    pub fn new(site: &Site) -> Self {
        Self {
            vms: [(site.vm.clone(), BTreeMap::new())].into(),
            folders: [site.folder.clone()].into(),
            libraries: [site.library.clone()].into(),
            ..Self::default()
        }
    }

    /// Collectors go with their session.
    pub fn end_collectors(&mut self) {
        self.collectors.clear();
    }

    pub fn rest(&mut self, call: &Call) -> Result<Answer, Fault> {
        let text = |pointer| call.json.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        let absent = |id: &str| Fault("not_found", format!("{id} does not exist"));
        let id = call.head.uri.path().rsplit("id:").next().unwrap_or_default();
        let item = self.items.iter_mut().find(|item| item.id == id).ok_or_else(|| absent(id));
        match call.name.as_str() {
            "GetItem" => {
                let Item { id, name, description, .. } = item?;
                Ok(Answer::Now(json!({"id": id, "name": name, "description": description})))
            }
            "UpdateItem" => {
                item?.description = text("/update_spec/description").into();
                Ok(Answer::Now(Value::Null))
            }
            "FindItem" => {
                let item = self.item(text("/spec/library_id"), text("/spec/name"));
                Ok(Answer::Now(item.iter().map(|item| item.id.as_str()).collect()))
            }
            "Capture" => {
                let (vm, library) = (text("/source/id"), text("/target/library_id"));
                let name = text("/create_spec/name");
                self.vms.get(vm).ok_or_else(|| absent(vm))?;
                self.libraries.get(library).ok_or_else(|| absent(library))?;
                if self.item(library, name).is_some() {
                    return Err(Fault("already_exists", format!("An item is named {name}")));
                }
                self.tokens.push(text("/client_token").into());
                let item = self.add_item(library, name, text("/create_spec/description"), false);
                Ok(Answer::AfterTask(self.start(true, vm, call.header("vapi-ctx-actid"), Ok(item))))
            }
            _ => Err(Fault("operation_not_found", call.head.uri.to_string())),
        }
    }

    /// The reply to a capture, once it has ended.
    pub fn captured(&self, task: usize) -> Option<Value> {
        let task = &self.tasks[task];
        Some(match task.outcome.as_ref()? {
            Ok(()) => json!({"succeeded": true, "ovf_library_item_id": task.product}),
            Err(Fault(_, message)) => json!({"succeeded": false, "error": {"errors": [{
                "category": "SERVER",
                "error": {
                    "@class": "com.vmware.vapi.std.errors.error",
                    "messages": [{"default_message": message}],
                },
            }]}}),
        })
    }

    pub fn soap(&mut self, header: &Element, method: &Element) -> Result<Vec<Element>, Fault> {
        let this = method.text_of("_this");
        let reference = |kind, id: &str| vec![MoRef::new(kind, id).element("")];
        match method.name.as_str() {
            "FindChild" => {
                let found = self.template(method.text_of("entity"), method.text_of("name"))?;
                Ok(found
                    .map(|template| reference("VirtualMachine", &template.id))
                    .unwrap_or_default())
            }
            "CloneVM_Task" => {
                let product = self.clone_vm(method)?;
                // vCenter adds text of its own to the operation ID.
                let activation_id = format!("{}-5e", header.text_of("operationID"));
                let task = self.start(false, this, &activation_id, product);
                Ok(reference("Task", &format!("task-{task}")))
            }
            "CreateCollectorForTasks" if self.collectors.len() >= 32 => {
                Err(Fault("InvalidState", "Too many collectors".into()))
            }
            "CreateCollectorForTasks" => {
                let tasks = self.search(method.child("filter").unwrap_or(method));
                let id = format!("collector-{}", self.next());
                self.collectors.insert(id.clone(), tasks);
                Ok(reference("TaskHistoryCollector", &id))
            }
            "ReadNextTasks" => {
                let rest = self.collectors.get_mut(this).ok_or_else(|| not_found(this))?;
                let count = rest.len().min(method.value("maxCount").unwrap_or_default());
                let page: Vec<_> = rest.drain(..count).collect();
                Ok(page.into_iter().map(|task| self.info(task)).collect())
            }
            "DestroyCollector" => {
                self.collectors.remove(this).map(|_| Vec::new()).ok_or_else(|| not_found(this))
            }
            "CancelTask" => {
                let task = self.task(this).ok_or_else(|| not_found(this))?;
                if self.tasks[task].outcome.is_some() {
                    return Err(Fault("InvalidState", "The task has ended".into()));
                }
                self.end(task, Err(Fault("RequestCanceled", "The task was canceled".into())));
                Ok(Vec::new())
            }
            "PbmRetrieveServiceContent" => {
                let manager = MoRef::new("PbmProfileProfileManager", "ProfileManager");
                Ok(vec![Element::default().with(manager.element("profileManager"))])
            }
            "PbmQueryIOFiltersFromProfileId" => {
                let policy = method.child("profileIds").map(|id| id.text_of("uniqueId"));
                let filter = (policy == Some(Site::ENCRYPTING_POLICY))
                    .then(|| Element::new("iofilters").leaf_child("filterType", "ENCRYPTION"));
                Ok(vec![Element::default().with_all(filter)])
            }
            name => Err(Fault("MethodNotFound", name.into())),
        }
    }

    pub fn properties(&self, object: &MoRef) -> Option<Vec<Element>> {
        if object.kind == "Task" {
            return Some(vec![self.info(self.task(&object.id)?)]);
        }
        let extra_config = match self.templates.iter().find(|template| template.id == object.id) {
            Some(template) if !template.complete => return Some(Vec::new()),
            Some(template) => &template.extra_config,
            None => self.vms.get(&object.id)?,
        };
        let entries = extra_config.iter().map(|(key, value)| {
            Element::new("OptionValue").leaf_child("key", key).leaf_child("value", value)
        });
        let device =
            |kind, key| Element::new("VirtualDevice").attr("xsi:type", kind).leaf_child("key", key);
        let files = [("config", 4096), ("diskExtent", (1 << 30) - 4096), ("log", 999)];
        let files = files.map(|(kind, bytes)| {
            Element::new("FileInfo").leaf_child("type", kind).leaf_child("size", bytes)
        });
        Some(vec![
            Element::new("config.extraConfig").with_all(entries),
            Element::new("config.hardware.device")
                .with(device("VirtualDisk", 2000))
                .with(device("VirtualVmxnet3", 4000)),
            Element::new("layoutEx.file").with_all(files),
        ])
    }

    /// The inner error is the task's: a clone to a name that is taken starts, and then fails.
    fn clone_vm(&mut self, method: &Element) -> Result<Result<String, Fault>, Fault> {
        let [vm, folder, name] = ["_this", "folder", "name"].map(|field| method.text_of(field));
        let mut extra_config = self.vms.get(vm).ok_or_else(|| not_found(vm))?.clone();
        if self.template(folder, name)?.is_some() {
            return Ok(Err(Fault("DuplicateName", format!("The name '{name}' already exists"))));
        }
        let spec = method.child("spec").cloned().unwrap_or_default();
        let changes = spec.all("config").flat_map(|config| config.all("extraConfig"));
        extra_config.extend(changes.map(|e| (e.text_of("key").into(), e.text_of("value").into())));
        extra_config.retain(|_, value| !value.is_empty());
        Ok(Ok(self.add_template(folder, name, extra_config, spec, false)))
    }

    fn start(
        &mut self,
        capture: bool,
        vm: &str,
        activation_id: &str,
        product: Result<String, Fault>,
    ) -> usize {
        let (product, outcome) = match product {
            Ok(product) => (product, None),
            Err(fault) => (String::new(), Some(Err(fault))),
        };
        let (vm, activation_id) = (vm.into(), activation_id.into());
        self.tasks.push(Task { capture, vm, activation_id, product, outcome });
        self.settle();
        self.tasks.len() - 1
    }

    fn settle(&mut self) {
        while !self.held
            && let Some(task) = self.tasks.iter().position(|task| task.outcome.is_none())
        {
            let failure = Fault("NoDiskSpace", "The datastore is full".into());
            self.end(task, if self.failures > 0 { Err(failure) } else { Ok(()) });
            self.failures = self.failures.saturating_sub(1);
        }
    }

    fn end(&mut self, task: usize, outcome: Result<(), Fault>) {
        let Task { product, outcome: slot, .. } = &mut self.tasks[task];
        let keep = |id: &String, complete: &mut bool| {
            *complete |= id == product && outcome.is_ok();
            id != product || outcome.is_ok() || self.is_untidy
        };
        self.items.retain_mut(|item| keep(&item.id, &mut item.complete));
        self.templates.retain_mut(|template| keep(&template.id, &mut template.complete));
        *slot = Some(outcome);
    }

    fn search(&self, filter: &Element) -> Vec<usize> {
        let matches = |task: &Task| match filter.child("entity") {
            Some(by_entity) => by_entity.text_of("entity") == task.vm,
            None => filter.text_of("activationId") == task.activation_id,
        };
        (0..self.tasks.len()).filter(|&task| !self.hidden && matches(&self.tasks[task])).collect()
    }

    fn info(&self, number: usize) -> Element {
        let Task { capture, activation_id, product, outcome, .. } = &self.tasks[number];
        let (kind, product) = match capture {
            true => (
                "com.vmware.ovfs.LibraryItem.capture",
                MoRef::new("ContentLibraryItem", &format!("clibitem-{product}")),
            ),
            false => ("VirtualMachine.clone", MoRef::new("VirtualMachine", product)),
        };
        let (state, detail) = match outcome {
            None => ("running", Some(Element::leaf("progress", 42))),
            Some(Ok(())) => ("success", Some(product.element("result"))),
            Some(Err(fault)) => ("error", Some(localized("error", fault))),
        };
        Element::new("info")
            .with(MoRef::new("Task", &format!("task-{number}")).element("task"))
            .leaf_child("descriptionId", kind)
            .leaf_child("state", state)
            .with_all(detail)
            .leaf_child("activationId", activation_id)
    }

    fn task(&self, id: &str) -> Option<usize> {
        id.strip_prefix("task-")?.parse().ok().filter(|&number| number < self.tasks.len())
    }

    fn item(&self, library: &str, name: &str) -> Option<&Item> {
        self.items.iter().find(|item| item.library == library && item.name == name)
    }

    fn template(&self, folder: &str, name: &str) -> Result<Option<&Template>, Fault> {
        self.folders.get(folder).ok_or_else(|| not_found(folder))?;
        Ok(self.templates.iter().find(|t| t.folder == folder && t.name == name))
    }

    fn add_item(&mut self, library: &str, name: &str, description: &str, complete: bool) -> String {
        let id = format!("17e30000-0000-4000-8000-{:012}", self.next());
        let [library, name, description] = [library, name, description].map(Into::into);
        self.items.push(Item { id: id.clone(), library, name, description, complete });
        id
    }

    fn add_template(
        &mut self,
        folder: &str,
        name: &str,
        extra_config: BTreeMap<String, String>,
        spec: Element,
        complete: bool,
    ) -> String {
        let id = format!("vm-{}", 1_000_000 + self.next());
        let (folder, name) = (folder.into(), name.into());
        self.templates.push(Template {
            id: id.clone(),
            folder,
            name,
            extra_config,
            spec,
            complete,
        });
        id
    }

    fn next(&mut self) -> usize {
        self.serial += 1;
        self.serial
    }
}

//! The wording of the findings of `check` and `preflight`, which `why` and `fix` repeat.

use api_types::{OwnerRef, text::count};
use ownership::{
    clusterctl::{BLOCK_MOVE, LABEL, LeftBehind, Membership, Obstacle, PAUSED},
    crd_update::CrdChange,
    findings::{Code, Consequence, Fault, Finding, target::Lack},
    remedy::Remedy,
    side_effects::Loss,
    snapshot::Owner,
};

/// The code as the one CamelCase word that a plan or a cause has for its reason.
pub fn reason(code: Code) -> &'static str {
    match code {
        Code::StaleVersion => "StaleVersion",
        Code::UnservedVersion => "UnservedVersion",
        Code::WrongType => "WrongType",
        Code::MissingOwner => "MissingOwner",
        Code::UidMismatch => "UidMismatch",
        Code::CrossNamespace => "CrossNamespace",
        Code::NamespacedOwner => "NamespacedOwner",
        Code::Duplicate => "Duplicate",
        Code::Cycle => "Cycle",
        Code::StuckOwner => "StuckOwner",
        Code::DeletedOnInstall => "DeletedOnInstall",
        Code::StuckTerminating => "StuckTerminating",
        Code::LeftBehind => "LeftBehind",
        Code::UpgradeRefused => "UpgradeRefused",
        Code::MoveBlocked => "MoveBlocked",
        Code::TargetNotReady => "TargetNotReady",
        Code::MissingConsumer => "MissingConsumer",
        Code::UnguardedHost => "UnguardedHost",
        Code::NoController => "NoController",
    }
}

pub fn message(Finding { fault, reference, .. }: &Finding) -> String {
    let (label, api_version) = (title(reference), &reference.api_version);
    match fault {
        Fault::WrongGroup(owner) => {
            format!("{label} is named at {api_version}, but is in {}", owner.resource.api_version())
        }
        Fault::StaleVersion(owner) => format!(
            "{label} is named at {api_version}; the current version is {}",
            owner.resource.api_version()
        ),
        Fault::UnservedVersion(owner) => format!(
            "{label} is named at {api_version}, which is not served; the current version is {}",
            owner.resource.api_version()
        ),
        Fault::NamespacedOwner => {
            format!("{label} is namespaced, and this object is cluster-scoped")
        }
        Fault::CrossNamespace { namespace, has_copy: false } => {
            format!("{label} is in the namespace {namespace}")
        }
        Fault::CrossNamespace { namespace, has_copy: true } => {
            format!(
                "{label} is in the namespace {namespace}; the one of that name here has another UID"
            )
        }
        Fault::UidOfAnother(owner) => {
            format!("there is no {label} at {api_version} with that UID; it is that of {owner}")
        }
        Fault::UidMismatch(namesake) => {
            format!("{label} is there with another UID, {}", namesake.meta.uid)
        }
        Fault::OwnerGone => format!("there is no {label}"),
        Fault::TypeGone => format!("there is no {label}, and no such type in {api_version}"),
        Fault::Duplicate => format!("{label} is named more than once"),
        Fault::Cycle | Fault::CycleInMove => {
            format!("its owner {label} is in turn owned by it, directly or through others")
        }
        Fault::StuckOwner(Some(blocker)) => {
            format!("its foreground deletion waits for {blocker}, which nothing is deleting")
        }
        Fault::StuckOwner(None) => {
            "nothing blocks its foreground deletion, yet it is not finishing".into()
        }
        Fault::StuckTerminating { since, finalizers } if finalizers.is_empty() => {
            format!("it has been terminating since {since}")
        }
        Fault::StuckTerminating { since, finalizers } => {
            format!(
                "it has been terminating since {since}, and has the finalizers {}",
                finalizers.join(", ")
            )
        }
        Fault::BreaksOnUpgrade => {
            format!("{label} is named at {api_version}, which the upgrade stops serving")
        }
        Fault::DanglesOnInstall => format!(
            "once {api_version} {} is served, the garbage collector finds no {label} with this UID",
            reference.kind
        ),
        Fault::GoesOnInstall(cause) => cause.clone(),
        Fault::LeftBehind(left) => left_behind(left, &label),
        Fault::UpgradeRefused(CrdChange::DropsStoredVersion(version)) => {
            format!("the new CRD drops {version}, which is still in status.storedVersions")
        }
        Fault::UpgradeRefused(CrdChange::Immutable(field)) => {
            format!("the new CRD changes {field}, which is immutable")
        }
        Fault::Paused { by_spec: true } => "it is paused by spec.paused".into(),
        Fault::Paused { by_spec: false } => format!("it is paused by the annotation {PAUSED}"),
        Fault::StaleBlockMove => {
            format!("it has the annotation {BLOCK_MOVE}, and no machine here that would lift it")
        }
        Fault::Target(lack) => on_target(lack),
        Fault::ConsumerGone { namespace } => {
            format!("its consumerRef names {label}, and there is none in {namespace}")
        }
        Fault::ConsumerTypeGone => {
            format!("its consumerRef names {label}, and the cluster has no such type")
        }
        Fault::Unguarded => format!("{label} owns it, and no guard is enforced in its namespace"),
        Fault::NoController(finalizer) => {
            format!(
                "it has the finalizer {finalizer}, whose controller does not run in the cluster"
            )
        }
    }
}

fn on_target(lack: &Lack) -> String {
    let these = |all: usize, noun| match all - 1 {
        0 => "it".into(),
        others => format!("it and {}", count(others, noun)),
    };
    match lack {
        Lack::Crd => "the target cluster does not have this CRD".into(),
        Lack::Version(version) => format!("the target cluster's CRD does not serve {version}"),
        Lack::Labels(labels) => {
            format!("the target cluster's CRD is not labelled {}", labels.join(", "))
        }
        Lack::FreeName => "the target cluster has a Cluster of this name already".into(),
        Lack::Guard { hosts } => format!(
            "{} would arrive owned by a machine, and the target cluster enforces no guard in this namespace",
            these(*hosts, "other host")
        ),
        Lack::Controller { finalizer, objects, is_sure } => format!(
            "{} would arrive with the finalizer {finalizer}, and {}",
            these(*objects, "other object"),
            match is_sure {
                true => "no controller for that runs in the target cluster",
                false => "no controller for that was found in either cluster",
            }
        ),
    }
}

fn title(OwnerRef { kind, name, .. }: &OwnerRef) -> String {
    format!("{kind} {name}")
}

fn left_behind(LeftBehind { membership, through, obstacle }: &LeftBehind, owner: &str) -> String {
    let above = title(through);
    let role = match membership {
        Membership::Owned => String::new(),
        Membership::Named => format!("its name or label ties it to {above}, but "),
        Membership::Reserved => format!("it is reserved for reuse by {above}, but "),
        Membership::Consumed => format!("{above} consumes it, but "),
        Membership::Credentials => format!("it has the BMC credentials of {above}, but "),
    };
    role + &match obstacle {
        Obstacle::BuiltIn(resource) => format!("clusterctl moves no {resource}"),
        Obstacle::Unlabelled(resource) => {
            format!("clusterctl does not see {resource}, as no CRD of it has the label {LABEL}")
        }
        Obstacle::OwnerStays => format!("its owner {owner} does not move before it"),
        Obstacle::SoftOwnerStays(owner) => format!("{} does not move before it", title(owner)),
        Obstacle::NoOwner => "it has no owner".into(),
        Obstacle::NoRoot => "none of its owners takes its dependents along in a move".into(),
    }
}

pub fn consequence(consequence: Consequence) -> &'static str {
    match consequence {
        Consequence::NoneYet => "none today; it breaks when that version is no longer served",
        Consequence::Skipped => {
            "the garbage collector skips the object: it leaks when its owner goes, and a foreground delete of the owner hangs"
        }
        Consequence::Leaked => {
            "the garbage collector skips the object, so it has leaked unless another owner keeps it"
        }
        Consequence::Dormant => {
            "the garbage collector skips the object, so it has leaked unless another owner keeps it; if that type is installed again, the collector deletes it, with its dependents and all that it contains"
        }
        Consequence::Doomed => {
            "the garbage collector takes the owner for gone, and may delete the object at any time unless another owner keeps it"
        }
        Consequence::NeverCollected => "the garbage collector never collects the object",
        Consequence::AppliesFail => {
            "server-side applies to the object can fail, and one copy can go stale unnoticed"
        }
        Consequence::KeepEachOther => {
            "the objects keep each other alive when their other owners go"
        }
        Consequence::StaysTerminating => {
            "the object stays terminating, and its name and namespace stay taken"
        }
        Consequence::SkippedAfterUpgrade => {
            "after the upgrade the object leaks when its owner goes, and a foreground delete of the owner hangs"
        }
        Consequence::DeletedOnInstall => {
            "installing these CRDs gets the object deleted: only a reference that cannot be resolved has kept it so far"
        }
        Consequence::MissingOnTarget => {
            "the target cluster lacks the object, and in the source cluster the garbage collector deletes it if all of its owners go"
        }
        Consequence::UpgradeStops => {
            "the API server refuses this CRD, and the upgrade stops half done"
        }
        Consequence::MoveRefused => {
            "clusterctl 1.12 and later refuse to move, and earlier versions unpause it in the target cluster"
        }
        Consequence::MoveTimesOut => {
            "clusterctl waits for the annotation to go, gives up, and leaves the Clusters paused"
        }
        Consequence::MoveCrashes => {
            "clusterctl 1.13 follows the cycle until it crashes, before it has changed anything"
        }
        Consequence::MoveStops => {
            "clusterctl cannot create these objects, and stops with the Clusters paused and partly copied"
        }
        Consequence::StaysInNextMove => {
            "the objects arrive, but a move out of the target cluster can leave them behind"
        }
        Consequence::ManagedTwice => {
            "clusterctl overwrites that Cluster, and while neither is paused two management clusters act on the same machines"
        }
        Consequence::HostGoesWithMachine => {
            "the garbage collector can delete the host with its machine, which wipes the server and drops it from the inventory"
        }
        Consequence::HostStaysClaimed => {
            "no machine can claim the host, and nothing deprovisions it"
        }
        Consequence::DeleteHangs => "once deleted, the object stays terminating",
    }
}

/// The advice, with a pointer to `why` where that prints the command.
pub fn remedy(remedy: Remedy) -> String {
    let is_by_hand = matches!(
        remedy,
        Remedy::MendTheOther | Remedy::Ignored | Remedy::CorrectByHand | Remedy::Remove
    );
    format!("{}{}", advice(remedy), if is_by_hand { "; `why` gives the command" } else { "" })
}

pub(super) fn advice(remedy: Remedy) -> &'static str {
    match remedy {
        Remedy::None => {
            "none needed unless that version is to be removed: a reference is never moved to an older version"
        }
        Remedy::Fix => "run `fix`, or install the controller",
        Remedy::FixAndChangeApplier => {
            "run `fix`, and correct the reference in the manifest that its server-side-apply manager applies, or the next apply conflicts"
        }
        Remedy::ChangeApplier => {
            "change the version in the manifest that its server-side-apply manager applies"
        }
        Remedy::Relink => "run `fix --relink` if that object is the rightful owner",
        Remedy::RelinkTheOther => {
            "run `fix --relink`: a plain `fix` waits, as the garbage collector would then drop the object's reference to a restored owner, or delete the object"
        }
        Remedy::MendTheOther => {
            "first correct or remove the object's other faulty reference, or the garbage collector would drop that reference or delete the object"
        }
        Remedy::ReadTheOther => {
            "run `fix` as someone who can read the object's other owner, or remove this reference"
        }
        Remedy::RemoveOrDelete => {
            "remove the reference to keep the object, or delete the object yourself: `fix` waits, as the garbage collector would then delete all that belongs to it"
        }
        Remedy::Ignored => {
            "correct the reference by hand, or take the annotation kinship.dev/ignore off the object"
        }
        Remedy::CorrectByHand => "correct the reference",
        Remedy::RemoveAcrossNamespaces => {
            "remove the reference: an owner must be in its dependent's namespace, or cluster-scoped"
        }
        Remedy::RemoveNamespaced => {
            "remove the reference, and let the owner's controller delete the object, using a finalizer on the owner"
        }
        Remedy::RemoveBesideNamesake => {
            "remove the reference: the object that has that name is being deleted, or is an owner already"
        }
        Remedy::Remove => "remove the reference",
        Remedy::RemoveBeforeInstall => {
            "remove the reference before that type is installed again, or delete the object; `preflight -f` lists what the install would delete"
        }
        Remedy::CollectStalled => {
            "if it lingers, restart kube-controller-manager or run `fix --collect=stalled`; to keep the object, remove the reference"
        }
        Remedy::CollectAll => {
            "run `fix --collect=all` to delete the object; to keep it, remove the reference"
        }
        Remedy::FixBeforeUpgrade => "run `fix` before the upgrade",
        Remedy::FixAfterUpgrade => {
            "run `fix` right after the upgrade, or have the controller running during it"
        }
        Remedy::UpgradeInSteps => {
            "no other version of the owner's type is served: first upgrade to a release that serves a newer one, and let the references move to it"
        }
        Remedy::RemoveDuplicates => "remove all but one of the references",
        Remedy::BreakCycle => "remove one reference of the cycle",
        Remedy::AskWhy => "`why -A` names the causes, and gives the commands that end them",
        Remedy::RemoveBeforeInstalling => {
            "before the install, remove the references to the missing owners from the objects that should stay"
        }
        Remedy::MigrateStorage => {
            "first migrate the stored objects to a version that stays, and take the old one out of status.storedVersions; or keep it in spec.versions with `served: false`"
        }
        Remedy::KeepCrdField => {
            "keep the installed value: deleting the CRD to change it deletes all of its objects"
        }
        Remedy::LabelCrd => {
            "label the CRD clusterctl.cluster.x-k8s.io=\"\", or make the object in the target cluster yourself"
        }
        Remedy::CopyByHand => {
            "make the object in the target cluster yourself, unless its controller will"
        }
        Remedy::MoveOwner => {
            "remove the reference to the owner that stays, or make that owner move too"
        }
        Remedy::SeparateSecret => {
            "give the hosts that stay a Secret of their own, and remove their references from this one; or move every host"
        }
        Remedy::Adopt => {
            "give the object an owner that moves, or label it clusterctl.cluster.x-k8s.io/move-hierarchy=\"\""
        }
        Remedy::LinkHost => {
            "run bmh-ownerref, which gives a consumed host a reference to its machine"
        }
        Remedy::LabelHost => "label the host clusterctl.cluster.x-k8s.io/move-hierarchy=\"\"",
        Remedy::RemoveBlockMove => {
            "remove the annotation, which CAPM3 1.14 leaves on a host that it has released"
        }
        Remedy::Unpause => {
            "unpause it, unless another management cluster runs a copy of it, as after a move that stopped half way"
        }
        Remedy::SettleDeletes => {
            "first see with `why` what is being deleted in this namespace: unpausing lets those deletes go on, which can wipe servers"
        }
        Remedy::InstallCrd => {
            "install the provider or operator of this type in the target cluster, at the source's version"
        }
        Remedy::CopyCrdLabels => "label the CRD in the target cluster as it is in the source",
        Remedy::ChooseOneCopy => {
            "if an earlier move left that copy, keep it paused and move again; otherwise choose another target"
        }
        Remedy::InstallGuard => {
            "install the chart of bmh-ownerref in that cluster, with its guard and for this namespace"
        }
        Remedy::InstallController => {
            "install that controller in the target cluster, unless it runs outside of it"
        }
        Remedy::InstallOrUninstall => {
            "install the controller again, or run its `uninstall` command, which also takes its references off"
        }
        Remedy::ReleaseHost => {
            "if the consumer was moved or is yet to be restored, bring the two together; otherwise deprovision the host, which wipes the server, and clear its spec.consumerRef and node-reuse label"
        }
    }
}

/// What a write of `--collect` would destroy.
pub fn loss(loss: &Loss<'_>) -> String {
    match loss {
        Loss::Mendable(node, link) => {
            let cure = match link.owner {
                Owner::Namesake(_) => "`fix --relink` could still mend",
                _ => "is wrong but could still be mended",
            };
            format!("{node}, whose reference to {} {cure}", link.label())
        }
        Loss::Guarded(node) => {
            format!("{node}, which a {} policy protects", ownership::guard::LABEL)
        }
        Loss::Content(node) => {
            format!("{node}, and {} is not in --collect-resources", node.resource())
        }
    }
}

//! An aggregated API does not answer discovery, so no namespace can finish terminating.

use api_types::{Name, Propagation, Target};

use super::{Context, Problem, Rule, Server};
use crate::{builtin::Builtin, command::Command, graph::Id, simulator::World};

pub struct ApiServiceDown {
    pub group: String,
    /// The APIService of each version that does not answer.
    pub names: Vec<String>,
    /// The message of the first one's `Available` condition, if that is known.
    pub failure: String,
    pub server: Option<Server>,
    pub delete: Vec<Command>,
}

/// The API group.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::stall) struct ApiDown<'a>(pub &'a str);

impl<'a> Rule<'a> for ApiDown<'a> {
    fn apply_remedy(&self, world: &mut World<'a>, namespace: Id) {
        world.mend_discovery(namespace);
    }

    fn explain(&self, context: &Context<'_, 'a>, _: &[Id]) -> (Target, Problem) {
        let (cluster, group) = (context.relations.cluster, self.0);
        let names = Vec::from_iter(
            cluster.catalog.unavailable_versions(group).map(|it| format!("{it}.{group}")),
        );
        let target = |name: &String| cluster.target(Builtin::ApiService, &Name::new("", name));
        let known = cluster.details.api_services.iter().find(|api| api.name == names[0]);
        let delete =
            |object| Command::Delete { object, policy: Propagation::Background, force: false };
        let object = target(&names[0]);
        let problem = ApiServiceDown {
            group: group.into(),
            failure: known.map(|api| api.failure.clone()).unwrap_or_default(),
            server: known.map(|api| Server::new(cluster, &api.service)),
            delete: names
                .iter()
                .map(target)
                .filter(|api| !api.uid.is_empty())
                .map(delete)
                .collect(),
            names,
        };
        (object, Problem::ApiServiceDown(problem))
    }
}

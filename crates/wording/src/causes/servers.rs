//! Webhooks and aggregated APIs that do not answer.

use ownership::{
    command::Command,
    details::ServiceFault,
    graph::Graph,
    stall::{
        Cause,
        causes::{
            Server, api_service::ApiServiceDown, conversion::ConversionWebhookDown,
            webhook::WebhookDown,
        },
    },
};

use super::{Instruction, Worded, overdue, step, step_if_any, worded};
use crate::{service_fault, several};

/// The first step for anything whose server does not answer.
fn mend(server: Option<&Server>, what: &str) -> Instruction {
    match server {
        None => step(format!("Start the server of {what} again."), &[]),
        Some(Server { fault: Some(ServiceFault::Gone), .. }) => {
            step(format!("If {what} is still wanted, install its Service and its pods again."), &[])
        }
        Some(Server { service, .. }) if service.uid.is_empty() => {
            step(format!("Mend the pods behind the Service {}.", service.name), &[])
        }
        Some(Server { service, .. }) => {
            step("Mend the pods behind the Service", &[Command::Describe(service.clone())])
        }
    }
}

pub(super) fn webhook(
    graph: &Graph,
    Cause { object, held, .. }: &Cause,
    it: &WebhookDown,
) -> Worded {
    let server = it
        .server
        .as_ref()
        .map_or("its server".into(), |it| format!("its Service {}", it.service.name));
    let message = format!(
        "The webhook {} in {} {} fails closed, and {server} {}. It {}refuses the requests for {}.",
        it.name,
        object.resource.kind,
        object.name,
        service_fault(it.fault),
        if it.is_sure { "" } else { "likely " },
        several(graph, held),
    );
    let open = std::slice::from_ref(&it.open);
    let steps = match &it.endangered[..] {
        [] => {
            let text = "Otherwise let requests pass unchecked, and delete the configuration if its operator is gone for good";
            [mend(it.server.as_ref(), "the webhook"), step(text, open)]
                .into_iter()
                .chain(overdue(&it.overdue))
                .collect()
        }
        endangered => {
            let text = format!(
                "Do not mend the webhook yet: only it keeps the garbage collector from deleting {}. First let every request pass but deletes",
                several(graph, endangered)
            );
            let then = "Then mend the references as below, and run `why` again. Take that match condition out once the webhook works.";
            vec![step(text, open), step(then, &[])]
        }
    };
    worded("WebhookDown", message, steps)
}

pub(super) fn conversion(
    cause: &Cause,
    ConversionWebhookDown { server }: &ConversionWebhookDown,
) -> Worded {
    let fault = server.as_ref().and_then(|it| {
        Some(format!(": its Service {} {}", it.service.name, service_fault(it.fault?)))
    });
    let message = format!(
        "The conversion webhook of the CRD {} does not answer{}. Kubernetes cannot read that type, and so cannot finish.",
        cause.object.name,
        fault.unwrap_or_default()
    );
    let warning = "This has to happen first. Turning conversion off instead can lose fields of every object of that type.";
    worded(
        "ConversionWebhookDown",
        message,
        [mend(server.as_ref(), "the conversion webhook"), step(warning, &[])],
    )
}

pub(super) fn api(
    ApiServiceDown { names, failure, server, delete, .. }: &ApiServiceDown,
) -> Worded {
    let because =
        if failure.is_empty() { String::new() } else { format!(" It says: {failure:?}.") };
    let message = format!(
        "The APIService {} does not answer, and no namespace can finish terminating until every API does.{because}",
        names.join(" and "),
    );
    let remove = step_if_any(
        "Otherwise remove it. Whatever that API stores for the namespace is then left behind",
        delete,
    );
    worded("APIServiceDown", message, [mend(server.as_ref(), "the API")].into_iter().chain(remove))
}

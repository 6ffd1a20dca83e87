//! Has promtool check a chart's alert rules and dashboard queries, and try the shared alerts.

use anyhow::{Context, Result};
use harness::{Binary, Chart, Object, Value, assets, json, process::Scratch};

/// For each alert, its metric and any label: the samples of an hour in which it must fire,
/// if any, and of one in which it must not.
const CASES: [(&str, &str, &str, &str); 21] = [
    ("KinshipNoLeader", "leader", "0x60", "1x30 0 1x30"),
    ("KinshipNotReady", "ready", "0x60", "0x5 1x55"),
    ("KinshipStalled", "queue_oldest_seconds", "0+60x60", "30x60"),
    ("KinshipKeysFailing", "keys_failing", "1x60", "0x50 1x10"),
    ("KinshipSourcesFailing", "sources_failing", "1x60", "0x50 1x10"),
    ("KinshipFieldsMissing", "fields_missing resource=pets", "1x60", "1x30 0x30"),
    ("KinshipDeleteBrake", "deletes_braked_total", "0x55 3x5", "0x5 3x55"),
    ("KinshipVCenterUnreachable", "vcenter_up", "0x60", "1x55 0x5"),
    ("KinshipOwnershipErrors", "findings finding=missing-owner", "2x60", "2x30 0x30"),
    ("KinshipOwnershipErrors", "findings finding=stuck-terminating", "", "2x60"),
    ("KinshipDeleteGuardMissing", "notes reason=PolicyMissing", "1x60", "1x30 0x30"),
    ("KinshipProtectionIncomplete", "notes reason=OwnerUnreadable", "1x60", "1x30 0x30"),
    ("KinshipProtectionIncomplete", "notes reason=ProtectsNothing", "", "1x60"),
    ("KinshipAuditIncomplete", "audit_unseen", "1x60", "1x30 0x30"),
    ("KinshipVCenterPrivilegeMissing", "vcenter_privileges_missing", "1x60", "1x30 0x30"),
    ("KinshipPublishFailed", "publish_requests phase=failed", "1x60", "1x30 0x30"),
    ("KinshipPublishFailed", "publish_requests phase=complete", "", "1x60"),
    ("KinshipPublishRetrying", "notes reason=Retrying", "1x60", "0x55 1x5"),
    ("KinshipPublishItemUnusable", "notes reason=ItemHalfMade", "1x60", "0x55 1x5"),
    ("KinshipPublishWaiting", "publish_oldest_seconds phase=pending", "600+60x60", "0+60x60"),
    (
        "KinshipPublishWaiting",
        "publish_oldest_seconds phase=uploading",
        "21000+60x60",
        "7200+60x60",
    ),
];

/// Checks the PrometheusRule and the dashboard among `rendered`, if they are there.
pub fn check(chart: &Chart, rendered: &[Value]) -> Result<()> {
    let Some(rule) = rendered.iter().find(|object| object["kind"] == "PrometheusRule") else {
        return Ok(());
    };
    let promtool =
        assets::on_path("promtool").context("promtool, of Prometheus, is not on PATH")?;
    let (promtool, folder) = (Binary::at(promtool), Scratch::default());
    let file = |name, content: Value| folder.write(name, content.to_string()).display().to_string();

    let dashboard = rendered.iter().find_map(|object| object["data"]["kinship.json"].as_str());
    let dashboard: Value = serde_json::from_str(dashboard.context("no dashboard was rendered")?)?;
    let query = |panel: &Value| {
        let expression = panel.text("/targets/0/expr").replace("$__rate_interval", "5m");
        json!({"record": format!("panel:{}", panel["id"]), "expr": expression})
    };
    let queries: Vec<_> = dashboard.items("/panels").iter().map(query).collect();
    let queries = file("queries", json!({"groups": [{"name": "dashboard", "rules": queries}]}));
    let rules = file("rules", rule["spec"].clone());
    promtool.exec(&["check", "rules", &rules, &queries]).expect(0);

    let labels = format!(r#"{{namespace="{}", job="{}"}}"#, chart.namespace, rule.name());
    let mut tests = Vec::new();
    for (alert, metric, bad, good) in CASES {
        if !rule.items("/spec/groups/0/rules").iter().any(|rule| rule["alert"] == alert) {
            continue;
        }
        let name = match metric.split_once(' ') {
            Some((metric, label)) => {
                let label = label.replace('=', "=\"");
                format!("{metric}{}", labels.replace('}', &format!(r#", {label}"}}"#)))
            }
            None => format!("{metric}{labels}"),
        };
        for (samples, firing) in [(bad, 1), (good, 0)].into_iter().filter(|it| !it.0.is_empty()) {
            let mut series = vec![json!({"series": format!("kinship_{name}"), "values": samples})];
            if metric != "leader" {
                series.push(json!({"series": format!("kinship_leader{labels}"), "values": "1x60"}));
            }
            let count = format!(
                r#"count(ALERTS{{alertname="{alert}", alertstate="firing"}}) or vector(0)"#
            );
            let expected = json!({"expr": count, "eval_time": "60m", "exp_samples": [{"labels": "{}", "value": firing}]});
            tests.push(
                json!({"interval": "1m", "input_series": series, "promql_expr_test": [expected]}),
            );
        }
    }
    let tests = file("tests", json!({"rule_files": [rules], "tests": tests}));
    promtool.exec(&["test", "rules", &tests]).expect(0);
    Ok(())
}

//! Plans joined with a design.

use craft_codegen::Design;
use craft_codegen::tools::graph::{Graph, Plan};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{corpus_roots, load, write};

fn read(name: &str, text: &str) -> Result<Plan, craft_codegen::Error> {
    let path = TempDir::new().unwrap();
    write(path.path().join(name), text);
    Plan::read(path.path().join(name))
}

fn plan(groups: &[(&str, Value)]) -> String {
    let groups =
        groups.iter().map(|(name, consumers)| json!({ "name": name, "consumers": consumers }));
    format!("{:#}", json!({ "groups": groups.collect::<Value>() }))
}

#[test]
fn a_graph_draws_the_services_and_reports_what_is_off() {
    let design = load(
        r#"package shop type P {}
        event Placed { payload P }
        @contract("shop.Placed") @version("2.0.0") event Placed2 { payload P }
        @deprecated("use Placed") event Created { payload P }
        @topic("audit") event Seen { payload P }
        event Lonely { payload P }"#,
    );
    let row = |event| json!({ "event": event, "consumer": event });
    let raw = |topic| json!({ "event": "*", "consumer": "*", "topic": topic });
    let billing = plan(&[
        ("ledger", json!([row("shop.Created"), row("shop.Placed")])),
        ("all", json!([raw("audit"), raw("audit.dlq")])),
    ]);
    let second = json!({ "event": "shop.Placed", "consumer": "shop.Placed", "major": 2 });
    let mail = plan(&[
        ("ledger", json!([row("shop.Placed")])),
        ("\"]<b>`x`\n%%end", json!([second, row("shop.Gone")])),
    ]);
    let snapshot = format!("---\r\nsource: tests/plan.rs\r\n---\r\n{mail}\r\n");
    let plans =
        [read("plan__mail.snap", &snapshot).unwrap(), read("billing.json", &billing).unwrap()];
    let graph = Graph::new(&design.unwrap(), &plans);
    let problems: Vec<_> = graph.problems().iter().map(ToString::to_string).collect();
    insta::assert_snapshot!(graph.to_mermaid() + &problems.join("\n"));
}

#[test]
fn a_service_is_named_after_its_file() {
    let names = [
        "billing.json",
        "billing.plan.json",
        "billing/testdata/plan.json",
        "plan__billing.snap",
        "billing__tests__plan.snap",
    ];
    for name in names {
        assert_eq!(read(name, &plan(&[])).unwrap().service(), "billing", "{name}");
    }
}

#[test]
fn what_is_no_plan_is_refused_with_its_line() {
    let error =
        read("a.snap", "---\nsource: x\n---\n{\n  \"groups\": 1\n}").unwrap_err().to_string();
    assert!(error.contains("a.snap is no plan") && error.contains("line 5"), "{error}");
}

#[test]
#[ignore = "needs CRAFT_CORPUS"]
fn the_plan_of_a_go_service_fits_its_design() {
    let [_, matrix, _] = corpus_roots();
    let graph = Graph::new(
        &Design::load(&matrix).unwrap(),
        &[Plan::read(matrix.join("plan.json")).unwrap()],
    );
    assert!(graph.to_mermaid().contains("subgraph s0[\"matrix\"]"));
    assert!(
        graph.problems().iter().all(|problem| problem.message.starts_with("nobody listens")),
        "{:?}",
        graph.problems()
    );
}

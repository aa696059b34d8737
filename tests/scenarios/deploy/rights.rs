//! An account that lacks a right still deploys, and is told what that left unconfirmed.

use fission_sdk::sandbox::Fault;
use fission_sdk::types::Release;

use super::fixtures::{echo, steady};
use crate::support::{TestCluster, chosen_release};

#[tokio::test]
async fn the_rights_of_the_first_release_are_enough() {
    let cluster = TestCluster::alone(chosen_release()).await;
    let [pooled, deployed] = ["pooled", "deployed"].map(|base| cluster.name(base));
    let within = |plural| format!("/namespaces/{}/{plural}", cluster.namespace());
    let refusal = || Fault::status(403).always();
    for fault in [
        refusal().on_path(within("leases")),
        refusal().on_path(within("services")),
        refusal().on_path(within("pods")).on_writes(),
    ] {
        cluster.sandbox().inject(fault);
    }
    for answer in ["one", "two"] {
        cluster
            .fission
            .deploy(steady(&deployed, answer))
            .await
            .unwrap();
        let report = cluster
            .fission
            .deploy(echo(&pooled, answer))
            .await
            .unwrap()
            .report;
        assert_eq!(
            [
                cluster.answer(&pooled).await,
                cluster.answer(&deployed).await
            ],
            [answer; 2]
        );
        let unconfirmed = |word| {
            let mut warnings = report.diagnostics.iter();
            warnings.any(|found| found.code == "not-verified" && found.message.contains(word))
        };
        assert!(unconfirmed("no lock"), "{report:?}");
        let needs_service = answer == "two" && cluster.release >= Release::V1_26;
        assert_eq!(unconfirmed("its Service"), needs_service, "{report:?}");
    }
}

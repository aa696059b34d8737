use super::ConditionStatus;
use crate::wire::wire_struct;

wire_struct! {
    /// The settings of a [`FissionTenant`].
    #[derive(kube::CustomResource)]
    #[kube(group = "fission.io", version = "v1", kind = "FissionTenant", plural = "fissiontenants", shortname = "ftenant", status = "ConditionStatus")]
    #[kube(derive = "Default", derive = "PartialEq", attr = "non_exhaustive")]
    #[kube(doc = "Has Fission serve a namespace. Cluster-scoped. Since v1.27.")]
    pub struct FissionTenantSpec {
        /// The namespace that is served. It cannot change.
        "namespace" => namespace: String,
        /// Where its function pods run, if elsewhere.
        "functionNamespace" => function_namespace: Option<String>,
        /// Where its builder pods run, if elsewhere.
        "builderNamespace" => builder_namespace: Option<String>,
    }
}

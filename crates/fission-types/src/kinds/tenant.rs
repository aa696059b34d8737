use super::ConditionStatus;
use crate::wire::wire_struct;

wire_struct! {
    /// The settings of a [`FissionTenant`].
    #[derive(kube::CustomResource)]
    #[kube(group = "fission.io", version = "v1", kind = "FissionTenant")]
    #[kube(plural = "fissiontenants", shortname = "ftenant", status = "ConditionStatus")]
    #[kube(derive = "Default", derive = "PartialEq", attr = "non_exhaustive")]
    #[kube(doc = "Has Fission serve a namespace. Cluster-scoped. Since v1.27.")]
    pub struct FissionTenantSpec {
        /// The namespace that is served. It cannot change.
        "namespace" => namespace: String,
        /// The namespace for the tenant's function pods, if it is not `namespace`.
        "functionNamespace" => function_namespace: Option<String>,
        /// The namespace for the tenant's builder pods, if it is not `namespace`.
        "builderNamespace" => builder_namespace: Option<String>,
    }
}

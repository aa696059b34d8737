use std::fmt;
use std::str::FromStr;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResourceExt;
use kube::core::{ApiResource, GroupVersionKind};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Error, ErrorKind, Manifest, Release, Result};

/// The `apiVersion` of every Fission object.
pub const API_VERSION: &str = "fission.io/v1";

mod sealed {
    pub trait Sealed {}
}

/// Implemented by each of Fission's custom resources, and by nothing else.
#[doc(alias = "Resource")]
pub trait FissionKind:
    kube::Resource<DynamicType = ()>
    + Clone
    + fmt::Debug
    + Serialize
    + DeserializeOwned
    + Send
    + Sync
    + sealed::Sealed
    + 'static
{
    /// This type's kind, as a value.
    const KIND: Kind;

    /// The conditions in the object's status. Most kinds have had them since v1.24.
    fn conditions(&self) -> &[Condition];

    /// The object's kind, namespace and name.
    fn id(&self) -> ObjectId {
        let metadata = self.meta();
        ObjectId::new(
            Self::KIND,
            metadata.namespace.clone().unwrap_or_default(),
            metadata.name.clone().unwrap_or_default(),
        )
    }
}

macro_rules! kinds {
    ($($type:ident = $name:literal, $plural:literal, since $since:ident $(, $status:ident)?;)+) => {
        /// A kind of Fission object. Kinds sort in dependency order: each comes after the kinds that it refers to.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum Kind {
            $(
                #[doc = concat!("[`", stringify!($type), "`](crate::", stringify!($type), ").")]
                #[serde(rename = $name)]
                $type,
            )+
        }

        impl Kind {
            /// Every kind, in order.
            pub fn all() -> &'static [Self] {
                &[$(Self::$type),+]
            }

            /// The value of a manifest's `kind`.
            pub fn as_str(self) -> &'static str {
                match self { $(Self::$type => $name,)+ }
            }

            /// The plural name used in URLs and RBAC rules, such as `httptriggers`.
            pub fn plural(self) -> &'static str {
                match self { $(Self::$type => $plural,)+ }
            }

            /// The first supported Fission release that has this kind.
            pub fn since(self) -> Release {
                match self { $(Self::$type => Release::$since,)+ }
            }

            /// A CRD generated from our types, with the fields of every release.
            ///
            /// It checks types and required keys, but has none of Fission's rules or defaults.
            pub fn crd(self) -> CustomResourceDefinition {
                match self { $(Self::$type => crate::$type::crd(),)+ }
            }

            /// The schema of [`Kind::crd`] as JSON Schema, with shared types under `$defs`. Much quicker to build.
            pub fn json_schema(self) -> serde_json::Value {
                match self { $(Self::$type => schemars::schema_for!(crate::$type).to_value(),)+ }
            }

            pub(crate) fn reencode(self, manifest: &Manifest) -> Result<Manifest> {
                match self { $(Self::$type => Manifest::encode(&manifest.decode::<crate::$type>()?),)+ }
            }
        }

        $(
            impl sealed::Sealed for crate::$type {}

            impl FissionKind for crate::$type {
                const KIND: Kind = Kind::$type;

                fn conditions(&self) -> &[Condition] {
                    $(if let Some(status) = &self.$status {
                        return &status.conditions;
                    })?
                    &[]
                }
            }
        )+
    };
}

kinds! {
    FissionTenant = "FissionTenant", "fissiontenants", since V1_27, status;
    Environment = "Environment", "environments", since V1_22, status;
    Package = "Package", "packages", since V1_22, status;
    Function = "Function", "functions", since V1_22, status;
    FunctionVersion = "FunctionVersion", "functionversions", since Main;
    FunctionAlias = "FunctionAlias", "functionaliases", since Main, status;
    HttpTrigger = "HTTPTrigger", "httptriggers", since V1_22, status;
    KubernetesWatchTrigger = "KubernetesWatchTrigger", "kuberneteswatchtriggers", since V1_22, status;
    TimeTrigger = "TimeTrigger", "timetriggers", since V1_22, status;
    MessageQueueTrigger = "MessageQueueTrigger", "messagequeuetriggers", since V1_22, status;
    CanaryConfig = "CanaryConfig", "canaryconfigs", since V1_22, status;
    Workflow = "Workflow", "workflows", since Main, status;
    WorkflowRun = "WorkflowRun", "workflowruns", since Main, status;
}

impl Kind {
    /// Looks up a kind by the value of a manifest's `kind`. Case matters.
    pub fn from_exact(name: &str) -> Option<Self> {
        Self::all()
            .iter()
            .copied()
            .find(|kind| kind.as_str() == name)
    }

    /// What kube's `Api<DynamicObject>` needs to reach objects of this kind.
    pub fn api_resource(self) -> ApiResource {
        let kind = GroupVersionKind::gvk("fission.io", "v1", self.as_str());
        ApiResource::from_gvk_with_plural(&kind, self.plural())
    }

    /// Whether objects of this kind are namespaced.
    pub fn is_namespaced(self) -> bool {
        self != Self::FissionTenant
    }

    /// Whether this kind has a `/status` subresource in `release`. If so, other writes ignore the status.
    pub fn has_status_subresource(self, release: Release) -> bool {
        match self {
            Self::FunctionVersion => false,
            Self::Package | Self::CanaryConfig => release >= Release::V1_25,
            Self::MessageQueueTrigger => release >= Release::V1_24,
            _ => release >= self.since(),
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.as_str())
    }
}

/// Parses a kind's name or plural in any case, or one of the short names `env`, `pkg`, `fn` and `route`.
impl FromStr for Kind {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let lower = text.to_ascii_lowercase();
        let name = match lower.as_str() {
            "env" => "environments",
            "pkg" => "packages",
            "fn" => "functions",
            "route" => "httptriggers",
            name => name,
        };
        let is_named =
            |kind: &Self| kind.as_str().eq_ignore_ascii_case(name) || kind.plural() == name;
        Self::all().iter().copied().find(is_named).ok_or_else(|| {
            let names: Vec<_> = Self::all().iter().map(|kind| kind.as_str()).collect();
            Error::new(
                ErrorKind::InvalidInput,
                format!("{text:?} is not a Fission kind"),
            )
            .with_help(format!("use one of {}", names.join(", ")))
        })
    }
}

/// Identifies an object by kind, namespace and name. Ids sort in that order.
#[doc(alias = "ObjectRef")]
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ObjectId {
    /// The object's kind.
    pub kind: Kind,
    /// The object's namespace. Empty if the object is cluster-scoped or has no namespace yet.
    pub namespace: String,
    /// The object's name.
    pub name: String,
}

impl ObjectId {
    /// Creates an id. `namespace` is ignored for a cluster-scoped kind.
    pub fn new(kind: Kind, namespace: impl Into<String>, name: impl Into<String>) -> Self {
        let namespace = if kind.is_namespaced() {
            namespace.into()
        } else {
            String::new()
        };
        Self {
            kind,
            namespace,
            name: name.into(),
        }
    }

    /// Creates the id of another object in the same namespace.
    pub fn sibling(&self, kind: Kind, name: impl Into<String>) -> Self {
        Self::new(kind, &self.namespace, name)
    }
}

/// Writes the id in the form `Function default/hello`.
impl fmt::Display for ObjectId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace.as_str() {
            "" => write!(formatter, "{} {}", self.kind, self.name),
            namespace => write!(formatter, "{} {namespace}/{}", self.kind, self.name),
        }
    }
}

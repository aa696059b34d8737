//! Which Fission release added which field.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, JSONSchemaProps, JSONSchemaPropsOrArray, JSONSchemaPropsOrBool,
};

use crate::Kind::{Function, HttpTrigger, Package};
use crate::Release::{Main, V1_24, V1_25, V1_26};
use crate::{Kind, Release};

/// Fields added later than their kind. Each is part of a path, with a dot on both sides of every key.
const ADDED: &[(Option<Kind>, &str, Release)] = &[
    (None, ".status.conditions.", V1_24),
    (None, ".functionref.alias.", Main),
    (None, ".functionref.version.", Main),
    (None, ".podspec.schedulingGroup.", V1_25),
    (Some(Package), ".spec.source.oci.", V1_26),
    (Some(Package), ".spec.deployment.oci.", V1_26),
    (Some(Package), ".status.contentHash.", Main),
    (Some(Function), ".spec.streaming.", V1_26),
    (Some(Function), ".spec.tool.", V1_26),
    (Some(Function), ".spec.tool.alias.", Main),
    (Some(Function), ".spec.env.", Main),
    (Some(Function), ".spec.envFrom.", Main),
    (Some(Function), ".spec.secrets.mountPath.", Main),
    (Some(Function), ".spec.configmaps.mountPath.", Main),
    (Some(Function), ".spec.versioning.", Main),
    (Some(Function), ".spec.state.", Main),
    (Some(Function), ".spec.invocation.", Main),
    (Some(Function), ".spec.provisionedConcurrency.", Main),
    (Some(Function), ".status.provisionedReady.", Main),
    (Some(Function), ".status.provisionedTarget.", Main),
    (Some(Function), ".status.provisionedSpecTarget.", Main),
    (Some(HttpTrigger), ".spec.corsConfig.", V1_24),
    (Some(HttpTrigger), ".spec.routeConfig.", V1_26),
    (Some(HttpTrigger), ".spec.invocationMode.", Main),
];

impl Kind {
    /// The first release in which this kind has the field at `path`, such as `spec.secrets[0].mountPath`. Indices may
    /// be left out. This does not check that the field exists: use [`Kind::crd`] for that.
    pub fn field_since(self, path: &str) -> Release {
        let mut dotted = String::from(".");
        for segment in path.trim_start_matches('.').split('.') {
            dotted.extend([segment.split('[').next().unwrap_or_default(), "."]);
        }
        let always_had_status = matches!(self, Self::Package | Self::CanaryConfig);
        let status =
            (dotted.starts_with(".status.") && !always_had_status).then_some(Release::V1_24);
        ADDED
            .iter()
            .filter(|(kind, field, _)| {
                kind.is_none_or(|kind| kind == self) && dotted.contains(field)
            })
            .map(|(_, _, release)| *release)
            .chain(status)
            .fold(self.since(), Ord::max)
    }

    /// [`Kind::crd`] with only the fields and subresources of `release`, or `None` if that release lacks the kind.
    pub fn crd_for(self, release: Release) -> Option<CustomResourceDefinition> {
        let mut crd = (release >= self.since()).then(|| self.crd())?;
        for version in &mut crd.spec.versions {
            if !self.has_status_subresource(release) {
                version.subresources = None;
            }
            if let Some(schema) = version
                .schema
                .as_mut()
                .and_then(|schema| schema.open_api_v3_schema.as_mut())
            {
                self.drop_newer_fields(schema, "", release);
            }
        }
        Some(crd)
    }

    fn drop_newer_fields(self, schema: &mut JSONSchemaProps, path: &str, release: Release) {
        if let Some(properties) = &mut schema.properties {
            properties.retain(|key, property| {
                let path = format!("{path}.{key}");
                self.drop_newer_fields(property, &path, release);
                self.field_since(&path) <= release
            });
        }
        if let Some(JSONSchemaPropsOrArray::Schema(items)) = &mut schema.items {
            self.drop_newer_fields(items, path, release);
        }
        if let Some(JSONSchemaPropsOrBool::Schema(values)) = &mut schema.additional_properties {
            self.drop_newer_fields(values, path, release);
        }
    }
}

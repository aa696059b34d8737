//! Unpacks each of Terraform's calls, and packs its answer.

use std::sync::{LazyLock, OnceLock};

use fission_sdk::deploy::Cancellation;
use fission_sdk::types::{is_dns_label, is_dns_subdomain};

use crate::data;
use crate::diagnostics::unless_stopped;
use crate::lifecycle::Call;
use crate::plugin::messages::{
    ApplyRequest, ApplyResponse, AttributePath, Block, Capabilities, ConfigureRequest, DataRequest,
    DataResponse, Diagnostic, DiagnosticsResponse, DynamicValue, ImportRequest, ImportResponse,
    ImportedResource, PlanRequest, PlanResponse, ReadRequest, ReadResponse, Schema, SchemaResponse,
    UpgradeRequest, UpgradeResponse, ValidateRequest,
};
use crate::plugin::{Object, Provider, discards_plan};
use crate::resources::{self, RESOURCES};
use crate::session::{SETTINGS, Session};
use crate::state::{self, Private};

static DISCARDS_PLAN: LazyLock<bool> = LazyLock::new(discards_plan);

#[derive(Default)]
pub(crate) struct FissionProvider {
    session: OnceLock<Session>,
    stop: Cancellation,
}

impl FissionProvider {
    fn session(&self) -> Result<&Session, Diagnostic> {
        self.session.get().ok_or_else(|| {
            Diagnostic::error(
                "Provider is not configured",
                "Terraform called it before configuring it.",
            )
        })
    }

    fn begin(
        &self,
        type_name: &str,
        prior: Option<&DynamicValue>,
        private: &[u8],
    ) -> Result<Call<'_>, Diagnostic> {
        Ok(Call::new(
            self.session()?,
            resources::named(type_name)?,
            Object::decode(prior)?,
            Private::decode(private),
        ))
    }

    async fn try_read(&self, request: &ReadRequest) -> Result<ReadResponse, Diagnostic> {
        let mut call = self.begin(&request.type_name, request.state.as_ref(), &request.private)?;
        let state = unless_stopped(&self.stop, call.read()).await?;
        Ok(ReadResponse {
            state: Some(Object::encode(state.as_ref())),
            private: call.private.encode(),
            diagnostics: call.diagnostics,
        })
    }

    async fn try_plan(&self, request: &PlanRequest) -> Result<PlanResponse, Diagnostic> {
        let mut call = self.begin(&request.type_name, request.prior.as_ref(), &request.private)?;
        let (planned, replacing) = match Object::decode(request.config.as_ref())? {
            None => unless_stopped(&self.stop, call.plan_deletion())
                .await
                .map(|()| (None, Vec::new()))?,
            // Terraform discards this plan, so faulty code must not make it fail.
            Some(config) if *DISCARDS_PLAN => (Some(call.defaults(&config)), Vec::new()),
            Some(config) => {
                let (planned, replacing) = unless_stopped(&self.stop, call.plan(&config)).await?;
                (Some(planned), replacing)
            }
        };
        Ok(PlanResponse {
            planned: Some(Object::encode(planned.as_ref())),
            requires_replace: replacing.into_iter().map(AttributePath::to).collect(),
            private: call.private.encode(),
            diagnostics: call.diagnostics,
        })
    }

    async fn try_apply(&self, request: &ApplyRequest) -> Result<ApplyResponse, Diagnostic> {
        let mut call = self.begin(&request.type_name, request.prior.as_ref(), &request.private)?;
        let config = Object::decode(request.config.as_ref())?.unwrap_or_default();
        let state = match Object::decode(request.planned.as_ref())? {
            Some(planned) => call.apply(&config, planned).await,
            None => unless_stopped(&self.stop, call.delete())
                .await
                .map(|()| None)?,
        };
        Ok(ApplyResponse {
            state: Some(Object::encode(state.as_ref())),
            private: call.private.settled().encode(),
            diagnostics: call.diagnostics,
        })
    }
}

#[tonic::async_trait]
impl Provider for FissionProvider {
    fn schema(&self) -> SchemaResponse {
        let attributes = SETTINGS
            .iter()
            .map(|(attribute, _)| attribute.schema(false))
            .collect();
        let block = Block {
            attributes,
            description: "Deploys functions to Fission, the serverless framework on Kubernetes."
                .into(),
        };
        let resources = RESOURCES
            .iter()
            .map(|resource| (resource.type_name.to_owned(), resource.schema()))
            .collect();
        SchemaResponse {
            provider: Some(Schema {
                version: 0,
                block: Some(block),
            }),
            resources,
            data_sources: (data::sources())
                .map(|resource| (resource.type_name.to_owned(), data::schema(resource)))
                .collect(),
            capabilities: Some(Capabilities { plan_destroy: true }),
        }
    }

    fn validate(&self, request: ValidateRequest) -> DiagnosticsResponse {
        let validate = || {
            Ok(resources::named(&request.type_name)?
                .validate(&Object::decode(request.config.as_ref())?.unwrap_or_default()))
        };
        DiagnosticsResponse {
            diagnostics: validate().unwrap_or_else(|error| vec![error]),
        }
    }

    fn upgrade(&self, request: UpgradeRequest) -> UpgradeResponse {
        let json = request.raw_state.unwrap_or_default().json;
        match resources::named(&request.type_name)
            .and_then(|resource| state::upgrade(resource, request.version, &json))
        {
            Ok(state) => UpgradeResponse {
                state: Some(Object::encode(Some(&state))),
                diagnostics: Vec::new(),
            },
            Err(error) => UpgradeResponse {
                state: None,
                diagnostics: vec![error],
            },
        }
    }

    /// Terraform then reads the object, as it does on every refresh.
    fn import(&self, request: ImportRequest) -> ImportResponse {
        match importable(&request) {
            Ok(state) => {
                let imported = ImportedResource {
                    type_name: request.type_name,
                    state: Some(Object::encode(Some(&state))),
                };
                ImportResponse {
                    resources: vec![imported],
                    diagnostics: Vec::new(),
                }
            }
            Err(error) => ImportResponse {
                resources: Vec::new(),
                diagnostics: vec![error],
            },
        }
    }

    async fn configure(&self, request: ConfigureRequest) -> DiagnosticsResponse {
        let opened = unless_stopped(&self.stop, async {
            let config = Object::decode(request.config.as_ref())?.unwrap_or_default();
            Session::open(&config, self.stop.clone()).await
        })
        .await;
        let twice = |_| {
            Diagnostic::error(
                "Provider is configured already",
                "One process serves one configuration.",
            )
        };
        DiagnosticsResponse {
            diagnostics: Vec::from_iter(
                opened
                    .and_then(|session| self.session.set(session).map_err(twice))
                    .err(),
            ),
        }
    }

    async fn read(&self, request: ReadRequest) -> ReadResponse {
        let outcome = self.try_read(&request).await;
        outcome.unwrap_or_else(|error| ReadResponse {
            state: request.state,
            private: request.private,
            diagnostics: vec![error],
        })
    }

    async fn read_data(&self, request: DataRequest) -> DataResponse {
        let reading = unless_stopped(&self.stop, async {
            let config = Object::decode(request.config.as_ref())?.unwrap_or_default();
            data::read(
                self.session()?,
                resources::named(&request.type_name)?,
                &config,
            )
            .await
        });
        let outcome = reading.await;
        DataResponse {
            state: Some(Object::encode(outcome.as_ref().ok())),
            diagnostics: Vec::from_iter(outcome.err()),
        }
    }

    async fn plan(&self, request: PlanRequest) -> PlanResponse {
        self.try_plan(&request)
            .await
            .unwrap_or_else(|error| PlanResponse {
                diagnostics: vec![error],
                ..PlanResponse::default()
            })
    }

    async fn apply(&self, request: ApplyRequest) -> ApplyResponse {
        let outcome = self.try_apply(&request).await;
        outcome.unwrap_or_else(|error| ApplyResponse {
            state: request.prior,
            private: Private::decode(&request.private).settled().encode(),
            diagnostics: vec![error],
        })
    }

    fn stop(&self) {
        self.stop.cancel();
    }
}

fn importable(request: &ImportRequest) -> Result<Object, Diagnostic> {
    let resource = resources::named(&request.type_name)?;
    if !resource
        .parse_id(&request.id)
        .is_some_and(|id| is_dns_label(&id.namespace) && is_dns_subdomain(&id.name))
    {
        return Err(Diagnostic::error(
            "Invalid import ID",
            format!(
                "Expected `namespace/name`, such as `default/hello`, not {:?}.",
                request.id
            ),
        ));
    }
    let mut state = Object::default();
    resource
        .attributes
        .iter()
        .for_each(|attribute| state.set(attribute.name, ()));
    state.set("id", request.id.as_str());
    Ok(state)
}

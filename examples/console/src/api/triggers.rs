//! Time, queue and watch triggers.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use axum::routing::{delete, get};
use axum::{Extension, Json, Router};
use fission_sdk::k8s_openapi::api::core::v1::Secret;
use fission_sdk::kube::Api;
use fission_sdk::project::derived_name;
use fission_sdk::types::{
    FissionKind, FunctionReference, KubernetesWatchTrigger, KubernetesWatchTriggerSpec,
    MessageQueueTrigger, MessageQueueTriggerSpec, TimeTrigger, TimeTriggerSpec, absolute_path,
};
use fission_sdk::validate::Cron;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::fields::NewName;
use super::inputs::{Parameters, Submission, existing_name};
use super::summaries::{self, summary, timestamp};
use super::{Answer, Created, objects};
use crate::callers::Caller;
use crate::failure::{Failure, Outcome};
use crate::server::Console;

const RUNS_SHOWN: usize = 5;

/// How one kind of trigger is read from a request, and shown.
trait Trigger: FissionKind {
    type Request: DeserializeOwned;

    fn from_request(
        name: &str,
        function: FunctionReference,
        request: Self::Request,
        caller: &Caller,
    ) -> Outcome<Self>;

    fn summarize(&self) -> Value;

    /// The Secret that the trigger needs in order to fire, if any.
    fn secret(&self) -> Option<&str> {
        None
    }
}

pub(super) fn router() -> Router<Console> {
    routes::<TimeTrigger>(&["timetriggers"])
        .merge(routes::<MessageQueueTrigger>(&[
            "mqtriggers",
            "messagequeuetriggers",
        ]))
        .merge(routes::<KubernetesWatchTrigger>(&[
            "watchtriggers",
            "kuberneteswatchtriggers",
        ]))
}

fn routes<K: Trigger>(collections: &[&str]) -> Router<Console> {
    collections
        .iter()
        .fold(Router::new(), |router, collection| {
            router
                .route(&format!("/{collection}"), get(list::<K>).post(create::<K>))
                .route(
                    &format!("/{collection}/{{name}}"),
                    delete(objects::delete::<K>),
                )
        })
}

async fn list<K: Trigger>(Extension(caller): Extension<Caller>) -> Answer {
    summaries::list(&caller, K::summarize).await
}

/// The fields that every kind has.
#[derive(Deserialize)]
struct NewTrigger {
    name: Option<NewName>,
    function: String,
}

async fn create<K: Trigger>(
    Extension(caller): Extension<Caller>,
    Submission { fields, .. }: Submission,
) -> Created {
    let request = fields.read_beside::<NewTrigger, K::Request>()?;
    let function = existing_name(&request.function)?;
    let name = match request.name {
        Some(NewName(name)) => name,
        None => derived_name(function, &[&format!("{:?}", SystemTime::now())]),
    };
    let trigger = K::from_request(
        &name,
        FunctionReference::named(function),
        fields.read_beside::<K::Request, NewTrigger>()?,
        &caller,
    )?;
    caller.admit_function(&caller.fission.function(function).describe().await?.function)?;
    if let Some(secret) = trigger.secret() {
        refuse_missing_secret(&caller, secret).await?;
    }
    objects::create(&caller, trigger, K::summarize).await
}

/// Refuses a Secret that does not exist. If the account may not read Secrets, the check passes.
async fn refuse_missing_secret(caller: &Caller, name: &str) -> Outcome<()> {
    let Some(client) = caller.fission.client().kube() else {
        return Ok(());
    };
    let secrets = Api::<Secret>::namespaced(client, caller.namespace());
    match secrets.get_opt(existing_name(name)?).await {
        Ok(None) => Err(Failure::bad_request(format!(
            "the Secret {name:?} does not exist: create it first, or correct the name"
        ))),
        _ => Ok(()),
    }
}

#[derive(Deserialize)]
struct CronQuery {
    expression: String,
}

pub(super) async fn next_runs(Parameters(query): Parameters) -> Answer {
    let CronQuery { expression } = query.read()?;
    Ok(Json(
        json!({"next_runs": runs_of(&expression.parse()?, SystemTime::now())}),
    ))
}

/// An `@every` schedule counts from `start`, when the timer took the trigger up.
fn runs_of(cron: &Cron, start: SystemTime) -> Vec<String> {
    let mut from = SystemTime::now();
    let mut runs = cron.runs_after(start);
    if cron.as_str().contains("@every")
        && let (Some(first), Some(second)) = (runs.next(), runs.next())
    {
        let period = second.duration_since(first).unwrap_or_default().as_secs();
        let age = start.elapsed().unwrap_or_default().as_secs();
        from = start + Duration::from_secs(age - age % period.max(1));
    }
    let runs = cron.runs_after(from).take(RUNS_SHOWN);
    runs.filter_map(timestamp).collect()
}

#[derive(Deserialize)]
struct NewTimer {
    cron: String,
    method: Option<String>,
    subpath: Option<String>,
}

impl Trigger for TimeTrigger {
    type Request = NewTimer;

    fn from_request(
        name: &str,
        function: FunctionReference,
        request: Self::Request,
        caller: &Caller,
    ) -> Outcome<Self> {
        let mut spec = TimeTriggerSpec::new(request.cron, function);
        spec.method = request
            .method
            .map(|method| method.to_ascii_uppercase().into());
        if let Some(subpath) = &request.subpath {
            caller.admit_trigger_subpath(subpath)?;
            // Without the slash it would lengthen the function's name.
            spec.sub_path = Some(absolute_path(subpath));
        }
        Ok(Self::new(name, spec))
    }

    fn summarize(&self) -> Value {
        let created = self.metadata.creation_timestamp.as_ref();
        let start = created.map_or_else(SystemTime::now, |time| time.0.into());
        let details = json!({
            "function": self.spec.function.function_names().first(),
            "cron": self.spec.cron,
            "method": self.spec.method,
            "subpath": self.spec.sub_path,
            "next_runs": self.spec.cron.parse().map(|cron| runs_of(&cron, start)).unwrap_or_default(),
        });
        summary(self, details)
    }
}

#[derive(Deserialize)]
struct NewQueueTrigger {
    topic: String,
    r#type: Option<String>,
    mqtkind: Option<String>,
    response_topic: Option<String>,
    error_topic: Option<String>,
    content_type: Option<String>,
    max_retries: Option<u16>,
    secret: Option<String>,
    #[serde(default)]
    metadata: BTreeMap<String, String>,
}

impl Trigger for MessageQueueTrigger {
    type Request = NewQueueTrigger;

    fn from_request(
        name: &str,
        function: FunctionReference,
        request: Self::Request,
        caller: &Caller,
    ) -> Outcome<Self> {
        let topics = [
            Some(&request.topic),
            request.response_topic.as_ref(),
            request.error_topic.as_ref(),
        ];
        if topics.into_iter().flatten().any(|it| it.trim() != it) {
            return Err(Failure::bad_request(
                "a topic cannot be blank, or start or end with a space",
            ));
        }
        let mut spec = MessageQueueTriggerSpec::new(request.topic, function);
        spec.queue_type = request.r#type.map(Into::into).or(spec.queue_type);
        spec.consumer = request.mqtkind.map(Into::into).or(spec.consumer);
        spec.content_type = request.content_type.or(spec.content_type);
        spec.max_retries = request.max_retries.map(i64::from).or(spec.max_retries);
        spec.response_topic = request.response_topic;
        spec.error_topic = request.error_topic;
        spec.secret = request.secret;
        spec.metadata = request.metadata;
        caller.admit_queue(&spec)?;
        Ok(Self::new(name, spec))
    }

    fn secret(&self) -> Option<&str> {
        self.spec.secret.as_deref()
    }

    /// Omits the scaler's settings, which may hold a broker's password.
    fn summarize(&self) -> Value {
        let details = json!({
            "function": self.spec.function.as_ref().and_then(|function| function.function_names().first().copied()),
            "type": self.spec.queue_type,
            "topic": self.spec.topic,
            "response_topic": self.spec.response_topic,
            "error_topic": self.spec.error_topic,
        });
        summary(self, details)
    }
}

#[derive(Deserialize)]
struct NewWatch {
    r#type: Option<String>,
}

impl Trigger for KubernetesWatchTrigger {
    type Request = NewWatch;

    fn from_request(
        name: &str,
        function: FunctionReference,
        request: Self::Request,
        caller: &Caller,
    ) -> Outcome<Self> {
        let mut spec = KubernetesWatchTriggerSpec::new(caller.namespace(), function);
        if let Some(watched) = request.r#type {
            spec = spec.with_resource_type(watched);
        }
        Ok(Self::new(name, spec))
    }

    fn summarize(&self) -> Value {
        summary(
            self,
            json!({"function": self.spec.function.function_names().first(), "type": self.spec.resource_type}),
        )
    }
}

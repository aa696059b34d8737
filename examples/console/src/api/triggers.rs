//! Time, queue and watch triggers.

use std::time::SystemTime;

use axum::routing::{delete, get};
use axum::{Extension, Json, Router};
use fission_sdk::project::derived_name;
use fission_sdk::types::{
    FissionKind, FunctionReference, KubernetesWatchTrigger, KubernetesWatchTriggerSpec,
    MessageQueueTrigger, MessageQueueTriggerSpec, TimeTrigger, TimeTriggerSpec, absolute_path,
};
use fission_sdk::validate::Cron;
use serde_json::{Value, json};

use super::fields::Fields;
use super::inputs::{Parameters, Submission, existing_name};
use super::summaries::{self, summary, timestamp};
use super::{Answer, Created, objects};
use crate::callers::Caller;
use crate::failure::Outcome;
use crate::server::Console;

const RUNS_SHOWN: usize = 5;

/// How one kind of trigger is read from a request, and shown.
trait Trigger: FissionKind {
    fn from_fields(
        name: &str,
        function: FunctionReference,
        fields: &Fields,
        caller: &Caller,
    ) -> Outcome<Self>;

    fn summarize(&self) -> Value;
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

async fn create<K: Trigger>(
    Extension(caller): Extension<Caller>,
    Submission { fields, .. }: Submission,
) -> Created {
    let function = existing_name(fields.required("function function_name")?)?;
    let name = match fields.get("name") {
        Some(_) => fields.new_name("name")?.to_owned(),
        None => derived_name(function, &[&format!("{:?}", SystemTime::now())]),
    };
    let trigger = K::from_fields(&name, FunctionReference::named(function), &fields, &caller)?;
    caller.admit_function(&caller.fission.function(function).describe().await?.function)?;
    objects::create(&caller, trigger, K::summarize).await
}

pub(super) async fn next_runs(Parameters(query): Parameters) -> Answer {
    Ok(Json(
        json!({"next_runs": runs_of(&query.required("expression cron")?.parse()?)}),
    ))
}

fn runs_of(cron: &Cron) -> Vec<String> {
    cron.runs_after(SystemTime::now())
        .take(RUNS_SHOWN)
        .filter_map(timestamp)
        .collect()
}

impl Trigger for TimeTrigger {
    fn from_fields(
        name: &str,
        function: FunctionReference,
        fields: &Fields,
        caller: &Caller,
    ) -> Outcome<Self> {
        let mut spec = TimeTriggerSpec::new(fields.required("cron schedule")?, function);
        spec.method = fields
            .text("method")?
            .map(|method| method.to_ascii_uppercase().into());
        if let Some(subpath) = fields.text("subpath")? {
            caller.admit_trigger_subpath(subpath)?;
            // Without the slash it would lengthen the function's name.
            spec.sub_path = Some(absolute_path(subpath));
        }
        Ok(Self::new(name, spec))
    }

    fn summarize(&self) -> Value {
        let details = json!({
            "function": self.spec.function.function_names().first(),
            "cron": self.spec.cron,
            "method": self.spec.method,
            "subpath": self.spec.sub_path,
            "next_runs": self.spec.cron.parse().map(|cron| runs_of(&cron)).unwrap_or_default(),
        });
        summary(self, details)
    }
}

impl Trigger for MessageQueueTrigger {
    fn from_fields(
        name: &str,
        function: FunctionReference,
        fields: &Fields,
        caller: &Caller,
    ) -> Outcome<Self> {
        let text = |names| Outcome::Ok(fields.text(names)?.map(str::to_owned));
        let mut spec = MessageQueueTriggerSpec::new(fields.required("topic")?, function);
        spec.queue_type = text("type mq_type message_queue_type")?
            .map(Into::into)
            .or(spec.queue_type);
        spec.consumer = text("mqtkind")?.map(Into::into).or(spec.consumer);
        spec.content_type = text("content_type")?.or(spec.content_type);
        spec.max_retries = fields
            .count("max_retries")?
            .map(i64::from)
            .or(spec.max_retries);
        spec.response_topic = text("response_topic resp_topic")?;
        spec.error_topic = text("error_topic")?;
        spec.secret = text("secret")?;
        spec.metadata = fields.pairs("metadata")?.unwrap_or_default();
        caller.admit_queue(&spec)?;
        Ok(Self::new(name, spec))
    }

    /// The scaler's settings stay out, since they may hold a broker's password.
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

impl Trigger for KubernetesWatchTrigger {
    fn from_fields(
        name: &str,
        function: FunctionReference,
        fields: &Fields,
        caller: &Caller,
    ) -> Outcome<Self> {
        let spec = KubernetesWatchTriggerSpec::new(caller.namespace(), function);
        let watched = fields.text("type resource_type")?;
        Ok(Self::new(
            name,
            watched
                .into_iter()
                .fold(spec, KubernetesWatchTriggerSpec::with_resource_type),
        ))
    }

    fn summarize(&self) -> Value {
        summary(
            self,
            json!({"function": self.spec.function.function_names().first(), "type": self.spec.resource_type}),
        )
    }
}

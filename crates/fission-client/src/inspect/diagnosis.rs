//! Why a function hangs or the router answers 500, which Fission itself does not say.

use fission_types::{
    Diagnostic, Error, ErrorKind, ExecutorType, HttpTrigger, Kind, Manifest, ObjectId, Result,
};
use futures::TryStreamExt;
use tracing::instrument;

use crate::cluster::unless;
use crate::{Client, LogLine, LogOptions, PodInfo, PodProblemKind, PodSelector};

/// How many of the newest pods, and how much of each container's log, are searched.
const PODS_SEARCHED: usize = 3;
const LINES_SEARCHED: u32 = 60;
const LINES_QUOTED: usize = 15;

impl Client {
    /// Looks for the reason why a function does not answer: a namespace that Fission does not
    /// serve, a missing environment or package, a build that has not succeeded, a pod that cannot
    /// run, or an error in a pod's log. For an HTTP trigger it looks at the trigger, and then at
    /// its functions.
    ///
    /// A finding that certainly stops the function from serving is an error. An error in a pod's log is a warning, and
    /// anything that could not be checked is a note. No function is run.
    ///
    /// # Errors
    ///
    /// `InvalidInput` for an object of another kind, or those of [`ResourceApi`](crate::ResourceApi).
    #[instrument(skip_all, fields(object = %id))]
    pub async fn diagnose(&self, id: &ObjectId) -> Result<Vec<Diagnostic>> {
        let mut diagnosis = Diagnosis {
            client: self,
            findings: Vec::new(),
        };
        let functions = match id.kind {
            Kind::Function => vec![id.clone()],
            Kind::HttpTrigger => diagnosis.trigger(id).await?,
            _ => {
                let message = "only a function or an HTTP trigger can be diagnosed";
                return Err(Error::new(ErrorKind::InvalidInput, message).with_object(id.clone()));
            }
        };
        diagnosis.namespace(id).await?;
        for function in &functions {
            diagnosis.function(function).await?;
        }
        diagnosis
            .findings
            .sort_by_key(|finding| !finding.is_error());
        Ok(diagnosis.findings)
    }
}

struct Diagnosis<'a> {
    client: &'a Client,
    findings: Vec<Diagnostic>,
}

impl Diagnosis<'_> {
    fn add(&mut self, id: &ObjectId, finding: Diagnostic) {
        self.findings.push(finding.with_object(id.clone()));
    }

    async fn namespace(&mut self, id: &ObjectId) -> Result<()> {
        if self.client.serves_namespace(&id.namespace).await? == Some(false) {
            let message = format!("Fission does not serve the namespace {}", id.namespace);
            let help = "add it to the Helm chart's additionalFissionNamespaces";
            self.error(id, "namespace-not-served", message, help);
        }
        Ok(())
    }

    fn error(&mut self, id: &ObjectId, code: &str, message: String, help: &str) {
        self.add(id, Diagnostic::error(code, message).with_help(help));
    }

    /// Reads an object, and reports it if it is missing.
    async fn require(&mut self, id: &ObjectId, code: &str) -> Result<Option<Manifest>> {
        let Some(object) = self.visible(id, self.client.resources.get(id).await)? else {
            return Ok(None);
        };
        if object.is_none() {
            let help = "create it, or correct the reference to it";
            self.error(id, code, format!("{id} does not exist"), help);
        }
        Ok(object)
    }

    /// Turns a `Forbidden` error into a `not-checked` note.
    fn visible<T>(&mut self, id: &ObjectId, outcome: Result<T>) -> Result<Option<T>> {
        if let Err(error) = &outcome
            && error.kind() == ErrorKind::Forbidden
        {
            self.add(id, Diagnostic::note("not-checked", error.message()));
        }
        unless(ErrorKind::Forbidden, outcome)
    }

    async fn trigger(&mut self, id: &ObjectId) -> Result<Vec<ObjectId>> {
        let Some(trigger) = self.require(id, "trigger-missing").await? else {
            return Ok(Vec::new());
        };
        let trigger: HttpTrigger = trigger.decode()?;
        if let Some(refusal) = trigger.admission().filter(|found| found.status == "False") {
            let (reason, detail) = (&refusal.reason, &refusal.message);
            let message = format!("the router refused the route: {reason}: {detail}");
            self.add(id, Diagnostic::error("route-not-admitted", message));
        }
        let names = trigger.spec.function.function_names().into_iter();
        Ok(names.map(|name| id.sibling(Kind::Function, name)).collect())
    }

    async fn function(&mut self, id: &ObjectId) -> Result<()> {
        let Some(function) = self.require(id, "function-missing").await? else {
            return Ok(());
        };
        let own_pods = PodSelector::function(&id.namespace, &id.name);
        let mut selectors = vec![with_uid_of(own_pods, &function)];
        if function.executor() != ExecutorType::Container {
            if let Some(package) = function.package_id() {
                self.package(&package).await?;
            }
            if let Some(wanted) = function.environment_id()
                && let Some(environment) = self.require(&wanted, "environment-missing").await?
                && function.executor() != ExecutorType::Newdeploy
            {
                let pool = PodSelector::pool(wanted.namespace, wanted.name);
                selectors.push(with_uid_of(pool, &environment));
            }
        }
        for selector in &selectors {
            let Some(pods) = self.pods(id, selector).await? else {
                return Ok(());
            };
            if self.logs(id, selector, &pods).await? {
                break;
            }
        }
        Ok(())
    }

    async fn package(&mut self, id: &ObjectId) -> Result<()> {
        let Some(package) = self.require(id, "package-missing").await? else {
            return Ok(());
        };
        match package.text("/status/buildstatus") {
            Some("succeeded" | "none") => {}
            Some("failed") => {
                let log = package.text("/status/buildlog").unwrap_or_default();
                let message = format!("the build failed{}", quote(log.lines()));
                let help = "fix the source or the build command, and deploy again";
                self.error(id, "build-failed", message, help);
            }
            status => {
                let message = format!(
                    "the package is not built: its status is {}",
                    status.unwrap_or("unset")
                );
                let help =
                    "wait for the build; if it never starts, check the environment's builder";
                self.error(id, "package-not-built", message, help);
                if let Some(environment) = package.environment_id() {
                    let builders = PodSelector::builder(environment.namespace, environment.name);
                    self.pods(id, &builders).await?;
                }
            }
        }
        Ok(())
    }

    /// Reports only the first problem among the pods, since replicas share it.
    async fn pods(
        &mut self,
        id: &ObjectId,
        selector: &PodSelector,
    ) -> Result<Option<Vec<PodInfo>>> {
        let pods = self.visible(id, self.client.pods(selector).await)?;
        let mut current = pods.iter().flatten().filter(|pod| !pod.is_terminating);
        if let Some((pod, problem)) = current.find_map(|pod| Some((pod, pod.problem.as_ref()?))) {
            let (code, help) = match problem.kind {
                PodProblemKind::ImageNotPulled => (
                    "image-not-pulled",
                    "check the image's name and tag, and the pull secret",
                ),
                PodProblemKind::NotScheduled => (
                    "pod-not-scheduled",
                    "lower the resource requests, or add a node that fits",
                ),
                PodProblemKind::NotStarted => (
                    "pod-not-started",
                    "check the Secrets and ConfigMaps that it uses",
                ),
                PodProblemKind::Crashing => (
                    "pod-crashing",
                    "read the pod's log, and check its memory limit",
                ),
            };
            let message = format!("pod {}: {problem}", pod.name);
            self.error(id, code, message, help);
        }
        Ok(pods)
    }

    /// Reports the newest error in the pods' logs. Returns `true` if it found one, or could not read a log.
    async fn logs(
        &mut self,
        id: &ObjectId,
        selector: &PodSelector,
        pods: &[PodInfo],
    ) -> Result<bool> {
        for pod in pods.iter().take(PODS_SEARCHED) {
            // Search the runtime's log first: the fetcher only repeats its errors.
            let mut containers: Vec<&String> = pod.containers.iter().collect();
            containers.sort_by_key(|name| *name == "fetcher");
            for container in containers {
                let options = LogOptions::default()
                    .with_tail(LINES_SEARCHED)
                    .with_container(container);
                let lines = self
                    .client
                    .logs(selector.clone().with_pod(&pod.name), options);
                let lines: Vec<LogLine> = match lines.try_collect().await {
                    Ok(lines) => lines,
                    // A node that is down must not discard the other findings.
                    Err(error) => {
                        self.add(id, Diagnostic::note("not-checked", error.message()));
                        return Ok(true);
                    }
                };
                if let Some(last) = lines.iter().rposition(|line| tells_of_error(&line.text)) {
                    let end = (last + 4).min(lines.len());
                    let quoted = quote(lines.iter().take(end).map(|line| line.text.as_str()));
                    let message = format!(
                        "the log of pod {}, container {container}, has an error{quoted}",
                        pod.name
                    );
                    self.add(id, Diagnostic::warning("error-in-log", message));
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}

fn with_uid_of(selector: PodSelector, owner: &Manifest) -> PodSelector {
    match owner.uid() {
        Some(uid) => selector.with_uid(uid),
        None => selector,
    }
}

fn tells_of_error(line: &str) -> bool {
    let line = line.to_ascii_lowercase();
    [
        "error",
        "exception",
        "traceback",
        "panic",
        "fatal",
        "failed",
    ]
    .iter()
    .any(|word| line.contains(word))
}

/// Formats the last lines of a log for appending to a message.
fn quote<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    let lines: Vec<&str> = lines.filter(|line| !line.trim().is_empty()).collect();
    let last = lines.iter().skip(lines.len().saturating_sub(LINES_QUOTED));
    let printable = |line: &str| line.replace(|sign: char| sign.is_control() && sign != '\t', "");
    last.map(|line| format!("\n  | {}", printable(line)))
        .collect()
}

use fission_client::{Client, Response};
use fission_project::{Destination, FunctionDeployment, Owner, Project};
use fission_types::{Diagnostic, Error, ErrorKind, Kind, Manifest, ObjectId, Result};

use crate::cluster::Cluster;
use crate::fields::{is_scratch, references};
use crate::function::{CALLERS, visible};
use crate::plan::Goal;
use crate::tasks::{blocking, run_all};
use crate::{Action, DeployOptions, FunctionHandle, Plan, Report, codes};

/// Deploys to one cluster. Cloning it is cheap.
///
/// When a deploy returns `Ok`, the new code is checked, built and loaded, and answers every new call.
/// When it returns `Err`, the old code is serving, or [`Error::unrestored`] lists what could not be
/// restored. A [`Cancellation`](crate::Cancellation) stops a deploy and undoes it. Dropping the future
/// undoes nothing: the function keeps answering, and the next deploy finishes the work.
#[derive(Clone, Debug)]
#[doc(alias("Deployer", "reconcile"))]
pub struct Fission {
    pub(crate) cluster: Cluster,
}

impl Fission {
    /// Connects as `kubectl` and Fission's CLI would, from the environment.
    ///
    /// # Errors
    ///
    /// As [`Client::connect`].
    pub async fn connect() -> Result<Self> {
        Client::connect().await.map(Self::new)
    }

    /// Deploys through `client`, to its namespace.
    pub fn new(client: Client) -> Self {
        Self {
            cluster: Cluster {
                client,
                options: DeployOptions::default(),
            },
        }
    }

    /// Returns a copy that uses `options`.
    #[must_use]
    pub fn with_options(&self, options: DeployOptions) -> Self {
        Self {
            cluster: Cluster {
                client: self.cluster.client.clone(),
                options,
            },
        }
    }

    /// Returns a copy that uses `namespace` for objects that name none.
    #[must_use]
    pub fn in_namespace(&self, namespace: impl Into<String>) -> Self {
        Self {
            cluster: Cluster {
                client: self.cluster.client.in_namespace(namespace),
                options: self.cluster.options.clone(),
            },
        }
    }

    /// The current options.
    pub fn options(&self) -> &DeployOptions {
        &self.cluster.options
    }

    /// The underlying client.
    pub fn client(&self) -> &Client {
        &self.cluster.client
    }

    /// A handle to the function `name`, whichever tool deployed it. This makes no request.
    pub fn function(&self, name: impl Into<String>) -> FunctionHandle {
        FunctionHandle::new(
            self.clone(),
            ObjectId::new(Kind::Function, self.cluster.namespace(), name),
        )
    }

    /// Creates or updates one function.
    ///
    /// # Errors
    ///
    /// As [`Fission::plan_function`] and [`Fission::apply`].
    pub async fn deploy(&self, function: FunctionDeployment) -> Result<Deployed> {
        let handle = self.for_owner(function.owner()).function(function.name());
        Ok(Deployed {
            report: self
                .deploy_project(self.project_of(function).await?)
                .await?,
            function: handle,
        })
    }

    /// Like [`Fission::deploy`], for a function that must be new.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::AlreadyExists`] if its name is taken, and otherwise as [`Fission::deploy`].
    pub async fn create(&self, function: FunctionDeployment) -> Result<Deployed> {
        let handle = self.for_owner(function.owner()).function(function.name());
        self.create_project(handle, self.project_of(function).await?)
            .await
    }

    /// Combines several functions into one project, which is deployed, undone and pruned as a whole.
    ///
    /// ```
    /// # use fission_package::Code;
    /// # use fission_project::{FunctionDeployment, Owner};
    /// # #[tokio::main] async fn main() -> fission_types::Result<()> {
    /// # let sandbox = fission_sandbox::Sandbox::start().await?;
    /// # let client = fission_client::Client::builder().with_kubeconfig(sandbox.kubeconfig());
    /// # let fission = fission_deploy::Fission::new(client.connect().await?);
    /// let api = FunctionDeployment::new("items", Code::bytes("items.sh", "echo []")).with_route("/items");
    /// let job = FunctionDeployment::new("tally", Code::bytes("tally.sh", "echo 0")).with_schedule("@daily");
    ///
    /// let shop = fission.project(Owner::project("shop"), [api, job]).await?;
    /// assert!(fission.deploy_project(shop).await?.changed());
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// As [`Fission::plan_function`].
    pub async fn project(
        &self,
        owner: Owner,
        functions: impl IntoIterator<Item = FunctionDeployment>,
    ) -> Result<Project> {
        let owned = functions.into_iter().map(|it| it.with_owner(owner.clone()));
        let parts = Vec::from_iter(owned.map(|function| self.project_of(function)));
        let parts = run_all(self.options().concurrency, parts).await?;
        Ok(parts
            .into_iter()
            .fold(Project::new(owner), Project::with_project))
    }

    /// Plans and applies a project.
    ///
    /// # Errors
    ///
    /// As [`Fission::plan`] and [`Fission::apply`].
    pub async fn deploy_project(&self, project: Project) -> Result<Report> {
        self.cluster
            .deploy(Goal::new(project, self.options().prune))
            .await
    }

    /// Works out what deploying one function would change. It writes nothing.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::NotFound`] if the Environment that it names does not exist, and otherwise as
    /// [`FunctionDeployment::to_project`] and [`Fission::plan`].
    pub async fn plan_function(&self, function: FunctionDeployment) -> Result<Plan> {
        self.plan(self.project_of(function).await?).await
    }

    /// Checks a project against the cluster, and works out what deploying it would change. It writes nothing.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Validation`] with the diagnostics, [`ErrorKind::NotOwned`] if an object exists
    /// and is someone else's, [`ErrorKind::NotServing`] for a namespace that Fission ignores, and
    /// the client's errors.
    pub async fn plan(&self, project: Project) -> Result<Plan> {
        self.cluster
            .plan(Goal::new(project, self.options().prune))
            .await
    }

    /// Plans the deletion of everything that the project's owner has in the project's namespaces. An environment or
    /// package stays if another owner's function uses it. If the owner has nothing there, the plan has no changes.
    ///
    /// For a single function, `Project::new(Owner::function(name))` is enough.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidInput`] if the project has no owner, or [`ErrorKind::Validation`] if it also failed to load;
    /// [`ErrorKind::Conflict`] if another owner's trigger refers to one of its functions; and the client's errors.
    pub async fn plan_destroy(&self, project: Project) -> Result<Plan> {
        if project.owner().identity().is_none() {
            Error::refuse_errors(project.diagnostics().to_vec())?;
            return Err(Error::new(
                ErrorKind::InvalidInput,
                "the project has no uid, so nothing is marked as its own",
            )
            .with_help("restore its DeploymentConfig, or delete its objects with kubectl"));
        }
        let warning = project.unread_part().map(|found| {
            let message = format!("part of the project did not load, so a namespace that only that part names is not searched: {found}");
            Diagnostic::warning(codes::NOT_VERIFIED, message)
        });
        let project = project.emptied().with_diagnostics(warning);
        self.cluster.plan(Goal::new(project, true)).await
    }

    /// Carries out a plan. If that fails, its writes are undone.
    ///
    /// ```
    /// # use fission_package::Code;
    /// # use fission_project::{FunctionDeployment, Owner, Project};
    /// # #[tokio::main] async fn main() -> fission_types::Result<()> {
    /// # let sandbox = fission_sandbox::Sandbox::start().await?;
    /// # let client = fission_client::Client::builder().with_kubeconfig(sandbox.kubeconfig());
    /// # let fission = fission_deploy::Fission::new(client.connect().await?);
    /// let hello = FunctionDeployment::new("hello", Code::bytes("hello.sh", "echo hi"));
    /// let plan = fission.plan_function(hello).await?;
    /// println!("{plan}");
    /// assert!(fission.apply(plan).await?.changed());
    ///
    /// let removal = fission.plan_destroy(Project::new(Owner::function("hello"))).await?;
    /// assert!(fission.apply(removal).await?.changed());
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Conflict`] if an object has changed since the plan; [`ErrorKind::BuildFailed`] with
    /// the log; [`ErrorKind::NotServing`] if the code does not load, pods cannot start, the health
    /// check fails or a route is refused; [`ErrorKind::Timeout`]; and the client's errors.
    pub async fn apply(&self, plan: Plan) -> Result<Report> {
        self.cluster.apply(&plan).await
    }

    /// Checks a function's code for the runtime that it would get, and deploys nothing.
    ///
    /// # Errors
    ///
    /// Only if the check cannot run: see [`FunctionDeployment::to_project`]. Faults in the code are returned in `Ok`.
    pub async fn check(&self, function: FunctionDeployment) -> Result<Vec<Diagnostic>> {
        let destination = self.destination_of(&function).await?;
        let checker = self.cluster.options.checker(self.cluster.release().await?);
        blocking(move || function.check_code(&destination, &checker)).await
    }

    /// The objects that would stop working without `id`: the functions that use an environment or package, or
    /// the objects that refer to a function. Kinds that the account may not list are left out.
    ///
    /// # Errors
    ///
    /// The client's errors.
    pub async fn users_of(&self, id: &ObjectId) -> Result<Vec<Manifest>> {
        let kinds = match id.kind {
            Kind::Environment | Kind::Package => vec![Kind::Function],
            Kind::Function => [&CALLERS[..], &[Kind::Function, Kind::Workflow]].concat(),
            _ => Vec::new(),
        };
        let mut found = visible(&self.cluster, &id.namespace, &kinds).await?;
        found.retain(|user| !is_scratch(user) && user.id() != *id && references(user).contains(id));
        Ok(found)
    }

    pub(crate) async fn create_project(
        &self,
        function: FunctionHandle,
        project: Project,
    ) -> Result<Deployed> {
        let taken = || {
            Error::new(ErrorKind::AlreadyExists, "the name is taken")
                .with_object(function.id().clone())
                .with_help("choose another name")
        };
        if self.cluster.get(function.id()).await?.is_some() {
            return Err(taken());
        }
        let plan = self.cluster.plan(Goal::new(project, false)).await?;
        let own = plan
            .changes()
            .find(|change| change.object == *function.id());
        if own.is_some_and(|change| change.action != Action::Create) {
            return Err(taken());
        }
        Ok(Deployed {
            report: self.cluster.apply(&plan).await?,
            function,
        })
    }

    fn for_owner(&self, owner: &Owner) -> Self {
        self.in_namespace(owner.namespace().unwrap_or(self.cluster.namespace()))
    }

    pub(crate) async fn project_of(&self, function: FunctionDeployment) -> Result<Project> {
        let destination = self.destination_of(&function).await?;
        blocking(move || function.to_project(&destination)).await
    }

    async fn destination_of(&self, function: &FunctionDeployment) -> Result<Destination> {
        let namespace = function
            .owner()
            .namespace()
            .unwrap_or(self.cluster.namespace());
        let destination = Destination::new(namespace)
            .with_release(self.cluster.release().await?)
            .with_registry(self.cluster.options.registry.is_some());
        let Some(name) = function.environment_name() else {
            return Ok(destination);
        };
        let id = ObjectId::new(Kind::Environment, namespace, name);
        match self.cluster.get(&id).await? {
            Some(environment) => Ok(destination.with_environment(environment)),
            None => Err(Error::new(ErrorKind::NotFound, "it does not exist")
                .with_object(id)
                .with_help("create it first, or name no environment, so that the function gets one of its own")),
        }
    }
}

/// A function that was just deployed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Deployed {
    /// What the deploy did.
    pub report: Report,
    /// The function, for further changes.
    pub function: FunctionHandle,
}

impl Deployed {
    /// Calls the function.
    ///
    /// # Errors
    ///
    /// As [`FunctionHandle::invoke`].
    pub async fn invoke(&self) -> Result<Response> {
        self.function.invoke().await
    }
}

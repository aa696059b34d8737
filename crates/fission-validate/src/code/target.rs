use fission_types::{Environment, Function, ImageReference, Package, Runtime};

/// Variables through which an interpreter finds more modules.
const SEARCH_PATHS: [&str; 7] = [
    "PYTHONPATH",
    "NODE_PATH",
    "NODE_OPTIONS",
    "RUBYLIB",
    "GEM_PATH",
    "PERL5LIB",
    "PHP_INI_SCAN_DIR",
];

/// The image and settings that [`Checker::check_code`](crate::Checker::check_code) checks code against.
///
/// ```
/// use fission_validate::CodeTarget;
///
/// let target = CodeTarget::new("ghcr.io/fission/python-env").with_entry_point("api.list").with_source(true);
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct CodeTarget {
    pub(super) image: String,
    pub(super) env_version: i64,
    pub(super) entry_point: String,
    pub(super) is_source: bool,
    pub(super) keeps_archive: bool,
    /// The pod's settings change what the image runs, or where it finds modules.
    pub(super) is_image_altered: bool,
    /// Where the pod's settings mount volumes.
    pub(super) mounts: Vec<String>,
    /// Python's server is told to pass WebSockets to the handler.
    pub(super) serves_websockets: bool,
    builder: Option<String>,
    pub(super) build_command: Option<String>,
}

impl CodeTarget {
    /// Creates a target for code that needs no build, on `image`, with environment version 3 and an empty entry point.
    #[must_use]
    pub fn new(image: impl Into<String>) -> Self {
        Self {
            image: image.into(),
            env_version: 3,
            entry_point: String::new(),
            is_source: false,
            keeps_archive: false,
            is_image_altered: false,
            mounts: Vec::new(),
            serves_websockets: false,
            builder: None,
            build_command: None,
        }
    }

    /// Creates the target from a Function, its Package and its Environment.
    ///
    /// If the package has a source archive, the target is for that; otherwise it is for the deployment archive. To
    /// check the deployment of a package that has both, add [`with_source(false)`](Self::with_source).
    #[must_use]
    pub fn for_function(environment: &Environment, package: &Package, function: &Function) -> Self {
        let (runtime, builder) = (&environment.spec.runtime, environment.spec.builder.as_ref());
        let containers = || {
            runtime
                .container
                .iter()
                .chain(runtime.pod_spec.iter().flat_map(|pod| &pod.containers))
        };
        let variables = || containers().flat_map(|container| container.env.iter().flatten());
        let non_empty = |text: &Option<String>| text.clone().filter(|text| !text.is_empty());
        Self {
            image: environment.spec.runtime.image.clone(),
            env_version: environment.spec.version,
            entry_point: function.spec.entry_point().to_owned(),
            is_source: package.spec.source().is_some(),
            keeps_archive: environment.spec.keep_archive == Some(true),
            is_image_altered: variables()
                .any(|variable| SEARCH_PATHS.contains(&variable.name.as_str()))
                || containers()
                    .any(|container| container.command.iter().flatten().next().is_some()),
            mounts: containers()
                .flat_map(|container| container.volume_mounts.iter().flatten())
                .map(|mount| mount.mount_path.clone())
                .collect(),
            serves_websockets: variables().any(|variable| {
                variable.name == "WSGI_FRAMEWORK" && variable.value.as_deref() == Some("GEVENT")
            }),
            builder: builder.and_then(|builder| non_empty(&builder.image)),
            build_command: non_empty(&package.spec.build_command)
                .or_else(|| non_empty(&builder?.command)),
        }
    }

    /// Sets the environment version: 1, 2 or 3.
    #[must_use]
    pub fn with_env_version(mut self, version: i64) -> Self {
        self.env_version = version;
        self
    }

    /// Sets the function's entry point, `spec.package.functionName`.
    #[must_use]
    pub fn with_entry_point(mut self, entry_point: impl Into<String>) -> Self {
        self.entry_point = entry_point.into();
        self
    }

    /// Sets whether the code is source that a builder builds first.
    #[must_use]
    pub fn with_source(mut self, is_source: bool) -> Self {
        self.is_source = is_source;
        self
    }

    /// Sets the builder image. The default is the runtime's standard builder.
    #[must_use]
    pub fn with_builder(mut self, image: impl Into<String>) -> Self {
        self.builder = Some(image.into());
        self
    }

    /// Sets the build command. The default is the builder's own, `build`.
    ///
    /// A custom command may write any file, so it turns most errors into warnings.
    #[must_use]
    pub fn with_build_command(mut self, command: impl Into<String>) -> Self {
        self.build_command = Some(command.into());
        self
    }

    /// Sets whether the environment passes an archive to the runtime without unzipping it (`keeparchive`).
    #[must_use]
    pub fn with_keep_archive(mut self, keeps_archive: bool) -> Self {
        self.keeps_archive = keeps_archive;
        self
    }

    /// Whether the code goes through a build whose steps we do not know.
    pub(super) fn has_custom_build(&self) -> bool {
        let is_standard = |builder: &str| {
            ImageReference::new(builder).owner() == Some("fission")
                && Runtime::from_builder_image(builder).is_some()
        };
        let has_own_command = self
            .build_command
            .as_deref()
            .is_some_and(|command| !matches!(command.trim(), "" | "build"));
        self.is_source && (has_own_command || !self.builder.as_deref().is_none_or(is_standard))
    }
}

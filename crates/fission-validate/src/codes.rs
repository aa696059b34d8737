//! The codes of this crate's diagnostics, as constants that the compiler checks.
//!
//! A code never changes meaning, but releases may add or remove codes. The manual has an example of each.
//!
//! ```
//! use fission_validate::{Checker, codes};
//!
//! let checker = Checker::default().allow(codes::SHORT_GRACE_PERIOD);
//! let found = checker.check_manifest_file("empty.yaml", b"");
//! assert!(matches!(found[0].code.as_str(), codes::NOT_A_MANIFEST));
//! ```

macro_rules! codes {
    ($($name:ident = $code:literal $(, $help:literal)?;)*) => {
        $(
            #[doc = concat!("`", $code, "`")]
            pub const $name: &str = $code;
        )*

        /// The default help for a code, used when the rule gives none.
        pub(crate) fn general_help(code: &str) -> Option<&'static str> {
            match code {
                $($($code => Some($help),)?)*
                _ => None,
            }
        }
    };
}

codes! {
    MANIFEST_ENCODING = "manifest-encoding", "save the file as UTF-8";
    MANIFEST_LIMIT = "manifest-limit", "split or simplify the file";
    MANIFEST_SYNTAX = "manifest-syntax", "correct the YAML or JSON";
    NOT_A_MANIFEST = "not-a-manifest", "a manifest has the keys `apiVersion`, `kind`, `metadata` and `spec`";
    REPEATED_KEY = "repeated-key", "remove one of them";

    FOREIGN_KIND = "foreign-kind", "`kubectl apply --dry-run=server` checks other Kubernetes objects";

    UNKNOWN_KIND = "unknown-kind", "use one of Fission's kinds";
    KIND_UNAVAILABLE = "kind-unavailable", "upgrade Fission, or leave the object out";
    UNKNOWN_FIELD = "unknown-field", "remove the key";
    FIELD_UNAVAILABLE = "field-unavailable", "remove the key, or check against a release that has it";
    MISSING_FIELD = "missing-field", "add the key";
    WRONG_TYPE = "wrong-type", "change the value to that type";
    REPEATED_ITEM = "repeated-item", "remove or rename one of them";

    INVALID_NAME = "invalid-name", "use at most 63 of a-z, 0-9 and `-`, with a letter or digit at each end";
    INVALID_LABEL = "invalid-label",
        "use at most 63 letters, digits, `-`, `_` and `.`, with a letter or digit at each end";
    INVALID_VALUE = "invalid-value", "change the value; case matters";
    OUT_OF_RANGE = "out-of-range", "choose a value inside the range";
    TOO_LARGE = "too-large", "keep large data outside the object";
    CONFLICTING_FIELDS = "conflicting-fields", "remove one of the two";
    IGNORED_FIELD = "ignored-field", "remove the key";
    CROSS_NAMESPACE = "cross-namespace", "keep an object and what it refers to in one namespace";
    NAMESPACE_ASSUMED = "namespace-assumed", "set `metadata.namespace`";

    UNSAFE_POD = "unsafe-pod", "remove the setting; from v1.24.0 Fission keeps its pods away from the host";
    REQUEST_ABOVE_LIMIT = "request-above-limit", "lower the request or raise the limit";
    INVALID_IMAGE = "invalid-image",
        "write a name such as `ghcr.io/fission/python-env`, with an optional tag or digest";
    RUNTIME_CONTAINER_NAME = "runtime-container-name",
        "name the container after the environment, or give it a `command`";
    POD_CONFLICT = "pod-conflict", "remove or rename one of them";
    MISSING_VOLUME = "missing-volume", "declare the volume in `podspec.volumes`, or correct the name";
    IMAGE_MISMATCH = "image-mismatch", "use a pair such as `ghcr.io/fission/go-env` and `ghcr.io/fission/go-builder`";
    QUANTITY_UNIT = "quantity-unit", "write memory as `128Mi`, and CPU as `500m` or `2`";
    SHORT_GRACE_PERIOD = "short-grace-period",
        "set the Environment's `terminationGracePeriod` to the longest `functionTimeout` or more";
    EMPTY_PACKAGE = "empty-package", "give it a `deployment` archive, or a `source` archive to build";
    INVALID_ARCHIVE = "invalid-archive", "give the archive one of `literal`, `url` and `oci`";
    BUILD_COMMAND_INVALID = "build-command-invalid", "put the commands in a script and name that, such as `./build.sh`";
    CONTAINER_FUNCTION = "container-function",
        "give `podspec` one container, named after the function, with an image and one port";
    RESERVED_VARIABLE = "reserved-variable", "choose another name";

    INVALID_ROUTE = "invalid-route", "use a path of your own that starts with `/`, such as `/orders/{id}`";
    ROUTE_WITHOUT_METHODS = "route-without-methods", "add `methods: [GET]`, or the methods that the function serves";
    INVALID_INGRESS = "invalid-ingress", "correct the value, or leave it out";
    INVALID_CORS = "invalid-cors", "list origins such as `https://app.example.com`, with no path or trailing `/`";
    INVALID_WEIGHTS = "invalid-weights", "give an HTTPTrigger two functions whose weights add up to 100";
    INVALID_CRON = "invalid-cron", "correct the schedule";
    CRON_NEVER_FIRES = "cron-never-fires", "check the day and the month";
    UNSUPPORTED_QUEUE = "unsupported-queue", "set `mqtkind: keda` and a queue type that it supports";
    INVALID_TOPIC = "invalid-topic", "rename the topic";
    WATCH_SELECTOR = "watch-selector", "remove `labelselector`, and filter in the function";
    INVALID_CANARY = "invalid-canary",
        "point a weighted HTTPTrigger at both functions, and set `duration` and `weightincrement`";
    INVALID_WORKFLOW = "invalid-workflow", "correct the state";

    DUPLICATE_OBJECT = "duplicate-object", "remove or rename one of them";
    MISSING_ENVIRONMENT = "missing-environment", "declare the Environment, or create it on the cluster first";
    MISSING_PACKAGE = "missing-package", "declare the Package, or correct the name";
    MISSING_FUNCTION = "missing-function", "declare the Function, or correct the name";
    MISSING_SECRET = "missing-secret", "create the Secret before deploying";
    MISSING_CONFIG_MAP = "missing-config-map", "create the ConfigMap before deploying";
    MISSING_OBJECT = "missing-object", "declare the object, or create it on the cluster first";
    UNUSED_PACKAGE = "unused-package", "point a Function at it, or remove it";
    ENVIRONMENT_MISMATCH = "environment-mismatch", "name the same Environment in both";
    EMPTY_POOL = "empty-pool", "set the Environment's `poolsize` to 1 or more, or use the `newdeploy` executor";
    SHARED_PODS = "shared-pods", "use an Environment with `allowedFunctionsPerContainer: single`";
    FOREIGN_VERSION = "foreign-version", "name a version or alias of the same function";
    SOURCE_WITHOUT_BUILDER = "source-without-builder",
        "give the Environment a `builder.image` and version 2 or 3, or ship the code as `deployment`";
    JAR_NEEDS_KEEPARCHIVE = "jar-needs-keeparchive", "set `keeparchive: true` on the Environment";
    BUILD_SCRIPT_MISSING = "build-script-missing", "add the script to the source archive, or correct the command";
    BUILD_SCRIPT_NOT_EXECUTABLE = "build-script-not-executable",
        "run `chmod +x` on it, or use a command such as `sh build.sh`";
    BUILD_SCRIPT_INVALID = "build-script-invalid";
    SCALING_WITHOUT_REQUEST = "scaling-without-request", "set `resources.requests` on the Function or its Environment";
    METHOD_UNSUPPORTED = "method-unsupported", "use another method, such as POST or PUT";
    ROUTE_CONFLICT = "route-conflict", "change the path, host or methods of one of them";
    ROUTE_OVERLAP = "route-overlap", "make the paths distinct, for example with a pattern such as `{id:[0-9]+}`";

    CODE_NOT_CHECKED = "code-not-checked";
    CODE_PARTLY_CHECKED = "code-partly-checked";
    RUNTIME_UNKNOWN = "runtime-unknown";
    ENVIRONMENT_VERSION_UNSUPPORTED = "environment-version-unsupported";
    PACKAGE_SHAPE_UNSUPPORTED = "package-shape-unsupported";
    ARTIFACT_NOT_RUNNABLE = "artifact-not-runnable";
    BUILD_FAILS = "build-fails";
    SYNTAX_ERROR = "syntax-error";
    SYNTAX_UNSUPPORTED = "syntax-unsupported";
    SOURCE_ENCODING = "source-encoding";
    MODULE_SYSTEM_MISMATCH = "module-system-mismatch";
    ENTRY_POINT_EMPTY = "entry-point-empty";
    ENTRY_POINT_FILE_MISSING = "entry-point-file-missing";
    ENTRY_POINT_NOT_FOUND = "entry-point-not-found";
    ENTRY_POINT_NOT_CALLABLE = "entry-point-not-callable";
    ENTRY_POINT_SHADOWED = "entry-point-shadowed";
    IMPORT_NOT_FOUND = "import-not-found";
    IMPORT_NAME_NOT_FOUND = "import-name-not-found";
    NAME_UNDEFINED = "name-undefined";
    COMMAND_NOT_FOUND = "command-not-found";
    REDECLARATION = "redeclaration";
    LOAD_HANGS = "load-hangs";
    HANDLER_SIGNATURE = "handler-signature";
    HANDLER_ASYNC = "handler-async";
    HANDLER_RESULT = "handler-result";
    HANDLER_HANGS = "handler-hangs";
    HANDLER_ABORTS = "handler-aborts";
}

use std::fmt;
use std::str::FromStr;

use crate::{Error, ErrorKind, ImageReference};

const REGISTRY: &str = "ghcr.io/fission";

macro_rules! runtimes {
    ($($(#[$doc:meta])+ $variant:ident = $name:literal, $image:literal, $builder:expr, $versions:expr;)+) => {
        /// One of Fission's language runtimes.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Runtime {
            $($(#[$doc])+ $variant,)+
        }

        impl Runtime {
            /// Every runtime.
            pub fn all() -> &'static [Self] {
                &[$(Self::$variant),+]
            }

            fn facts(self) -> Facts {
                match self {
                    $(Self::$variant => Facts { name: $name, image: $image, builder: $builder, versions: $versions },)+
                }
            }
        }
    };
}

struct Facts {
    name: &'static str,
    image: &'static str,
    builder: Option<&'static str>,
    versions: &'static [i64],
}

runtimes! {
    /// Python, on Flask.
    Python = "python", "python-env", Some("python-builder"), &[1, 2, 3];
    /// Python, on FastAPI.
    PythonFastApi = "python-fastapi", "python-fastapi-env", Some("python-fastapi-builder"), &[1, 2, 3];
    /// Node.js.
    NodeJs = "nodejs", "node-env", Some("node-builder"), &[1, 2, 3];
    /// Go plugins.
    Go = "go", "go-env", Some("go-builder"), &[1, 2, 3];
    /// Ruby.
    Ruby = "ruby", "ruby-env", Some("ruby-builder"), &[1, 2, 3];
    /// PHP.
    Php = "php", "php-env", Some("php-builder"), &[1, 2, 3];
    /// Perl.
    Perl = "perl", "perl-env", None, &[1];
    /// Shell scripts, run by `/bin/sh`.
    Binary = "binary", "binary-env", Some("binary-builder"), &[1, 2, 3];
    /// The JVM, on Spring.
    Jvm = "jvm", "jvm-env", Some("jvm-builder"), &[2, 3];
    /// The JVM, on Jersey.
    JvmJersey = "jvm-jersey", "jvm-jersey-env", Some("jvm-jersey-builder"), &[2, 3];
    /// Native HTTP servers, built from Rust.
    Rust = "rust", "rust-env", Some("rust-builder"), &[1, 2, 3];
    /// .NET Core 1.1.
    DotNet = "dotnet", "dotnet-env", None, &[1];
    /// .NET Core 2.0.
    DotNet20 = "dotnet20", "dotnet20-env", Some("dotnet20-builder"), &[1, 2, 3];
    /// .NET 8.
    DotNet8 = "dotnet8", "dotnet8-env", Some("dotnet8-builder"), &[2, 3];
    /// TensorFlow Serving.
    TensorFlowServing = "tensorflow-serving", "tensorflow-serving-env", None, &[2, 3];
}

impl Runtime {
    /// Recognises a runtime by its image's name, ignoring the registry, the tag and any `-suffix`.
    pub fn from_image(image: &str) -> Option<Self> {
        Self::named_by(image, |facts| Some(facts.image))
    }

    /// Recognises a runtime by its builder image's name, ignoring the registry, the tag and any `-suffix`.
    pub fn from_builder_image(image: &str) -> Option<Self> {
        Self::named_by(image, |facts| facts.builder)
    }

    fn named_by(image: &str, stem: impl Fn(Facts) -> Option<&'static str>) -> Option<Self> {
        let name = ImageReference::new(image).name();
        Self::all().iter().copied().find(|runtime| {
            let suffix = stem(runtime.facts()).and_then(|stem| name.strip_prefix(stem));
            suffix.is_some_and(|suffix| suffix.is_empty() || suffix.starts_with('-'))
        })
    }

    /// The runtime's name among Fission's environments, such as `nodejs`.
    pub fn as_str(self) -> &'static str {
        self.facts().name
    }

    /// The image that Fission publishes for this runtime, such as `ghcr.io/fission/python-env`.
    pub fn standard_image(self) -> String {
        // Jersey's images are published only under their Java version.
        let suffix = if self == Self::JvmJersey { "-25" } else { "" };
        format!("{REGISTRY}/{}{suffix}", self.facts().image)
    }

    /// The standard builder image for a runtime image, if there is one. Both need the same language version, so for one
    /// of Fission's images, or a mirror of one, the builder gets the same registry, `-suffix` and tag.
    pub fn builder_for(image: &str) -> Option<String> {
        let facts = Self::from_image(image)?.facts();
        let (reference, builder) = (ImageReference::new(image), facts.builder?);
        if reference.owner() != Some("fission") {
            return Some(format!("{REGISTRY}/{builder}"));
        }
        let home = reference.repository().strip_suffix(reference.name())?;
        // The Debian variant of Node.js has no builder of its own.
        let suffix = reference
            .name()
            .strip_prefix(facts.image)?
            .replace("-debian", "");
        let tag = reference.tag().map(|tag| format!(":{tag}"));
        Some(format!(
            "{home}{builder}{suffix}{}",
            tag.unwrap_or_default()
        ))
    }

    /// The Environment versions that the runtime supports, in ascending order.
    pub fn environment_versions(self) -> &'static [i64] {
        self.facts().versions
    }

    /// The usual extension of the runtime's source files, or `None` if a single source file cannot be a function.
    pub fn source_extension(self) -> Option<&'static str> {
        match self {
            Self::Python | Self::PythonFastApi => Some("py"),
            Self::NodeJs => Some("js"),
            Self::Go => Some("go"),
            Self::Ruby => Some("rb"),
            Self::Php => Some("php"),
            Self::Perl => Some("pl"),
            Self::Binary => Some("sh"),
            Self::Rust => Some("rs"),
            Self::DotNet | Self::DotNet20 | Self::DotNet8 => Some("cs"),
            Self::Jvm | Self::JvmJersey | Self::TensorFlowServing => None,
        }
    }

    /// Whether the runtime loads the code before the first call. Shell and PHP read it on each call.
    pub fn loads_ahead(self) -> bool {
        !matches!(self, Self::Binary | Self::Php)
    }

    /// Whether the runtime's server handles `path` itself, so that requests for it never reach the function. For an
    /// unknown runtime (`None`), this assumes the paths that Fission's runtimes usually reserve.
    pub fn answers_itself(runtime: Option<Self>, path: &str) -> bool {
        match path.trim_start_matches('/') {
            "healthz" => runtime != Some(Self::NodeJs),
            other => matches!(other, "specialize" | "v2/specialize"),
        }
    }

    /// Whether the runtime passes requests with this HTTP method to the function.
    pub fn takes_method(self, method: &str) -> bool {
        !matches!(self, Self::Python | Self::PythonFastApi)
            || !matches!(method, "PATCH" | "CONNECT" | "TRACE")
    }

    /// Whether a function sees its pod's environment variables. Shell functions do not.
    pub fn passes_variables(self) -> bool {
        self != Self::Binary
    }
}

impl fmt::Display for Runtime {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.as_str())
    }
}

/// Parses a runtime's name or a common name of its language, such as `node`, in any case.
impl FromStr for Runtime {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let lower = text.to_ascii_lowercase();
        let name = match lower.as_str() {
            "py" | "python3" => "python",
            "fastapi" => "python-fastapi",
            "node" | "node.js" | "js" | "javascript" => "nodejs",
            "golang" => "go",
            "shell" | "sh" | "bash" => "binary",
            "java" => "jvm",
            name => name,
        };
        Self::all()
            .iter()
            .copied()
            .find(|runtime| runtime.as_str() == name)
            .ok_or_else(|| {
                let names: Vec<_> = Self::all().iter().map(|runtime| runtime.as_str()).collect();
                Error::new(
                    ErrorKind::InvalidInput,
                    format!("{text:?} is not a Fission runtime"),
                )
                .with_help(format!("use one of {}", names.join(", ")))
            })
    }
}

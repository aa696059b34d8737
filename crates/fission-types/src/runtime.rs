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
    /// The runtime that an image is named after, whatever its registry, tag or `-suffix`.
    pub fn from_image(image: &str) -> Option<Self> {
        Self::named_by(image, |facts| Some(facts.image))
    }

    /// The runtime whose builder an image is named after.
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

    /// Its name among Fission's environments, such as `nodejs`.
    pub fn as_str(self) -> &'static str {
        self.facts().name
    }

    /// Fission's own image of it.
    pub fn standard_image(self) -> String {
        // Jersey's images are published only under their Java version.
        let suffix = if self == Self::JvmJersey { "-25" } else { "" };
        format!("{REGISTRY}/{}{suffix}", self.facts().image)
    }

    /// Fission's own builder for a runtime image. The two must hold the same language version, so
    /// an image of Fission's, or a mirror of one, gives its registry, `-suffix` and tag to the builder.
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

    /// The environment versions that its server implements, in rising order.
    pub fn environment_versions(self) -> &'static [i64] {
        self.facts().versions
    }

    /// The usual extension of its source files, if a lone file can be a function on it.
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

    /// Whether its server loads the code before the first call. Shell and PHP read it for each call.
    pub fn loads_ahead(self) -> bool {
        !matches!(self, Self::Binary | Self::Php)
    }

    /// Whether a runtime's server answers `path` itself, so that no function sees it. An unknown
    /// runtime is taken to follow Fission's.
    pub fn answers_itself(runtime: Option<Self>, path: &str) -> bool {
        match path.trim_start_matches('/') {
            "healthz" => runtime != Some(Self::NodeJs),
            other => matches!(other, "specialize" | "v2/specialize"),
        }
    }

    /// Whether its server hands a request with this method to the function.
    pub fn takes_method(self, method: &str) -> bool {
        !matches!(self, Self::Python | Self::PythonFastApi)
            || !matches!(method, "PATCH" | "CONNECT" | "TRACE")
    }

    /// Whether a function sees the variables of its pod. Shell functions do not.
    pub fn passes_variables(self) -> bool {
        self != Self::Binary
    }
}

impl fmt::Display for Runtime {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.as_str())
    }
}

/// Takes a runtime's name or a usual name of its language, in any case.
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

//! Picks the runtime and entry point for code that names neither.

use std::borrow::Cow;
use std::collections::HashMap;

use fission_package::Contents;
use fission_types::{Error, ErrorKind, Result, Runtime};

use super::inspection::Inspection;
use super::language::{LANGUAGES, Language, best_version};
use super::limits::CodeLimits;
use super::source::is_listed;
use super::target::CodeTarget;
use super::{paths, python};
use crate::field::listing;

/// Common names of handler files and functions, the most likely first.
const USUAL_NAMES: [&str; 7] = [
    "main", "index", "handler", "handle", "function", "app", "run",
];

/// Folders whose files are not the function's own code.
const SIDE_FOLDERS: &str =
    "node_modules vendor venv site-packages test tests spec specs __tests__ docs target";

/// Settings that the caller has already chosen for some code. [`infer`] keeps these and works out the rest.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Hints {
    image: Option<String>,
    env_version: Option<i64>,
    entry_point: Option<String>,
    builder: Option<String>,
    is_source: Option<bool>,
}

impl Hints {
    /// No hints: everything is inferred.
    #[must_use]
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the runtime image.
    #[must_use]
    pub fn with_image(mut self, image: impl Into<String>) -> Self {
        self.image = Some(image.into());
        self
    }

    /// Sets the environment version: 1, 2 or 3.
    #[must_use]
    pub fn with_env_version(mut self, version: i64) -> Self {
        self.env_version = Some(version);
        self
    }

    /// Sets the entry point. An empty string is kept as it is, and not replaced by an inferred one.
    #[must_use]
    pub fn with_entry_point(mut self, entry_point: impl Into<String>) -> Self {
        self.entry_point = Some(entry_point.into());
        self
    }

    /// Sets the builder image. This implies a build, unless [`with_source(false)`](Self::with_source) is set.
    #[must_use]
    pub fn with_builder(mut self, image: impl Into<String>) -> Self {
        self.builder = Some(image.into());
        self
    }

    /// Sets whether a builder must build the code. By default, only Go and Rust source is built.
    #[must_use]
    pub fn with_source(mut self, is_source: bool) -> Self {
        self.is_source = Some(is_source);
        self
    }
}

/// How to run some code, as [`infer`] worked it out.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Inferred {
    /// The runtime, or `None` if the image in the [`Hints`] is not that of a known runtime.
    pub runtime: Option<Runtime>,
    /// The runtime image.
    pub image: String,
    /// The environment version.
    pub env_version: i64,
    /// The entry point, which may be empty.
    pub entry_point: String,
    /// The builder image, when the code needs a build.
    pub builder: Option<String>,
    /// Whether the code is source that a builder must turn into a deployment.
    pub needs_build: bool,
}

impl Inferred {
    /// The [`CodeTarget`] for checking the code with these settings.
    #[must_use]
    pub fn target(&self) -> CodeTarget {
        let target = CodeTarget::new(&self.image)
            .with_env_version(self.env_version)
            .with_entry_point(&self.entry_point)
            .with_source(self.needs_build);
        match &self.builder {
            Some(builder) => target.with_builder(builder),
            None => target,
        }
    }
}

/// Works out the runtime image, environment version and entry point of some code.
///
/// This recognises Python (Flask and FastAPI), Node.js, PHP, Ruby, Perl, shell, Go and Rust source. It does not
/// validate the code. If it finds no handler, it returns the runtime's usual entry point, and
/// [`Checker::check_code`](crate::Checker::check_code) then reports the problem.
///
/// ```
/// use fission_package::Code;
/// use fission_validate::{Hints, infer};
///
/// let code = Code::bytes("hello.py", "def greet():\n    return 'hi'\n").scan()?;
/// let inferred = infer(&code, &Hints::new())?;
/// assert_eq!(inferred.image, "ghcr.io/fission/python-env");
/// assert_eq!(inferred.entry_point, "hello.greet");
/// # Ok::<(), fission_types::Error>(())
/// ```
///
/// # Errors
///
/// Fails with [`ErrorKind::InvalidInput`] if the language is unknown or ambiguous, if several
/// functions could be the handler, or if a build is asked for and the runtime has no builder.
pub fn infer(contents: &Contents, hints: &Hints) -> Result<Inferred> {
    let (limits, mut target) = (CodeLimits::default(), CodeTarget::new(""));
    target.entry_point = hints.entry_point.clone().unwrap_or_default();
    let inspection = Inspection::new(contents, &target, &limits);
    let (mut runtime, language) = match &hints.image {
        Some(image) => Language::of_image(image).unzip(),
        None => detect_language(&inspection)
            .map(|language| (language.runtimes.first().copied(), Some(language)))?,
    };
    let env_version = hints.env_version.unwrap_or(runtime.map_or(3, best_version));
    let entry_point = match (&hints.entry_point, language) {
        (Some(entry_point), _) => entry_point.clone(),
        (None, Some(language)) if env_version != 1 => sole_entry_point(&inspection, language)?,
        (None, _) => String::new(),
    };
    if hints.image.is_none()
        && runtime == Some(Runtime::Python)
        && python::is_for_fastapi(&inspection, &entry_point)
    {
        runtime = Some(Runtime::PythonFastApi);
    }
    let must_be_compiled = match runtime {
        Some(Runtime::Go) => inspection.paths().any(|path| path.ends_with(".go")),
        Some(Runtime::Rust) => inspection.paths().any(|path| path.ends_with(".rs")),
        _ => false,
    };
    let needs_build = hints
        .is_source
        .unwrap_or(hints.builder.is_some() || must_be_compiled);
    let image = hints
        .image
        .clone()
        .or_else(|| runtime.map(Runtime::standard_image))
        .unwrap_or_default();
    let builder = needs_build
        .then(|| builder_for(hints, &image))
        .transpose()?;
    Ok(Inferred {
        runtime,
        image,
        env_version,
        entry_point,
        builder,
        needs_build,
    })
}

fn builder_for(hints: &Hints, image: &str) -> Result<String> {
    hints
        .builder
        .clone()
        .or_else(|| Runtime::builder_for(image))
        .ok_or_else(|| {
            Error::new(
                ErrorKind::InvalidInput,
                format!("`{image}` has no standard builder"),
            )
            .with_help("name a builder image, or ship the code without building it")
        })
}

fn sole_entry_point(inspection: &Inspection<'_>, language: &Language) -> Result<String> {
    let mut candidates = (language.entry_points)(inspection);
    // A function may be defined twice.
    candidates.dedup();
    if candidates.len() > 1 {
        let message = format!(
            "the entry point is ambiguous: it could be {}",
            listing(&candidates)
        );
        return Err(
            Error::new(ErrorKind::InvalidInput, message).with_help("choose one as the entry point")
        );
    }
    Ok(candidates.pop().unwrap_or_default())
}

fn detect_language(inspection: &Inspection<'_>) -> Result<&'static Language> {
    let message = match candidate_languages(inspection).as_slice() {
        [language] => return Ok(language),
        [] => "the language of the code is unknown".to_owned(),
        several => {
            let names: Vec<_> = several.iter().map(|language| language.name).collect();
            format!(
                "the language of the code is ambiguous: it has files in {}",
                names.join(" and ")
            )
        }
    };
    Err(Error::new(ErrorKind::InvalidInput, message)
        .with_help("name the runtime's image, such as ghcr.io/fission/python-env"))
}

fn candidate_languages(inspection: &Inspection<'_>) -> Vec<&'static Language> {
    let mut files: Vec<_> = own_files(inspection)
        .filter_map(|path| Some((path, language_of(inspection, path)?)))
        .collect();
    let entry_point = inspection.target.entry_point.as_str();
    let is_named = |path: &str| {
        let stem = paths::without_extension(path);
        let named = entry_point
            .rsplit_once('.')
            .map_or(entry_point, |(file, _)| file);
        entry_point == path || named == stem || named == stem.replace('/', ".")
    };
    narrow(&mut files, |(path, _)| is_named(path));
    // Shell scripts next to code in another language are usually build or test scripts.
    narrow(&mut files, |(_, language)| {
        !language.runtimes.contains(&Runtime::Binary)
    });
    // Prefer files at the root, but a Rust crate keeps its code in `src`.
    narrow(&mut files, |(path, _)| {
        !path.contains('/') || (*path == "src/main.rs" && inspection.has_file("Cargo.toml"))
    });
    narrow(&mut files, |(_, language)| {
        language
            .manifests
            .split(' ')
            .any(|manifest| inspection.has_file(manifest))
    });
    narrow(&mut files, |(path, _)| {
        USUAL_NAMES.contains(&paths::without_extension(path))
    });
    LANGUAGES
        .iter()
        .filter(|language| files.iter().any(|(_, found)| found.name == language.name))
        .collect()
}

fn language_of(inspection: &Inspection<'_>, path: &str) -> Option<&'static Language> {
    let extension = paths::extension(path).map(str::to_ascii_lowercase);
    let by_extension = |extension: &str| {
        LANGUAGES
            .iter()
            .find(|language| is_listed(language.extensions, extension))
    };
    if let Some(language) = extension.as_deref().and_then(by_extension) {
        return Some(language);
    }
    if inspection.lone_file().is_none() && (extension.is_some() || path.contains('/')) {
        return None;
    }
    let source = inspection.read_code(path, false)?;
    if source.bytes.starts_with(b"<?php") {
        return by_extension("php");
    }
    let interpreter = source
        .interpreter()?
        .trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '.');
    LANGUAGES
        .iter()
        .find(|language| is_listed(language.interpreters, interpreter))
}

/// Keeps only the items that pass. If none passes, keeps them all.
pub(super) fn narrow<T>(items: &mut Vec<T>, passes: impl Fn(&T) -> bool) {
    if items.iter().any(&passes) {
        items.retain(passes);
    }
}

/// The files that are the user's own code: no dependencies, tests or hidden files.
fn own_files<'a>(inspection: &Inspection<'a>) -> impl Iterator<Item = &'a str> {
    let is_lone = inspection.lone_file().is_some();
    inspection.paths().filter(move |path| {
        let stem = paths::file_name(paths::without_extension(path));
        let is_test = stem.starts_with("test_")
            || ["_test", "_spec", ".test", ".spec", ".config"]
                .iter()
                .any(|end| stem.ends_with(end));
        let is_aside = path.split('/').any(|part| part.starts_with('.'))
            || paths::parent(path)
                .split('/')
                .any(|part| is_listed(SIDE_FOLDERS, part));
        is_lone || !(is_test || is_aside)
    })
}

/// The files to search for a handler: those of the user's own files that are nearest the root.
pub(super) fn handler_files(inspection: &Inspection<'_>, extensions: &str) -> Vec<String> {
    let has_extension = |path: &&str| {
        paths::extension(path).is_some_and(|extension| is_listed(extensions, extension))
    };
    let files: Vec<_> = match inspection.lone_file() {
        Some(path) => vec![path],
        None => own_files(inspection).filter(has_extension).collect(),
    };
    let depth = |path: &str| path.matches('/').count();
    let shallowest = files.iter().map(|path| depth(path)).min();
    files
        .into_iter()
        .filter(|path| Some(depth(path)) == shallowest)
        .map(str::to_owned)
        .collect()
}

/// A function that could be the handler.
pub(super) struct Candidate {
    pub(super) path: String,
    pub(super) name: String,
    /// Whether the signature suits the runtime, and no other code in the package uses the function.
    pub(super) is_likely: bool,
}

/// Keeps the candidates that look most like a handler. Several may remain.
pub(super) fn most_likely(mut candidates: Vec<Candidate>) -> Vec<Candidate> {
    let has_usual_name = |candidate: &Candidate| {
        USUAL_NAMES
            .iter()
            .take(4)
            .any(|usual| candidate.name.eq_ignore_ascii_case(usual))
            || candidate.name.is_empty()
    };
    let is_in_usual_file = |candidate: &Candidate| {
        USUAL_NAMES.contains(&paths::file_name(paths::without_extension(&candidate.path)))
    };
    narrow(&mut candidates, |candidate| {
        candidate.is_likely || has_usual_name(candidate)
    });
    narrow(&mut candidates, is_in_usual_file);
    narrow(&mut candidates, has_usual_name);
    narrow(&mut candidates, |candidate| candidate.is_likely);
    for usual in USUAL_NAMES {
        narrow(&mut candidates, |candidate| {
            paths::file_name(paths::without_extension(&candidate.path)) == usual
        });
    }
    narrow(&mut candidates, |candidate| {
        candidate.name == "main" || candidate.name.is_empty()
    });
    candidates
}

/// Counts each word. If a function's name occurs only once, nothing calls the function.
pub(super) fn count_words<'a>(texts: &'a [Cow<'_, str>]) -> HashMap<&'a str, usize> {
    let mut counts = HashMap::new();
    for word in texts
        .iter()
        .flat_map(|text| text.split(|letter: char| !letter.is_alphanumeric() && letter != '_'))
    {
        *counts.entry(word).or_default() += 1;
    }
    counts
}

/// Finds candidates without a parser. The first group of the regex `definition` is a function's name.
pub(super) fn candidates_by_pattern(
    inspection: &Inspection<'_>,
    extensions: &str,
    definition: &str,
) -> Vec<Candidate> {
    let sources: Vec<_> = handler_files(inspection, extensions)
        .iter()
        .filter_map(|path| inspection.read_code(path, false))
        .collect();
    let texts: Vec<_> = sources.iter().map(|source| source.text()).collect();
    let mentions = count_words(&texts);
    let mut candidates = Vec::new();
    for (source, text) in sources.iter().zip(&texts) {
        for name in super::source::captured(definition, text) {
            let is_likely = mentions.get(name.as_str()).is_none_or(|count| *count == 1);
            candidates.push(Candidate {
                path: source.path.clone(),
                name,
                is_likely,
            });
        }
    }
    candidates
}

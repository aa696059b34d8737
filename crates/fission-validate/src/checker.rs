use std::collections::BTreeSet;

use fission_package::Contents;
use fission_types::{Diagnostic, Manifest, Release};
use serde_json::Value;

use crate::report::Setting;
use crate::{
    CodeLimits, CodeTarget, ManifestFile, ReadLimits, Surroundings, code, codes, references, rules,
};

/// Checks resources, references and code against one release of Fission.
///
/// Each check reports every problem that it finds. A certain failure is an error, and a possible one is a warning.
#[derive(Clone, Debug, Default)]
pub struct Checker {
    release: Release,
    allowed: BTreeSet<String>,
    read_limits: ReadLimits,
    code_limits: CodeLimits,
}

impl Checker {
    /// A checker for `release`.
    #[must_use]
    pub fn new(release: Release) -> Self {
        Self {
            release,
            ..Self::default()
        }
    }

    /// Suppresses every diagnostic with this code, errors included. See [`codes`].
    #[must_use]
    pub fn allow(mut self, code: impl Into<String>) -> Self {
        self.allowed.insert(code.into());
        self
    }

    /// Changes the release to check against, for example to the one that a cluster reports.
    #[must_use]
    pub fn with_release(mut self, release: Release) -> Self {
        self.release = release;
        self
    }

    /// Sets the limits of [`check_manifest_file`](Self::check_manifest_file).
    #[must_use]
    pub fn with_read_limits(mut self, limits: ReadLimits) -> Self {
        self.read_limits = limits;
        self
    }

    /// Sets the limits of [`check_code`](Self::check_code).
    #[must_use]
    pub fn with_code_limits(mut self, limits: CodeLimits) -> Self {
        self.code_limits = limits;
        self
    }

    /// The release that this checker checks against.
    #[must_use]
    pub fn release(&self) -> Release {
        self.release
    }

    /// The limits that apply when reading a manifest file.
    #[must_use]
    pub fn read_limits(&self) -> &ReadLimits {
        &self.read_limits
    }

    /// Whether `code` was passed to [`allow`](Self::allow).
    #[must_use]
    pub fn allows(&self, code: &str) -> bool {
        self.allowed.contains(code)
    }

    /// Checks whether the API server and Fission's webhooks would accept one manifest. References are not followed.
    ///
    /// An error means that the release would refuse to create the object. Unknown keys are errors, as they are with
    /// `kubectl`. An object that would be accepted but cannot work gets a warning.
    #[must_use]
    pub fn check_manifest(&self, manifest: &Value) -> Vec<Diagnostic> {
        self.finish(rules::check_lone(self.release, manifest))
    }

    /// Runs [`check_manifest`](Self::check_manifest) on each document of a YAML or JSON file, and adds line numbers.
    #[must_use]
    pub fn check_manifest_file(&self, file_name: &str, bytes: &[u8]) -> Vec<Diagnostic> {
        let (documents, mut found) =
            ManifestFile::read_with_limits(file_name, bytes, &self.read_limits).into_parts();
        if documents.is_empty() && found.is_empty() {
            found.push(
                Diagnostic::error(codes::NOT_A_MANIFEST, "the file holds no manifest")
                    .with_file(file_name),
            );
        }
        for document in &documents {
            let diagnostics = rules::check_lone(self.release, document.value());
            found.extend(
                diagnostics
                    .into_iter()
                    .map(|diagnostic| document.source_map().locate(diagnostic)),
            );
        }
        self.finish(found)
    }

    /// Checks a project's objects as a deploy would: each object, its references to the others, and its references to
    /// the cluster that `surroundings` describes. Use [`check_code`](Self::check_code) for their code.
    ///
    /// Anything certain to fail is an error, even if the release would accept the object. Each object is checked after
    /// [`Manifest::spell_for`] has adapted it to the release. A Package's archive may be `url: archive://NAME`. Each
    /// diagnostic names its `object` and `field`.
    #[must_use]
    pub fn check_objects(
        &self,
        objects: &[Manifest],
        surroundings: &Surroundings,
    ) -> Vec<Diagnostic> {
        let mut found = references::check(self.release, objects, surroundings);
        for object in objects {
            let mut written = object.clone();
            written.spell_for(self.release);
            let diagnostics = rules::check(
                self.release,
                Setting::Project,
                object.kind(),
                written.as_json(),
            );
            found.extend(
                diagnostics
                    .into_iter()
                    .map(|diagnostic| diagnostic.with_object(object.id())),
            );
        }
        self.finish(found)
    }

    /// Checks that the runtime could load and call a function's code. The code is not run.
    ///
    /// Only the files that the runtime would load are checked. A problem that depends on the image is an error on
    /// Fission's current images and a warning on others. Anything that could not be checked is reported as such.
    ///
    /// ```
    /// use fission_package::Code;
    /// use fission_validate::{Checker, CodeTarget};
    ///
    /// let code = Code::bytes("hello.pm", "sub { 'hello' };").scan()?;
    /// let target = CodeTarget::new("ghcr.io/fission/perl-env").with_env_version(3);
    /// let found = Checker::default().check_code(&code, &target);
    /// assert_eq!(found[0].code, "environment-version-unsupported");
    /// # Ok::<(), fission_types::Error>(())
    /// ```
    #[must_use]
    pub fn check_code(&self, contents: &Contents, target: &CodeTarget) -> Vec<Diagnostic> {
        self.finish(code::check(contents, target, &self.code_limits, |code| {
            self.allows(code)
        }))
    }

    /// Removes suppressed and duplicate diagnostics, adds default help, and sorts by location.
    pub(crate) fn finish(&self, mut diagnostics: Vec<Diagnostic>) -> Vec<Diagnostic> {
        diagnostics.retain(|diagnostic| !self.allows(&diagnostic.code));
        for diagnostic in diagnostics
            .iter_mut()
            .filter(|diagnostic| diagnostic.help.is_none())
        {
            diagnostic.help = codes::general_help(&diagnostic.code).map(str::to_owned);
        }
        diagnostics.sort_by(|left, right| place(left).cmp(&place(right)));
        diagnostics.dedup();
        diagnostics
    }
}

fn place(diagnostic: &Diagnostic) -> impl Ord {
    (
        &diagnostic.file,
        diagnostic.line,
        diagnostic.column,
        &diagnostic.object,
        diagnostic.severity,
        &diagnostic.field,
    )
}

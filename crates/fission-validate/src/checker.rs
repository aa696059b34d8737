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
/// Every check reports all the problems that it finds. An error is something that must fail; doubt is a warning.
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

    /// Leaves out every diagnostic with this code, errors included. See [`codes`].
    #[must_use]
    pub fn allow(mut self, code: impl Into<String>) -> Self {
        self.allowed.insert(code.into());
        self
    }

    /// The same checker for another release, such as the one that a cluster turned out to run.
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

    /// The release that it checks against.
    #[must_use]
    pub fn release(&self) -> Release {
        self.release
    }

    /// The limits within which it reads manifests.
    #[must_use]
    pub fn read_limits(&self) -> &ReadLimits {
        &self.read_limits
    }

    /// Whether `code` was passed to [`allow`](Self::allow).
    #[must_use]
    pub fn allows(&self, code: &str) -> bool {
        self.allowed.contains(code)
    }

    /// Judges a lone manifest by admission.
    ///
    /// An error means that the release would refuse to create the object, with unknown keys counting as they do for
    /// `kubectl`. What it would admit but cannot work is a warning.
    #[must_use]
    pub fn check_manifest(&self, manifest: &Value) -> Vec<Diagnostic> {
        self.finish(rules::check_lone(self.release, manifest))
    }

    /// Judges each document of a YAML or JSON file as [`check_manifest`](Self::check_manifest) does, and adds lines.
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

    /// Judges a project's objects as a deploy would: each by itself, and their references to one another and to
    /// their `surroundings`. Their code is for [`check_code`](Self::check_code).
    ///
    /// Whatever is sure to fail is an error, even if the release would admit it. Each object is judged as
    /// [`Manifest::spell_for`] writes it, and a Package's archive may stand as `url: archive://NAME`.
    /// Diagnostics name their `object` and `field`.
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

    /// Judges a function's code by what its runtime would do with it, without running it.
    ///
    /// Only the files that the runtime would load count. What depends on the image is an error on Fission's current
    /// images and a warning on any other, and whatever could not be checked is said.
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

    /// Drops what is allowed or said twice, and puts the rest in reading order.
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

//! The stable codes of the diagnostics on function code.

macro_rules! problems {
    ($($name:ident => $code:literal,)*) => {
        /// A kind of problem. Its code never changes.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub(super) enum Problem {
            $($name,)*
        }

        impl Problem {
            #[cfg(test)]
            pub(super) const ALL: &[Self] = &[$(Self::$name,)*];

            pub(super) fn code(self) -> &'static str {
                match self {
                    $(Self::$name => $code,)*
                }
            }
        }
    };
}

problems! {
    NotChecked => "code-not-checked",
    PartlyChecked => "code-partly-checked",
    UnknownRuntime => "runtime-unknown",
    EnvironmentVersion => "environment-version-unsupported",
    PackageShape => "package-shape-unsupported",
    JarNeedsKeepArchive => "jar-needs-keeparchive",
    WrongArtifact => "artifact-not-runnable",
    BuildFails => "build-fails",
    Syntax => "syntax-error",
    SyntaxVersion => "syntax-unsupported",
    Encoding => "source-encoding",
    ModuleSystem => "module-system-mismatch",
    EntryPointEmpty => "entry-point-empty",
    EntryPointFileMissing => "entry-point-file-missing",
    EntryPointNotFound => "entry-point-not-found",
    EntryPointNotCallable => "entry-point-not-callable",
    EntryPointShadowed => "entry-point-shadowed",
    ImportNotFound => "import-not-found",
    ImportNameNotFound => "import-name-not-found",
    ImportShadowed => "import-shadowed",
    ImportCycle => "import-cycle",
    UndefinedName => "name-undefined",
    CommandNotFound => "command-not-found",
    Redeclaration => "redeclaration",
    LoadAborts => "load-aborts",
    LoadHangs => "load-hangs",
    HandlerSignature => "handler-signature",
    HandlerAsync => "handler-async",
    HandlerResult => "handler-result",
    HandlerHangs => "handler-hangs",
    HandlerAborts => "handler-aborts",
}

impl Problem {
    /// The field of the Function that one would edit to fix it.
    pub(super) fn field(self) -> Option<&'static str> {
        let is_about_entry_point = matches!(
            self,
            Self::EntryPointEmpty
                | Self::EntryPointFileMissing
                | Self::EntryPointNotFound
                | Self::EntryPointNotCallable
                | Self::EntryPointShadowed
                | Self::HandlerSignature
                | Self::HandlerAsync
        );
        is_about_entry_point.then_some("spec.package.functionName")
    }
}

//! The kinds of problem in function code.

use crate::codes;

macro_rules! problems {
    ($($name:ident => $code:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub(super) enum Problem {
            $($name,)*
        }

        impl Problem {
            pub(super) fn code(self) -> &'static str {
                match self {
                    $(Self::$name => codes::$code,)*
                }
            }
        }
    };
}

problems! {
    NotChecked => CODE_NOT_CHECKED,
    PartlyChecked => CODE_PARTLY_CHECKED,
    UnknownRuntime => RUNTIME_UNKNOWN,
    EnvironmentVersion => ENVIRONMENT_VERSION_UNSUPPORTED,
    PackageShape => PACKAGE_SHAPE_UNSUPPORTED,
    JarNeedsKeepArchive => JAR_NEEDS_KEEPARCHIVE,
    WrongArtifact => ARTIFACT_NOT_RUNNABLE,
    BuildFails => BUILD_FAILS,
    Syntax => SYNTAX_ERROR,
    SyntaxVersion => SYNTAX_UNSUPPORTED,
    Encoding => SOURCE_ENCODING,
    ModuleSystem => MODULE_SYSTEM_MISMATCH,
    EntryPointEmpty => ENTRY_POINT_EMPTY,
    EntryPointFileMissing => ENTRY_POINT_FILE_MISSING,
    EntryPointNotFound => ENTRY_POINT_NOT_FOUND,
    EntryPointNotCallable => ENTRY_POINT_NOT_CALLABLE,
    EntryPointShadowed => ENTRY_POINT_SHADOWED,
    ImportNotFound => IMPORT_NOT_FOUND,
    ImportNameNotFound => IMPORT_NAME_NOT_FOUND,
    UndefinedName => NAME_UNDEFINED,
    CommandNotFound => COMMAND_NOT_FOUND,
    Redeclaration => REDECLARATION,
    LoadHangs => LOAD_HANGS,
    HandlerSignature => HANDLER_SIGNATURE,
    HandlerAsync => HANDLER_ASYNC,
    HandlerResult => HANDLER_RESULT,
    HandlerHangs => HANDLER_HANGS,
    HandlerAborts => HANDLER_ABORTS,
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

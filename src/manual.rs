//! The manual. Start with [`projects`] for the command line, or [`deploying`] for the library.

#![allow(clippy::doc_markdown, reason = "the pages are prose")]

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;

macro_rules! pages {
    ($($(#[$condition:meta])? $module:ident $path:literal)*) => {$(
        $(#[$condition])?
        #[doc = include_str!($path)]
        #[doc = include_str!("manual_links.html")]
        pub mod $module {}
    )*};
}

pages! {
    projects "../docs/projects.md"
    deploying "../docs/deploying.md"
    updates "../docs/updates.md"
    operators "../docs/operators.md"
    usage "../docs/usage.md"
    connecting "../docs/connecting.md"
    validation "../docs/validation.md"
    diagnostics_resources "../docs/diagnostics-resources.md"
    diagnostics_code "../docs/diagnostics-code.md"
    packaging "../docs/packaging.md"
    #[cfg(feature = "oci")] images "../docs/images.md"
    spec_directories "../docs/spec-directories.md"
    sandbox "../docs/sandbox.md"
    compatibility "../docs/compatibility.md"
    limits "../docs/limits.md"
    performance "../docs/performance.md"
    formats "../docs/formats.md"
    architecture "../docs/architecture.md"
}

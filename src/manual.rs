//! The manual. Start with the [`tutorial`], then [`projects`] for the command line or
//! [`deploying`] for the library.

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
    tutorial "../docs/tutorial.md"
    projects "../docs/projects.md"
    deploying "../docs/deploying.md"
    updates "../docs/updates.md"
    connecting "../docs/connecting.md"
    validation "../docs/validation.md"
    packaging "../docs/packaging.md"
    #[cfg(feature = "oci")] images "../docs/images.md"
    spec_directories "../docs/spec-directories.md"
    operators "../docs/operators.md"
    sandbox "../docs/sandbox.md"
    usage "../docs/usage.md"
    diagnostics_resources "../docs/diagnostics-resources.md"
    diagnostics_code "../docs/diagnostics-code.md"
    limits "../docs/limits.md"
    formats "../docs/formats.md"
    compatibility "../docs/compatibility.md"
    performance "../docs/performance.md"
    architecture "../docs/architecture.md"
}

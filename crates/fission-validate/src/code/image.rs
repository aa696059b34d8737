//! Classifies an image by how closely it matches the Fission image that the checks describe.

use fission_types::ImageReference;

use super::paths;

/// The current release of each of Fission's images, as major and minor number.
const CURRENT: &[(&str, (u32, u32))] = &[
    ("binary-env", (1, 33)),
    ("dotnet-env", (1, 31)),
    ("dotnet20-env", (1, 31)),
    ("dotnet8-env", (1, 4)),
    ("go-env", (1, 34)),
    ("go-env-1.26", (1, 34)),
    ("jvm-env", (1, 32)),
    ("jvm-jersey-env-25", (1, 32)),
    ("node-env", (1, 35)),
    ("node-env-22", (1, 35)),
    ("node-env-debian", (1, 35)),
    ("perl-env", (1, 32)),
    ("php-env", (1, 32)),
    ("python-env", (1, 35)),
    ("python-fastapi-env", (1, 35)),
    ("ruby-env", (1, 32)),
    ("rust-env", (1, 0)),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Provenance {
    /// Fission's image, in the release that the checks describe.
    Current,
    /// Fission's image in another release, with another language version or other packages.
    OtherRelease,
    /// A custom image, which may contain anything.
    Custom,
}

impl Provenance {
    pub(super) fn of(image: &str) -> Self {
        let image = ImageReference::new(image);
        let (folder, name, tag) = (paths::parent(image.repository()), image.name(), image.tag());
        let current = CURRENT
            .iter()
            .find(|(known, _)| *known == name)
            .map(|(_, release)| *release);
        match (folder, current, tag) {
            ("ghcr.io/fission", Some(_), None | Some("latest")) if image.digest().is_none() => {
                Self::Current
            }
            ("ghcr.io/fission", Some(current), Some(tag)) if release_of(tag) == Some(current) => {
                Self::Current
            }
            // Docker Hub holds the images from before the move to ghcr.io, whatever their tag.
            (
                "ghcr.io/fission" | "fission" | "docker.io/fission" | "index.docker.io/fission",
                ..,
            ) => Self::OtherRelease,
            _ => Self::Custom,
        }
    }
}

fn release_of(tag: &str) -> Option<(u32, u32)> {
    let mut numbers = tag.trim_start_matches('v').split('.').map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}

/// The parts of a container image reference. Any text is accepted, and nothing is validated.
///
/// ```
/// use fission_types::ImageReference;
///
/// let image = ImageReference::new("localhost:5000/fission/python-env:1.35");
/// assert_eq!((image.owner(), image.name(), image.tag()), (Some("fission"), "python-env", Some("1.35")));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ImageReference<'a> {
    repository: &'a str,
    tag: Option<&'a str>,
    digest: Option<&'a str>,
}

impl<'a> ImageReference<'a> {
    /// Splits `image` into repository, tag and digest.
    pub fn new(image: &'a str) -> Self {
        let (tagged, digest) = image
            .split_once('@')
            .map_or((image, None), |(tagged, digest)| (tagged, Some(digest)));
        let (repository, tag) = match tagged.rsplit_once(':') {
            // A colon before the last slash belongs to the registry's port.
            Some((repository, tag)) if !tag.contains('/') => (repository, Some(tag)),
            _ => (tagged, None),
        };
        Self {
            repository,
            tag,
            digest,
        }
    }

    /// Everything before the tag and digest.
    pub fn repository(&self) -> &'a str {
        self.repository
    }

    /// The repository's last segment, such as `python-env` in `ghcr.io/fission/python-env`.
    pub fn name(&self) -> &'a str {
        self.repository.rsplit('/').next().unwrap_or_default()
    }

    /// The segment before the name, such as `fission` in `ghcr.io/fission/python-env`.
    pub fn owner(&self) -> Option<&'a str> {
        self.repository.rsplit('/').nth(1)
    }

    /// The tag, without its `:`.
    pub fn tag(&self) -> Option<&'a str> {
        self.tag
    }

    /// The digest, without its `@`.
    pub fn digest(&self) -> Option<&'a str> {
        self.digest
    }
}

/// The parts of a container image reference. Any text splits; nothing is validated.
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
    /// Splits `image`.
    pub fn new(image: &'a str) -> Self {
        let (tagged, digest) = image
            .split_once('@')
            .map_or((image, None), |(tagged, digest)| (tagged, Some(digest)));
        match tagged.rsplit_once(':') {
            // A colon before the last slash belongs to the registry's port.
            Some((repository, tag)) if !tag.contains('/') => Self {
                repository,
                tag: Some(tag),
                digest,
            },
            _ => Self {
                repository: tagged,
                tag: None,
                digest,
            },
        }
    }

    /// Everything before the tag and digest.
    pub fn repository(&self) -> &'a str {
        self.repository
    }

    /// The repository's last segment.
    pub fn name(&self) -> &'a str {
        self.repository.rsplit('/').next().unwrap_or_default()
    }

    /// The segment before the name.
    pub fn owner(&self) -> Option<&'a str> {
        self.repository.rsplit('/').nth(1)
    }

    /// What follows the colon.
    pub fn tag(&self) -> Option<&'a str> {
        self.tag
    }

    /// What follows the `@`.
    pub fn digest(&self) -> Option<&'a str> {
        self.digest
    }
}

use std::fmt;

/// A password, token or signing secret. It never shows in `Debug`, and has no `Display`.
#[derive(Clone, PartialEq, Eq)]
pub struct Credential(String);

impl Credential {
    /// Returns the secret as plain text.
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl<Text: Into<String>> From<Text> for Credential {
    fn from(secret: Text) -> Self {
        Self(secret.into())
    }
}

impl fmt::Debug for Credential {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Credential(hidden)")
    }
}

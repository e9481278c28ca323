//! The two ways in which a command can fail, which have different exit codes.

/// Why a command ended badly.
pub enum Failure {
    /// The flags, the config or a file that they name must change: exit 2.
    Usage(anyhow::Error),
    /// Exit 1.
    Runtime(anyhow::Error),
}

impl Failure {
    /// Any other error converts into [`Self::Runtime`].
    pub fn usage(error: impl std::fmt::Display) -> Self {
        Self::Usage(anyhow::anyhow!("{error}"))
    }
}

impl<E: Into<anyhow::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Runtime(error.into())
    }
}

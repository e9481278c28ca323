//! The faults that stop a Corefile from being read at all.

/// Why a file is not a Corefile that can be read. It is reported with its file and line.
#[derive(Debug, thiserror::Error)]
pub enum CorefileError {
    #[error("this quote is never closed")]
    UnclosedQuote,
    #[error("this `{{` is never closed; add a `}}`")]
    UnclosedBrace,
    #[error("this `{{` follows no directive, or nests too deep; remove it")]
    StrayOpeningBrace,
    #[error("this `}}` closes nothing; remove it")]
    StrayClosingBrace,
    #[error("imports go round in a circle, or too deep; remove one")]
    ImportsTooDeep,
    #[error("there are too many imports; join some of the files")]
    TooManyImports,
    #[error("has no server block")]
    NoServerBlock,
    #[error("is a ConfigMap; take the Corefile out with `-o jsonpath='{{.data.Corefile}}'`")]
    ConfigMap,
}

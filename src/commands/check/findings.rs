//! What `rollcall check` has found, and how that is printed.

use std::fmt::Display;

use serde::Serialize;

/// The findings in the order of the checks. As JSON, it is a list of them.
#[derive(Default, Serialize)]
#[serde(transparent)]
pub struct Findings {
    all: Vec<Finding>,
}

#[derive(Serialize)]
struct Finding {
    /// What was checked.
    subject: String,
    /// The fault and its fix, or null if all is well.
    error: Option<String>,
    /// Faults that cost some names, and do not fail the check.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

impl Findings {
    /// Records that all is well with `subject`.
    pub fn pass(&mut self, subject: impl Into<String>) {
        self.add(subject.into(), None);
    }

    /// Records what is wrong with `subject`.
    pub fn fail(&mut self, subject: impl Into<String>, error: impl Display) {
        self.add(subject.into(), Some(error.to_string()));
    }

    /// Records a pass or a failure, by `outcome`.
    pub fn record<T>(&mut self, subject: impl Into<String>, outcome: Result<T, impl Display>) {
        match outcome {
            Ok(_) => self.pass(subject),
            Err(error) => self.fail(subject, error),
        }
    }

    /// Adds a warning to the finding that has been recorded for `subject`.
    pub fn warn(&mut self, subject: &str, warning: String) {
        let mut findings = self.all.iter_mut();
        if let Some(finding) = findings.find(|finding| finding.subject == subject) {
            finding.warnings.push(warning);
        }
    }

    /// Whether no check has failed.
    pub fn is_well(&self) -> bool {
        self.all.iter().all(|finding| finding.error.is_none())
    }

    /// The findings as text.
    pub fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for finding in &self.all {
            lines.push(match &finding.error {
                None => format!("ok    {}", finding.subject),
                Some(error) => format!("FAIL  {}: {error}", finding.subject),
            });
            for warning in &finding.warnings {
                lines.push(format!("warn  {warning}"));
            }
        }
        lines
    }

    fn add(&mut self, subject: String, error: Option<String>) {
        self.all.push(Finding {
            subject,
            error,
            warnings: Vec::new(),
        });
    }
}

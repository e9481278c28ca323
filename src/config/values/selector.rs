//! Reads label selectors.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;

use kube::core::{Expression, SelectorExt};

use super::error::InvalidValue;
use super::written::written_as_text;

/// A label selector, as `kubectl -l` takes it.
#[derive(Clone, Debug, PartialEq)]
pub struct Selector(kube::core::Selector);

impl Selector {
    /// Whether an object with these labels is selected.
    pub fn matches(&self, labels: &BTreeMap<String, String>) -> bool {
        self.0.matches(labels)
    }
}

impl FromStr for Selector {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let read =
            |term: &str| expression(term.trim()).ok_or(InvalidValue::SelectorTerm(term.to_owned()));
        terms(text).map(read).collect::<Result<_, _>>().map(Self)
    }
}

written_as_text!(Selector);

/// Splits at the commas that are outside brackets.
fn terms(text: &str) -> impl Iterator<Item = &str> {
    let mut is_in_brackets = false;
    text.split(move |character: char| {
        match character {
            '(' => is_in_brackets = true,
            ')' => is_in_brackets = false,
            _ => {}
        }
        character == ',' && !is_in_brackets
    })
}

fn expression(term: &str) -> Option<Expression> {
    if let Some((head, list)) = term.split_once('(') {
        return set_expression(head, list.strip_suffix(')')?);
    }
    if let Some((name, value)) = term.split_once("!=") {
        return Some(Expression::NotEqual(key(name)?, word(value)?));
    }
    if let Some((name, value)) = term.split_once("==").or(term.split_once('=')) {
        return Some(Expression::Equal(key(name)?, word(value)?));
    }
    match term.strip_prefix('!') {
        Some(name) => key(name).map(Expression::DoesNotExist),
        None => key(term).map(Expression::Exists),
    }
}

/// `head` is `KEY in` or `KEY notin`, and `list` is what stood in the brackets.
fn set_expression(head: &str, list: &str) -> Option<Expression> {
    let values: BTreeSet<String> = list.split(',').map(word).collect::<Option<_>>()?;
    let (name, operator) = head.trim_end().rsplit_once(char::is_whitespace)?;
    match operator {
        "in" => Some(Expression::In(key(name)?, values)),
        "notin" => Some(Expression::NotIn(key(name)?, values)),
        _ => None,
    }
}

fn key(text: &str) -> Option<String> {
    word(text).filter(|key| !key.is_empty())
}

/// A key or a value, if it has only the characters that a label may have.
fn word(text: &str) -> Option<String> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_./".contains(c);
    let word = text.trim();
    word.chars().all(is_allowed).then(|| word.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selectors_match_as_kubectl_would() {
        let labels = [("env", "prod"), ("example.com/team", "shop"), ("blank", "")];
        let labels = labels.map(|(k, v)| (k.to_owned(), v.to_owned())).into();
        for (text, want) in [
            ("env=prod", true),
            ("env == prod", true),
            ("env!=prod", false),
            ("gone!=prod", true),
            ("blank=", true),
            ("env,!gone", true),
            ("!env", false),
            ("env in (dev, prod), example.com/team notin (bank)", true),
            ("env in (dev,test),blank", false),
        ] {
            let selector: Selector = text.parse().unwrap();
            assert_eq!(selector.matches(&labels), want, "{text}");
        }
        for text in ["", "=x", "a b", "a in (b", "a among (b)", "a=b,", "a>1"] {
            assert!(text.parse::<Selector>().is_err(), "{text}");
        }
    }
}

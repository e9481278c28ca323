//! Reads label selectors.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;

use kube::core::{Expression, SelectorExt};

/// A label selector, as `kubectl -l` takes it.
#[derive(Clone, Debug)]
pub struct Selector(kube::core::Selector);

impl Selector {
    pub fn matches(&self, labels: &BTreeMap<String, String>) -> bool {
        self.0.matches(labels)
    }
}

impl FromStr for Selector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut in_list = false;
        let terms = text.split(|c: char| {
            in_list = c == '(' || in_list && c != ')';
            c == ',' && !in_list
        });
        let expressions = terms.map(|term| {
            expression(term.trim()).ok_or_else(|| {
                format!(
                    "cannot read {term:?}; write key=value, key!=value, key, !key, \
                     key in (a,b) or key notin (a,b), with commas between"
                )
            })
        });
        expressions.collect::<Result<_, _>>().map(Self)
    }
}

fn expression(term: &str) -> Option<Expression> {
    let key = |text: &str| word(text).filter(|key| !key.is_empty());
    if let Some((head, list)) = term.split_once('(') {
        let values = list.strip_suffix(')')?.split(',').map(word);
        let values: BTreeSet<String> = values.collect::<Option<_>>()?;
        return match head.trim_end().rsplit_once(char::is_whitespace)? {
            (name, "in") => Some(Expression::In(key(name)?, values)),
            (name, "notin") => Some(Expression::NotIn(key(name)?, values)),
            _ => None,
        };
    }
    Some(if let Some((name, value)) = term.split_once("!=") {
        Expression::NotEqual(key(name)?, word(value)?)
    } else if let Some((name, value)) = term.split_once("==").or(term.split_once('=')) {
        Expression::Equal(key(name)?, word(value)?)
    } else if let Some(name) = term.strip_prefix('!') {
        Expression::DoesNotExist(key(name)?)
    } else {
        Expression::Exists(key(term)?)
    })
}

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

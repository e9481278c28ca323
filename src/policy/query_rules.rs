//! A route's `[[route.rule]]` tables, in their order.

use foldhash::HashMap;

use crate::config::{NameMatcher, QueryRule, RuleAction};
use crate::wire::Type;

/// Finds the next rule that matches. Rules for one exact name are looked up, and the others
/// are tried in turn.
#[derive(Debug, Default)]
pub struct QueryRules {
    rules: Vec<QueryRule>,
    /// The places of the rules for each exact name, in order.
    exact: HashMap<String, Vec<usize>>,
    /// The places of the other rules, in order.
    others: Vec<usize>,
}

/// A rule, and its place among those of its route.
#[derive(Clone, Copy)]
pub struct MatchedRule<'r> {
    pub index: usize,
    pub rule: &'r QueryRule,
}

impl QueryRules {
    pub(super) fn new(rules: &[QueryRule]) -> Self {
        let mut indexed = Self {
            rules: rules.to_vec(),
            ..Self::default()
        };
        for (index, rule) in rules.iter().enumerate() {
            match &rule.matcher {
                Some(NameMatcher::Exact(name)) => {
                    indexed.exact.entry(name.clone()).or_default().push(index);
                }
                _ => indexed.others.push(index),
            }
        }
        indexed
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }

    #[cfg(feature = "kernel")]
    pub(super) fn iter(&self) -> impl Iterator<Item = &QueryRule> {
        self.rules.iter()
    }

    /// The first rule from the place `start` on that matches the text of a name, and a type.
    pub fn find(&self, start: usize, name: &str, qtype: Type) -> Option<MatchedRule<'_>> {
        let is_match = |index: &usize| *index >= start && matches(&self.rules[*index], name, qtype);

        let exact = self
            .exact
            .get(name)
            .into_iter()
            .flatten()
            .copied()
            .find(is_match);
        let is_earlier = |index: &usize| exact.is_none_or(|exact| *index < exact);
        let other = self
            .others
            .iter()
            .copied()
            .take_while(is_earlier)
            .find(is_match);

        let index = other.or(exact)?;
        let rule = &self.rules[index];
        Some(MatchedRule { index, rule })
    }
}

fn matches(rule: &QueryRule, name: &str, qtype: Type) -> bool {
    if let RuleAction::Type(swap) = &rule.action
        && swap.from.0 != qtype
    {
        return false;
    }
    match &rule.matcher {
        None => true,
        Some(NameMatcher::Exact(text)) => name == text,
        Some(NameMatcher::Prefix(text)) => name.starts_with(text),
        Some(NameMatcher::Suffix(text)) => name.ends_with(text),
        Some(NameMatcher::Substring(text)) => name.contains(text),
        Some(NameMatcher::Regex(pattern)) => pattern.is_match(name),
    }
}

//! Entries that lose to another with the opposite action. The judge is asked about made-up
//! senders, so that the order of entries is not worked out a second time here.

use std::sync::Arc;

use crate::blocklist::CurrentVersion;
use crate::config::{Config, ListSettings};
use crate::judge::Judge;
use crate::load::Version;
use crate::parse::{Parsed, Problem};
use crate::rule::{Action, Kind, has_literal_domain, sample_senders};
use crate::verdict::{Match, Verdict};

pub struct Precedence {
    /// Over the earlier lists that apply wherever this one does, if any of them allows.
    earlier: Option<Judge>,
    /// Over this list alone, if it has patterns and allows.
    own: Option<Judge>,
}

impl Precedence {
    pub fn new(
        config: &Config,
        earlier: &[(Arc<ListSettings>, Version)],
        list: &ListSettings,
        version: &Version,
    ) -> Self {
        let covers = |other: &ListSettings| match (&other.recipients, &list.recipients) {
            (None, _) => true,
            (Some(theirs), ours) => ours.as_ref().is_some_and(|ours| theirs.is_superset(ours)),
        };
        let earlier = earlier.iter().map(|(other, version)| (&**other, version));
        let earlier: Vec<_> =
            earlier.filter(|(other, _)| covers(other) && !other.dry_run).collect();
        let has_patterns = !version.blocklist.patterns.rules().is_empty();
        Self {
            earlier: judge_if_any_allows(config, &earlier),
            own: if has_patterns { judge_if_any_allows(config, &[(list, version)]) } else { None },
        }
    }

    pub fn can_find_anything(&self) -> bool {
        self.earlier.is_some() || self.own.is_some()
    }

    pub fn loss(&self, kind: Kind, key: &str, parsed: &Parsed) -> Option<Problem> {
        let action = parsed.wording.action;
        // The made-up mail meets no conditions, so an entry that has some would always lose.
        let in_list = || self.loss_in_list(kind, key, action).filter(|_| parsed.always_counts());
        self.loss_to_earlier_list(kind, key, action).or_else(in_list)
    }

    fn loss_to_earlier_list(&self, kind: Kind, key: &str, action: Action) -> Option<Problem> {
        let judge = self.earlier.as_ref().filter(|_| action.blocks())?;
        let allow = opposite_winner(judge, kind, key, action)?;
        let cause = format!(
            "is overridden by an allow in the earlier list {}, line {} ({})",
            allow.list, allow.rule.line, allow.rule.key
        );
        Some(Problem::warning(
            key,
            &cause,
            "remove one of the two, or change the order of the lists",
        ))
    }

    fn loss_in_list(&self, kind: Kind, key: &str, action: Action) -> Option<Problem> {
        let judge = self.own.as_ref().filter(|_| kind.is_pattern())?;
        let winner = opposite_winner(judge, kind, key, action)?.rule;
        let outranks_domain = kind == Kind::Glob && has_literal_domain(key);
        // An equal entry is reported as such.
        if winner.key == key || (outranks_domain && !winner.kind.is_pattern()) {
            return None;
        }
        let cause = format!(
            "says {}, but loses to line {} ({}), which says {}",
            action.name(),
            winner.line,
            winner.key,
            winner.action.name()
        );
        let fix = if winner.kind == Kind::Expression {
            "move it above that line, or remove it"
        } else {
            "write it as a glob with a literal domain, or move it to an earlier list"
        };
        Some(Problem::warning(key, &cause, fix))
    }
}

fn judge_if_any_allows(config: &Config, lists: &[(&ListSettings, &Version)]) -> Option<Judge> {
    if !lists.iter().any(|(_, version)| version.store.may_have(Action::Allow)) {
        return None;
    }
    let in_force = lists.iter().map(|&(list, version)| {
        let list = ListSettings { recipients: None, dry_run: false, ..list.clone() };
        (Arc::new(list), CurrentVersion::new(version.blocklist.clone()))
    });
    Some(Judge::new(config, in_force.collect()))
}

/// The match that decides, if every sample of the entry gets the opposite of its action.
fn opposite_winner(judge: &Judge, kind: Kind, key: &str, action: Action) -> Option<Match> {
    let mut winner = None;
    for sender in sample_senders(kind, key) {
        let decision = judge.decide_sender(&sender);
        let matched = decision.matched.filter(|matched| matched.rule.conditions.is_none())?;
        let is_opposite = if decision.verdict == Verdict::Accept {
            matched.rule.action == Action::Allow && action.blocks()
        } else {
            action == Action::Allow
        };
        if !is_opposite {
            return None;
        }
        winner = Some(*matched);
    }
    winner
}

//! The one walk from a message's findings to a recipient's verdict. It can record each step, so
//! that an explanation never has to work anything out again.

use std::sync::Arc;

use super::audience::Audience;
use super::{Judge, Message};
use crate::blocklist::Finding;
use crate::config::ListSettings;
use crate::rule::Action;
use crate::verdict::{Decision, Match, Origin, Reason, Verdict};

/// What became of one list's finding, for one address in one place of the message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Standing {
    ExemptRecipient,
    OtherRecipients,
    HeaderNotChecked,
    /// This earlier list had decided.
    DecidedBy(Arc<str>),
    NoMatch,
    /// The list is a dry run, or the action is WARN.
    OnlyLogged,
    /// The action is DUNNO.
    PassesOn,
    Decides,
}

pub struct TraceStep {
    /// A position among [`Message::subjects`].
    pub subject: usize,
    pub origin: Origin,
    pub list: Arc<ListSettings>,
    pub finding: Finding,
    pub standing: Standing,
}

impl Judge {
    /// The verdict for an audience whose lists have been looked up.
    pub(super) fn decide_for(
        &self,
        message: &Message,
        audience: &Audience,
        mut trace: Option<&mut Vec<TraceStep>>,
    ) -> Decision {
        let Audience::Judged { certain, possible } = audience else {
            self.walk(message, None, trace);
            return Decision::because(Verdict::Accept, Reason::ExemptRecipient);
        };
        // A list that may be somebody else's can block the mail, but cannot let it in.
        let mut own_lists = possible;
        if certain != possible {
            let verdict = |lists| self.walk(message, Some(lists), None).verdict;
            if verdict(certain) > verdict(possible) {
                own_lists = certain;
            }
        }
        self.walk(message, Some(own_lists), trace.take())
    }

    /// The most severe of the addresses' verdicts: an allow for one never excuses another.
    /// `own_lists` apply beside those for everyone; with `None`, no list applies.
    fn walk(
        &self,
        message: &Message,
        own_lists: Option<&[usize]>,
        mut trace: Option<&mut Vec<TraceStep>>,
    ) -> Decision {
        let mut decision = Decision::default();
        for (number, subject) in message.subjects.iter().enumerate() {
            for origin in subject.origins() {
                let mut decided_by = None;
                for (position, finding) in &subject.findings {
                    let list = &self.lists[*position].0;
                    let standing = match (own_lists, decided_by) {
                        (None, _) => Standing::ExemptRecipient,
                        (Some(own), _) if !self.applies(*position, own) => {
                            Standing::OtherRecipients
                        }
                        _ if !list.checks(origin) => Standing::HeaderNotChecked,
                        (_, Some(earlier)) => Standing::DecidedBy(Arc::clone(earlier)),
                        (_, None) => weigh(&mut decision, finding, origin, list),
                    };
                    if standing == Standing::Decides {
                        decided_by = Some(&list.name);
                    }
                    if let Some(trace) = &mut trace {
                        let (list, finding) = (list.clone(), finding.clone());
                        trace.push(TraceStep { subject: number, origin, list, finding, standing });
                    }
                }
            }
        }
        if let Some(limit) = own_lists.and_then(|own| self.limit_passed(message, own)) {
            return Decision::because(Verdict::Reject, Reason::OverLimit(limit));
        }
        let outranks_match = |dry_run: &Match| {
            decision.matched.is_none()
                || dry_run.rule.action.blocks()
                || dry_run.rule.action == Action::Warn
        };
        if decision.verdict == Verdict::Accept
            && decision.dry_run.as_ref().is_some_and(outranks_match)
        {
            decision.matched = decision.dry_run.take();
        }
        decision
    }

    fn applies(&self, list: usize, own_lists: &[usize]) -> bool {
        self.lists[list].0.recipients.is_none() || own_lists.binary_search(&list).is_ok()
    }

    /// A limit that keeps one of these lists from seeing all that it checks.
    fn limit_passed(&self, message: &Message, own_lists: &[usize]) -> Option<&'static str> {
        Origin::ALL.into_iter().find_map(|origin| {
            let limit = message.over_limit[origin as usize]?;
            let mut lists = self.general.iter().chain(own_lists).map(|&list| &self.lists[list].0);
            lists.any(|list| list.checks(origin) && !list.dry_run).then_some(limit)
        })
    }
}

/// Folds one list's finding into the decision.
fn weigh(
    decision: &mut Decision,
    finding: &Finding,
    origin: Origin,
    list: &ListSettings,
) -> Standing {
    decision.filter = decision.filter.max(finding.filter);
    let rule = match finding.rules.as_deref() {
        Ok([first, ..]) => first,
        Err(error) if !list.dry_run => {
            if decision.verdict < Verdict::Defer {
                let reason = Reason::StoreFailed {
                    list: list.name.clone(),
                    cause: error.to_string().into(),
                };
                decision.overrule(Verdict::Defer, reason);
                decision.matched = None;
            }
            return Standing::Decides;
        }
        _ => return Standing::NoMatch,
    };
    let found = Match {
        origin,
        list: list.name.clone(),
        version: finding.version.clone(),
        dry_run: list.dry_run || rule.action == Action::Warn,
        rule: rule.clone(),
    };
    let outranks = |held: &Option<Match>| {
        held.as_ref().is_none_or(|held| importance(&found) > importance(held))
    };
    if found.dry_run {
        if outranks(&decision.dry_run) {
            decision.dry_run = Some(found);
        }
        return Standing::OnlyLogged;
    }
    let verdict = Verdict::from(rule.action);
    if verdict > decision.verdict
        || (decision.verdict == Verdict::Accept && outranks(&decision.matched))
    {
        decision.verdict = verdict;
        decision.matched = Some(found);
        decision.reason = None;
    }
    if rule.action == Action::Dunno { Standing::PassesOn } else { Standing::Decides }
}

/// How much a match is worth reporting.
fn importance(matched: &Match) -> (Verdict, bool, bool) {
    let action = matched.rule.action;
    (action.into(), action == Action::Warn, action == Action::Allow)
}

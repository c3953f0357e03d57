//! The one walk from a message's findings to a recipient's verdict. It can record each step, so
//! that an explanation never has to work anything out again.

use std::cmp::Reverse;
use std::sync::Arc;

use super::audience::{Audience, RecipientScope};
use super::conditions::{Holding, Unmet};
use super::{Judge, Message};
use crate::address::Address;
use crate::blocklist::Finding;
use crate::config::ListSettings;
use crate::limits;
use crate::rule::{Action, Reply, Rule};
use crate::verdict::{Decision, Match, Origin, Reason, SignatureNeed, Verdict};

/// What became of one list's finding, for one subject in one place of the message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Standing {
    /// The recipient or the whole message is exempt.
    Exempt(Reason),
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
    /// One for each of the finding's rules.
    pub holdings: Vec<Holding>,
    pub standing: Standing,
}

/// Who the recipient is taken to be.
#[derive(Clone, Copy)]
struct Viewpoint<'a> {
    /// The lists that apply beside those for everyone.
    own_lists: &'a [usize],
    scopes: &'a [RecipientScope],
    /// With one, only the login is judged.
    exemption: Option<&'a Reason>,
}

impl Judge {
    /// The verdict for a recipient whose lists and scopes have been looked up.
    pub(super) fn decide_for(
        &self,
        message: &Message,
        audience: &Audience,
        scopes: &[RecipientScope],
        trace: Option<&mut Vec<TraceStep>>,
    ) -> Decision {
        let (certain, possible, is_exempt) = match audience {
            Audience::Judged { certain, possible, is_exempt } => {
                (&certain[..], &possible[..], *is_exempt)
            }
            Audience::Exempt => (&[][..], &[][..], true),
        };
        let exemption = self.exemption(message).or(is_exempt.then_some(Reason::ExemptRecipient));
        let widest = Viewpoint { own_lists: possible, scopes, exemption: exemption.as_ref() };
        if certain == possible && scopes.iter().all(|scope| scope.is_certain) {
            return self.walk(message, widest, trace);
        }

        // What may be somebody else's can block the mail, but cannot let it in.
        let certain_scopes: Vec<_> = scopes.iter().filter(|it| it.is_certain).cloned().collect();
        let narrowest = Viewpoint { own_lists: certain, scopes: &certain_scopes, ..widest };
        let [narrow, wide] = [narrowest, widest].map(|view| self.walk(message, view, None));
        let view = if narrow.verdict > wide.verdict { narrowest } else { widest };
        let mut decision = self.walk(message, view, trace);
        if decision.verdict != Verdict::Reject {
            decision.signature_need = narrow.signature_need.max(wide.signature_need);
        }
        decision
    }

    /// The most severe of the subjects' verdicts: an allow for one never excuses another.
    fn walk(
        &self,
        message: &Message,
        view: Viewpoint<'_>,
        mut trace: Option<&mut Vec<TraceStep>>,
    ) -> Decision {
        let mut tally =
            Tally { message, decision: Decision::default(), unsigned: None, is_blocked: false };
        for (number, subject) in message.subjects.iter().enumerate() {
            for origin in subject.origins() {
                let mut decided_by = None;
                tally.is_blocked = false;
                for (position, findings) in &subject.findings {
                    let Some(finding) = findings.for_scopes(view.scopes) else { continue };
                    let list = &self.lists[*position].0;
                    let standing = match (view.exemption, decided_by) {
                        (Some(reason), _) if !subject.is_login() => {
                            Standing::Exempt(reason.clone())
                        }
                        _ if !self.applies(*position, view.own_lists) => Standing::OtherRecipients,
                        _ if !list.checks(origin) => Standing::HeaderNotChecked,
                        // A list on trial also gets credit for what another has caught.
                        (_, Some(earlier)) if !(list.dry_run && tally.is_blocked) => {
                            Standing::DecidedBy(Arc::clone(earlier))
                        }
                        _ => tally.weigh(&finding, &subject.address, origin, list),
                    };
                    if standing == Standing::Decides {
                        decided_by = Some(&list.name);
                    }
                    if let Some(trace) = &mut trace {
                        let rules = finding.rules.iter().flatten();
                        trace.push(TraceStep {
                            subject: number,
                            origin,
                            list: list.clone(),
                            holdings: rules.map(|rule| message.holding(rule)).collect(),
                            finding: finding.into_owned(),
                            standing,
                        });
                    }
                }
            }
        }
        if view.exemption.is_none()
            && let Some(limit) = self.limit_passed(message, view.own_lists)
        {
            return Decision::because(Verdict::Reject, Reason::OverLimit(limit));
        }
        tally.finish(view.exemption)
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

/// The decision as far as the walk has come.
struct Tally<'a> {
    message: &'a Message,
    decision: Decision,
    /// About the first entry that only lacked a signature.
    unsigned: Option<Reason>,
    /// A list has blocked the subject that is being walked.
    is_blocked: bool,
}

impl Tally<'_> {
    /// Folds one list's finding into the decision. Its first rule that holds is the one that counts.
    fn weigh(
        &mut self,
        finding: &Finding,
        address: &Address,
        origin: Origin,
        list: &ListSettings,
    ) -> Standing {
        self.decision.filter = self.decision.filter.max(finding.filter);
        let rules = match &finding.rules {
            Ok(rules) => rules,
            Err(error) => {
                let cause = error.to_string().into();
                return self.fail(list, Reason::StoreFailed { list: list.name.clone(), cause });
            }
        };
        for rule in rules {
            match self.message.holding(rule) {
                Holding::Holds => return self.count(rule, &finding.version, address, origin, list),
                Holding::Fails(Unmet::Unsigned(cause)) if self.unsigned.is_none() => {
                    let list = list.name.clone();
                    self.unsigned = Some(Reason::SignatureLacking { list, line: rule.line, cause });
                }
                Holding::Fails(_) => {}
                Holding::AwaitsSignatures => return self.await_signatures(list),
                Holding::Unknown(cause) => return self.fail(list, Reason::SignatureUnknown(cause)),
            }
        }
        Standing::NoMatch
    }

    fn fail(&mut self, list: &ListSettings, reason: Reason) -> Standing {
        if list.dry_run {
            return Standing::NoMatch;
        }
        if self.decision.verdict < Verdict::Defer {
            self.decision.overrule(Verdict::Defer, reason);
            self.decision.matched = None;
        }
        Standing::Decides
    }

    fn await_signatures(&mut self, list: &ListSettings) -> Standing {
        let (need, standing) = if list.dry_run {
            (SignatureNeed::ForLog, Standing::OnlyLogged)
        } else {
            (SignatureNeed::ForVerdict, Standing::Decides)
        };
        self.decision.signature_need = self.decision.signature_need.max(need);
        standing
    }

    fn count(
        &mut self,
        rule: &Rule,
        version: &Arc<str>,
        address: &Address,
        origin: Origin,
        list: &ListSettings,
    ) -> Standing {
        let is_named = rule.reply.is_some() && origin != Origin::Login;
        let found = Box::new(Match {
            origin,
            address: if is_named { Reply::showable(address) } else { None },
            list: list.name.clone(),
            version: version.clone(),
            dry_run: list.dry_run || rule.action == Action::Warn,
            rule: rule.clone(),
        });
        if found.dry_run {
            self.credit(*found);
            return Standing::OnlyLogged;
        }
        self.is_blocked = rule.action.blocks();
        let decision = &mut self.decision;
        let verdict = Verdict::from(rule.action);
        let outranks =
            decision.matched.as_ref().is_none_or(|held| importance(&found) > importance(held));
        let other =
            if verdict > decision.verdict || (decision.verdict == Verdict::Accept && outranks) {
                decision.verdict = verdict;
                decision.reason = None;
                decision.matched.replace(found)
            } else {
                Some(found)
            };
        if let Some(other) = other {
            self.credit(*other);
        }
        if rule.action == Action::Dunno { Standing::PassesOn } else { Standing::Decides }
    }

    /// Keeps a match that is not behind the verdict.
    fn credit(&mut self, found: Match) {
        let is_new = self.decision.matches().all(|known| !known.is_same_entry(&found));
        if is_new && self.decision.other_matches.len() < limits::OTHER_MATCHES {
            self.decision.other_matches.push(found);
        }
    }

    fn finish(self, exemption: Option<&Reason>) -> Decision {
        let Self { mut decision, unsigned, .. } = self;
        if !decision.other_matches.is_empty() {
            rank_matches(&mut decision);
        }
        // No signature can make a verdict less severe than another subject has made it.
        if decision.verdict == Verdict::Reject {
            decision.signature_need = SignatureNeed::None;
        }
        if decision.reason.is_none() {
            let exemption = exemption.filter(|_| decision.verdict == Verdict::Accept);
            decision.reason = unsigned.or_else(|| exemption.cloned());
        }
        decision
    }
}

/// Of mail that is accepted, what a dry run would have done is worth more than an allow.
fn rank_matches(decision: &mut Decision) {
    let Decision { verdict, matched, other_matches, .. } = decision;
    other_matches.sort_by_key(|other| (!other.dry_run, Reverse(importance(other))));
    let action = other_matches[0].rule.action;
    let outranks = matched.is_none() || action.blocks() || action == Action::Warn;
    if *verdict == Verdict::Accept && other_matches[0].dry_run && outranks {
        let former = matched.replace(Box::new(other_matches.remove(0)));
        other_matches.extend(former.map(|former| *former));
    }
}

/// How much a match is worth reporting.
fn importance(matched: &Match) -> (Verdict, bool, bool) {
    let action = matched.rule.action;
    (action.into(), action == Action::Warn, action == Action::Allow)
}

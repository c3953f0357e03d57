//! Says whether a regular expression can match any ordinary address.
//!
//! Addresses are described by a small automaton. Each part of the expression moves it from some
//! states to others, and the expression is of use if the whole of it can make any move at all.
//! Where that is not worked out exactly, the answer errs towards yes.

use regex_syntax::hir::{Hir, HirKind, Look};

use super::expression::{self, ranges};
use crate::address::is_atom_byte;

/// How much of an address has been read.
#[derive(Clone, Copy, PartialEq, Eq)]
enum AddressPart {
    Start,
    LocalPart,
    BeforeLabel,
    Label,
    /// An IPv4 address in brackets.
    DomainLiteral,
    /// After the `<` of the null sender.
    Bracket,
    /// After its `>`, or a domain literal's `]`.
    Closed,
    /// After a `$`.
    End,
}

use AddressPart::*;

const STATES: [AddressPart; 8] =
    [Start, LocalPart, BeforeLabel, Label, DomainLiteral, Bracket, Closed, End];

impl AddressPart {
    fn after(self, byte: u8) -> Option<Self> {
        let is_label = matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_' | 0x80..);
        match (self, byte) {
            (_, b'A'..=b'Z') => None,
            (Start, b'<') => Some(Bracket),
            (Bracket, b'>') | (DomainLiteral, b']') => Some(Closed),
            (LocalPart, b'@') | (Label, b'.') => Some(BeforeLabel),
            (Start | LocalPart, _) if is_atom_byte(byte) => Some(LocalPart),
            (BeforeLabel, b'[') | (DomainLiteral, b'.' | b'0'..=b'9') => Some(DomainLiteral),
            (BeforeLabel | Label, _) if is_label => Some(Label),
            _ => None,
        }
    }
}

/// For each state, the states that can follow, as one bit each.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Moves([u8; STATES.len()]);

impl Moves {
    fn by(next: impl Fn(AddressPart) -> Option<AddressPart>) -> Self {
        Self(STATES.map(|state| next(state).map_or(0, |next| 1 << next as u8)))
    }

    fn stay() -> Self {
        Self::by(Some)
    }

    fn of_byte(byte: u8) -> Self {
        Self::by(|state| state.after(byte))
    }

    /// All characters beyond ASCII move alike.
    fn of_range(first: u32, last: u32) -> Self {
        let bytes = first.min(0x80) as u8..=last.min(0x80) as u8;
        bytes.map(Self::of_byte).fold(Self::default(), Self::or)
    }

    fn or(self, other: Self) -> Self {
        Self(std::array::from_fn(|state| self.0[state] | other.0[state]))
    }

    fn then(self, next: Self) -> Self {
        Self(self.0.map(|reached| {
            let reached = (0..STATES.len()).filter(|state| reached & (1 << state) != 0);
            reached.fold(0, |all, state| all | next.0[state])
        }))
    }

    /// Past one round for each state, more rounds are taken to reach nothing new.
    fn repeated(self, min: u32, max: Option<u32>) -> Self {
        let enough = STATES.len() as u32;
        let mut moves = Self::stay();
        for round in 0..max.unwrap_or(enough).min(enough) {
            let is_required = round < min.min(2);
            moves = moves.then(if is_required { self } else { self.or(Self::stay()) });
        }
        moves
    }

    fn of(expression: &Hir) -> Self {
        match expression.kind() {
            HirKind::Look(Look::Start | Look::StartLF | Look::StartCRLF) => {
                Self::by(|state| (state == Start).then_some(Start))
            }
            HirKind::Look(Look::End | Look::EndLF | Look::EndCRLF) => {
                Self::by(|state| matches!(state, Label | Closed | End).then_some(End))
            }
            HirKind::Empty | HirKind::Look(_) => Self::stay(),
            HirKind::Literal(literal) => {
                literal.0.iter().copied().map(Self::of_byte).fold(Self::stay(), Self::then)
            }
            HirKind::Class(class) => {
                let each = ranges(class).into_iter().map(|(from, to)| Self::of_range(from, to));
                each.fold(Self::default(), Self::or)
            }
            HirKind::Repetition(repeat) => Self::of(&repeat.sub).repeated(repeat.min, repeat.max),
            HirKind::Capture(group) => Self::of(&group.sub),
            HirKind::Concat(parts) => parts.iter().map(Self::of).fold(Self::stay(), Self::then),
            HirKind::Alternation(choices) => {
                choices.iter().map(Self::of).fold(Self::default(), Self::or)
            }
        }
    }
}

/// `key` is `/expression/`. An ordinary address is `<>`, or needs no quotes and has a domain.
pub fn can_match_address(key: &str) -> bool {
    expression::parse(key).ok().is_none_or(|tree| Moves::of(&tree) != Moves::default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn expressions_that_fit_some_address_are_of_use() {
        for key in [
            "/casino/",
            r"/^News[0-9]+@/",
            r"/\.(top|xyz)$/",
            "/^<>$/",
            r"/@\[[0-9.]+\]$/",
            "/[%!@].*[%!@]/",
            "/^.{40,}$/",
            r"/^rémi\b/",
            "/a b|c/",
        ] {
            assert!(can_match_address(key), "{key}");
        }
    }

    #[test]
    fn expressions_for_other_text_are_not() {
        for key in [
            "/^$/",
            r"/^spam\.example$/",
            "/^@spam/",
            "/cheap pills/",
            r"/<eve@bad\.example>/",
            r"/@spam\.example\.$/",
            "/bob@$/",
            "/a$b/",
            "/a^b/",
            "/(?-i)Bob@/",
            r"/@a\.\.b/",
        ] {
            assert!(!can_match_address(key), "{key}");
        }
    }
}

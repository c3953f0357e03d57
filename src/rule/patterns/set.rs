//! Many expressions tried in one pass, at 64 of their states to a machine word.
//!
//! Each bit is a place in an expression that reads one byte. Most places lead to the next one or
//! to themselves, so a shift and a mask advance them all; the other moves are looked up. A lazy
//! DFA would be quicker while its cache holds, but thousands of expressions defeat any cache.

use std::collections::HashMap;

use regex_automata::nfa::thompson::{NFA, State};
use regex_automata::util::look::Look;
use regex_automata::util::primitives::StateID;

use super::expression::Expression;

/// A set is closed at this size, so that one pass over an ordinary address is a quick step.
const SET_PLACES: usize = 4096;
/// An expression with more moves than this for each state, as `(a?){500}` has, is tried alone.
const MOVES_PER_STATE: usize = 8;

/// One expression as places and the moves between them.
pub struct Places {
    places: Vec<Place>,
    /// Where a match can begin anywhere, and where at the start of the text.
    first: Reach,
    first_at_start: Reach,
    /// It has word or line boundaries, which are taken to hold.
    is_approximate: bool,
}

struct Place {
    bytes: Vec<(u8, u8)>,
    next: Reach,
}

/// What can follow without reading a byte.
#[derive(Default)]
struct Reach {
    places: Vec<usize>,
    matches: bool,
    matches_at_end: bool,
}

impl Places {
    /// `None` if the expression is better tried alone.
    pub fn of(nfa: &NFA) -> Option<Self> {
        // A state that reads a byte has one place for each state that it leads to.
        let mut targets = Vec::<(StateID, Vec<(u8, u8)>)>::new();
        let mut places_of = Vec::new();
        for state in nfa.states() {
            let transitions = match state {
                State::ByteRange { trans } => std::slice::from_ref(trans),
                State::Sparse(sparse) => &sparse.transitions,
                State::Dense(_) => return None,
                _ => &[],
            };
            let start = targets.len();
            for transition in transitions {
                let range = (transition.start, transition.end);
                match targets[start..].iter_mut().find(|(next, _)| *next == transition.next) {
                    Some((_, bytes)) => bytes.push(range),
                    None => targets.push((transition.next, vec![range])),
                }
            }
            places_of.push(start..targets.len());
        }

        let mut visits_left = MOVES_PER_STATE * nfa.states().len();
        let mut reach = |from: StateID, is_at_start: bool| {
            let mut reach = Reach::default();
            // For each state seen, whether the way there needs the end of the text.
            let mut seen = HashMap::new();
            let mut open = vec![(from, false)];
            while let Some((id, needs_end)) = open.pop() {
                if seen.get(&id).is_some_and(|&needed_end: &bool| needs_end || !needed_end) {
                    continue;
                }
                seen.insert(id, needs_end);
                visits_left = visits_left.checked_sub(1)?;
                match nfa.state(id) {
                    State::Look { look: Look::Start, .. } if !is_at_start => {}
                    State::Look { look, next } => {
                        open.push((*next, needs_end || *look == Look::End))
                    }
                    State::Capture { next, .. } => open.push((*next, needs_end)),
                    State::BinaryUnion { alt1, alt2 } => {
                        open.extend([(*alt1, needs_end), (*alt2, needs_end)]);
                    }
                    State::Union { alternates } => {
                        open.extend(alternates.iter().map(|&next| (next, needs_end)));
                    }
                    State::Match { .. } if needs_end => reach.matches_at_end = true,
                    State::Match { .. } => reach.matches = true,
                    _ if needs_end => {}
                    _ => reach.places.extend(places_of[id].clone()),
                }
            }
            Some(reach)
        };
        let first = reach(nfa.start_anchored(), false)?;
        let first_at_start = reach(nfa.start_anchored(), true)?;
        if first_at_start.matches || first_at_start.matches_at_end {
            return None;
        }
        let place = |(next, bytes)| Some(Place { bytes, next: reach(next, false)? });
        let places = targets.into_iter().map(place).collect::<Option<_>>()?;
        let is_approximate = !nfa.look_set_any().remove(Look::Start).remove(Look::End).is_empty();
        Some(Self { places, first, first_at_start, is_approximate })
    }
}

/// For 64 places, which of them have each property.
#[derive(Clone, Copy, Default)]
struct Word {
    first: u64,
    first_at_start: u64,
    leads_to_next: u64,
    leads_to_itself: u64,
    leads_elsewhere: u64,
    matches: u64,
    matches_at_end: u64,
}

pub struct Member {
    /// Among the list's patterns.
    pub position: usize,
    /// If the set's answer is approximate, the expression that has to confirm it.
    pub to_confirm: Option<Box<Expression>>,
    first_place: usize,
}

pub struct ExpressionSet {
    /// No shorter text matches.
    pub min_len: usize,
    members: Vec<Member>,
    words: Vec<Word>,
    /// For each byte, the places that read it.
    reads: Vec<Vec<u64>>,
    /// For each place, where it leads apart from the next place and itself.
    jumps: Vec<Box<[u32]>>,
    steps_per_byte: usize,
}

impl ExpressionSet {
    pub fn new() -> Self {
        Self {
            min_len: usize::MAX,
            members: Vec::new(),
            words: Vec::new(),
            reads: vec![Vec::new(); 256],
            jumps: Vec::new(),
            steps_per_byte: 0,
        }
    }

    pub fn is_full(&self) -> bool {
        self.jumps.len() >= SET_PLACES
    }

    pub fn add(&mut self, position: usize, expression: Box<Expression>, places: Places) {
        let offset = self.jumps.len();
        let words = (offset + places.places.len()).div_ceil(64);
        self.steps_per_byte += words - self.words.len();
        self.words.resize(words, Word::default());
        self.reads.iter_mut().for_each(|reads| reads.resize(words, 0));
        let locate = |place: usize| ((offset + place) / 64, 1 << ((offset + place) % 64));

        for (index, bit) in places.first.places.into_iter().map(locate) {
            self.words[index].first |= bit;
        }
        for (index, bit) in places.first_at_start.places.into_iter().map(locate) {
            self.words[index].first_at_start |= bit;
        }
        for (number, Place { bytes, next }) in places.places.into_iter().enumerate() {
            let (index, bit) = locate(number);
            for byte in bytes.into_iter().flat_map(|(first, last)| first..=last) {
                self.reads[usize::from(byte)][index] |= bit;
            }
            let bit_if = |holds: bool| if holds { bit } else { 0 };
            let elsewhere = next.places.iter().filter(|&&to| to != number && to != number + 1);
            let jumps: Box<[u32]> = elsewhere.map(|&to| (offset + to) as u32).collect();
            let word = &mut self.words[index];
            word.leads_to_next |= bit_if(next.places.contains(&(number + 1)));
            word.leads_to_itself |= bit_if(next.places.contains(&number));
            word.leads_elsewhere |= bit_if(!jumps.is_empty());
            word.matches |= bit_if(next.matches);
            word.matches_at_end |= bit_if(next.matches_at_end);
            self.steps_per_byte += jumps.len();
            self.jumps.push(jumps);
        }
        self.min_len = self.min_len.min(expression.min_len);
        let to_confirm = places.is_approximate.then_some(expression);
        self.members.push(Member { position, to_confirm, first_place: offset });
    }

    pub fn steps_per_byte(&self) -> usize {
        self.steps_per_byte
    }

    /// The members that match. One may come more than once.
    pub fn matching(&self, text: &str) -> impl Iterator<Item = &Member> {
        // The places that may read the next byte, and those that have read the last one.
        let mut ready: Vec<_> = self.words.iter().map(|word| word.first_at_start).collect();
        let mut active = vec![0; self.words.len()];
        let mut matched = vec![0; self.words.len()];
        for byte in text.bytes() {
            let mut carry = 0;
            let reads = &self.reads[usize::from(byte)];
            for (index, word) in self.words.iter().enumerate() {
                let read = ready[index] & reads[index];
                let advancing = read & word.leads_to_next;
                active[index] = read;
                matched[index] |= read & word.matches;
                ready[index] =
                    word.first | (read & word.leads_to_itself) | (advancing << 1) | carry;
                carry = advancing >> 63;
            }
            for (index, word) in self.words.iter().enumerate() {
                for place in places_in(index, active[index] & word.leads_elsewhere) {
                    for &to in &self.jumps[place] {
                        ready[to as usize / 64] |= 1 << (to % 64);
                    }
                }
            }
        }
        let ends = self.words.iter().enumerate().flat_map(move |(index, word)| {
            places_in(index, matched[index] | (active[index] & word.matches_at_end))
        });
        ends.map(|place| {
            &self.members[self.members.partition_point(|member| member.first_place <= place) - 1]
        })
    }
}

fn places_in(word: usize, mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (bits != 0).then(|| bits.trailing_zeros())?;
        bits &= bits - 1;
        Some(word * 64 + bit as usize)
    })
}

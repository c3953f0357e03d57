//! Our figures beside the peers' and the targets, as Markdown.

use crate::measure::{Failure, Outcome};

#[derive(Clone, Copy)]
pub enum Unit {
    Seconds,
    Bytes,
    Count,
    /// The one unit in which more is better.
    PerSecond,
}

impl Unit {
    pub fn show(self, value: f64) -> String {
        let scales: &[(f64, &str)] = match self {
            Self::Seconds => &[(1.0, " s"), (1e-3, " ms"), (1e-6, " µs"), (1e-9, " ns")],
            Self::Bytes => &[(1e9, " GB"), (1e6, " MB"), (1e3, " kB")],
            Self::Count => &[(1.0, "")],
            Self::PerSecond => &[(1.0, "/s")],
        };
        let smallest = &scales[scales.len() - 1];
        let (scale, name) = scales.iter().find(|(scale, _)| value >= *scale).unwrap_or(smallest);
        format!("{}{name}", rounded(value / scale))
    }
}

/// Two or three significant digits: no machine repeats more.
pub fn rounded(value: f64) -> String {
    match value {
        ..1.0 => format!("{value:.2}"),
        ..100.0 => format!("{value:.1}"),
        _ => grouped(value.round() as u64),
    }
}

pub fn grouped(number: u64) -> String {
    match number {
        ..1_000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1_000), number % 1_000),
    }
}

/// A list's size as a row names it: `10M`, `1,000`.
pub fn size(entries: u64) -> String {
    match entries % 1_000_000 {
        0 => format!("{}M", entries / 1_000_000),
        _ => grouped(entries),
    }
}

#[derive(Clone, Copy)]
pub enum Target {
    /// At least this many times better than the other figure.
    Ratio(f64),
    /// At most this many times worse than the other figure.
    Within(f64),
    AtMost(f64),
}

pub struct Row {
    measure: String,
    pub unit: Unit,
    pub ours: Outcome<f64>,
    pub other: Option<(String, Outcome<f64>)>,
    target: Option<Target>,
    /// The row's label in the chart, if it appears there.
    pub headline: Option<String>,
}

impl Row {
    pub fn new(measure: impl Into<String>, unit: Unit, ours: Outcome<f64>) -> Self {
        Self { measure: measure.into(), unit, ours, other: None, target: None, headline: None }
    }

    /// `None` stands for a peer that was skipped.
    pub fn beside(self, name: &str, figure: impl Into<Option<Outcome<f64>>>) -> Self {
        Self { other: figure.into().map(|figure| (name.to_owned(), figure)), ..self }
    }

    pub fn target(self, target: Target) -> Self {
        Self { target: Some(target), ..self }
    }

    pub fn headline(self, label: impl Into<String>) -> Self {
        Self { headline: Some(label.into()), ..self }
    }

    /// How many times better ours is; below 1 it is worse.
    pub fn ratio(&self) -> Option<f64> {
        let (Ok(ours), Some((_, Ok(other)))) = (&self.ours, &self.other) else {
            return None;
        };
        let ratio = match self.unit {
            Unit::PerSecond => ours / other,
            _ => other / ours,
        };
        ratio.is_normal().then_some(ratio)
    }

    pub fn is_void(&self) -> bool {
        self.failure().is_some()
    }

    fn failure(&self) -> Option<(&str, &Failure)> {
        match (&self.ours, &self.other) {
            (Err(failure), _) => Some(("bloomgate", failure)),
            (_, Some((name, Err(failure)))) => Some((name, failure)),
            _ => None,
        }
    }

    fn is_met(&self) -> Option<bool> {
        Some(match self.target? {
            Target::Ratio(least) => self.ratio()? >= least,
            Target::Within(factor) => self.ratio()? * factor >= 1.0,
            Target::AtMost(limit) => *self.ours.as_ref().ok()? <= limit,
        })
    }

    fn line(&self) -> String {
        let show = |figure: &Outcome<f64>| match figure {
            Ok(value) => self.unit.show(*value),
            Err(_) => "void".to_owned(),
        };
        let other = self.other.as_ref().map(|(name, figure)| format!("{name}: {}", show(figure)));
        let target = self.target.map(|target| match target {
            Target::Ratio(least) => format!("≥ {least}×"),
            Target::Within(factor) => format!("≥ {}×", rounded(1.0 / factor)),
            Target::AtMost(limit) => format!("≤ {}", self.unit.show(limit)),
        });
        let result = match self.is_met() {
            _ if self.is_void() => "**VOID**",
            Some(true) => "met",
            Some(false) => "**missed**",
            None => "",
        };
        format!(
            "| {} | {} | {} | {} | {} | {result} |",
            self.measure,
            show(&self.ours),
            other.unwrap_or_default(),
            self.ratio().map(|ratio| format!("{}×", rounded(ratio))).unwrap_or_default(),
            target.unwrap_or_default(),
        )
    }

    pub fn progress(&self) -> String {
        match self.failure() {
            Some((name, failure)) => format!("VOID: {}: {name}: {failure}", self.measure),
            None => self.line(),
        }
    }
}

pub fn markdown(rows: &[Row]) -> String {
    let mut lines = vec![
        "| Measure | bloomgate | Beside | Ratio | Target | Result |".to_owned(),
        "|---|--:|---|--:|--:|---|".to_owned(),
    ];
    lines.extend(rows.iter().map(Row::line));
    let count = |met| rows.iter().filter(|row| !row.is_void() && row.is_met() == Some(met)).count();
    lines.push(format!(
        "\nA ratio above 1 is in bloomgate's favour. Targets met: {}; missed: {}.\n",
        count(true),
        count(false)
    ));
    let void = rows.iter().filter(|row| row.is_void());
    lines.extend(void.map(|row| format!("- {}", row.progress())));
    lines.join("\n")
}

//! The headline ratios as bars on a log scale, growing either way from parity.

use crate::measure::{Outcome, ensure};
use crate::table::{Row, rounded};

const WIDTH: f64 = 820.0;
const LABELS_END: f64 = 330.0;
/// The plot leaves room on both sides for the figure at a bar's tip.
const PLOT_START: f64 = LABELS_END + 50.0;
const PLOT_END: f64 = WIDTH - 60.0;
const TOP: f64 = 64.0;
const ROW_HEIGHT: f64 = 42.0;
const BAR_HEIGHT: f64 = 18.0;
const TICKS: [f64; 11] = [0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0, 1000.0];

const INK: &str = "#1f2328";
const FAINT_INK: &str = "#59636e";
const GRID: &str = "#dde2e7";
const AHEAD: &str = "#2a6fb0";
const BEHIND: &str = "#d1701c";

struct Bar<'a> {
    label: &'a str,
    figures: String,
    ratio: f64,
}

impl<'a> Bar<'a> {
    fn of(row: &'a Row) -> Option<Self> {
        let (Ok(ours), Some((peer, Ok(theirs)))) = (&row.ours, &row.other) else {
            return None;
        };
        let figures = format!("{}; {peer} {}", row.unit.show(*ours), row.unit.show(*theirs));
        Some(Self { label: row.headline.as_deref()?, figures, ratio: row.ratio()? })
    }
}

pub fn svg(rows: &[Row]) -> Outcome<String> {
    let mut bars: Vec<Bar> = rows.iter().filter_map(Bar::of).collect();
    ensure!(!bars.is_empty(), "nothing to chart: no headline row has a peer's figure");
    bars.sort_by(|a, b| b.ratio.total_cmp(&a.ratio));

    let lowest = bars[bars.len() - 1].ratio.min(0.5).log10();
    let highest = bars[0].ratio.max(10.0).log10();
    let x = |ratio: f64| {
        PLOT_START + (ratio.log10() - lowest) / (highest - lowest) * (PLOT_END - PLOT_START)
    };
    let bottom = TOP + ROW_HEIGHT * bars.len() as f64;
    let height = bottom + 36.0;

    // The background is painted so that the chart also reads on a dark page.
    let mut parts = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" height="{height}" font-family="Helvetica, Arial, sans-serif" role="img">"#
        ),
        "<title>bloomgate beside its peers</title>".to_owned(),
        format!(r#"<rect width="{WIDTH}" height="{height}" fill="white"/>"#),
        text((20.0, 28.0), "start", 17, INK, "bloomgate beside its peers"),
        text(
            (20.0, 47.0),
            "start",
            12,
            FAINT_INK,
            "Times better, on a log scale. Left of 1× the peer wins.",
        ),
    ];
    for ratio in TICKS.into_iter().filter(|tick| (lowest..=highest).contains(&tick.log10())) {
        let (at, colour) = (x(ratio), if ratio == 1.0 { INK } else { GRID });
        parts.push(format!(r#"<path d="M{at:.1} {TOP}V{bottom}" stroke="{colour}"/>"#));
        parts.push(text((at, bottom + 18.0), "middle", 12, FAINT_INK, &format!("{ratio}×")));
    }
    for (place, bar) in bars.iter().enumerate() {
        let middle = TOP + ROW_HEIGHT * (place as f64 + 0.5);
        let (parity, tip) = (x(1.0), x(bar.ratio));
        let (colour, anchor, gap) =
            if bar.ratio >= 1.0 { (AHEAD, "start", 6.0) } else { (BEHIND, "end", -6.0) };
        parts.extend([
            text((LABELS_END, middle - 2.0), "end", 13, INK, bar.label),
            text((LABELS_END, middle + 13.0), "end", 11, FAINT_INK, &bar.figures),
            format!(
                r#"<rect x="{:.1}" y="{}" width="{:.1}" height="{BAR_HEIGHT}" fill="{colour}"/>"#,
                parity.min(tip),
                middle - BAR_HEIGHT / 2.0,
                (tip - parity).abs(),
            ),
            text((tip + gap, middle + 4.5), anchor, 13, INK, &format!("{}×", rounded(bar.ratio))),
        ]);
    }
    parts.push("</svg>\n".to_owned());
    Ok(parts.join("\n"))
}

fn text((x, y): (f64, f64), anchor: &str, size: u8, colour: &str, words: &str) -> String {
    let words = words.replace('&', "&amp;").replace('<', "&lt;");
    format!(
        r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}" font-size="{size}" fill="{colour}">{words}</text>"#
    )
}

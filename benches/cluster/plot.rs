//! Draws medians and their ranges as SVG.

use std::fmt::Write;

use crate::rounds::Spread;

/// One bar of a chart.
pub struct Bar {
    pub name: String,
    pub spread: Spread,
}

/// A chart of horizontal bars, the longest first.
pub fn chart(title: &str, mut bars: Vec<Bar>) -> String {
    bars.sort_by(|a, b| b.spread.median.total_cmp(&a.spread.median));
    let longest = bars.iter().map(|bar| bar.spread.most).fold(0.0, f64::max);
    let x_of = |value: f64| LEFT + WIDTH * value / longest;

    let height = TOP + ROW_HEIGHT * bars.len();
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='720' height='{height}' \
         font-family='sans-serif' font-size='14'>\n<rect width='100%' height='100%' fill='white'/>\n\
         <text x='{LEFT}' y='24' font-weight='bold'>{title}</text>\n"
    );

    for (row, Bar { name, spread }) in bars.iter().enumerate() {
        let y = TOP + ROW_HEIGHT * row;
        let least = x_of(spread.least);
        let median = x_of(spread.median);
        let most = x_of(spread.most);
        let colour = if name.starts_with("rollcall") {
            BLUE
        } else {
            GREY
        };
        writeln!(
            svg,
            "<text x='220' y='{y}' dy='5' text-anchor='end'>{name}</text>\
             <path d='M{LEFT} {y}H{median:.0}' stroke='{colour}' stroke-width='18'/>\
             <path d='M{least:.0} {y}H{most:.0}' stroke='black'/>\
             <text x='{most:.0}' y='{y}' dx='8' dy='5'>{spread:.0}</text>"
        )
        .unwrap();
    }
    svg + "</svg>\n"
}

const LEFT: f64 = 230.0;
const WIDTH: f64 = 440.0;
const TOP: usize = 50;
const ROW_HEIGHT: usize = 28;
const BLUE: &str = "#3b82c4";
const GREY: &str = "#b4b4b4";

//! Draws medians and their ranges as SVG.

use std::fmt::Write;

use crate::rounds::Spread;

pub fn bars(title: &str, mut rows: Vec<(&str, &Spread)>) -> String {
    const LEFT: f64 = 230.0;
    const WIDTH: f64 = 440.0;
    rows.sort_by(|a, b| b.1.median.total_cmp(&a.1.median));
    let longest = rows.iter().map(|row| row.1.most).fold(0.0, f64::max);
    let height = 50 + 28 * rows.len();
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='720' height='{height}' \
         font-family='sans-serif' font-size='14'>\n<rect width='100%' height='100%' fill='white'/>\n\
         <text x='{LEFT}' y='24' font-weight='bold'>{title}</text>\n"
    );
    for ((name, spread), y) in rows.into_iter().zip((50..).step_by(28)) {
        let [least, median, most] =
            [spread.least, spread.median, spread.most].map(|value| LEFT + WIDTH * value / longest);
        let colour = if name.starts_with("rollcall") {
            "#3b82c4"
        } else {
            "#b4b4b4"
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

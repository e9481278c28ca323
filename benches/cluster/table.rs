//! Prints the heads of the Markdown tables that hold the results.

/// Begins a table. `columns` are its headings, with `|` between them.
pub fn header(columns: &str) {
    let rule = "---|".repeat(columns.split('|').count());
    println!("\n| {columns} |\n|{rule}");
}

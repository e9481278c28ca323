//! The zones that a server block or a plugin names.

/// The name of the root zone, which holds every name.
pub const ROOT: &str = ".";

/// A zone as the settings write it: in lowercase, and without its final dot.
pub fn zone_name(text: &str) -> String {
    match text.trim_end_matches('.') {
        "" => ROOT.to_owned(),
        name => name.to_ascii_lowercase(),
    }
}

/// The zones that a plugin acts on: those that it names, or else those of its server block.
pub fn plugin_zones(named: &[&str], block_zones: &[String]) -> Vec<String> {
    if named.is_empty() {
        return block_zones.to_vec();
    }
    named.iter().map(|zone| zone_name(zone)).collect()
}

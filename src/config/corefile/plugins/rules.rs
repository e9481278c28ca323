//! Imports the `template` and `rewrite` plugins, as blocks and rewrites.

use crate::config::corefile::directive::Directive;
use crate::config::corefile::imported::Imported;
use crate::config::corefile::remark::NotCarried;

/// `template CLASS TYPE [ZONES...] { OPTIONS }`. Only one that gives no records carries over.
pub fn import_template(
    imported: &mut Imported,
    plugin: &Directive,
    rtype: &str,
    zones: Vec<String>,
) {
    // rollcall writes the authority section of an empty answer itself.
    let options: Vec<Vec<&str>> = plugin
        .block
        .iter()
        .filter(|option| option.name() != "authority")
        .map(Directive::words)
        .collect();
    let denies_name = options == [["rcode", "NXDOMAIN"]];
    let is_empty_answer = denies_name || options.is_empty() || options == [["rcode", "NOERROR"]];

    for zone in zones {
        if rtype == "ANY" && denies_name {
            imported.add(plugin, "block", zone);
        } else if rtype != "ANY" && is_empty_answer {
            imported.add(plugin, "block-type", format!("{rtype}={zone}"));
        } else {
            return imported.refuse(plugin, NotCarried::TemplateRecords);
        }
    }
}

/// `rewrite [stop|continue] RULE...`.
pub fn import_rewrite(imported: &mut Imported, plugin: &Directive, rule: &[&str]) {
    // In rollcall the answer always bears the name that was asked for, as `answer auto` requests.
    let rule = rule.strip_suffix(&["answer", "auto"]).unwrap_or(rule);

    match rule {
        ["name", "suffix", from, to] => {
            imported.add(plugin, "rewrite-suffix", format!("{from}={to}"));
        }
        ["name", "exact", from, to] | ["name", from, to] => {
            imported.add(plugin, "rewrite", format!("{from}={to}"));
        }
        _ => imported.refuse(plugin, NotCarried::RewriteRule),
    }
}

//! Reads settings from `ROLLCALL_*` environment variables.

use std::ffi::OsString;

use crate::config::declare::{Layer, Repeat, Setting};
use crate::config::given::{Given, Location, ReadError};

/// Asks `variable` for each setting's variable. An empty one counts as unset.
///
/// Other `ROLLCALL_*` variables are no error: the kubelet sets several, such as `ROLLCALL_PORT`,
/// for a Service named rollcall.
pub fn read(
    variable: impl Fn(&str) -> Option<OsString>,
    settings: &[Setting],
) -> Result<Layer, ReadError> {
    let mut layer = Layer::default();
    for setting in settings.iter().filter(|setting| setting.is_flag()) {
        let name = setting.variable();
        let Some(text) = variable(&name).filter(|text| !text.is_empty()) else {
            continue;
        };

        let location = Location::Variable(name.into());
        let value = match text.to_str() {
            Some(list) if setting.is_list() => {
                Given::texts(split(list, setting.key.repeat), location)
            }
            _ => Given::text(text, location),
        };
        layer.insert(setting, value)?;
    }
    Ok(layer)
}

/// Splits a list at its commas. Of assignments, `a=1,2,b=3` gives `a=1,2` and `b=3`.
fn split(list: &str, repeat: Repeat) -> Vec<String> {
    let mut items: Vec<String> = Vec::new();
    for part in list.split(',').map(str::trim) {
        let continues_item = repeat == Repeat::Assignments && !part.contains('=');
        match items.last_mut() {
            Some(item) if continues_item => {
                item.push(',');
                item.push_str(part);
            }
            _ => items.push(part.to_owned()),
        }
    }
    items
}

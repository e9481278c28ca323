//! Lays flags over variables over the file. A value from any of the three is
//! read by its flag's parser, so all accept the same things.

use std::collections::BTreeMap;
use std::error::Error;
use std::ffi::{OsStr, OsString};
use std::path::Path;

use clap::builder::{BoolishValueParser, TypedValueParser};
use clap::error::{ContextKind, ErrorKind};
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Command, FromArgMatches, ValueHint};
use toml::de::{DeTable, DeValue};

use super::flags::Flags;
use super::{ConfigError, Forward, ZoneFile};
use crate::files::text::{self, FileError};

/// The values that one layer gives, by the flag's long name.
pub(super) type Layer = BTreeMap<String, Vec<OsString>>;

pub(super) fn resolve(
    matches: &ArgMatches,
    variable: impl Fn(&str) -> Option<OsString>,
) -> Result<Layer, ConfigError> {
    let command = Flags::command("serve");
    let mut merged = from_flags(&command, matches);
    add_below(&mut merged, from_variables(&command, variable)?);
    if let Some(path) = merged.get("config").and_then(|values| values.first()) {
        let file = from_file(&command, Path::new(path))?;
        add_below(&mut merged, file);
    }
    Ok(merged)
}

pub(super) fn parse(merged: &Layer) -> Result<Flags, ConfigError> {
    let command = Flags::command("serve");
    let arguments = merged.iter().flat_map(|(long, values)| {
        let argument = move |value: &OsString| argument(long, value);
        values.iter().map(argument)
    });
    (command.no_binary_name(true).try_get_matches_from(arguments))
        .and_then(|matches| Flags::from_arg_matches(&matches))
        .map_err(|error| ConfigError::Invalid(explain(&error)))
}

fn add_below(upper: &mut Layer, mut lower: Layer) {
    // These choose one thing between them, so a higher choice replaces a lower one.
    const SOURCES: [&str; 4] = ["kubeconfig", "in-cluster", "manifests", "follow"];
    let is_off = |values: &[OsString]| {
        let (parser, command) = (BoolishValueParser::new(), Command::new("serve"));
        (values.iter()).all(|value| parser.parse_ref(&command, None, value).is_ok_and(|on| !on))
    };
    let chooses = |long: &&str| upper.get(*long).is_some_and(|values| !is_off(values));
    if SOURCES.iter().any(chooses) {
        lower.retain(|long, _| !SOURCES.contains(&long.as_str()));
    }
    for (long, values) in lower {
        upper.entry(long).or_insert(values);
    }
}

fn from_flags(command: &Command, matches: &ArgMatches) -> Layer {
    let given = command.get_arguments().filter_map(|arg| {
        let id = arg.get_id().as_str();
        let values = matches.get_raw(id)?.map(OsStr::to_owned).collect();
        let is_given = matches.value_source(id) == Some(ValueSource::CommandLine);
        is_given.then_some((arg.get_long()?.to_owned(), values))
    });
    given.collect()
}

/// Other `ROLLCALL_*` variables are no error: the kubelet sets several, such
/// as `ROLLCALL_PORT`, for a Service named rollcall.
fn from_variables(
    command: &Command,
    variable: impl Fn(&str) -> Option<OsString>,
) -> Result<Layer, ConfigError> {
    let mut layer = Layer::new();
    for (long, arg) in settings(command) {
        let name = format!("ROLLCALL_{}", long.to_uppercase().replace('-', "_"));
        let Some(value) = variable(&name).filter(|value| !value.is_empty()) else {
            continue;
        };
        let values = match value.to_str().filter(|_| repeats(arg)) {
            Some(list) => list.split(',').map(|item| item.trim().into()).collect(),
            None => vec![value],
        };
        for value in &values {
            check(command, long, value)
                .map_err(|problem| ConfigError::Invalid(format!("{name}: {problem}")))?;
        }
        layer.insert(long.to_owned(), values);
    }
    Ok(layer)
}

fn from_file(command: &Command, path: &Path) -> Result<Layer, FileError> {
    let text = text::read(path, text::MAX_CONFIG_MIB)?;
    let error_at = |offset: usize, message: String| {
        let newlines = text.bytes().take(offset).filter(|&byte| byte == b'\n');
        FileError::at(path, newlines.count() + 1, message)
    };
    let table = DeTable::parse(&text).map_err(|error| {
        let offset = error.span().map_or(0, |span| span.start);
        error_at(offset, format!("not valid TOML: {}", error.message())).noting_no_break_space()
    })?;
    let folder = path.parent().unwrap_or(Path::new(""));
    let keys = || settings(command).filter(|(long, _)| *long != "config");
    let mut layer = Layer::new();
    for (key, value) in table.get_ref() {
        let fail = |message: String| error_at(key.span().start, message);
        let wanted = key.get_ref().to_ascii_lowercase().replace('_', "-");
        let Some((long, arg)) = keys().find(|(long, _)| *long == wanted) else {
            let similarity = |long: &str| (strsim::jaro_winkler(long, &wanted) * 1000.0) as u32;
            let nearest = keys().map(|(long, _)| long).max_by_key(|l| similarity(l));
            let (key, nearest) = (key.get_ref(), nearest.unwrap_or_default());
            return Err(fail(format!(
                "unknown key {key:?}; did you mean `{nearest}`?"
            )));
        };
        let items = match value.get_ref() {
            DeValue::Array(items) if repeats(arg) => items.iter().collect(),
            _ => vec![value],
        };
        if items.is_empty() && !arg.get_default_values().is_empty() {
            return Err(fail(format!(
                "--{long} needs at least one value; add one, or remove the key"
            )));
        }
        let mut values = Vec::new();
        for item in items {
            let fail = |problem: String| error_at(item.span().start, format!("{long}: {problem}"));
            let mut value = scalar(item.get_ref()).map_err(fail)?;
            if matches!(
                arg.get_value_hint(),
                ValueHint::AnyPath | ValueHint::FilePath
            ) {
                value = relative_to(folder, long, value);
            }
            check(command, long, &value).map_err(fail)?;
            values.push(value);
        }
        if layer.insert(long.to_owned(), values).is_some() {
            return Err(fail(format!("`{long}` is set twice; remove one")));
        }
    }
    Ok(layer)
}

fn scalar(value: &DeValue<'_>) -> Result<OsString, String> {
    match value {
        DeValue::String(text) => Ok(text.as_ref().into()),
        DeValue::Boolean(switch) => Ok(switch.to_string().into()),
        DeValue::Integer(number) => i64::from_str_radix(number.as_str(), number.radix())
            .map(|number| number.to_string().into())
            .map_err(|error| error.to_string()),
        other => Err(format!(
            "found a value of type {}; write one string, whole number or boolean",
            other.type_str()
        )),
    }
}

fn relative_to(folder: &Path, long: &str, value: OsString) -> OsString {
    if long == "zone-file"
        && let Ok(file) = value.to_string_lossy().parse::<ZoneFile>()
        && let Some(origin) = file.origin
    {
        return format!("{origin}={}", folder.join(file.path).display()).into();
    }
    if long == "forward" && !matches!(value.to_string_lossy().parse(), Ok(Forward::File(_))) {
        return value;
    }
    folder.join(value).into()
}

/// The flags that are also variables and keys.
fn settings(command: &Command) -> impl Iterator<Item = (&str, &Arg)> {
    let visible = command.get_arguments().filter(|arg| !arg.is_hide_set());
    visible.filter_map(|arg| Some((arg.get_long()?, arg)))
}

fn repeats(arg: &Arg) -> bool {
    matches!(arg.get_action(), ArgAction::Append)
}

fn argument(long: &str, value: &OsStr) -> OsString {
    let mut argument = OsString::from(format!("--{long}="));
    argument.push(value);
    argument
}

fn check(command: &Command, long: &str, value: &OsStr) -> Result<(), String> {
    let command = command.clone().no_binary_name(true);
    match command.try_get_matches_from([argument(long, value)]) {
        Ok(_) => Ok(()),
        Err(error) => Err(format!("{value:?} is not valid: {}", explain(&error))),
    }
}

impl Flags {
    /// Whether one `--flag=value` can be read, and if not, why.
    pub fn check_value(argument: &str) -> Result<(), String> {
        let outcome = Self::command("serve")
            .no_binary_name(true)
            .try_get_matches_from([argument]);
        outcome.map(drop).map_err(|error| explain(&error))
    }
}

/// clap's own text names a flag, which would mislead for a variable or a key.
fn explain(error: &clap::Error) -> String {
    let choices = error.get(ContextKind::ValidValue).map(ToString::to_string);
    match (
        error.source(),
        choices.filter(|choices| !choices.is_empty()),
    ) {
        (Some(cause), _) => cause.to_string(),
        (None, Some(choices)) => format!("choose one of {choices}"),
        (None, None) if error.kind() == ErrorKind::InvalidValue => "give a value".to_owned(),
        (None, None) => error.kind().to_string(),
    }
}

//! Makes a flag for each setting, and reads the flags that were given.

use std::ffi::OsString;

use clap::builder::{
    BoolishValueParser, OsStringValueParser, PossibleValuesParser, TypedValueParser,
};
use clap::{Arg, ArgAction, ArgMatches, Command, ValueHint};

use crate::config::declare::{Heading, Layer, Repeat, Setting, Shape};
use crate::config::given::{Given, Location, Problem, ReadError};

/// Adds the flags of `settings` to `command`.
pub fn add_to(command: Command, settings: &'static [Setting]) -> Command {
    let flags = settings.iter().filter(|setting| setting.is_flag());
    command.args(flags.map(flag))
}

/// The values on a command line whose flags came from [`add_to`].
pub fn read(matches: &ArgMatches, settings: &[Setting]) -> Result<Layer, ReadError> {
    let mut layer = Layer::default();
    for setting in settings.iter().filter(|setting| setting.is_flag()) {
        let Some(mut texts) = matches.get_raw(&setting.name) else {
            continue;
        };
        let value = if setting.is_list() {
            Given::texts(texts, Location::Unnamed)
        } else {
            Given::text(texts.next().unwrap_or_default(), Location::Unnamed)
        };
        layer.insert(setting, value)?;
    }
    Ok(layer)
}

/// The flag has no default of clap's, so that it is in the matches only if it was given.
fn flag(setting: &'static Setting) -> Arg {
    let key = &setting.key;
    let mut flag = Arg::new(setting.name.as_str())
        .long(setting.name.as_str())
        .value_name(key.value_name)
        .help(help(setting))
        .aliases(key.alias)
        .short_aliases(key.short_alias);

    if setting.heading != Heading::General {
        flag = flag.help_heading(setting.heading.title());
    }
    if setting.is_list() {
        flag = flag.action(ArgAction::Append);
    }
    if key.repeat == Repeat::CommaSeparated {
        flag = flag.value_delimiter(',');
    }

    match &key.shape {
        Shape::Switch => takes_boolean(flag),
        Shape::Choice(words) => flag
            .value_parser(PossibleValuesParser::new(words.clone()))
            .ignore_case(true),
        Shape::Path | Shape::ConfigFile => flag
            .value_parser(validator(setting))
            .value_hint(ValueHint::AnyPath),
        Shape::Value | Shape::Tables => flag.value_parser(validator(setting)),
    }
}

/// Has clap try each value as the setting's type, so that a bad one gets clap's usual message.
fn validator(setting: &Setting) -> impl TypedValueParser<Value = ()> + use<> {
    let validate = setting.validate;
    OsStringValueParser::new().try_map(move |text: OsString| -> Result<(), Problem> {
        validate(&Given::text(text, Location::Unnamed)).map_err(ReadError::into_problem)
    })
}

fn help(setting: &Setting) -> String {
    let key = &setting.key;
    let mut help = setting.summary();
    if setting.is_list() {
        help += " [repeats]";
    }

    let is_off_switch = key.shape == Shape::Switch && key.default == Some("false");
    if let Some(default) = key.default.or(key.default_in_words)
        && !is_off_switch
    {
        help += &format!(" [default: {default}]");
    }
    help
}

/// Lets each switch that clap derived take `=false`, as the switches of Go programs do.
pub fn with_switch_values(command: Command) -> Command {
    command.mut_args(|flag| {
        let is_switch = matches!(flag.get_action(), ArgAction::SetTrue);
        if !is_switch {
            return flag;
        }
        if flag.get_default_values().is_empty() {
            return takes_boolean(flag.default_value("false").hide_default_value(true));
        }
        takes_boolean(flag)
    })
}

/// `--flag` means on, and `--flag=false` can undo a variable or the file.
fn takes_boolean(switch: Arg) -> Arg {
    switch
        .action(ArgAction::Set)
        .value_parser(BoolishValueParser::new())
        .value_name("BOOL")
        .num_args(0..=1)
        .require_equals(true)
        .default_missing_value("true")
        .hide_possible_values(true)
}

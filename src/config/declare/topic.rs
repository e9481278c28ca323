//! The two macros that declare settings, and the trait that they implement.

use super::layer::Layer;
use super::setting::Setting;
use crate::config::given::ReadError;

/// A struct of settings that belong together, or a struct of such structs.
pub trait Topic: Sized {
    /// Describes each of its settings.
    fn settings() -> Vec<Setting>;

    /// Deserializes each of its fields from the merged layers.
    fn read(layer: &Layer) -> Result<Self, ReadError>;

    /// The names of the settings whose values differ in `other`.
    fn differences(&self, other: &Self) -> Vec<String>;
}

/// The name of the flag and the key for a field: `tcp_idle_timeout` gives `tcp-idle-timeout`.
pub fn key_name(field: &str) -> String {
    field.replace('_', "-")
}

/// Declares a struct with a public field for each setting, and implements [`Topic`] for it.
///
/// ```text
/// topic! {
///     /// How gossip works.
///     pub struct GossipSettings under Heading::Gossip {
///         /// Keep a failed member's names this long
///         gossip_grace: Duration as Period = Key::value("TIME").default("5m");
///     }
/// }
/// ```
///
/// The field's name gives the flag, the variable and the key, and its doc comment gives the help.
/// The value is deserialized as the field's type. Where that type has no written form of its own,
/// `as` names one that has, and `IntoPlain` converts it.
macro_rules! topic {
    (
        $(#[$attribute:meta])*
        pub struct $topic:ident under $heading:path {
            $(
                $(#[doc = $doc:literal])+
                $field:ident: $type:ty $(as $written:ty)? = $key:expr;
            )+
        }
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Debug, PartialEq)]
        pub struct $topic {
            $($(#[doc = $doc])+ pub $field: $type,)+
        }

        // The block keeps these imports out of the file that declares the topic.
        const _: () = {
            use $crate::config::declare::{Layer, Setting, Topic};
            use $crate::config::declare::{key_name, plain_value, written_type};
            use $crate::config::given::ReadError;

            impl Topic for $topic {
                fn settings() -> Vec<Setting> {
                    vec![$(
                        Setting::new::<written_type!($type $(, $written)?)>(
                            key_name(stringify!($field)),
                            &[$($doc),+],
                            $heading,
                            $key,
                        )
                    ),+]
                }

                fn read(layer: &Layer) -> Result<Self, ReadError> {
                    Ok(Self {$(
                        $field: {
                            let value: written_type!($type $(, $written)?) =
                                layer.read(&key_name(stringify!($field)))?;
                            plain_value!(value $(, $written)?)
                        }
                    ),+})
                }

                fn differences(&self, other: &Self) -> Vec<String> {
                    let mut names = Vec::new();
                    $(if self.$field != other.$field {
                        names.push(key_name(stringify!($field)));
                    })+
                    names
                }
            }
        };
    };
}

/// The type after `as` if there is one, and otherwise the field's own.
macro_rules! written_type {
    ($type:ty) => {
        $type
    };
    ($type:ty, $written:ty) => {
        $written
    };
}

/// Converts a value that was read as the type after `as` into the field's own type.
macro_rules! plain_value {
    ($value:ident) => {
        $value
    };
    ($value:ident, $written:ty) => {
        $crate::config::values::IntoPlain::into_plain($value)
    };
}

/// Declares a struct whose fields are topics, and implements [`Topic`] for it by asking each.
macro_rules! topics {
    (
        $(#[$attribute:meta])*
        pub struct $group:ident {
            $(pub $field:ident: $topic:ty,)+
        }
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Debug, PartialEq)]
        pub struct $group {
            $(pub $field: $topic,)+
        }

        const _: () = {
            use $crate::config::declare::{Layer, Setting, Topic};
            use $crate::config::given::ReadError;

            impl Topic for $group {
                fn settings() -> Vec<Setting> {
                    let mut settings = Vec::new();
                    $(settings.extend(<$topic>::settings());)+
                    settings
                }

                fn read(layer: &Layer) -> Result<Self, ReadError> {
                    Ok(Self { $($field: Topic::read(layer)?),+ })
                }

                fn differences(&self, other: &Self) -> Vec<String> {
                    let mut names = Vec::new();
                    $(names.extend(self.$field.differences(&other.$field));)+
                    names
                }
            }
        };
    };
}

pub(crate) use {plain_value, topic, topics, written_type};

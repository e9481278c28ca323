//! What joins a value's written form to serde, to the schema, and to the type that modules use.

/// Turns the type that reads a value, such as `Period`, into the plain type that the rest of the
/// program uses, such as `Duration`.
pub trait IntoPlain<T> {
    fn into_plain(self) -> T;
}

impl<T, Written: IntoPlain<T>> IntoPlain<Option<T>> for Option<Written> {
    fn into_plain(self) -> Option<T> {
        self.map(Written::into_plain)
    }
}

impl<T, Written: IntoPlain<T>> IntoPlain<Vec<T>> for Vec<Written> {
    fn into_plain(self) -> Vec<T> {
        self.into_iter().map(Written::into_plain).collect()
    }
}

/// Implements `JsonSchema` with a literal schema.
macro_rules! with_schema {
    ($type:ty, $schema:tt) => {
        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!($schema)
            }
        }
    };
}

/// Implements `Deserialize` by the type's `FromStr`, and `JsonSchema` with a literal schema.
macro_rules! written_as_text {
    ($type:ty) => {
        written_as_text!($type, { "type": "string" });
    };
    ($type:ty, $schema:tt) => {
        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let text = <String as serde::Deserialize>::deserialize(deserializer)?;
                text.parse().map_err(serde::de::Error::custom)
            }
        }

        $crate::config::values::written::with_schema!($type, $schema);
    };
}

/// Implements `IntoPlain` for a newtype, by unwrapping it.
macro_rules! wraps {
    ($type:ty, $plain:ty) => {
        impl $crate::config::values::written::IntoPlain<$plain> for $type {
            fn into_plain(self) -> $plain {
                self.0
            }
        }
    };
}

pub(super) use {with_schema, wraps, written_as_text};

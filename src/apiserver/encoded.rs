//! An object that is not yet decoded, so that each reader can take its own few fields.

use serde::de::DeserializeOwned;
use serde_json::Value;

/// One object, from the API server or from a manifest.
#[derive(Clone, Copy)]
pub enum Encoded<'e> {
    Protobuf(&'e [u8]),
    Json(&'e Value),
}

/// Why an object does not fit a shape.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ShapeError {
    #[error(transparent)]
    Protobuf(#[from] prost::DecodeError),
    #[error("it came as protobuf, where JSON was asked for")]
    NotJson,
    /// `field` is a path such as `spec.ports[0].port`, and `problem` is serde's text.
    #[error("{field}: {problem}; fix the value, or its quotes")]
    Field { field: String, problem: String },
}

impl<'e> Encoded<'e> {
    /// Wraps `object` after removing its null fields, which to Kubernetes are absent.
    pub fn json(object: &'e mut Value) -> Self {
        remove_nulls(object);
        Self::Json(object)
    }

    /// Reads the fields that the shape `T` has, and skips all others.
    pub fn decode<T: prost::Message + Default + DeserializeOwned>(self) -> Result<T, ShapeError> {
        match self {
            Self::Protobuf(bytes) => Ok(T::decode(bytes)?),
            Self::Json(_) => self.decode_json(),
        }
    }

    /// Like [`Self::decode`], for the kinds that never come as protobuf.
    pub fn decode_json<T: DeserializeOwned>(self) -> Result<T, ShapeError> {
        let Self::Json(object) = self else {
            return Err(ShapeError::NotJson);
        };
        serde_path_to_error::deserialize(object).map_err(ShapeError::from)
    }
}

impl From<serde_path_to_error::Error<serde_json::Error>> for ShapeError {
    fn from(error: serde_path_to_error::Error<serde_json::Error>) -> Self {
        Self::Field {
            field: error.path().to_string(),
            problem: error.inner().to_string(),
        }
    }
}

fn remove_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(remove_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(remove_nulls),
        _ => {}
    }
}

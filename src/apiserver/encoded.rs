//! An object that is not yet decoded.

use serde::de::DeserializeOwned;
use serde_json::Value;

#[derive(Clone, Copy)]
pub enum Encoded<'e> {
    Protobuf(&'e [u8]),
    Json(&'e Value),
}

impl<'e> Encoded<'e> {
    /// To Kubernetes, a field that is null is absent.
    pub fn json(object: &'e mut Value) -> Self {
        remove_nulls(object);
        Self::Json(object)
    }

    pub fn decode<T: prost::Message + Default + DeserializeOwned>(self) -> Result<T, String> {
        match self {
            Self::Protobuf(bytes) => T::decode(bytes).map_err(|error| error.to_string()),
            Self::Json(_) => self.decode_json(),
        }
    }

    /// For the kinds that never come as protobuf.
    pub fn decode_json<T: DeserializeOwned>(self) -> Result<T, String> {
        match self {
            Self::Protobuf(_) => Err("it came as protobuf, where JSON was asked for".to_owned()),
            Self::Json(object) => serde_path_to_error::deserialize(object)
                .map_err(|error| format!("{error}; fix the value, or its quotes")),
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

//! Checks an object once, and keeps only its claims and its offer.

use super::objects::AnnotatedObject;
use super::reader::{AnnotationReader, Annotations, HOSTNAME, NAME_ANNOTATIONS};
use super::{built_in, gateways};
use crate::config::KubernetesSettings;
use crate::discovery::kubernetes::errors::ObjectError;
use crate::discovery::kubernetes::kinds::obeys_watch_namespace;
use crate::discovery::kubernetes::object::RawObject;
use crate::record::{Fault, Kind, Name};

/// Nothing for an object that neither asks nor offers. Each value that is skipped is added
/// to `faults`.
pub fn reduce(
    settings: &KubernetesSettings,
    object: &RawObject<'_>,
    faults: &mut Vec<Fault>,
) -> Result<Option<AnnotatedObject>, ObjectError> {
    let RawObject { kind, encoded, .. } = *object;
    let namespace = object.metadata.namespace_or_default();
    let only_namespace = settings.annotations.watch_namespace();
    let is_watched = only_namespace.is_none_or(|only| only == namespace);
    if !is_watched && obeys_watch_namespace(kind) {
        return Ok(None);
    }

    let mut annotations = Annotations::decode(encoded)?;
    if !is_watched && kind == Kind::Gateway {
        // It may serve the watched namespace's routes, but not ask for names itself.
        annotations.remove(HOSTNAME);
    }
    let asks_for_names = NAME_ANNOTATIONS.iter().any(|key| annotations.has(key));

    let mut reader = AnnotationReader::new(settings, &annotations);
    match kind {
        Kind::Pod | Kind::Service if !asks_for_names => {}
        Kind::Pod => built_in::pod(&mut reader, &encoded.decode()?),
        Kind::Service => built_in::service(&mut reader, &encoded.decode()?),
        Kind::Node => built_in::node(&mut reader, object.metadata, &encoded.decode()?),
        Kind::Ingress => built_in::ingress(&mut reader, &encoded.decode()?),
        Kind::Gateway => gateways::gateway(&mut reader, encoded.decode_json()?),
        _ => gateways::route(&mut reader, namespace, &encoded.decode_json()?),
    }
    Ok(reader.finish(faults))
}

/// The valid names in the object's annotations, as far as those can be read.
pub fn concerned_names(object: &RawObject<'_>) -> Vec<Name> {
    match Annotations::decode(object.encoded) {
        Ok(annotations) => annotations.valid_names(NAME_ANNOTATIONS),
        Err(_) => Vec::new(),
    }
}

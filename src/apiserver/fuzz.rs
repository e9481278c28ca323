//! The fuzzer's way in to the framing of lists and watches.

use futures::FutureExt;

use super::shapes::{Bare, EndpointSlice, Service};
use super::{Encoded, protobuf};

pub fn read(bytes: &[u8]) {
    let decode = |item: &[u8]| {
        let object = Encoded::Protobuf(item);
        _ = (
            object.decode::<Bare>(),
            object.decode::<Service>(),
            object.decode::<EndpointSlice>(),
        );
        Ok(())
    };
    _ = protobuf::read_list(bytes, decode).now_or_never();
    if let Some(Ok(Some((_, object)))) = protobuf::read_event(bytes).now_or_never() {
        _ = decode(&object);
    }
}

pub fn seeds() -> Vec<Vec<u8>> {
    let list = b"k8s\0\x0a\x02v1\x12\x0f\x0a\x04\x12\x0242\x12\x07\x0a\x05\x0a\x03web";
    let event = b"\0\0\0\x18\x0a\x05ADDED\x12\x0f\x0a\x0dk8s\0\x12\x07\x0a\x05\x0a\x03web";
    vec![list.to_vec(), event.to_vec()]
}

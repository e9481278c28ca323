//! The fuzzer's way in to the framing of lists and watches.

use futures::FutureExt;

use super::encoded::Encoded;
use super::protobuf;
use super::shapes::{Bare, EndpointSlice, Service, Status};

/// Reads `bytes` as a list, and again as a watch event. Only a panic is a failure.
pub fn read(bytes: &[u8]) {
    let list = protobuf::read_list(bytes, |item| {
        decode(item);
        Ok(())
    });
    _ = list.now_or_never();

    if let Some(Ok(Some(event))) = protobuf::read_event(bytes).now_or_never() {
        decode(&event.object);
    }
}

fn decode(item: &[u8]) {
    let object = Encoded::Protobuf(item);
    _ = object.decode::<Bare>();
    _ = object.decode::<Service>();
    _ = object.decode::<EndpointSlice>();
    _ = object.decode::<Status>();
}

/// A valid list and a valid event, for the fuzzer to start from.
pub fn seeds() -> Vec<Vec<u8>> {
    let list = b"k8s\0\x0a\x02v1\x12\x0f\x0a\x04\x12\x0242\x12\x07\x0a\x05\x0a\x03web";
    let event = b"\0\0\0\x18\x0a\x05ADDED\x12\x0f\x0a\x0dk8s\0\x12\x07\x0a\x05\x0a\x03web";
    vec![list.to_vec(), event.to_vec()]
}

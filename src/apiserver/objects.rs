//! Reads and writes single objects, and asks what the API server serves and allows.
//!
//! What is written is built from k8s-openapi's types. What comes back stays JSON: those
//! types would drop the fields of a newer API server, and their decoders are large.

use http::Method;
use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::client::ApiClient;
use super::collection::{Collection, Grant};
use super::encoded::{Encoded, ShapeError};
use super::error::ApiError;
use super::shapes::{AccessReview, ApiGroup, ApiResourceList};

/// An object as the API server sent it, with every field, known or not.
#[derive(Clone, Debug, PartialEq)]
pub struct StoredObject(Value);

impl StoredObject {
    /// Reads the fields that the shape `T` has.
    fn read<T: DeserializeOwned>(&self) -> Result<T, ShapeError> {
        Encoded::Json(&self.0).decode_json()
    }
}

/// Single objects of the built-in kinds.
impl ApiClient {
    /// The object called `name`, if it exists.
    pub async fn get(
        &self,
        collection: &Collection,
        name: &str,
    ) -> Result<Option<StoredObject>, ApiError> {
        let path = object_path(collection, name);
        self.get_path(&path, collection.grant(&["get"])).await
    }

    /// Creates `object`. It is a conflict if one of its name exists.
    pub async fn create(
        &self,
        collection: &Collection,
        object: &impl Serialize,
    ) -> Result<StoredObject, ApiError> {
        let path = collection.path("v1");
        let object = self.to_json(object)?;
        let grant = collection.grant(&["create"]);
        self.write(Method::POST, &path, &object, grant).await
    }

    /// Writes `stored` back with the fields that `changes` sets, and keeps all others.
    /// It is a conflict if anyone has written the object since `stored` was read.
    pub async fn update(
        &self,
        collection: &Collection,
        name: &str,
        stored: StoredObject,
        changes: &impl Serialize,
    ) -> Result<StoredObject, ApiError> {
        let mut object = stored.0;
        overlay(&mut object, self.to_json(changes)?);

        let path = object_path(collection, name);
        let grant = collection.grant(&["update"]);
        self.write(Method::PUT, &path, &object, grant).await
    }

    /// A server-side apply, which takes the fields of `object` from any other manager.
    pub async fn apply(
        &self,
        collection: &Collection,
        name: &str,
        object: &impl Serialize,
    ) -> Result<StoredObject, ApiError> {
        let path = object_path(collection, name) + "?fieldManager=rollcall&force=true";
        let object = self.to_json(object)?;
        let grant = collection.grant(&["create", "patch"]);
        self.write(Method::PATCH, &path, &object, grant).await
    }

    async fn get_path(&self, path: &str, grant: Grant) -> Result<Option<StoredObject>, ApiError> {
        match self.exchange(Method::GET, path, None, grant).await {
            Ok(object) => Ok(Some(StoredObject(object))),
            Err(error) if error.is_not_found() => Ok(None),
            Err(error) => Err(error),
        }
    }

    async fn write(
        &self,
        method: Method,
        path: &str,
        object: &Value,
        grant: Grant,
    ) -> Result<StoredObject, ApiError> {
        let written = self.exchange(method, path, Some(object), grant).await?;
        Ok(StoredObject(written))
    }

    fn to_json(&self, object: &impl Serialize) -> Result<Value, ApiError> {
        serde_json::to_value(object).map_err(|error| self.transport_error(error))
    }

    /// Reads the shape `T` from an object that this server sent.
    pub fn read<T: DeserializeOwned>(&self, object: &StoredObject) -> Result<T, ApiError> {
        object.read().map_err(|error| self.transport_error(error))
    }
}

/// Questions about the API server itself.
impl ApiClient {
    /// The fix, if any of `verbs` is not allowed on the object `name`, or on all objects.
    pub async fn missing_rights(
        &self,
        collection: &Collection,
        name: Option<&str>,
        verbs: &'static [&'static str],
    ) -> Result<Option<Grant>, ApiError> {
        for verb in verbs {
            if !self.is_allowed(collection, name, verb).await? {
                return Ok(Some(collection.grant(verbs)));
            }
        }
        Ok(None)
    }

    async fn is_allowed(
        &self,
        collection: &Collection,
        name: Option<&str>,
        verb: &str,
    ) -> Result<bool, ApiError> {
        let wanted = ResourceAttributes {
            group: Some(collection.group.to_owned()),
            resource: Some(collection.resource.to_owned()),
            namespace: collection.namespace.clone(),
            name: name.map(str::to_owned),
            verb: Some(verb.to_owned()),
            ..Default::default()
        };
        let question = SelfSubjectAccessReview {
            spec: SelfSubjectAccessReviewSpec {
                resource_attributes: Some(wanted),
                ..Default::default()
            },
            ..Default::default()
        };

        let reviews = Collection::of::<SelfSubjectAccessReview>(None);
        let answer = self.create(&reviews, &question).await?;
        Ok(self.read::<AccessReview>(&answer)?.status.allowed)
    }

    /// The best version at which a custom resource is served, if any is. Asking for the
    /// objects would not tell, since a denial comes before "not found".
    pub async fn served_version(
        &self,
        collection: &Collection,
    ) -> Result<Option<String>, ApiError> {
        let group_path = format!("/apis/{}", collection.group);
        let group: ApiGroup = self.discover(&group_path).await?;

        // The server lists a group's versions best first.
        for entry in group.versions {
            let version_path = format!("{group_path}/{}", entry.version);
            let served: ApiResourceList = self.discover(&version_path).await?;
            let mut resources = served.resources.iter();
            if resources.any(|resource| resource.name == collection.resource) {
                return Ok(Some(entry.version));
            }
        }
        Ok(None)
    }

    /// Reads a discovery document. One that does not exist counts as empty.
    async fn discover<T: DeserializeOwned + Default>(&self, path: &str) -> Result<T, ApiError> {
        let Some(StoredObject(mut document)) = self.get_path(path, Grant::Discovery).await? else {
            return Ok(T::default());
        };
        let shape = Encoded::json(&mut document).decode_json();
        shape.map_err(|error| self.transport_error(error))
    }
}

fn object_path(collection: &Collection, name: &str) -> String {
    format!("{}/{name}", collection.path("v1"))
}

/// Sets each field that `changes` has, at any depth, and leaves the others as they are.
fn overlay(object: &mut Value, changes: Value) {
    match (object, changes) {
        (Value::Object(fields), Value::Object(changes)) => {
            for (key, change) in changes {
                overlay(fields.entry(key).or_insert(Value::Null), change);
            }
        }
        (object, change) => *object = change,
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
    use serde_json::json;

    use super::*;

    #[test]
    fn an_update_keeps_the_fields_that_it_does_not_know() {
        let lease = |holder: &str| {
            json!({
                "apiVersion": "coordination.k8s.io/v1",
                "kind": "Lease",
                "metadata": {"name": "a", "resourceVersion": "7", "addedLater": [1]},
                "spec": {"holderIdentity": holder, "leaseTransitions": 3, "addedLater": {}},
                "status": {"addedLater": true},
            })
        };
        let changes = Lease {
            spec: Some(LeaseSpec {
                holder_identity: Some("new".to_owned()),
                ..Default::default()
            }),
            ..Default::default()
        };

        let mut object = lease("old");
        overlay(&mut object, serde_json::to_value(changes).unwrap());
        assert_eq!(object, lease("new"));
    }
}

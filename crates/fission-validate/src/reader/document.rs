use fission_types::{API_VERSION, Diagnostic, Kind};
use serde_json::Value;

use super::SourceMap;
use super::normalize::Normalizer;
use crate::field::near_miss;
use crate::rules::is_foreign;
use crate::schema::Shape;

/// One object of a [`ManifestFile`](crate::ManifestFile).
#[derive(Clone, Debug)]
pub struct Document {
    value: Value,
    source_map: SourceMap,
}

impl Document {
    pub(super) fn new(value: Value, source_map: SourceMap) -> Self {
        Self { value, source_map }
    }

    /// The object as JSON.
    #[must_use]
    pub fn value(&self) -> &Value {
        &self.value
    }

    /// The positions of the object's fields in the file.
    #[must_use]
    pub fn source_map(&self) -> &SourceMap {
        &self.source_map
    }

    /// The value of the key `kind`. The key is matched in any case.
    #[must_use]
    pub fn kind_name(&self) -> Option<&str> {
        let (_, kind) = self
            .value
            .as_object()?
            .iter()
            .rfind(|(key, _)| key.eq_ignore_ascii_case("kind"))?;
        kind.as_str()
    }

    /// Whether the object belongs to an API other than Fission's. A misspelt Fission kind or group is not foreign.
    #[must_use]
    pub fn is_foreign(&self) -> bool {
        let api_version = self.value["apiVersion"].as_str().unwrap_or_default();
        self.kind_name()
            .is_some_and(|kind| is_foreign(api_version, kind))
    }

    /// The entry of `kinds` that the document's kind is probably a misspelling of.
    #[must_use]
    pub fn kind_meant<'k>(&self, kinds: impl IntoIterator<Item = &'k str>) -> Option<&'k str> {
        near_miss(self.kind_name()?, kinds)
    }

    /// Splits the document into the object and its source map.
    #[must_use]
    pub fn into_parts(self) -> (Value, SourceMap) {
        (self.value, self.source_map)
    }

    /// Rewrites the object as Fission's CLI would read an object of this `kind`.
    ///
    /// Keys match in any case, and nulls are dropped. An unquoted number or boolean in a string field keeps its text.
    /// A missing required key gets Go's zero value, and `apiVersion` is set. An unknown key is dropped with a
    /// diagnostic, which is an error if the key looks misspelt or misplaced. A value of the wrong type is kept, for
    /// [`Checker::check_objects`](crate::Checker::check_objects) to report.
    ///
    /// ```
    /// use fission_types::Kind;
    /// use fission_validate::ManifestFile;
    ///
    /// let yaml = b"metadata: {name: 2024}\nspec: {PoolSize: 1, keeparchiv: true}";
    /// let (mut documents, _) = ManifestFile::read("env.yaml", yaml).into_parts();
    /// let found = documents[0].normalize(Kind::Environment);
    /// assert_eq!(documents[0].value()["metadata"]["name"], "2024");
    /// assert_eq!(documents[0].value()["spec"]["poolsize"], 1);
    /// assert_eq!(found[0].help.as_deref(), Some("did you mean `keeparchive`?"));
    /// ```
    pub fn normalize(&mut self, kind: Kind) -> Vec<Diagnostic> {
        let found = Normalizer::run(&mut self.value, Shape::of_kind(kind), &self.source_map);
        if let Value::Object(entries) = &mut self.value {
            entries.insert("apiVersion".into(), API_VERSION.into());
            entries.insert("kind".into(), kind.as_str().into());
        }
        found
    }

    /// Like [`normalize`](Self::normalize), for a document that is not a Kubernetes object.
    ///
    /// `schema` is a JSON Schema. Its `type`, `properties`, `additionalProperties`, `items` and `required` are used.
    pub fn normalize_with_schema(&mut self, schema: &Value) -> Vec<Diagnostic> {
        Normalizer::run(
            &mut self.value,
            &Shape::from_schema(schema),
            &self.source_map,
        )
    }
}

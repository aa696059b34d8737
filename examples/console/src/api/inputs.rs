//! Request extractors. They reject with the same `{error}` body as the handlers.

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Multipart, Path, Query, Request};
use axum::http::header::{CONTENT_TYPE, IF_MATCH};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, Uri};
use fission_sdk::deploy::{FunctionHandle, FunctionInfo};
use fission_sdk::types::is_dns_subdomain;
use serde_json::{Map, Value};

use super::fields::{Fields, NoFields};
use crate::callers::Caller;
use crate::failure::{Failure, Outcome};

/// Fields that a client might expect to take effect, but that the console never passes on. A tenant that sends one gets
/// 403, instead of the 400 for an unknown field.
const REFUSED_FIELDS: [&str; 13] = [
    "podspec",
    "container",
    "spec",
    "runtime",
    "serviceaccount",
    "host",
    "prefix",
    "url",
    "codeurl",
    "archiveurl",
    "sourceurl",
    "deploymenturl",
    "zipurl",
];
const NAMESPACE_FIELDS: [&str; 4] = [
    "namespace",
    "watchnamespace",
    "functionnamespace",
    "environmentnamespace",
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Encoding {
    Json,
    Form,
    Zip,
}

impl Encoding {
    /// An unknown content type is read as JSON, since `curl -d` labels JSON as a URL-encoded form.
    pub(super) fn of(headers: &HeaderMap) -> Self {
        let content_type = headers
            .get(CONTENT_TYPE)
            .and_then(|value| value.to_str().ok());
        match content_type
            .and_then(|text| text.split(';').next())
            .map(str::trim)
        {
            Some("multipart/form-data") => Self::Form,
            Some(
                "application/zip" | "application/x-zip-compressed" | "application/octet-stream",
            ) => Self::Zip,
            _ => Self::Json,
        }
    }
}

/// A JSON object, a form with a file, or a zip with its fields in the query.
#[derive(Default)]
pub(super) struct Submission {
    pub(super) fields: Fields,
    pub(super) upload: Option<Upload>,
}

pub(super) struct Upload {
    pub(super) file_name: String,
    pub(super) bytes: Bytes,
}

impl<S: Send + Sync> FromRequest<S> for Submission {
    type Rejection = Failure;

    async fn from_request(request: Request, _: &S) -> Outcome<Self> {
        let caller = caller_of(request.extensions())?;
        let query = query_fields(request.uri())?;
        let mut submission = match Encoding::of(request.headers()) {
            Encoding::Json => Self::from_json(
                &Bytes::from_request(request, &())
                    .await
                    .map_err(unreadable)?,
            )?,
            Encoding::Form => {
                Self::from_form(
                    Multipart::from_request(request, &())
                        .await
                        .map_err(unreadable)?,
                )
                .await?
            }
            Encoding::Zip => {
                let bytes = Bytes::from_request(request, &())
                    .await
                    .map_err(unreadable)?;
                Self {
                    fields: Fields::default(),
                    upload: Some(Upload {
                        file_name: "code.zip".to_owned(),
                        bytes,
                    }),
                }
            }
        };
        submission.fields.add(query)?;
        refuse_foreign_fields(&caller, &submission.fields)?;
        submission.fields.remove("namespace");
        Ok(submission)
    }
}

impl Submission {
    fn from_json(body: &[u8]) -> Outcome<Self> {
        if body.trim_ascii().is_empty() {
            return Ok(Self::default());
        }
        let object: Option<Map<String, Value>> = serde_json::from_slice(body).map_err(|error| {
            Failure::bad_request(format!("the body is not a JSON object: {error}"))
        })?;
        Ok(Self {
            fields: Fields::from_json(object.unwrap_or_default()),
            upload: None,
        })
    }

    async fn from_form(mut form: Multipart) -> Outcome<Self> {
        let (mut pairs, mut upload) = (Vec::new(), None);
        while let Some(part) = form.next_field().await.map_err(unreadable)? {
            let name = part.name().unwrap_or_default().to_owned();
            match part.file_name().map(str::to_owned) {
                None => pairs.push((name, part.text().await.map_err(unreadable)?)),
                Some(_) if upload.is_some() => {
                    return Err(Failure::bad_request(
                        "send one file: a zip, if the code has several",
                    ));
                }
                Some(file_name) => {
                    let bytes = part.bytes().await.map_err(unreadable)?;
                    upload = Some(Upload { file_name, bytes });
                }
            }
        }
        let fields = Fields::from_text(pairs)?;
        Ok(Self { fields, upload })
    }
}

fn refuse_foreign_fields(caller: &Caller, fields: &Fields) -> Outcome<()> {
    let status = if caller.is_tenant() {
        StatusCode::FORBIDDEN
    } else {
        StatusCode::BAD_REQUEST
    };
    for (name, value) in fields.iter() {
        // `podSpec` asks for the same as `podspec`, and ignoring it would mislead as much.
        let plain = name.replace(['_', '-'], "").to_ascii_lowercase();
        if REFUSED_FIELDS.contains(&plain.as_str()) {
            return Err(Failure::new(
                status,
                format!("the console does not take `{name}`"),
            ));
        }
        if NAMESPACE_FIELDS.contains(&plain.as_str()) && value != caller.namespace() {
            let message = format!(
                "this token reaches only the namespace {}",
                caller.namespace()
            );
            return Err(Failure::new(status, message));
        }
    }
    Ok(())
}

/// A request that takes no fields.
pub(super) struct Bare;

impl<S: Send + Sync> FromRequest<S> for Bare {
    type Rejection = Failure;

    async fn from_request(request: Request, state: &S) -> Outcome<Self> {
        let Submission { fields, .. } = Submission::from_request(request, state).await?;
        fields.read().map(|NoFields {}| Self)
    }
}

/// The query's parameters.
pub(super) struct Parameters(pub(super) Fields);

impl<S: Send + Sync> FromRequestParts<S> for Parameters {
    type Rejection = Failure;

    async fn from_request_parts(head: &mut Parts, _: &S) -> Outcome<Self> {
        query_fields(&head.uri).map(Self)
    }
}

fn query_fields(uri: &Uri) -> Outcome<Fields> {
    let Query(pairs) = Query::try_from_uri(uri).map_err(unreadable)?;
    Fields::from_text(pairs)
}

/// The caller, and the name in the path.
pub(super) struct Named {
    pub(super) caller: Caller,
    pub(super) name: String,
    /// The version that `If-Match` asks for.
    version: Option<String>,
}

impl<S: Send + Sync> FromRequestParts<S> for Named {
    type Rejection = Failure;

    async fn from_request_parts(head: &mut Parts, state: &S) -> Outcome<Self> {
        let Path(name) = Path::<String>::from_request_parts(head, state)
            .await
            .map_err(unreadable)?;
        let condition = head
            .headers
            .get(IF_MATCH)
            .map(|value| String::from_utf8_lossy(value.as_bytes()));
        // A proxy that compresses the reply marks its tag as weak.
        let version = condition.map(|tag| {
            tag.trim()
                .trim_start_matches("W/")
                .trim_matches('"')
                .to_owned()
        });
        Ok(Self {
            caller: caller_of(&head.extensions)?,
            name: existing_name(&name)?.to_owned(),
            version: version.filter(|version| version != "*"),
        })
    }
}

impl Named {
    pub(super) fn new(caller: Caller, name: &str) -> Outcome<Self> {
        let name = existing_name(name)?.to_owned();
        Ok(Self {
            caller,
            name,
            version: None,
        })
    }

    pub(super) fn function(&self) -> FunctionHandle {
        self.caller.fission.function(&self.name)
    }

    /// Reads the function, and refuses it if this caller may only view and delete it.
    pub(super) async fn admitted(&self) -> Outcome<FunctionInfo> {
        let info = self.function().describe().await?;
        self.caller.admit_function(&info.function)?;
        Ok(info)
    }

    /// A handle whose writes honour `If-Match`: the function's `version`, or the
    /// `package_resourceversion` that an earlier edit returned.
    pub(super) fn conditional(&self, info: &FunctionInfo) -> FunctionHandle {
        let package_version = info
            .package
            .as_ref()
            .and_then(|package| package.metadata.resource_version.as_ref());
        match &self.version {
            None => self.function(),
            Some(version) if Some(version) == package_version => {
                self.function().if_version(&info.version)
            }
            Some(version) => self.function().if_version(version),
        }
    }

    pub(super) async fn editable(&self) -> Outcome<FunctionHandle> {
        Ok(self.conditional(&self.admitted().await?))
    }
}

/// Validates the name of an existing object. Other tools may have used any name that Kubernetes allows.
pub(super) fn existing_name(name: &str) -> Outcome<&str> {
    is_dns_subdomain(name)
        .then_some(name)
        .ok_or_else(|| Failure::bad_request(format!("{name:?} is not a valid name")))
}

fn caller_of(extensions: &axum::http::Extensions) -> Outcome<Caller> {
    extensions
        .get()
        .cloned()
        .ok_or_else(|| Failure::new(StatusCode::UNAUTHORIZED, "the token is missing or wrong"))
}

fn unreadable(error: impl std::error::Error) -> Failure {
    Failure::bad_request(format!("the request cannot be read: {error}"))
}

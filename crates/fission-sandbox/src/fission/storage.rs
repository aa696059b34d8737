//! The storage service, and its pruner.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::Body;
use bytes::Bytes;
use fission_types::{Kind, Release};
use futures::{Stream, StreamExt as _};
use http::Method;
use http::request::Parts;
use serde_json::json;
use sha2::{Digest as _, Sha256};
use tempfile::{NamedTempFile, TempPath};
use tokio::io::AsyncWriteExt as _;
use tokio_util::io::ReaderStream;

use super::{Fission, INSTALL_NAMESPACE};
use crate::json::Fields as _;
use crate::kubernetes::Refusal;
use crate::support::Shared;
use crate::wire::{
    Query, Request, Response, error_reply, header_text, page_not_found, reply, set_header,
    text_reply,
};

const ID_PREFIX: &str = "/fission/fission-functions/";
const TENANT_MARKER: &str = "_tenant_/";
const CHUNK_SIZE: usize = 256 << 10;

#[derive(Default)]
pub(crate) struct Storage(Shared<BTreeMap<String, (Arc<TempPath>, Instant)>>);

impl Storage {
    pub(crate) fn ids(&self) -> Vec<String> {
        self.0.lock().keys().cloned().collect()
    }

    /// Takes over a file, and returns its id.
    pub(super) fn add(&self, file: TempPath, tenant: &str) -> String {
        let scope = if tenant.is_empty() {
            String::new()
        } else {
            format!("{TENANT_MARKER}{tenant}/")
        };
        let id = format!("{ID_PREFIX}{scope}{}", uuid::Uuid::new_v4());
        self.0
            .lock()
            .insert(id.clone(), (Arc::new(file), Instant::now()));
        id
    }

    pub(super) fn file(&self, id: &str) -> Option<Arc<TempPath>> {
        self.0.lock().get(id).map(|(file, _)| Arc::clone(file))
    }
}

/// The address of an archive as pods see it.
pub(super) fn url_of(id: &str) -> String {
    let id: String = url::form_urlencoded::byte_serialize(id.as_bytes()).collect();
    format!("http://storagesvc.{INSTALL_NAMESPACE}/v1/archive?id={id}")
}

/// The id in a URL, if a pod would reach this storage service by that URL.
pub(super) fn id_in(url: &str) -> Option<String> {
    let url = url::Url::parse(url).ok()?;
    let domain = url
        .host_str()?
        .strip_prefix(&format!("storagesvc.{INSTALL_NAMESPACE}"))?;
    let is_ours =
        matches!(domain, "" | ".svc" | ".svc.cluster.local") && url.path() == "/v1/archive";
    is_ours.then(|| {
        Query::parse(url.query().unwrap_or_default())
            .text("id")
            .to_owned()
    })
}

impl Fission {
    /// Deletes the archives that are old enough and that no Package in a served namespace refers to.
    pub(crate) async fn prune_archives(&self, minimum_age: Duration) -> Result<usize, Refusal> {
        let packages = self.cluster.list(Kind::Package).await?;
        let packages = packages
            .items("/items")
            .iter()
            .filter(|package| self.serves(package.namespace()));
        let urls = packages.flat_map(|package| {
            [
                package.text("/spec/source/url"),
                package.text("/spec/deployment/url"),
            ]
        });
        let in_use: HashSet<_> = urls.filter_map(id_in).collect();
        let mut archives = self.storage.0.lock();
        let before = archives.len();
        archives.retain(|id, (_, stored)| in_use.contains(id) || stored.elapsed() < minimum_age);
        Ok(before - archives.len())
    }
}

pub(super) async fn handle(fission: &Fission, request: Request) -> Response {
    let outcome = verify_and_serve(fission, request).await;
    outcome.unwrap_or_else(|_| error_reply(500, "Error saving uploaded file"))
}

async fn verify_and_serve(fission: &Fission, request: Request) -> io::Result<Response> {
    let (request, body) = request.into_parts();
    if request.uri.path() == "/healthz" {
        return Ok(reply(200, ""));
    }
    let is_scoped = fission.is_from(Release::V1_27) && fission.settings.checks_signatures();
    let tenant = if is_scoped {
        header_text(&request.headers, "x-fission-auth-namespace")
    } else {
        ""
    };
    let scope = if tenant.is_empty() {
        "storagesvc".to_owned()
    } else {
        format!("storagesvc:{tenant}")
    };
    let is_signed = fission.credentials.expect_signature(&scope, &request);
    let (mut hash, mut size, limit) = (Sha256::new(), 0, fission.settings.upload_limit());
    let chunks = body.into_data_stream().filter(|chunk| {
        let chunk = chunk.as_deref().unwrap_or_default();
        hash.update(chunk);
        size += chunk.len() as u64;
        std::future::ready(size <= limit)
    });
    let body = spool(fission.workspace.path(), chunks).await?;
    if size > limit {
        return Ok(reply(413, ""));
    }
    if !is_signed(&hash.finalize()) {
        return Ok(reply(401, ""));
    }
    match (&request.method, request.uri.path()) {
        (&Method::POST, "/v1/archive") => {
            upload(fission, &request, body.to_path_buf(), tenant).await
        }
        (_, "/v1/archive") => serve_stored(&fission.storage, &request, tenant).await,
        _ => Ok(page_not_found()),
    }
}

async fn spool<E>(
    folder: &Path,
    chunks: impl Stream<Item = Result<Bytes, E>>,
) -> io::Result<TempPath>
where
    E: std::error::Error + Send + Sync + 'static,
{
    let (file, path) = NamedTempFile::new_in(folder)?.into_parts();
    let mut file = tokio::io::BufWriter::with_capacity(CHUNK_SIZE, tokio::fs::File::from_std(file));
    let mut chunks = std::pin::pin!(chunks);
    while let Some(chunk) = chunks.next().await {
        file.write_all(&chunk.map_err(io::Error::other)?).await?;
    }
    file.flush().await?;
    Ok(path)
}

async fn upload(
    fission: &Fission,
    request: &Parts,
    body: PathBuf,
    tenant: &str,
) -> io::Result<Response> {
    let unparsable = || Ok(error_reply(400, "failed to parse request"));
    let Ok(boundary) = multer::parse_boundary(header_text(&request.headers, "content-type")) else {
        return unparsable();
    };
    let chunks = ReaderStream::with_capacity(tokio::fs::File::open(body).await?, CHUNK_SIZE);
    let mut form = open_form(chunks, boundary).await;
    let field = loop {
        match form.next_field().await {
            Ok(Some(field))
                if field.name() == Some("uploadfile") && field.file_name().is_some() =>
            {
                break field;
            }
            Ok(Some(_)) => {}
            Ok(None) => return Ok(error_reply(400, "missing upload file")),
            Err(_) => return unparsable(),
        }
    };
    let Ok(file) = spool(fission.workspace.path(), field).await else {
        return unparsable();
    };
    let declared = header_text(&request.headers, "x-file-size");
    Ok(match declared.parse::<u64>() {
        _ if declared.is_empty() => error_reply(400, "missing X-File-Size header"),
        Err(_) => error_reply(400, "missing or bad X-File-Size header"),
        // From v1.25 the size is no longer compared.
        Ok(size) if !fission.is_from(Release::V1_25) && size != file.metadata()?.len() => {
            error_reply(500, "Error saving uploaded file")
        }
        Ok(_) => text_reply(
            200,
            json!({"id": fission.storage.add(file, tenant)}).to_string(),
        ),
    })
}

/// Reads one chunk first: multer calls a form incomplete if its first poll finds no data and the next finds all of it.
async fn open_form(
    chunks: impl Stream<Item = io::Result<Bytes>> + Send + Unpin + 'static,
    boundary: String,
) -> multer::Multipart<'static> {
    let mut chunks = chunks.fuse();
    let first = chunks.next().await;
    multer::Multipart::new(futures::stream::iter(first).chain(chunks), boundary)
}

/// The namespace whose signing key uploaded an archive, or `""`.
fn owner(id: &str) -> &str {
    let scoped = id
        .split_once(TENANT_MARKER)
        .and_then(|(_, rest)| rest.split('/').next());
    scoped.unwrap_or_default()
}

async fn serve_stored(storage: &Storage, request: &Parts, tenant: &str) -> io::Result<Response> {
    let query = Query::of(&request.uri);
    let id = query.text("id");
    let is_foreign = !tenant.is_empty() && !["", tenant].contains(&owner(id));
    Ok(match (&request.method, storage.file(id)) {
        (&Method::GET, _) if id.is_empty() => {
            let mut ids = storage.ids();
            ids.retain(|id| tenant.is_empty() || owner(id) == tenant);
            text_reply(200, json!(ids).to_string())
        }
        (&Method::HEAD | &Method::DELETE, _) if id.is_empty() => {
            error_reply(400, "missing `id' query param")
        }
        _ if is_foreign => error_reply(404, "Error retrieving item: not found"),
        (&Method::GET | &Method::HEAD, None) => {
            error_reply(404, "Error retrieving item: not found")
        }
        (&Method::GET, Some(path)) => {
            let file = tokio::fs::File::open(&*path).await?;
            reply(
                200,
                Body::from_stream(ReaderStream::with_capacity(file, CHUNK_SIZE)),
            )
        }
        (&Method::HEAD, Some(_)) => {
            let mut response = reply(200, "");
            set_header(response.headers_mut(), "x-fission-storagetype", "local");
            response
        }
        (&Method::DELETE, None) => error_reply(400, "not found"),
        (&Method::DELETE, Some(_)) => {
            storage.0.lock().remove(id);
            reply(200, "")
        }
        _ => reply(405, ""),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_form_that_arrives_whole_after_a_pause_is_read() {
        let form =
            "--edge\r\nContent-Disposition: form-data; name=\"a\"\r\n\r\ntext\r\n--edge--\r\n";
        let late = futures::stream::once(async move {
            tokio::task::yield_now().await;
            Ok(Bytes::from(form))
        });
        let mut form = open_form(late.boxed(), "edge".into()).await;
        let field = form.next_field().await.unwrap().unwrap();
        assert_eq!(field.text().await.unwrap(), "text");
    }
}

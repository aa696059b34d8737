//! Reading, checking, replacing and rolling back a function's code.

use axum::Json;
use axum::response::Response;
use fission_sdk::deploy::FunctionInfo;
use fission_sdk::package::{Contents, Entry};
use fission_sdk::validate::{Checker, CodeTarget};
use fission_sdk::{Diagnostic, ErrorKind};
use serde::Deserialize;
use serde_json::{Value, json};

use super::fields::required_code;
use super::functions::{tagged, updated};
use super::inputs::{Named, Parameters, Submission};
use super::uploads::uploaded;
use super::{Answer, blocking};
use crate::callers::Caller;
use crate::failure::{Failure, Outcome};
use crate::limits::MEBIBYTE;

const MAX_LISTED_FILES: usize = 500;
const READ_ATTEMPTS: usize = 5;

#[derive(Deserialize)]
struct CodeQuery {
    file: Option<String>,
}

#[derive(Deserialize)]
struct Edit {
    code: Option<String>,
    file: Option<String>,
    entrypoint: Option<String>,
}

/// Reads a function and the code of the same version. It retries if the function changes between the two reads.
pub(super) async fn read(named: &Named) -> Outcome<(FunctionInfo, Outcome<Contents>)> {
    let mut attempts = 1..READ_ATTEMPTS;
    loop {
        let info = named.function().describe().await?;
        match named.function().if_version(&info.version).code().await {
            Err(error) if error.kind() == ErrorKind::Conflict && attempts.next().is_some() => {}
            code => {
                return Ok((
                    info,
                    code.map(|(_, contents)| contents).map_err(Failure::from),
                ));
            }
        }
    }
}

/// One file, by default the entry point's, and the names of the files nearest the root.
pub(super) async fn view(
    caller: &Caller,
    info: &FunctionInfo,
    contents: Contents,
    wanted: Option<&str>,
) -> Outcome<Value> {
    let (entry_point, wanted) = (
        info.function.spec.entry_point().to_owned(),
        wanted.map(str::to_owned),
    );
    let limit = caller.limits.max_shown;
    blocking(move || {
        let file = wanted.map_or_else(|| main_file(&contents, &entry_point), Ok)?;
        let entry = contents
            .entry(&file)
            .ok_or_else(|| Failure::not_found(format!("its code has no file {file:?}")))?;
        let text = (entry.size() <= limit as u64)
            .then(|| contents.read_text(&file))
            .transpose()?;
        let text = text.flatten().ok_or_else(|| {
            Failure::bad_request(format!(
                "{file:?} is not UTF-8 text of at most {} MiB",
                limit / MEBIBYTE
            ))
        })?;
        let mut files: Vec<_> = contents.entries().iter().map(Entry::path).collect();
        files.sort_by_key(|path| (*path != file, path.matches('/').count()));
        files.truncate(MAX_LISTED_FILES);
        files.sort_unstable();
        Ok(json!({"code": text, "file": file, "files": files, "code_error": null}))
    })
    .await
}

fn main_file(contents: &Contents, entry_point: &str) -> Outcome<String> {
    let source = contents.main_source(entry_point);
    Ok(source
        .ok_or_else(|| Failure::bad_request("its archive holds no source text"))?
        .path)
}

pub(super) async fn show(named: Named, Parameters(query): Parameters) -> Outcome<Response> {
    let CodeQuery { file } = query.read()?;
    let (info, contents) = read(&named).await?;
    Ok(tagged(
        &info,
        view(&named.caller, &info, contents?, file.as_deref()).await?,
    ))
}

pub(super) async fn replace(
    named: Named,
    Submission { fields, upload }: Submission,
) -> Outcome<Response> {
    let edit: Edit = fields.read()?;
    let report = if let Some(upload) = upload {
        if edit.code.is_some() || edit.file.is_some() {
            return Err(Failure::bad_request(
                "an upload replaces all the code, so it takes no `code` or `file`: send one file's text as `code`",
            ));
        }
        let info = named.admitted().await?;
        let entry_point = (edit.entrypoint.as_deref()).unwrap_or(info.function.spec.entry_point());
        let code = uploaded(&named.caller, upload, Some(entry_point)).await?;
        named
            .conditional(&info)
            .replace_code(code, edit.entrypoint.as_deref())
            .await?
    } else if let (None, None, Some(entry_point)) = (&edit.code, &edit.file, &edit.entrypoint) {
        named.editable().await?.set_entry_point(entry_point).await?
    } else {
        let text = match edit.code {
            // A file that is named may be emptied, as `__init__.py` often is.
            Some(code) if edit.file.is_some() => code,
            code => required_code(code)?,
        };
        let info = named.admitted().await?;
        if edit
            .entrypoint
            .is_some_and(|wanted| wanted != info.function.spec.entry_point())
        {
            return Err(Failure::bad_request(
                "change `entrypoint` in a request of its own, or with an upload of all the code",
            ));
        }
        let function = named.conditional(&info);
        match &edit.file {
            Some(file) => {
                refuse_bad_syntax(&named, &info, file, &text).await?;
                function.replace_file(file, text).await?
            }
            None => function.replace_source(text).await?,
        }
    };
    updated(&named, &report).await
}

#[derive(Deserialize)]
struct NewFile {
    file: String,
    #[serde(default)]
    code: String,
}

pub(super) async fn add_file(
    named: Named,
    Submission { fields, .. }: Submission,
) -> Outcome<Response> {
    let NewFile { file, code } = fields.read()?;
    let info = named.admitted().await?;
    refuse_bad_syntax(&named, &info, &file, &code).await?;
    updated(
        &named,
        &named.conditional(&info).add_file(&file, code).await?,
    )
    .await
}

/// Checks the syntax of one file, since a deploy checks only the files that it sees the entry point load.
async fn refuse_bad_syntax(
    named: &Named,
    info: &FunctionInfo,
    file: &str,
    text: &str,
) -> Outcome<()> {
    let checker = Checker::new(named.caller.fission.client().server().await?.release());
    let (info, file, text) = (info.clone(), file.to_owned(), text.to_owned());
    let found = blocking(move || Ok(info.syntax_errors(&checker, &file, &text)?)).await?;
    if found.iter().any(Diagnostic::is_error) {
        return Err(Failure::bad_request("the code does not parse").with_diagnostics(found));
    }
    Ok(())
}

/// Checks an edit among the function's other files, and deploys nothing.
pub(super) async fn check(named: Named, Submission { fields, .. }: Submission) -> Answer {
    let Edit { code, file, .. } = fields.read()?;
    Ok(verdict(
        &check_edit(&named, file, code.unwrap_or_default()).await?,
    ))
}

pub(super) async fn check_edit(
    named: &Named,
    file: Option<String>,
    text: String,
) -> Outcome<Vec<Diagnostic>> {
    let checker = Checker::new(named.caller.fission.client().server().await?.release());
    let (info, contents) = read(named).await?;
    blocking(move || {
        let contents = contents?;
        let (Some(environment), Some(package)) = (&info.environment, &info.package) else {
            return Err(Failure::not_found("its environment does not exist"));
        };
        let file = file.map_or_else(
            || main_file(&contents, info.function.spec.entry_point()),
            Ok,
        )?;
        let target = CodeTarget::for_function(environment, package, &info.function);
        let mut found = checker.check_code(&contents.with_file(&file, text.as_str())?, &target);
        for error in info.syntax_errors(&checker, &file, &text)? {
            if !found
                .iter()
                .any(|it| it.code == error.code && it.file == error.file)
            {
                found.push(error);
            }
        }
        Ok(found)
    })
    .await
}

pub(super) fn verdict(diagnostics: &[Diagnostic]) -> Json<Value> {
    Json(json!({"ok": !diagnostics.iter().any(Diagnostic::is_error), "diagnostics": diagnostics}))
}

//! The packages that a function can import without shipping them.

use std::collections::HashSet;
use std::sync::LazyLock;

use fission_package::decode_text_lossy;

use super::Server;
use crate::code::inspection::Inspection;
use crate::code::paths;
use crate::code::source::is_listed;

static STANDARD_LIBRARY: LazyLock<HashSet<&str>> = LazyLock::new(|| {
    include_str!("standard_library.txt")
        .split_whitespace()
        .collect()
});

const FLASK_IMAGE: &str = "bjoern _bjoern blinker certifi chardet charset_normalizer click dateutil \
    flask flask_sockets gevent gevent_ws greenlet hiredis httplib2 idna importlib_metadata \
    itsdangerous jinja2 markupsafe pip pyparsing redis requests sentry_sdk server six socket_tracker \
    urllib3 werkzeug zipp zope __main__";

const FASTAPI_IMAGE: &str = "annotated_doc annotated_types anyio click fastapi h11 idna pip pydantic \
    pydantic_core server starlette typing_extensions typing_inspection uvicorn __main__";

const REMOVED_FROM_PYTHON: &str = "aifc asynchat asyncore audioop cgi cgitb chunk crypt distutils \
    imghdr imp lib2to3 mailcap msilib nis nntplib ossaudiodev pipes smtpd sndhdr spwd sunau \
    telnetlib uu xdrlib";

/// Import names that look nothing like the distribution which provides them.
const DISTRIBUTIONS: [(&str, &str); 7] = [
    ("PIL", "pillow"),
    ("bs4", "beautifulsoup"),
    ("bson", "pymongo"),
    ("botocore", "boto3"),
    ("cv2", "opencv"),
    ("pkg_resources", "setuptools"),
    ("sklearn", "scikit_learn"),
];

pub(super) fn is_provided(server: Server, package: &str) -> bool {
    STANDARD_LIBRARY.contains(package)
        || is_listed(
            if server == Server::Flask {
                FLASK_IMAGE
            } else {
                FASTAPI_IMAGE
            },
            package,
        )
}

const MOST_LISTS: usize = 32;

/// What the builder installs.
pub(super) struct Requirements {
    /// Each requirement line, in lower case and with `_` for `-`.
    lines: Vec<String>,
}

impl Requirements {
    pub(super) fn read(inspection: &Inspection<'_>) -> Self {
        // A custom build may install packages from its script, or from any dependency file.
        let command = inspection
            .target
            .build_command
            .as_deref()
            .unwrap_or_default();
        let is_own_list = |path: &str| {
            let name = paths::file_name(path);
            (name.starts_with("requirements") && name.ends_with(".txt"))
                || is_listed("pyproject.toml Pipfile setup.py", name)
                || command
                    .split(' ')
                    .any(|word| paths::join("", word).as_deref() == Some(path))
        };
        let lists = inspection.paths().filter(|path| {
            inspection.target.is_source
                && (*path == "requirements.txt"
                    || (inspection.has_unknown_build() && is_own_list(path)))
        });
        let mut lines = Vec::new();
        for path in lists.take(MOST_LISTS) {
            // pip honours a byte order mark, and PowerShell's `>` writes UTF-16.
            let text = inspection
                .read(path)
                .map_or(".".into(), |file| decode_text_lossy(&file.bytes));
            let asked = text
                .lines()
                .map(str::trim)
                .filter(|line| !line.is_empty() && !line.starts_with('#'));
            lines.extend(asked.map(|line| line.to_lowercase().replace('-', "_")));
        }
        Self { lines }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    /// Whether a line seems to install `package`, or reads more requirements from elsewhere.
    pub(super) fn mention(&self, package: &str) -> bool {
        let known = DISTRIBUTIONS.iter().find(|(import, _)| *import == package);
        let name = known.map_or_else(
            || package.to_lowercase(),
            |(_, distribution)| (*distribution).to_owned(),
        );
        self.lines
            .iter()
            .any(|line| line.contains(&name) || line.starts_with("_r") || line.starts_with('.'))
    }
}

pub(super) fn advice(inspection: &Inspection<'_>, server: Server, package: &str) -> String {
    let other = if server == Server::Flask {
        Server::Fastapi
    } else {
        Server::Flask
    };
    if is_listed(REMOVED_FROM_PYTHON, package) {
        format!(
            "`{package}` is no longer in the standard library of Python 3.13: use a replacement"
        )
    } else if is_listed("flask fastapi starlette", package) && is_provided(other, package) {
        let image = if other == Server::Flask {
            "python-env"
        } else {
            "python-fastapi-env"
        };
        format!("`{package}` comes with the image `ghcr.io/fission/{image}`: use that one")
    } else if let Some(similar) = similar_module(inspection, package) {
        format!(
            "the archive has `{similar}`; imports start at the archive's root, and case matters"
        )
    } else if inspection.target.is_source {
        "list its distribution in `requirements.txt`, at the root of the archive".to_owned()
    } else if inspection.has_file("requirements.txt") {
        "`requirements.txt` is read only by a builder: deploy the code as source".to_owned()
    } else {
        "ship it in the same folder and deploy that, or list it in `requirements.txt` and deploy as source".to_owned()
    }
}

/// A module or a package that is misspelt, or in another folder.
fn similar_module<'a>(inspection: &Inspection<'a>, package: &str) -> Option<&'a str> {
    let folder = || inspection.similar_folder(package);
    inspection
        .similar_path(&format!("{package}.py"))
        .or_else(folder)
}

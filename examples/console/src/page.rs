//! The page's files, embedded in the program.

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::response::Redirect;
use axum::routing::get;

/// Gives each file's path, media type and text.
macro_rules! embed {
    ($($folder:literal as $media_type:literal: [$($name:literal)+])+) => {
        &[$($((concat!($folder, $name), $media_type, include_str!(concat!("../page/", $folder, $name))),)+)+]
    };
}

const FILES: &[(&str, &str, &str)] = embed! {
    "" as "text/html; charset=utf-8": ["index.html"]
    "" as "image/svg+xml": ["icon.svg"]
    "styles/" as "text/css; charset=utf-8": ["charts.css" "controls.css" "editor.css" "layout.css" "theme.css"]
    "scripts/" as "text/javascript; charset=utf-8": [
        "api.js" "assistant.js" "code-panel.js" "conflict.js" "connection.js" "controls.js"
        "dialogs.js" "difference.js" "display.js" "dom.js" "editor.js" "feedback.js"
        "function-page.js" "highlight.js" "history.js" "icons.js" "inventory.js" "invoke.js"
        "languages.js" "lists.js" "logs.js" "main.js" "metrics.js" "new-function.js"
        "open-function.js" "settings.js" "shell.js" "tabs.js" "triggers.js" "unsaved.js" "usage.js"
    ]
};

/// Serves the page at `base`, which is empty or has no trailing `/`.
pub(crate) fn router(base: &str) -> Router {
    let mut router = Router::new();
    for &(path, media_type, text) in FILES {
        let path = if path == "index.html" { "" } else { path };
        router = router.route(
            &format!("{base}/{path}"),
            get(async move || ([(CONTENT_TYPE, media_type)], text)),
        );
    }
    // The page's addresses are relative, so they need the slash.
    if let Some(name) = base.strip_prefix('/') {
        let redirect = Redirect::temporary(&format!("{name}/"));
        router = router.route(base, get(redirect));
    }
    router
}

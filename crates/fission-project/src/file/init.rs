//! Writes a new project.

use std::fs;
use std::io::Write;
use std::path::Path;

use fission_types::{Error, ErrorKind, Result, Runtime};

use super::{ProjectFile, unreadable};
use crate::name_from_path;

const PYTHON: &str = r#"def main() -> str:
    return "Hello from Python\n"
"#;

const NODE: &str = r#"module.exports = async function (context) {
  return { status: 200, body: "Hello from Node.js\n" };
};
"#;

const SHELL: &str = "#!/bin/sh\necho \"Hello from a shell script\"\n";

const GO: &str = r#"package main

import (
	"fmt"
	"net/http"
)

// Handler answers each call.
func Handler(w http.ResponseWriter, r *http.Request) {
	fmt.Fprintln(w, "Hello from Go")
}
"#;

const CARGO: &str = r#"[package]
name = "hello"
version = "0.1.0"
edition = "2024"

# The builder gets this folder alone, so it is a workspace of its own.
[workspace]

[dependencies]
"#;

const RUST: &str = r#"//! A function is any program that serves HTTP on the port that Fission gives it. This one needs no
//! crate; for more than a greeting, bind axum or another server to the same address.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};

fn answer(mut stream: &TcpStream) -> io::Result<()> {
    let lines = BufReader::new(stream).lines().map_while(Result::ok);
    lines.take_while(|line| !line.is_empty()).for_each(drop);
    let body = "Hello from Rust\n";
    let head = "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length";
    write!(stream, "{head}: {}\r\n\r\n{body}", body.len())
}

fn main() -> io::Result<()> {
    let port = std::env::var("FISSION_RUNTIME_PORT").unwrap_or("8889".into());
    for stream in TcpListener::bind(format!("127.0.0.1:{port}"))?.incoming() {
        std::thread::spawn(move || answer(&stream?));
    }
    Ok(())
}
"#;

impl ProjectFile {
    /// Writes a new project into `folder`, with the function `hello` on `GET /hello`. Returns the paths of the files,
    /// relative to `folder`.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::AlreadyExists`] if one of the files exists, and then none is written;
    /// [`ErrorKind::Unsupported`] for a runtime other than Python, Node.js, shell, Go and Rust.
    pub fn init(folder: &Path, runtime: Runtime) -> Result<Vec<String>> {
        let (code, sources): (_, &[_]) = match runtime {
            Runtime::Python => ("hello", &[("hello/main.py", PYTHON)]),
            Runtime::NodeJs => ("hello", &[("hello/index.js", NODE)]),
            Runtime::Binary => ("hello/main.sh", &[("hello/main.sh", SHELL)]),
            Runtime::Go => (
                "hello",
                &[
                    ("hello/go.mod", "module hello\n\ngo 1.22\n"),
                    ("hello/hello.go", GO),
                ],
            ),
            Runtime::Rust => (
                "hello",
                &[("hello/Cargo.toml", CARGO), ("hello/src/main.rs", RUST)],
            ),
            _ => {
                let message = format!("there is no template for {runtime}");
                return Err(Error::new(ErrorKind::Unsupported, message)
                    .with_help("choose python, node, shell, go or rust"));
            }
        };
        let mut paths = [Self::NAME]
            .into_iter()
            .chain(sources.iter().map(|(path, _)| *path));
        if let Some(path) = paths.find(|path| folder.join(path).symlink_metadata().is_ok()) {
            let message = format!(
                "{} exists, so nothing was written",
                folder.join(path).display()
            );
            return Err(
                Error::new(ErrorKind::AlreadyExists, message).with_help("choose another folder")
            );
        }
        fs::create_dir_all(folder).map_err(|error| unreadable(folder, error))?;
        let name = name_from_path(folder).unwrap_or_else(|_| "project".into());
        let file = format!(
            "version = 1\nname = \"{name}\"\n\n[functions.hello]\ncode = \"{code}\"\nroutes = [\"GET /hello\"]\n"
        );
        let write = |(path, text): (&str, &str)| {
            let target = folder.join(path);
            let made = fs::create_dir_all(target.parent().unwrap_or(folder));
            let written =
                made.and_then(|()| fs::File::create_new(&target)?.write_all(text.as_bytes()));
            written
                .map(|()| path.to_owned())
                .map_err(|error| unreadable(&target, error))
        };
        [(Self::NAME, file.as_str())]
            .into_iter()
            .chain(sources.iter().copied())
            .map(write)
            .collect()
    }
}

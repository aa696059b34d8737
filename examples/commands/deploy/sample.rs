//! The code that is deployed when no path is given.

use std::process::Command;

use fission_sdk::deploy::FunctionHandle;
use fission_sdk::{Code, Error, ErrorKind, Result};

pub(super) const NAME: &str = "hello";

pub(super) fn code() -> Code {
    let (run, [python, shell]) = (Command::new("python3").args(["-c", ""]).output(), all());
    if run.is_ok_and(|run| run.status.success()) {
        python
    } else {
        shell
    }
}

fn all() -> [Code; 2] {
    [
        Code::bytes("hello.py", include_str!("../../functions/hello.py")),
        Code::bytes("hello.sh", include_str!("../../functions/hello.sh")),
    ]
}

pub(super) async fn refuse_over_code(function: &FunctionHandle) -> Result<()> {
    let is_sample = match function.describe().await {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        Err(error) => return Err(error),
        Ok(_) => function.code().await.is_ok_and(|(_, code)| {
            let mut scanned = all().into_iter().flat_map(|sample| sample.scan());
            scanned.any(|sample| sample.digest() == code.digest())
        }),
    };
    if is_sample {
        return Ok(());
    }
    let message = "no PATH is given, and the built-in sample would replace its code";
    Err(Error::new(ErrorKind::AlreadyExists, message)
        .with_object(function.id().clone())
        .with_help("give the PATH of its code, or another --name for the sample"))
}

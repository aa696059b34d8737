//! Finds the example programs, which `cargo test` builds along with the tests.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The built example. `cargo test --test` builds none, so that needs `cargo build --examples` first.
pub(crate) fn example(name: &str) -> Command {
    let test_program = env::current_exe().unwrap();
    let profile = test_program.ancestors().nth(2).unwrap();
    // With a separate build directory, tests and examples end up in different trees.
    let target = env::var_os("CARGO_TARGET_DIR").map_or_else(
        || Path::new(env!("CARGO_MANIFEST_DIR")).join("target"),
        PathBuf::from,
    );
    let file = Path::new("examples")
        .join(name)
        .with_extension(env::consts::EXE_EXTENSION);
    let candidates = [
        profile.join(&file),
        target.join(profile.file_name().unwrap()).join(&file),
    ];
    let program = candidates.into_iter().find(|path| path.is_file());
    Command::new(program.expect("run `cargo build --examples` first"))
}

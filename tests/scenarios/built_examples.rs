//! Finds the example programs, which `cargo test` builds along with the tests.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The built example, or `None` after a `cargo test --test` that left it out. In the full tier that is a failure.
pub(crate) fn example(name: &str) -> Option<Command> {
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
    if program.is_none() {
        let advice = "run `cargo build --examples` first";
        assert!(env::var_os("FISSION_CONFORMANCE_DIR").is_none(), "{advice}");
        println!("skipped: the example {name} is not built; {advice}");
    }
    program.map(Command::new)
}

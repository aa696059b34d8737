//! Makes sure that src/manual.rs leaves no page of the manual out of rustdoc, and no Rust block out of the doctests.

use std::fs;
use std::path::Path;

use crate::folders::files_below;

#[test]
fn every_page_is_in_rustdoc_and_every_rust_block_is_a_doctest() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let doctests = fs::read_to_string(root.join("src/manual.rs")).unwrap();
    let mut pages =
        Vec::from(["README.md", "CHANGELOG.md", "CONTRIBUTING.md"].map(|name| root.join(name)));
    pages.retain(|page| fs::read_to_string(page).unwrap().contains("```rust"));
    assert!(!pages.is_empty());
    pages.extend(files_below(&root.join("docs"), "md"));

    for page in pages {
        let path = page.strip_prefix(root).unwrap().to_str().unwrap();
        let include = format!("\"../{}\"", path.replace('\\', "/"));
        assert!(
            doctests.contains(&include),
            "add {include} to src/manual.rs"
        );
        let text = fs::read_to_string(&page).unwrap();
        let mut fences = text.lines().filter(|line| line.contains("```rust"));
        assert!(
            !fences.any(|fence| fence.contains("ignore")),
            "{path} has a block that is not compiled"
        );
    }
}

//! Makes sure that src/manual.rs leaves no page with a Rust block out of the doctests.

use std::fs;
use std::path::Path;

use crate::folders::files_below;

#[test]
fn every_page_with_a_rust_block_is_a_doctest() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let doctests = fs::read_to_string(root.join("src/manual.rs")).unwrap();
    let mut pages = files_below(&root.join("docs"), "md");
    pages.extend(["README.md", "CHANGELOG.md", "CONTRIBUTING.md"].map(|name| root.join(name)));
    pages.retain(|page| fs::read_to_string(page).unwrap().contains("```rust"));
    assert!(!pages.is_empty());

    for page in pages {
        let path = page.strip_prefix(root).unwrap().to_str().unwrap();
        let include = format!("#[doc = include_str!(\"../{}\")]", path.replace('\\', "/"));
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

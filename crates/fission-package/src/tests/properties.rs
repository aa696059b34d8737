//! Seeded, so that a failure repeats. PROPTEST_CASES and PROPTEST_RNG_SEED make a longer search.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use super::*;

/// Bytes and execute bit by path.
type Tree = BTreeMap<String, (Vec<u8>, bool)>;

fn seeded(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(1);
    ProptestConfig {
        cases,
        rng_seed,
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

fn trees() -> impl Strategy<Value = Tree> {
    let bytes = prop_oneof![
        vec(any::<u8>(), 0..40),
        (0..30_000_usize).prop_map(prose),
        (0..30_000_usize).prop_map(noise)
    ];
    // Only files end in `.f`, so no file is also a folder.
    let path = "([ab日][a 1-]{0,2}/){0,3}[.ab日#!-]{1,3}\\.f";
    btree_map(
        path,
        (bytes, any::<bool>().prop_map(|bit| bit && cfg!(unix))),
        1..12,
    )
}

fn create<'a>(files: impl Iterator<Item = (&'a String, &'a (Vec<u8>, bool))>, age: u32) -> TempDir {
    let root = folder(&[]);
    for (path, (bytes, _executable)) in files {
        write(root.path(), path, bytes);
        let file = fs::File::options()
            .write(true)
            .open(root.path().join(path))
            .unwrap();
        file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(age.into()))
            .unwrap();
        // Permissions other than execute vary too, as they do between checkouts.
        #[cfg(unix)]
        set_mode(
            &root.path().join(path),
            0o600 | (age & 0o066) | if *_executable { 0o100 } else { 0 },
        );
    }
    root
}

fn read_tree(folder: &Path, prefix: &str) -> Tree {
    let mut tree = Tree::new();
    for child in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let path = format!("{prefix}{}", child.file_name().to_str().unwrap());
        let metadata = child.metadata().unwrap();
        #[cfg(unix)]
        let executable = std::os::unix::fs::MetadataExt::mode(&metadata) & 0o100 != 0;
        #[cfg(not(unix))]
        let executable = false;
        if metadata.is_dir() {
            tree.extend(read_tree(&child.path(), &format!("{path}/")));
        } else {
            tree.insert(path, (fs::read(child.path()).unwrap(), executable));
        }
    }
    tree
}

fn zips_to_damage() -> Vec<Vec<u8>> {
    let text = "def main(): pass\n".repeat(9);
    let files = [
        ("main.py", &*text),
        ("lib/a.js", "1"),
        ("lib/b", ""),
        ("package.json", "{}"),
    ];
    let contents = Code::files(files).scan().unwrap();
    let ours = [contents.pack().unwrap(), pack_as_zip64(&contents)];
    let ours = ours.map(|archive| archive.to_bytes().unwrap());
    ours.into_iter().chain([foreign_zip(&files)]).collect()
}

proptest! {
    #![proptest_config(seeded(32))]

    #[test]
    fn unpacking_a_packed_tree_gives_that_tree(tree in trees()) {
        let (original, target) = (create(tree.iter(), 0), folder(&[]));
        let archive = Code::path(original.path()).scan()?.pack()?;
        archive.contents()?.unpack(target.path())?;
        prop_assert!(read_tree(target.path(), "") == tree);
    }

    #[test]
    fn digest_and_archive_ignore_times_and_order(tree in trees(), age: u32) {
        let (forwards, backwards) = (create(tree.iter(), 0), create(tree.iter().rev(), age));
        let reversed = Code::files(tree.iter().rev().map(|(path, (bytes, _))| (path, &bytes[..])));
        let in_memory = (tree.iter().filter(|(_, (_, executable))| *executable))
            .fold(reversed, |code, (path, _)| code.with_executable(path));
        let expected = Code::path(forwards.path()).scan()?;
        for contents in [Code::path(backwards.path()).scan()?, in_memory.scan()?] {
            prop_assert_eq!(contents.digest(), expected.digest());
            prop_assert_eq!(contents.pack()?, expected.pack()?);
        }
    }
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn a_damaged_zip_is_refused_or_fully_usable(
        mut zip in proptest::sample::select(zips_to_damage()),
        edits in vec((any::<Index>(), 0..8_u8, prop_oneof![any::<u8>(), Just(0), Just(255), Just(b'.'), Just(b'/')]), 1..5),
        entry_point in "[a-c./:é]{0,8}",
    ) {
        for (place, operation, byte) in edits {
            let place = place.index(zip.len());
            match operation {
                0 => drop(zip.remove(place)),
                1 => zip.insert(place, byte),
                2 => zip.iter_mut().skip(place).take(4).for_each(|old| *old = byte),
                3 => zip.iter_mut().skip(place).take(8).for_each(|old| *old = byte),
                _ => zip[place] = byte,
            }
        }
        let Ok(contents) = scan_bytes(zip) else { return Ok(()) };
        for entry in contents.entries() {
            prop_assert!(entry.path().split('/').all(|part| !matches!(part, "" | "." | "..")));
            prop_assert_eq!(crate::Digest::of(contents.read(entry.path())?), entry.sha256());
        }
        contents.main_source(&entry_point);
        let edited = contents.with_file("added", "text")?;
        prop_assert_eq!(edited.pack()?.contents()?.digest(), edited.digest());
    }
}

//! Keeps the output of packing from overwriting or joining its input.

use std::fs::File;
use std::io::Read as _;
use std::path::Path;

use fission_types::{Error, ErrorKind, Result};

use crate::archive::BUFFER_SIZE;
use crate::entry::Sums;
use crate::signature::Signature;
use crate::{Archive, errors, rules, walk};

impl Archive {
    /// As [`save`](Self::save), but refuses to overwrite a file in `inputs`, or a file under a folder
    /// in `inputs` unless that file is an archive that this crate wrote.
    ///
    /// # Errors
    /// [`ErrorKind::AlreadyExists`] for such a file, and as [`save`](Self::save).
    pub fn save_apart_from<'a>(
        &self,
        path: impl AsRef<Path>,
        inputs: impl IntoIterator<Item = &'a Path>,
    ) -> Result<()> {
        let path = path.as_ref();
        let Some(real) = path.canonicalize().ok().filter(|real| real.is_file()) else {
            return self.save(path);
        };
        let is_earlier = is_own_zip(&real) || real.metadata().is_ok_and(|file| file.len() == 0);
        let mut inputs = inputs
            .into_iter()
            .filter_map(|input| input.canonicalize().ok());
        let is_input =
            inputs.any(|input| real == input || (real.starts_with(input) && !is_earlier));
        let is_the_same = || {
            let sums = File::open(&real)
                .and_then(|file| Sums::read(file, &mut vec![0; BUFFER_SIZE], |_| {}));
            sums.is_ok_and(|sums| sums.sha256 == self.sha256())
        };
        if is_input && !is_the_same() {
            let name = errors::one_line(&path.to_string_lossy());
            let message = format!("{name} is part of the code, and the archive would overwrite it");
            return Err(Error::new(ErrorKind::AlreadyExists, message)
                .with_help("choose another output file, or remove it first"));
        }
        self.save(path)
    }
}

/// Whether `path` is a by-product of running, viewing or packing the code, such as `__pycache__` or an earlier archive.
pub fn is_leftover(path: &Path) -> bool {
    rules::comes_and_goes(&walk::name_of(path)) || (path.is_file() && is_own_zip(path))
}

fn is_own_zip(file: &Path) -> bool {
    let mut head = [0; 14];
    let read = File::open(file).and_then(|mut file| file.read_exact(&mut head));
    read.is_ok() && Signature::of(&walk::name_of(file), &head) == Signature::OwnZip
}

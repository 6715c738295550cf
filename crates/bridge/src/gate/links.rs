//! The symbolic links on the way to a call's paths. One inside a standing approval's folder could
//! lead out of it, and only this machine can see that.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::Path;

use icu_normalizer::ComposingNormalizerBorrowed;
use sayso_protocol::Call;
use sayso_protocol::standing::paths;

/// A place that cannot be looked at counts as a link. A target at a URL has files of its own.
pub fn links_of(call: &Call) -> Vec<String> {
    let args =
        call.args.members().ok().filter(|_| call.target.folder.is_some()).unwrap_or_default();
    let is_link = |place: &&Path| match place.symlink_metadata() {
        Ok(found) => found.is_symlink(),
        Err(error) if error.kind() == ErrorKind::NotFound => has_namesake(place),
        Err(error) => error.kind() != ErrorKind::NotADirectory,
    };
    let is_list_or_short = |span: &&str| span.starts_with('[') || span.len() <= 1 << 15;
    let paths: Vec<_> = args
        .iter()
        .map(|(_, span)| span)
        .filter(is_list_or_short)
        .filter_map(paths)
        .flatten()
        .collect();
    let places: BTreeSet<_> = paths.iter().flat_map(|path| Path::new(path).ancestors()).collect();
    // With a trailing separator, the system would look through the link.
    let places: Vec<std::path::PathBuf> =
        places.into_iter().map(|place| place.components().collect()).collect();
    places
        .iter()
        .map(|place| place.as_path())
        .filter(is_link)
        .map(|link| link.display().to_string())
        .collect()
}

/// Some servers take a name that is not there for one that is the same in Unicode's form NFC.
fn has_namesake(place: &Path) -> bool {
    let (Some(folder), Some(name)) = (place.parent(), place.file_name()) else { return false };
    let (nfc, name) = (ComposingNormalizerBorrowed::new_nfc(), name.to_string_lossy());
    let wanted = nfc.normalize(&name);
    let mut entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.any(|entry| nfc.normalize(&entry.file_name().to_string_lossy()) == wanted)
}

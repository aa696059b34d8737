use fission_types::{Diagnostic, LITERAL_LIMIT, Release};

use super::{metadata, pod};
use crate::codes;
use crate::field::Field;
use crate::report::{Report, Setting, Verdict};
use crate::syntax::{base64_size, is_sha256_digest, is_sha256_hex};

const SHELL_CHARACTERS: [char; 11] = [';', '|', '&', '`', '$', '(', ')', '<', '>', '\n', '\r'];

pub(super) fn check(report: &mut Report<'_>, package: &Field<'_>) {
    let spec = package.at("spec");
    let (source, deployment) = (spec.at("source"), spec.at("deployment"));
    metadata::check_reference(report, &spec.at("environment"), true);
    check_archive(report, &source);
    check_archive(report, &deployment);
    if source.at("oci").is_present() {
        let problem = source.at("oci").problem(
            codes::INVALID_ARCHIVE,
            "only `deployment` can be an OCI image",
        );
        report.doubt(problem.with_help("give the source a `literal` or a `url`"));
    }
    if has_content(&source) && !has_content(&deployment) {
        check_build_command(report, Verdict::Broken, &spec.at("buildcmd"));
        if !report.is_fully_validated() {
            report.require_text(Verdict::Broken, &spec.at("environment.name"));
        }
    }
    // A project may supply the code separately, which only the reference checks can see.
    if report.setting == Setting::Lone && !has_content(&source) && !has_content(&deployment) {
        report.broken(empty_package(&spec));
    }
    if report.release <= Release::V1_24 {
        let statuses = ["", "pending", "running", "succeeded", "failed", "none"];
        report.require_one_of(
            Verdict::Refused,
            &package.at("status.buildstatus"),
            &statuses,
        );
    }
}

pub(crate) fn has_content(archive: &Field<'_>) -> bool {
    ["literal", "url", "oci"]
        .iter()
        .any(|key| archive.at(key).is_set())
}

pub(crate) fn empty_package(spec: &Field<'_>) -> Diagnostic {
    spec.at("deployment")
        .problem(codes::EMPTY_PACKAGE, "the package holds no code")
}

/// The command runs without a shell, and from v1.23.0 the builder refuses shell syntax.
pub(super) fn check_build_command(report: &mut Report<'_>, verdict: Verdict, command: &Field<'_>) {
    if command.text().trim().contains(SHELL_CHARACTERS) {
        let verdict = if report.release >= Release::V1_23 {
            verdict
        } else {
            Verdict::Doubtful
        };
        report.add(
            verdict,
            command.must(
                codes::BUILD_COMMAND_INVALID,
                "be one program and its arguments, with no shell syntax",
            ),
        );
    }
}

fn check_archive(report: &mut Report<'_>, archive: &Field<'_>) {
    if has_content(archive) || report.release >= Release::V1_25 {
        let has_oci = report.release >= Release::V1_26;
        let types: &[_] = if has_oci {
            &["", "literal", "url", "oci"]
        } else {
            &["", "literal", "url"]
        };
        report.require_one_of(Verdict::Refused, &archive.at("type"), types);
        check_checksum_type(report, &archive.at("checksum"));
    }
    let (literal, url, oci) = (archive.at("literal"), archive.at("url"), archive.at("oci"));
    let size = base64_size(literal.text()).unwrap_or(literal.count());
    if size as u64 > LITERAL_LIMIT {
        let problem = literal.problem(
            codes::TOO_LARGE,
            format!("the literal holds {size} bytes; the limit is {LITERAL_LIMIT}"),
        );
        report.refuse(problem.with_help("upload the archive and give its `url`"));
    }
    if oci.is_present() {
        check_oci(report, archive);
    } else if archive.at("type").text() == "oci" && report.release >= Release::V1_26 {
        report.doubt(oci.must(codes::INVALID_ARCHIVE, "be given when the type is `oci`"));
    } else if literal.is_set() && url.is_set() {
        report.doubt(url.problem(codes::IGNORED_FIELD, "`url` is ignored beside a `literal`"));
    } else if url.is_set() {
        check_download(report, archive);
    }
}

fn check_checksum_type(report: &mut Report<'_>, checksum: &Field<'_>) {
    let algorithm = checksum.at("type");
    if (algorithm.is_set() || checksum.at("sum").is_set()) && algorithm.text() != "sha256" {
        report.refuse(
            algorithm
                .must(codes::INVALID_VALUE, "be sha256")
                .with_help("use SHA-256, or leave the checksum out"),
        );
    }
}

fn check_download(report: &mut Report<'_>, archive: &Field<'_>) {
    let (url, sum) = (archive.at("url"), archive.at("checksum.sum"));
    let scheme = url
        .text()
        .split_once("://")
        .map(|(scheme, _)| scheme.to_ascii_lowercase());
    // The URL may hold a credential, so it is not quoted.
    let unfetchable = |help| {
        url.problem(
            codes::INVALID_ARCHIVE,
            "pods can fetch only an http or https `url`",
        )
        .with_help(help)
    };
    match scheme.as_deref() {
        Some("archive") if report.setting == Setting::Project => {}
        Some("archive") => report.broken(unfetchable(
            "`archive://` works in a spec directory; check that directory",
        )),
        Some("http" | "https") if sum.is_set() && !is_sha256_hex(sum.text()) => {
            let problem = sum.must(
                codes::INVALID_ARCHIVE,
                "be 64 lower-case hex digits for any download to match it",
            );
            report.broken(problem.with_help("write what `sha256sum` prints for the archive"));
        }
        Some("http" | "https") => {}
        _ => report.broken(unfetchable(
            "give the full URL, or inline the code as `literal`",
        )),
    }
}

fn check_oci(report: &mut Report<'_>, archive: &Field<'_>) {
    let (image, digest, sub_path) = (
        archive.at("oci.image"),
        archive.at("oci.digest"),
        archive.at("oci.subPath"),
    );
    if archive.at("url").is_set() {
        report.refuse(archive.at("oci").problem(
            codes::CONFLICTING_FIELDS,
            "an archive cannot have both `oci` and `url`",
        ));
    }
    if archive.at("literal").is_set() {
        report.doubt(
            archive
                .at("literal")
                .problem(codes::IGNORED_FIELD, "`literal` is ignored beside `oci`"),
        );
    }
    pod::check_image(
        report,
        if image.is_set() {
            Verdict::Broken
        } else {
            Verdict::Refused
        },
        &image,
    );
    if digest.is_present() && !is_sha256_digest(digest.text()) {
        report.refuse(digest.must(
            codes::INVALID_VALUE,
            "be `sha256:` and 64 lower-case hex digits",
        ));
    } else if digest.is_set() && image.text().contains('@') {
        report.doubt(digest.problem(
            codes::CONFLICTING_FIELDS,
            "the image already names a digest",
        ));
    }
    let inner = sub_path.text().trim_end_matches('/');
    if !inner.is_empty()
        && (inner.contains("..")
            || (inner != "." && inner.split('/').any(|part| matches!(part, "" | "."))))
    {
        report.doubt(sub_path.must(codes::INVALID_VALUE, "be a plain relative path"));
    }
}

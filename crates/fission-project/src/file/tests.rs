use std::fs;

use fission_types::{Diagnostic, Kind, Manifest, Release, Runtime};
use fission_validate::Checker;
use serde_json::json;
use tempfile::TempDir;

use super::*;
use crate::{LoadOptions, Project};

/// The first version of the format. Never edit it.
const FROZEN: &str = include_str!("frozen_v1.toml");
const HANDLER: &str = "def main():\n    return 'hi'\n";
const HEAD: &str = "version = 1\nname = \"shop\"\n[functions.api]\ncode = \"api\"\n";

fn folder(file: impl AsRef<[u8]>) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (path, text) in [
        ("api/main.py", HANDLER),
        ("report/main.py", HANDLER),
        ("lib/money.py", ""),
    ] {
        write(&folder, path, text);
    }
    fs::write(folder.path().join(ProjectFile::NAME), file).unwrap();
    folder
}

fn write(folder: &TempDir, path: &str, text: &str) {
    let path = folder.path().join(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

fn load(folder: &TempDir, stage: &str) -> Project {
    let options = LoadOptions::default();
    let options = if stage.is_empty() {
        options
    } else {
        options.with_stage(stage)
    };
    let project = Project::load_with(folder.path(), &options).unwrap();
    assert_eq!(project.diagnostics(), []);
    project
}

fn of_kind(project: &Project, kind: Kind) -> Vec<&Manifest> {
    let all = project.objects().iter().map(|object| object.manifest());
    all.filter(|object| object.kind() == kind).collect()
}

fn errors(folder: &TempDir) -> Vec<Diagnostic> {
    let mut found = match Project::load(folder.path()) {
        Ok(project) => project.check(&Checker::default()),
        Err(error) => error.diagnostics().to_vec(),
    };
    found.retain(Diagnostic::is_error);
    found
}

#[test]
fn the_first_version_gives_each_stage_its_objects() {
    let folder = folder(FROZEN);
    let [test, live, preview] = ["", "production", "pr-12"].map(|stage| load(&folder, stage));
    assert_eq!(errors(&folder), []);
    for (project, name, path, host, mode, secret, timers) in [
        (
            &test,
            "shop-test-api",
            "/test/items",
            None,
            "test",
            "shop",
            1,
        ),
        (
            &live,
            "shop-production-api",
            "/items",
            Some("shop.example"),
            "live",
            "shop-live",
            1,
        ),
        (
            &preview,
            "shop-pr-12-api",
            "/pr-12/items",
            None,
            "test",
            "shop",
            0,
        ),
    ] {
        let route = of_kind(project, Kind::HttpTrigger)[0];
        let found = (
            route.name(),
            route.text("/spec/relativeurl"),
            route.text("/spec/host"),
        );
        assert_eq!(found, (name, Some(path), host));
        let variables = json!([
            {"name": "API_KEY", "valueFrom": {"secretKeyRef": {"name": secret, "key": "key"}}},
            {"name": "MODE", "value": mode},
            {"name": "PORT", "value": "80"},
        ]);
        let environment = of_kind(project, Kind::Environment)[0];
        assert_eq!(
            environment.get("/spec/runtime/container/env"),
            Some(&variables)
        );
        assert_eq!(of_kind(project, Kind::TimeTrigger).len(), timers);
        assert_eq!(of_kind(project, Kind::MessageQueueTrigger).len(), timers);
    }
    assert_eq!(
        live.terms().canary.map(|it| (it.step, it.max_failures)),
        Some((10, 1.0))
    );
    assert_eq!(live.terms().context.as_deref(), Some("prod"));
    assert_eq!(preview.terms().lifetime.unwrap().as_secs(), 3 * 86_400);
    let package = test
        .objects()
        .iter()
        .find_map(|it| it.code(fission_package::ArchiveRole::Deployment));
    assert!(package.unwrap().entry("lib/money.py").is_some());
}

#[test]
fn a_file_as_windows_saves_it_is_the_same() {
    let windows = format!("\u{feff}{}", FROZEN.replace('\n', "\r\n"));
    let wide = Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes));
    let rendered = |bytes: &[u8]| load(&folder(bytes), "").render(Release::V1_27).unwrap();
    assert_eq!(rendered(windows.as_bytes()), rendered(FROZEN.as_bytes()));
    assert_eq!(rendered(&wide), rendered(FROZEN.as_bytes()));
}

#[test]
fn each_fault_names_its_line_and_the_fix() {
    for (more, line, advice) in [
        ("rutes = []", 5, "`routes`"),
        ("Routes = []", 5, "`routes`"),
        ("health_check = { code = 200 }", 5, "status"),
        ("queues = [{ topc = 'a' }]", 5, "`topic`"),
        ("\n[stage.test]", 6, "`stages`"),
        ("routes = 'GET /a'", 5, "sequence"),
        ("routes = ['GET items']", 5, "GET,POST /items"),
        ("routes = ['GETT /items']", 5, "GET"),
        ("schedules = ['daily']", 5, "cron"),
        ("variables = { V = 1.10 }", 5, "quotes"),
        ("secret_variables = { V = 'hush' }", 5, "SECRET/KEY"),
        ("scale = { min = 2 }", 5, "newdeploy"),
        ("timeout = 'soon'", 5, "90m"),
        ("include = { lib = 'absent' }", 5, "absent"),
        ("build = 'echo broken; exit 3'", 5, "exit status: 3"),
        ("[stages.test.functions.apy]", 5, "`api`"),
        ("[functions.My_Job]", 5, "lower-case"),
        ("variables = { V = 'hush", 5, "unclosed"),
    ] {
        let found = errors(&folder(format!("{HEAD}{more}\n")));
        let text = format!("{found:?}");
        assert_eq!(
            (found[0].file.as_deref(), found[0].line),
            (Some("fission.toml"), Some(line)),
            "{text}"
        );
        assert!(
            text.contains(advice) && !text.contains("hush"),
            "{more}: {text}"
        );
    }
    assert!(
        errors(&folder("version = 2\nother = 1"))[0]
            .message
            .contains("version 2")
    );
}

#[test]
fn a_stage_must_be_chosen_and_must_exist() {
    let folder = folder(format!("{HEAD}[stages.production]\n[stages.'pr-*']\n"));
    let file = ProjectFile::read(folder.path()).unwrap();
    for (name, advice) in [
        (None, "default_stage"),
        (Some("prod"), "`production`"),
        (Some("pr-A/b"), "lower-case"),
    ] {
        let error = file.stage(name).unwrap_err();
        assert!(error.help().unwrap().contains(advice), "{error}");
    }
}

#[test]
fn functions_share_a_pool_where_their_settings_allow() {
    for (more, pools) in [
        ("timeout = 300", 1),
        ("variables = { V = 1 }", 2),
        (
            "variables = { V = 1 }\n[defaults]\nvariables = { V = 1 }",
            1,
        ),
        ("resources.limits.memory = '1Gi'", 2),
        ("executor = 'newdeploy'", 2),
    ] {
        let project = load(
            &folder(format!("{HEAD}[functions.added]\ncode = 'report'\n{more}")),
            "",
        );
        let environments = of_kind(&project, Kind::Environment);
        assert_eq!(
            (environments.len(), environments[0].name()),
            (pools, "shop-api"),
            "{more}"
        );
        let grace = if more.contains("300") { 305 } else { 65 };
        assert_eq!(
            environments[0].get("/spec/terminationGracePeriod"),
            Some(&json!(grace))
        );
    }
}

#[test]
fn listed_dependencies_are_built_on_the_cluster_unless_the_file_says_otherwise() {
    for (list, more, is_built) in [
        ("six\n", "", true),
        ("# none\n", "", false),
        ("six", "dependencies = 'none'", false),
    ] {
        let folder = folder(format!("{HEAD}{more}"));
        write(&folder, "api/requirements.txt", list);
        let project = load(&folder, "");
        assert_eq!(
            of_kind(&project, Kind::Package)[0]
                .get("/spec/source")
                .is_some(),
            is_built,
            "{list}"
        );
    }
}

#[test]
fn a_build_command_makes_what_is_shipped_and_a_check_does_not_run_it() {
    let folder = folder(format!(
        "{HEAD}build = 'mkdir -p dist && cp main.py dist/made.py'\noutput = 'dist'"
    ));
    let found = ProjectFile::read(folder.path())
        .unwrap()
        .check(&Checker::default(), None)
        .unwrap();
    assert!(
        !folder.path().join("api/dist").exists() && !found[0].is_error(),
        "{found:?}"
    );

    let mut watch = SourceWatch::new([folder.path().to_owned()]);
    assert!(watch.has_changed());
    let project = load(&folder, "");
    assert_eq!(
        of_kind(&project, Kind::Function)[0].text("/spec/package/functionName"),
        Some("made.main")
    );
    assert!(!watch.has_changed());
    write(&folder, "lib/money.py", "RATE = 2");
    assert!(watch.has_changed());
}

#[test]
fn each_template_passes_the_checks_and_overwrites_nothing() {
    for runtime in [
        Runtime::Python,
        Runtime::NodeJs,
        Runtime::Binary,
        Runtime::Go,
        Runtime::Rust,
    ] {
        let folder = TempDir::new().unwrap();
        let files = ProjectFile::init(folder.path(), runtime).unwrap();
        assert_eq!(errors(&folder), [], "{runtime}");
        fs::remove_file(folder.path().join(&files[0])).unwrap();
        let error = ProjectFile::init(folder.path(), runtime).unwrap_err();
        assert!(error.kind() == ErrorKind::AlreadyExists && !ProjectFile::is_at(folder.path()));
    }
}

#[test]
fn a_setting_that_could_not_work_is_refused_at_its_key() {
    for (text, field) in [
        (
            "secrets = ['shop']\n[stages.live]\nsecret_names.shpo = 'x'",
            "stages.live.secret_names.shpo",
        ),
        (
            "[stages.live]\nprotected = true\nexpires = '3d'",
            "stages.live.expires",
        ),
        (
            "secret_variables.A = 'Zm9v+SECRET/abc=='",
            "functions.api.secret_variables",
        ),
        (
            "executor = 'newdeploy'\npool_size = 2",
            "functions.api.pool_size",
        ),
        ("resources.limits.mem = '1Gi'", "functions.api.resources"),
        ("health_check.status = 20", "functions.api.health_check"),
        ("include.lib = 'nowhere'", "functions.api.include"),
    ] {
        let folder = folder(format!("{HEAD}{text}"));
        let checked = ProjectFile::read(folder.path())
            .unwrap()
            .check(&Checker::default(), None);
        let found = checked.unwrap_or_else(|error| error.diagnostics().to_vec());
        assert_eq!(
            Vec::from_iter(found.iter().map(|it| it.field.as_deref())),
            [Some(field)],
            "{text}"
        );
        assert!(!format!("{found:?}").contains("SECRET\""), "{found:?}");
    }
}

#[test]
fn a_save_during_a_build_counts_and_what_each_build_writes_does_not() {
    let folder = folder(HEAD);
    let mut watch = SourceWatch::new([folder.path().to_owned()]);
    assert!(watch.has_changed());
    let mut text = String::new();
    let mut build = |watch: &mut SourceWatch, written: &[&str]| {
        text.push('#');
        written.iter().for_each(|path| write(&folder, path, &text));
        watch.after_build();
        watch.has_changed()
    };
    assert!(build(&mut watch, &["build/log"]));
    assert!(!build(&mut watch, &["build/log"]));
    write(&folder, "api/main.py", "# an edit");
    assert!(watch.has_changed());
    for _ in 0..3 {
        assert!(build(&mut watch, &["build/log", "api/main.py"]));
    }
    assert!(!build(&mut watch, &["build/log"]));
}

#[test]
fn pasted_spaces_and_quotes_are_named() {
    for text in ["pool_size =\u{a0}2", "image = \u{201c}x\u{201d}"] {
        let found = errors(&folder(format!("{HEAD}{text}")));
        assert!(
            found[0].help.as_ref().unwrap().contains("pasted"),
            "{found:?}"
        );
    }
}

//! Code as OCI images, in a real registry.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::process::Stdio;
use std::time::Duration;

use fission_sdk::client::Registry;
use fission_sdk::deploy::render_with_registry;
use fission_sdk::package::Limits;
use fission_sdk::project::Destination;
use fission_sdk::types::{Kind, OciArchive, Package, Release};
use fission_sdk::{Code, ErrorKind, Fission, FunctionDeployment};
use tempfile::TempDir;

use crate::built_examples::example;
use crate::folders::folder_with;
use crate::support::TestCluster;

/// The user `ann`, whose password is `open sesame`.
const PASSWORDS: &str = "ann:$2b$04$P83gxUFU7xfAMsPNYXrkAuuwAMW3YNUNc5UbZgtr1vQg/BkglPLwW\n";

struct Server {
    prefix: String,
    folder: TempDir,
    _process: tokio::process::Child,
}

impl Server {
    async fn start(has_login: bool) -> Self {
        let folder = TempDir::new().unwrap();
        let address = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap();
        let login = if has_login {
            "auth: {htpasswd: {realm: test, path: passwords}}"
        } else {
            ""
        };
        let settings = format!(
            "version: 0.1\nhttp: {{addr: '{address}'}}\nstorage: {{filesystem: {{rootdirectory: data}}}}\n{login}"
        );
        fs::write(folder.path().join("settings.yml"), settings).unwrap();
        fs::write(folder.path().join("passwords"), PASSWORDS).unwrap();
        let mut process = tokio::process::Command::new("docker-registry")
            .args(["serve", "settings.yml"])
            .current_dir(folder.path())
            .stdout(fs::File::create(folder.path().join("requests")).unwrap())
            .stderr(Stdio::null())
            .kill_on_drop(true)
            .spawn()
            .expect("docker-registry is not installed");
        while TcpStream::connect(address).is_err() {
            assert_eq!(process.try_wait().unwrap(), None);
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        Self {
            prefix: format!("{address}/team"),
            folder,
            _process: process,
        }
    }

    /// A login of its own keeps Docker's settings out of the test.
    fn registry(&self) -> Registry {
        Registry::new(&self.prefix)
            .unwrap()
            .with_login("ann", "open sesame")
    }

    /// Each push asks this first.
    fn manifest_checks(&self) -> usize {
        let log = fs::read_to_string(self.folder.path().join("requests")).unwrap();
        log.lines()
            .filter(|line| line.contains("HEAD ") && line.contains("/manifests/"))
            .count()
    }

    fn given_to(&self, cluster: &TestCluster) -> Fission {
        let options = cluster.options().with_registry(self.registry());
        cluster.fission.with_options(options)
    }
}

/// Too large to be inlined.
fn shop(word: &str) -> FunctionDeployment {
    let mut noise = vec![0; 300_000];
    fastrand::Rng::with_seed(1).fill(&mut noise);
    let script = "read -r word < \"${0%/*}/lib/word\"; printf $word\n";
    let files = [
        ("main.sh", script.into()),
        ("lib/word", format!("{word}\n").into()),
        ("model", noise),
    ];
    FunctionDeployment::new("shop", Code::files(files))
}

async fn answer(fission: &Fission, name: &str) -> String {
    fission.function(name).invoke().await.unwrap().text().into()
}

async fn image_of(fission: &Fission, name: &str) -> Option<OciArchive> {
    let described = fission.function(name).describe().await.unwrap();
    described
        .package
        .unwrap()
        .spec
        .deployment()
        .unwrap()
        .oci
        .clone()
}

#[tokio::test]
#[ignore = "needs docker-registry"]
async fn a_function_moves_into_the_registry_and_lives_there() {
    let (server, cluster) = (
        Server::start(false).await,
        TestCluster::in_memory(Release::V1_27).await,
    );
    let (plain, fission) = (&cluster.fission, server.given_to(&cluster));
    plain.deploy(shop("one")).await.unwrap();
    assert_eq!(image_of(plain, "shop").await, None);

    let moved = fission.deploy(shop("one")).await.unwrap();
    let first = image_of(plain, "shop").await.unwrap();
    assert!(moved.report.uploaded_bytes > 300_000);
    assert!(
        first
            .image
            .starts_with(&format!("{}/{}/shop:", server.prefix, cluster.namespace()))
    );
    assert_eq!(answer(&fission, "shop").await, "one");

    assert_eq!(server.manifest_checks(), 1);
    for either in [&fission, plain] {
        assert!(
            !either
                .plan_function(shop("one"))
                .await
                .unwrap()
                .has_changes()
        );
        assert_eq!(
            either
                .deploy(shop("one"))
                .await
                .unwrap()
                .report
                .uploaded_bytes,
            0
        );
    }
    assert_eq!(server.manifest_checks(), 1);

    fission.deploy(shop("two")).await.unwrap();
    assert_eq!(answer(&fission, "shop").await, "two");
    let (_, code) = fission.function("shop").code().await.unwrap();
    assert_eq!(code.read("lib/word").unwrap(), b"two\n");
    assert_eq!(
        plain.function("shop").code().await.unwrap_err().kind(),
        ErrorKind::Unsupported
    );
    fission
        .function("shop")
        .clone_to("copy", None)
        .await
        .unwrap();
    assert_eq!(answer(&fission, "copy").await, "two");
    assert!(image_of(plain, "copy").await.is_some());

    fission.function("shop").rollback().await.unwrap();
    assert_eq!(answer(&fission, "shop").await, "one");
    assert_eq!(image_of(plain, "shop").await.unwrap(), first);

    fission.function("shop").delete().await.unwrap();
    let again = fission.deploy(shop("one")).await.unwrap();
    assert_eq!(again.report.uploaded_bytes, 0);
    assert_eq!(image_of(plain, "shop").await.unwrap(), first);
}

#[tokio::test]
#[ignore = "needs docker-registry"]
async fn a_lone_file_is_an_image_unless_its_environment_loads_one_file() {
    let (server, cluster) = (
        Server::start(false).await,
        TestCluster::in_memory(Release::V1_26).await,
    );
    let fission = server.given_to(&cluster);
    for (name, version) in [("folder", 3), ("file", 1)] {
        let function = FunctionDeployment::new(name, Code::bytes("hello.sh", "printf hi"))
            .with_env_version(version);
        fission.deploy(function.clone()).await.unwrap();
        assert_eq!(answer(&fission, name).await, "hi");
        assert_eq!(image_of(&fission, name).await.is_some(), version == 3);
        assert!(!fission.plan_function(function).await.unwrap().has_changes());
    }
}

#[tokio::test]
#[ignore = "needs docker-registry"]
async fn rendered_manifests_pin_large_code_and_run() {
    let (server, cluster) = (
        Server::start(false).await,
        TestCluster::in_memory(Release::V1_27).await,
    );
    let project = shop("one")
        .to_project(&Destination::new(cluster.namespace()))
        .unwrap();
    assert_eq!(
        project.render(Release::V1_27).unwrap_err().kind(),
        ErrorKind::LimitExceeded
    );
    let registry = server.registry().with_pull_secret("pull");
    let render = || render_with_registry(&project, Release::V1_27, &registry);
    let manifests = render().await.unwrap();
    assert_eq!(render().await.unwrap(), manifests);

    let package = manifests
        .iter()
        .find(|it| it.kind() == Kind::Package)
        .unwrap();
    let image = package
        .decode::<Package>()
        .unwrap()
        .spec
        .deployment()
        .unwrap()
        .oci
        .clone()
        .unwrap();
    assert_eq!(image.image_pull_secrets[0].name, "pull");
    let objects = manifests
        .into_iter()
        .map(fission_sdk::project::DesiredObject::new);
    let rendered = fission_sdk::Project::new(project.owner().clone()).with_objects(objects);
    cluster.fission.deploy_project(rendered).await.unwrap();
    assert_eq!(answer(&cluster.fission, "shop").await, "one");
}

#[tokio::test]
#[ignore = "needs docker-registry"]
async fn a_registry_with_a_password_is_used_or_its_refusal_explained() {
    let server = Server::start(true).await;
    let code = Code::files([("main.sh", "echo hi")]).scan().unwrap();
    let wrong = server.registry().with_login("ann", "hunter2");
    let error = wrong.push("a/b", &code).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unauthorized, "{error}");
    assert!(
        error.to_string().contains("docker login")
            && !format!("{error:?} {wrong:?}").contains("hunter2")
    );

    let (registry, limits) = (server.registry(), Limits::default());
    let mut image = registry
        .push("a/b", &code)
        .await
        .unwrap()
        .archive
        .oci
        .unwrap();
    assert_eq!(
        registry.pull(&image, &limits).await.unwrap().digest(),
        code.digest()
    );
    image.digest = Some(format!("sha256:{}", "0".repeat(64)));
    assert_eq!(
        registry.pull(&image, &limits).await.unwrap_err().kind(),
        ErrorKind::NotFound
    );
}

#[tokio::test]
async fn an_older_release_is_refused_before_any_push_or_write() {
    let cluster = TestCluster::in_memory(Release::V1_25).await;
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let registry = Registry::new(listener.local_addr().unwrap().to_string())
        .unwrap()
        .with_login("a", "b");
    let project = shop("one")
        .to_project(&Destination::new("default"))
        .unwrap();
    let rendered = render_with_registry(&project, Release::V1_25, &registry).await;
    let fission = cluster
        .fission
        .with_options(cluster.options().with_registry(registry));
    for error in [
        rendered.unwrap_err(),
        fission.deploy(shop("one")).await.unwrap_err(),
    ] {
        assert_eq!(error.kind(), ErrorKind::Unsupported, "{error}");
    }
    assert!(listener.accept().is_err());
    assert!(fission.objects(Kind::Environment).await.unwrap().is_empty());
}

#[test]
fn a_registry_needs_a_host() {
    for prefix in [
        "acme/functions",
        "https://ann:hunter2@a.example",
        "a.example/Team",
        "a.example/b:1",
        "",
    ] {
        let error = Registry::new(prefix).unwrap_err();
        assert!(
            error.kind() == ErrorKind::InvalidInput && !error.to_string().contains("hunter2"),
            "{prefix}"
        );
    }
    let mut image = OciArchive::default();
    image.image = "a.example/team-b/f:1".to_owned();
    assert!(Registry::new("a.example/").unwrap().holds(&image));
    assert!(!Registry::new("a.example/team").unwrap().holds(&image));
}

#[tokio::test]
#[ignore = "needs docker-registry"]
async fn a_projects_record_stays_on_the_cluster() {
    let (server, cluster) = (
        Server::start(false).await,
        TestCluster::in_memory(Release::V1_27).await,
    );
    let folder = folder_with(&[
        (
            "fission.toml",
            "version = 1\nname = 'shop'\n[functions.api]\ncode = 'api'",
        ),
        ("api/main.sh", "printf hi"),
    ]);
    let project = fission_sdk::Project::load(folder.path()).unwrap();
    let fission = server.given_to(&cluster);
    fission.deploy_project(project).await.unwrap();
    let packages = fission.objects(Kind::Package).await.unwrap();
    let images = packages
        .iter()
        .filter(|it| it.get("/spec/deployment/oci").is_some());
    assert_eq!((packages.len(), images.count()), (2, 1));
}

#[tokio::test]
#[ignore = "needs docker-registry"]
async fn the_command_takes_the_registry_from_the_project_file() {
    let (server, cluster) = (
        Server::start(false).await,
        TestCluster::in_memory(Release::V1_27).await,
    );
    let file = format!(
        "version = 1\nname = 'shop'\nregistry = '{}'\nfunctions.a = {{ code = 'a', routes = ['/a'] }}",
        server.prefix
    );
    let folder = folder_with(&[("fission.toml", &*file), ("a/main.sh", "echo hi")]);
    let run = async |flag: &str| {
        let mut command = tokio::process::Command::from(example("deploy"));
        command
            .env("DOCKER_CONFIG", server.folder.path())
            .arg(folder.path());
        command.arg("--kubeconfig").arg(&cluster.kubeconfig);
        let output = command.args(["--json", flag]).output().await.unwrap();
        assert!(output.status.success(), "{output:?}");
        serde_json::from_slice::<serde_json::Value>(&output.stdout).unwrap()
    };
    let first = run("--invoke=a").await;
    assert!(
        first["response"]["body"] == "hi\n" && first["uploaded_bytes"] != 0,
        "{first}"
    );
    assert_eq!(run("--invoke=a").await["uploaded_bytes"], 0);
    assert!(run("--render").await.to_string().contains(&server.prefix));
}

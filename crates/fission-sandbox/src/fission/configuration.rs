//! What a pod gets from Secrets and ConfigMaps: variables when it starts, and files when its function loads.

use std::collections::BTreeMap;
use std::path::{Component, Path};

use serde_json::Value;

use super::Fission;
use crate::json::{Fields as _, Key};
use crate::kubernetes::Collection;
use crate::support::explain;

pub(super) type Variables = BTreeMap<String, String>;

/// The field and folder names that differ between Secrets and ConfigMaps.
pub(super) struct Source {
    pub(super) collection: Collection,
    /// The JSON pointer to a Function's list of these objects.
    pub(super) mounts: &'static str,
    /// The key in a container's `envFrom`.
    pub(super) whole: &'static str,
    one_key: &'static str,
    folder: &'static str,
}

pub(super) const SOURCES: [Source; 2] = [
    Source {
        collection: Collection::SECRETS,
        mounts: "/spec/secrets",
        whole: "secretRef",
        one_key: "secretKeyRef",
        folder: "secrets",
    },
    Source {
        collection: Collection::CONFIG_MAPS,
        mounts: "/spec/configmaps",
        whole: "configMapRef",
        one_key: "configMapKeyRef",
        folder: "configs",
    },
];

/// The object that an item of `env` or `envFrom` reads, if any.
fn reference_in(item: &Value) -> Option<(Collection, &Value)> {
    SOURCES.iter().find_map(|source| {
        let found = [&item[source.whole], &item["valueFrom"][source.one_key]];
        let reference = found.into_iter().find(|found| !found.is_null())?;
        Some((source.collection, reference))
    })
}

/// The objects that a container's variables come from.
pub(super) fn references(container: &Value) -> impl Iterator<Item = (Collection, &str)> {
    let items = container.items("/envFrom").iter();
    (items
        .chain(container.items("/env"))
        .filter_map(reference_in))
    .map(|(collection, reference)| (collection, reference.text("/name")))
}

/// The variables that the kubelet would give a container now, or why it could not start it.
pub(super) async fn variables(
    fission: &Fission,
    namespace: &str,
    container: &Value,
) -> Result<Variables, String> {
    let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
    let mut variables = Variables::new();
    for item in container.items("/envFrom") {
        if let Some((collection, reference)) = reference_in(item) {
            for (key, value) in data(fission, collection, namespace, reference).await? {
                variables.insert(format!("{}{key}", item.text("/prefix")), text(value));
            }
        }
    }
    for item in container.items("/env") {
        let value = match reference_in(item) {
            None => expanded(item.text("/value"), &variables),
            Some((collection, reference)) => {
                let (name, key) = (reference.text("/name"), reference.text("/key"));
                let mut data = data(fission, collection, namespace, reference).await?;
                match data.remove(key) {
                    Some(value) => text(value),
                    None if reference.flag("/optional") => continue,
                    None => return Err(format!("couldn't find key {key} in {namespace}/{name}")),
                }
            }
        };
        variables.insert(item.text("/name").to_owned(), value);
    }
    Ok(variables)
}

/// Expands a value as the kubelet does: `$(NAME)` becomes an earlier variable's value, and `$$` becomes `$`.
fn expanded(value: &str, earlier: &Variables) -> String {
    let (mut text, mut rest) = (String::new(), value);
    while let Some((before, after)) = rest.split_once('$') {
        let reference = after
            .strip_prefix('(')
            .and_then(|name| name.split_once(')'));
        let known = reference.and_then(|(name, tail)| Some((earlier.get(name)?.as_str(), tail)));
        let (replacement, tail) = known.unwrap_or(("$", after.strip_prefix('$').unwrap_or(after)));
        text.extend([before, replacement]);
        rest = tail;
    }
    text + rest
}

/// Writes a function's Secrets and ConfigMaps as the fetcher does, with `root` in place of `/`.
pub(super) async fn mount(fission: &Fission, function: &Value, root: &Path) -> Result<(), String> {
    let namespace = function.namespace();
    for source in &SOURCES {
        for reference in function.items(source.mounts) {
            let place = match reference.text("/mountPath") {
                "" => Path::new(namespace).join(reference.text("/name")),
                chosen => chosen.into(),
            };
            for (key, value) in data(fission, source.collection, namespace, reference).await? {
                let file = Path::new(source.folder).join(&place).join(key);
                if !(file.components()).all(|part| matches!(part, Component::Normal(_))) {
                    return Err(format!("{} leaves /{}", file.display(), source.folder));
                }
                let file = root.join(file);
                std::fs::create_dir_all(file.parent().unwrap_or(root)).map_err(explain)?;
                std::fs::write(file, value).map_err(explain)?;
            }
        }
    }
    Ok(())
}

async fn data(
    fission: &Fission,
    collection: Collection,
    namespace: &str,
    reference: &Value,
) -> Result<BTreeMap<String, Vec<u8>>, String> {
    let key: Key = (namespace.to_owned(), reference.text("/name").to_owned());
    let object = match fission.cluster.get(collection, &key).await {
        Err(_) if reference.flag("/optional") => Value::Null,
        outcome => outcome.map_err(explain)?,
    };
    let bytes = |value: &Value| match collection {
        Collection::SECRETS => value.decoded(""),
        _ => value.text("").into(),
    };
    let members = object.members("/data");
    Ok((members.map(|(key, value)| (key.clone(), bytes(value)))).collect())
}

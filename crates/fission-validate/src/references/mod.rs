//! Checks the references within a set of objects, and from the set to the cluster.

mod build_script;
mod functions;
mod packages;
mod routes;
mod surroundings;
#[cfg(test)]
mod tests;
mod triggers;

use std::collections::{BTreeMap, BTreeSet};

use fission_types::{Diagnostic, Kind, Manifest, ObjectId, Release, Severity};

pub use self::surroundings::Surroundings;
use crate::codes;
use crate::field::{Field, listing, quote, suggestion};

/// Comparing missing names with all declared ones is quadratic, so large projects get no suggestions.
const MOST_NAMES_TO_COMPARE: usize = 200;

pub(crate) fn check(
    release: Release,
    objects: &[Manifest],
    surroundings: &Surroundings,
) -> Vec<Diagnostic> {
    let mut world = World {
        release,
        declared: BTreeMap::new(),
        homes: objects
            .iter()
            .map(|object| ((object.kind(), object.name()), object.namespace()))
            .collect(),
        surroundings,
    };
    let mut found = Vec::new();
    for object in objects {
        if world.declared.insert(object.id(), object).is_some() {
            let message = format!("{} is declared more than once", object.id());
            found.push(
                Diagnostic::error(codes::DUPLICATE_OBJECT, message)
                    .with_field("metadata.name")
                    .with_object(object.id()),
            );
        }
    }
    let mut repeated = Repeated::new();
    for object in objects {
        let mut subject = Subject {
            world: &world,
            id: object.id(),
            spec: spec_of(object),
            found: &mut found,
            repeated: &mut repeated,
        };
        match object.kind() {
            Kind::Package => packages::check(&mut subject),
            Kind::Function => functions::check(&mut subject),
            _ => triggers::check(&mut subject),
        }
    }
    found.extend(repeated.into_values().map(summary));
    found.extend(packages::unused(&world));
    found.extend(routes::check(&world));
    found
}

/// Warnings that are reported once per code: the first warning, and the names that all of them are about.
type Repeated = BTreeMap<String, (Diagnostic, BTreeSet<String>)>;

fn summary((mut first, names): (Diagnostic, BTreeSet<String>)) -> Diagnostic {
    if names.len() > 1 {
        first.message += &format!(" (one warning for {})", listing(&Vec::from_iter(names)));
    }
    first
}

/// The cluster as it will be once the set is applied.
struct World<'a> {
    release: Release,
    declared: BTreeMap<ObjectId, &'a Manifest>,
    /// A namespace in which each kind and name is declared.
    homes: BTreeMap<(Kind, &'a str), &'a str>,
    surroundings: &'a Surroundings,
}

impl<'a> World<'a> {
    fn find(&self, id: &ObjectId) -> Option<&'a Manifest> {
        self.declared
            .get(id)
            .copied()
            .or_else(|| self.surroundings.live.get(id))
    }

    /// Every object of a kind: the live ones that stay, then the declared ones.
    fn all(&self, kind: Kind) -> impl Iterator<Item = (&ObjectId, &Manifest)> {
        let staying = self
            .surroundings
            .live
            .iter()
            .filter(|(id, _)| !self.declared.contains_key(id));
        staying
            .chain(self.declared.iter().map(|(id, object)| (id, *object)))
            .filter(move |(id, _)| id.kind == kind)
    }

    fn similar_name(&self, id: &ObjectId) -> Option<String> {
        if let Some(home) = self.homes.get(&(id.kind, id.name.as_str())) {
            return Some(format!(
                "it is declared in the namespace {}: keep both objects in one namespace",
                quote(home)
            ));
        }
        let from_first = self
            .declared
            .range(id.sibling(id.kind, "")..)
            .map(|(other, _)| other);
        let siblings =
            from_first.take_while(|other| other.kind == id.kind && other.namespace == id.namespace);
        let names: Vec<_> = siblings
            .take(MOST_NAMES_TO_COMPARE + 1)
            .map(|other| other.name.as_str())
            .collect();
        (names.len() <= MOST_NAMES_TO_COMPARE).then(|| suggestion(&id.name, names))?
    }
}

/// The object whose references are being followed.
struct Subject<'a> {
    world: &'a World<'a>,
    id: ObjectId,
    spec: Field<'a>,
    found: &'a mut Vec<Diagnostic>,
    repeated: &'a mut Repeated,
}

impl<'a> Subject<'a> {
    fn report(&mut self, severity: Severity, mut diagnostic: Diagnostic) {
        diagnostic.severity = severity;
        self.found.push(diagnostic.with_object(self.id.clone()));
    }

    fn error(&mut self, diagnostic: Diagnostic) {
        self.report(Severity::Error, diagnostic);
    }

    fn warn(&mut self, diagnostic: Diagnostic) {
        self.report(Severity::Warning, diagnostic);
    }

    /// Warns about `name`. All such warnings with the same code are merged into one.
    fn warn_once(&mut self, name: &str, mut diagnostic: Diagnostic) {
        diagnostic.severity = Severity::Warning;
        let entry = self.repeated.entry(diagnostic.code.clone());
        let (_, names) =
            entry.or_insert((diagnostic.with_object(self.id.clone()), BTreeSet::new()));
        names.insert(name.to_owned());
    }

    /// Like `follow`, for the object called `name` in the subject's namespace.
    fn follow_name(&mut self, kind: Kind, name: &Field<'_>) -> Option<Field<'a>> {
        self.follow(&self.id.sibling(kind, name.text()), name)
    }

    /// Returns the spec of `target`, or reports on `field` that it is missing. Blank names are left to `rules`.
    fn follow(&mut self, target: &ObjectId, field: &Field<'_>) -> Option<Field<'a>> {
        let found = self.world.find(target).map(spec_of);
        if found.is_none() && !target.name.is_empty() {
            let is_sure = self.world.surroundings.is_surely_missing(target);
            let (code, must_be_declared) = match target.kind {
                Kind::Environment => (codes::MISSING_ENVIRONMENT, false),
                Kind::Package => (codes::MISSING_PACKAGE, true),
                Kind::Function => (codes::MISSING_FUNCTION, true),
                _ => (codes::MISSING_OBJECT, false),
            };
            let state = match (is_sure, must_be_declared) {
                (true, _) => "is neither declared nor on the cluster",
                (false, true) => "is not declared",
                (false, false) => "is not declared, so it must be on the cluster already",
            };
            let place = if target.namespace == self.id.namespace {
                String::new()
            } else {
                format!(" of {}", quote(&target.namespace))
            };
            let mut problem = field.problem(
                code,
                format!("the {} {}{place} {state}", target.kind, quote(&target.name)),
            );
            problem.help = self.world.similar_name(target);
            if is_sure || must_be_declared {
                self.error(problem);
            } else {
                self.warn_once(&target.name, problem);
            }
        }
        found
    }
}

fn spec_of(object: &Manifest) -> Field<'_> {
    Field::root(object.as_json()).at("spec")
}

/// The id that `reference` points at. Its namespace defaults to that of `holder`.
fn target(holder: &ObjectId, kind: Kind, reference: &Field<'_>) -> ObjectId {
    let namespace =
        Some(reference.at("namespace").text()).filter(|namespace| !namespace.is_empty());
    ObjectId::new(
        kind,
        namespace.unwrap_or(&holder.namespace),
        reference.at("name").text(),
    )
}

//! Updates: a deployment that starts from the function on the cluster, and keeps each setting the caller does not give.

use fission_package::{Code, Contents};
use fission_types::{Environment, ExecutorType, Function, Manifest, Package, Result, Runtime};
use fission_validate::{Checker, Hints, infer};

use super::{Choices, FunctionDeployment};
use crate::{environment_holder, grace_period_for, marks, variables_of};

/// The fixed grace period that Fission's tools and the SDK's first release write.
const STOCK_GRACE_PERIOD: i64 = 360;

/// A function as it is on the cluster.
#[derive(Clone, Debug)]
pub struct PresentFunction {
    /// The Function.
    pub function: Manifest,
    /// Its Environment.
    pub environment: Option<Manifest>,
    /// Its Package.
    pub package: Option<Manifest>,
    /// The HTTPTrigger that was deployed with the function and has the same name.
    pub route: Option<Manifest>,
}

impl PresentFunction {
    pub(super) fn own_environment(&self) -> Option<&Manifest> {
        let is_own = |found: &&Manifest| environment_holder(found) == Some(self.function.name());
        self.environment.as_ref().filter(is_own)
    }

    /// The name of the function's Environment, unless that is its own.
    pub(super) fn shared_environment(&self) -> Option<&str> {
        let shared = self.environment.as_ref();
        (shared.filter(|_| self.own_environment().is_none())).map(Manifest::name)
    }

    /// A deployment that gives the function new `code` and changes nothing else.
    ///
    /// # Errors
    ///
    /// As [`Manifest::decode`].
    pub fn with_code(self, code: Code) -> Result<FunctionDeployment> {
        let mut next = FunctionDeployment::new(self.function.name(), code);
        next.variables = variables_of(&self.function, self.environment.as_ref());
        if self.function.executor() != ExecutorType::Container {
            *next.function = self.function.decode::<Function>()?.spec;
            next.function.package = Default::default();
        }
        if let Some(own) = self.own_environment() {
            let mut spec = own.decode::<Environment>()?.spec;
            // A grace period that the user did not choose is derived again.
            let derived = [grace_period_for(&self.function), STOCK_GRACE_PERIOD];
            (spec.termination_grace_period).take_if(|seconds| derived.contains(seconds));
            if self.function.executor() != ExecutorType::Poolmgr {
                spec.pool_size = next.environment.pool_size;
            }
            *next.environment = spec;
        }
        next.present = Some(self);
        Ok(next)
    }
}

impl FunctionDeployment {
    /// Carries over the deployed image, builder and entry point, where they still suit the new `code`.
    pub(super) fn continued(&self, code: &Contents) -> Result<Self> {
        let mut next = self.clone();
        let Some((present, environment)) =
            (self.present.as_ref()).and_then(|found| Some((found, found.environment.as_ref()?)))
        else {
            return Ok(next);
        };
        let spec = environment.decode::<Environment>()?.spec;
        let image = &spec.runtime.image;
        let stays = self.environment_name() == Some(environment.name());
        let keeps_language = stays || self.is_in_language_of(image, code);
        if !keeps_language || self.choices.is_source == Some(false) {
            (next.environment.builder, next.environment.keep_archive) = (None, None);
        }
        if !keeps_language {
            return Ok(next);
        }
        let package = present.package.as_ref().map(Manifest::decode::<Package>);
        let package = package.transpose()?.unwrap_or_default().spec;
        let choices = &mut next.choices;
        choices.is_source = choices.is_source.or(package.source().map(|_| true));
        next.build_command = next.build_command.or(package.build_command);
        if self.environment_name().is_none() {
            // Only a custom builder is kept. The standard one is inferred from the image again.
            let usual = Runtime::builder_for(image);
            let builder = spec.builder_image().map(str::to_owned);
            let builder = builder
                .filter(|found| choices.is_source == Some(true) && Some(found) != usual.as_ref());
            choices.builder = choices.builder.take().or(builder);
            choices.image.get_or_insert_with(|| image.clone());
            choices.env_version.get_or_insert(spec.version);
        }
        if choices.entry_point.is_none() {
            let function = present.function.decode::<Function>()?.spec;
            let kept = Choices {
                entry_point: Some(function.entry_point().to_owned()),
                image: choices.image.clone().or(Some(image.clone())),
                env_version: choices.env_version.or(Some(spec.version)),
                ..choices.clone()
            };
            let was_chosen = present.function.annotation(marks::CHOSEN_ENTRY_POINT);
            if was_chosen.is_some() || kept.finds_entry_point(code) {
                choices.entry_point = kept.entry_point;
            }
        }
        Ok(next)
    }

    /// Whether `image` runs the language of `code`. If either language is unknown, it is assumed to.
    fn is_in_language_of(&self, image: &str, code: &Contents) -> bool {
        let next = match &self.choices.image {
            Some(named) => Runtime::from_image(named),
            None => (infer(code, &Hints::new().with_entry_point("")).ok())
                .and_then(|inferred| inferred.runtime),
        };
        let runtimes = Runtime::from_image(image).zip(next);
        runtimes.is_none_or(|(old, new)| old.source_extension() == new.source_extension())
    }
}

impl Choices {
    /// Whether `code` has the chosen entry point. An empty one counts only if inference gives it too, or fails.
    pub(super) fn finds_entry_point(&self, code: &Contents) -> bool {
        let unnamed = Self {
            entry_point: None,
            ..self.clone()
        };
        let Ok(chosen) = infer(code, &self.hints()) else {
            return false;
        };
        match infer(code, &unnamed.hints()) {
            Ok(inferred) if inferred.entry_point == chosen.entry_point => true,
            Ok(_) if chosen.entry_point.is_empty() => false,
            _ => {
                let found = Checker::default().check_code(code, &chosen.target());
                !(found.iter()).any(|found| found.is_error() && found.field.is_some())
            }
        }
    }
}

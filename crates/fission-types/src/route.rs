//! Which requests an HTTP trigger matches.

use std::str::FromStr;

use regex::{Regex, RegexBuilder};

use crate::{Error, ErrorKind, HttpMethod, HttpTriggerSpec, Result, pattern};

/// Returns `path` with a leading `/`, adding one if it is missing.
pub fn absolute_path(path: &str) -> String {
    format!("/{}", path.strip_prefix('/').unwrap_or(path))
}

/// A route's path template. `{name}` matches one segment, and `{name:regex}` matches a regular expression in Go's
/// syntax.
///
/// ```
/// use fission_types::RouteTemplate;
///
/// let template: RouteTemplate = "/orders/{id:[0-9]+}".parse()?;
/// assert_eq!(template.parameters_of("/orders/42"), Some(vec![("id".into(), "42".into())]));
/// assert_eq!(template.parameters_of("/orders/new"), None);
/// # Ok::<(), fission_types::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct RouteTemplate {
    text: String,
    variables: Vec<String>,
    /// `None` if the template has no variables, which is the usual case.
    pattern: Option<Regex>,
}

impl RouteTemplate {
    /// The template as it was written.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// The names of the template's variables, in order.
    pub fn variables(&self) -> &[String] {
        &self.variables
    }

    /// Translates a variable's pattern from Go's syntax into that of the `regex` crate.
    pub fn translate_pattern(pattern: &str) -> String {
        crate::pattern::from_go(pattern)
    }

    /// The text before the first variable, with which every matching path starts.
    pub fn literal_start(&self) -> &str {
        self.text.split('{').next().unwrap_or_default()
    }

    /// Matches the whole of `path`. Returns each variable's name and value, or `None` if the path does not match.
    pub fn parameters_of(&self, path: &str) -> Option<Vec<(String, String)>> {
        let Some(pattern) = &self.pattern else {
            return (path == self.text).then(Vec::new);
        };
        let captures = pattern.captures(path)?;
        let value = |(index, name): (usize, &String)| {
            Some((
                name.clone(),
                captures.name(&format!("v{index}"))?.as_str().to_owned(),
            ))
        };
        self.variables.iter().enumerate().map(value).collect()
    }

    /// `tail` is a regular expression for the text that may follow the template.
    fn compile(text: &str, tail: &str) -> Result<Self> {
        let invalid = |why: &str| {
            Error::new(ErrorKind::InvalidInput, format!("the route {text:?} {why}"))
                .with_help("write a variable as {name} or {name:regex}")
        };
        let (mut expression, mut variables) = (String::from("^"), Vec::new());
        let mut rest = text;
        while let Some((literal, opened)) = rest
            .split_once('{')
            .filter(|(literal, _)| !literal.contains('}'))
        {
            let (variable, after) =
                split_variable(opened).ok_or_else(|| invalid("has a `{` that is never closed"))?;
            let (name, matches) = variable.split_once(':').unwrap_or((variable, "[^/]+"));
            if name.is_empty() || matches.is_empty() {
                return Err(invalid(
                    "has a variable without a name or with an empty pattern",
                ));
            }
            expression += &format!(
                "{}(?P<v{}>{})",
                regex::escape(literal),
                variables.len(),
                pattern::from_go(matches)
            );
            variables.push(name.to_owned());
            rest = after;
        }
        if rest.contains('}') {
            return Err(invalid("has a `}` that closes nothing"));
        }
        expression += &format!("{}{tail}$", regex::escape(rest));
        let build = || RegexBuilder::new(&expression).nest_limit(100).build();
        let pattern = (!variables.is_empty()).then(build).transpose();
        let pattern = pattern
            .map_err(|error| invalid("has a pattern that does not compile").with_source(error))?;
        Ok(Self {
            text: text.to_owned(),
            variables,
            pattern,
        })
    }
}

/// Splits at the brace that closes a variable. The variable's pattern may contain braces too.
fn split_variable(opened: &str) -> Option<(&str, &str)> {
    let mut depth = 1_usize;
    let end = opened.find(|character| {
        match character {
            '{' => depth += 1,
            '}' => depth -= 1,
            _ => {}
        }
        depth == 0
    })?;
    Some((opened.get(..end)?, opened.get(end + 1..)?))
}

impl FromStr for RouteTemplate {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::compile(text, "")
    }
}

/// The host, path and methods that an HTTP trigger answers.
#[derive(Clone, Debug)]
pub struct Route {
    host: Option<String>,
    template: RouteTemplate,
    is_prefix: bool,
    keep_prefix: bool,
    methods: Vec<HttpMethod>,
}

/// The result of matching a path against a [`Route`]: what the router passes to the function.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct RouteMatch {
    /// The template's variables with their values.
    pub parameters: Vec<(String, String)>,
    /// The path that the function receives.
    pub forwarded_path: String,
}

impl Route {
    /// Compiles the route of an HTTP trigger.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidInput`] if the trigger's path is not a valid template.
    pub fn of(trigger: &HttpTriggerSpec) -> Result<Self> {
        let tail = match trigger.prefix() {
            None => "",
            Some(prefix) if prefix.ends_with('/') => "(?s:.*)",
            Some(_) => "(?s:/.*)?",
        };
        let mut methods = trigger.all_methods();
        if trigger.cors.is_some() && !methods.contains(&HttpMethod::Options) {
            methods.push(HttpMethod::Options);
        }
        Ok(Self {
            host: trigger.host().map(str::to_owned),
            template: RouteTemplate::compile(trigger.path(), tail)?,
            is_prefix: trigger.prefix().is_some(),
            keep_prefix: trigger.keep_prefix == Some(true),
            methods,
        })
    }

    /// The host that the route is limited to, or `None` if it matches every host.
    pub fn host(&self) -> Option<&str> {
        self.host.as_deref()
    }

    /// The route's path or prefix.
    pub fn template(&self) -> &RouteTemplate {
        &self.template
    }

    /// Whether the route is a prefix, and so also matches the paths below it.
    pub fn is_prefix(&self) -> bool {
        self.is_prefix
    }

    /// The methods that the route matches. They include `OPTIONS` if the trigger has a CORS configuration.
    pub fn methods(&self) -> &[HttpMethod] {
        &self.methods
    }

    /// Matches a request's decoded path. The host and the method are not checked.
    pub fn match_path(&self, path: &str) -> Option<RouteMatch> {
        let text = self.template.as_str();
        let below = path.strip_prefix(text).filter(|_| self.is_prefix);
        let is_below = below.is_some_and(|below| text.ends_with('/') || below.starts_with('/'));
        let parameters = self
            .template
            .parameters_of(path)
            .or_else(|| is_below.then(Vec::new))?;
        let forwarded_path = match below {
            _ if !self.is_prefix => "/".to_owned(),
            Some(below) if !self.keep_prefix => absolute_path(below),
            _ => path.to_owned(),
        };
        Some(RouteMatch {
            parameters,
            forwarded_path,
        })
    }
}

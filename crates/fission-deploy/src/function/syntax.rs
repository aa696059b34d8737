//! Parses one file of a function's code. The full checks follow imports from the entry point, so they
//! miss a file that is loaded by a computed name.

use std::path::Path;

use fission_package::Code;
use fission_types::{Diagnostic, Result, Runtime};
use fission_validate::codes::SYNTAX_ERROR;
use fission_validate::{Checker, CodeTarget};

use super::FunctionInfo;

impl FunctionInfo {
    /// The syntax errors in `text`, parsed as the function's file `path`, whether or not the entry
    /// point imports it. A file that is not in the function's language has none.
    ///
    /// # Errors
    ///
    /// As [`Code::scan`].
    pub fn syntax_errors(
        &self,
        checker: &Checker,
        path: &str,
        text: &str,
    ) -> Result<Vec<Diagnostic>> {
        let Some(environment) = &self.environment else {
            return Ok(Vec::new());
        };
        let image = &environment.spec.runtime.image;
        let extension = Path::new(path).extension().and_then(|it| it.to_str());
        let parse = |code: Code, entry_point: &str| -> Result<Vec<Diagnostic>> {
            let target = CodeTarget::new(image).with_entry_point(entry_point);
            let mut found = checker.check_code(&code.scan()?, &target);
            found.retain(|it| it.code == SYNTAX_ERROR);
            for diagnostic in &mut found {
                diagnostic.file = Some(path.into());
            }
            Ok(found)
        };
        let parse_module = |kind: &str| {
            let manifest = format!(r#"{{"type": "{kind}"}}"#);
            parse(
                Code::files([("index.js", text), ("package.json", &manifest)]),
                "index",
            )
        };
        match (Runtime::from_image(image), extension) {
            (Some(Runtime::NodeJs), Some("cjs")) => parse_module("commonjs"),
            (Some(Runtime::NodeJs), Some("mjs")) => parse_module("module"),
            (Some(Runtime::NodeJs), Some("js")) if parse_module("commonjs")?.is_empty() => {
                Ok(Vec::new())
            }
            (Some(Runtime::NodeJs), Some("js")) => parse_module("module"),
            (Some(runtime), Some(extension))
                if runtime.source_extension() == Some(extension) && !text.is_empty() =>
            {
                parse(Code::bytes(format!("main.{extension}"), text), "")
            }
            _ => Ok(Vec::new()),
        }
    }
}

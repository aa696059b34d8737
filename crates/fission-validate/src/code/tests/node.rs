use super::*;

const HANDLER: &str = "module.exports = async () => ({ status: 200 });";

#[test]
fn syntax_and_format_are_those_of_node_22() {
    assert_files(
        &target("node", ""),
        &[
            (
                "#!/usr/bin/env node\nwith (Math) { var mode = 0777; }\nmodule.exports = () => ({ status: 200 });\nreturn;",
                "",
            ),
            (
                "const os = await import('os');\nexport default () => ({ status: 200 });",
                "",
            ),
            (
                "import os from 'os';\nmodule.exports = () => ({ status: 200 });",
                "E module-system-mismatch:2",
            ),
            (
                "import { createRequire } from 'module';\nconst require = createRequire(import.meta.url);\nrequire('os');\nexport default () => ({ status: 200 });",
                "",
            ),
            (
                "import os from 'os';\nexport default () => ({ status: 200 ;",
                "E syntax-error:2",
            ),
            (
                "module.exports = () => { using file = null; return { status: 200 }; };",
                "E syntax-unsupported:1",
            ),
            (
                "module.exports = () => ({ status: 200, body: /(/ });",
                "E syntax-error:1",
            ),
        ],
    );
}

#[test]
fn the_export_is_found_as_the_server_finds_it() {
    assert_files(
        &target("node", "index.get"),
        &[
            (
                "const get = () => ({ status: 200 });\nmodule.exports = { get };",
                "",
            ),
            (
                "Object.assign(exports, { get() { return { status: 200 }; } });",
                "",
            ),
            (
                "const api = {};\napi.get = () => ({ status: 200 });\nmodule.exports = api;",
                "",
            ),
            (
                "exports = module.exports = {};\nexports.get = () => ({ status: 200 });",
                "",
            ),
            ("this.get = () => ({ status: 200 });", ""),
            (
                "export default class { static get() { return { status: 200 }; } }",
                "",
            ),
            ("exports = { get() {} };", "E entry-point-not-found:1"),
            (
                "module.exports = {};\nexports.get = () => ({ status: 200 });",
                "E entry-point-not-found:1",
            ),
            ("exports.get = 'ok';", "E entry-point-not-callable:1"),
            ("export class get {}", "E entry-point-not-callable:1"),
        ],
    );
    assert_files(
        &target("node", ""),
        &[
            (
                "Object.defineProperty(exports, '__esModule', { value: true });\nexports.default = () => ({ status: 200 });",
                "E entry-point-not-found:2",
            ),
            (
                "if (typeof module === 'object') module.exports = () => ({ status: 200 });",
                "",
            ),
        ],
    );
}

#[test]
fn a_handler_must_answer_with_a_status() {
    assert_files(
        &target("node", ""),
        &[
            (
                "module.exports = async () => ({ statusCode: 200 });",
                "E handler-hangs:1",
            ),
            (
                "module.exports = async () => ({ status: '200' });",
                "E handler-result:1",
            ),
            (
                "module.exports = async (context) => { console.log(context.request.body); };",
                "E handler-result:1",
            ),
            (
                "module.exports = async ({ response }) => { response.send('ok'); };",
                "",
            ),
            (
                "module.exports = (context) => { context.request.res.end(); return {}; };",
                "",
            ),
            (
                "module.exports = (context) => {\nif (context.request.body) return 'ok';\nreturn { status: 400 }; };",
                "W handler-hangs:2",
            ),
            (
                "module.exports = () => { const reply = { body: '' }; reply.status = 200; return reply; };",
                "",
            ),
            (
                "module.exports = (context, options = {}) => ({ status: 200 });",
                "",
            ),
            (
                "module.exports = (context, done) => done(null, 'ok');",
                "E handler-hangs:1",
            ),
            (
                "module.exports = (context, done) => setTimeout(done, 1, 200);",
                "",
            ),
            (
                "module.exports = (context, done) => context.response.send('ok');",
                "",
            ),
            (
                "module.exports = (context) => { context.response.set('a', 'b'); return 'ok'; };",
                "E handler-hangs:1",
            ),
            (
                "const log = (event) => 1;\nmodule.exports = (event, context) => { log(event); };",
                "W handler-hangs:2",
            ),
            ("module.exports = (ws, clients) => ws.send('hello');", ""),
            (
                "module.exports = () => { throw new Error('later'); };",
                "E handler-aborts:1",
            ),
            (
                "module.exports = () => ({ status: 200, body: require('axios') });",
                "E import-not-found:1",
            ),
        ],
    );
}

#[test]
fn specifiers_resolve_as_in_node() {
    let dual = r#"{"exports": {".": {"import": "./main.mjs", "default": "./absent.js"}, "./parts/*": "./lib/*.js"}}"#;
    let vendored = |entry| {
        [
            ("index.mjs", entry),
            ("node_modules/dual/package.json", dual),
            (
                "node_modules/dual/main.mjs",
                "export default () => ({ status: 200 });",
            ),
            ("node_modules/dual/lib/one.js", HANDLER),
        ]
    };
    assert_archives(
        &target("node", "index"),
        &[
            (&vendored("export { default } from 'dual';"), ""),
            (&vendored("export { default } from 'dual/parts/one';"), ""),
            (
                &[("index.js", "module.exports = require('one');")],
                "E import-not-found:1",
            ),
            (
                &[
                    ("index.js", "module.exports = require('./lib');"),
                    ("lib/index.js", "module.exports = () => 'ok';"),
                ],
                "E handler-hangs:1",
            ),
            (
                &[("index.cjs", "export default () => ({ status: 200 });")],
                "E module-system-mismatch:1",
            ),
            (
                &[
                    ("index.mjs", "export { get as default } from './api.cjs';"),
                    (
                        "api.cjs",
                        "const get = String; module.exports = { String, get };",
                    ),
                ],
                "",
            ),
            (
                &[
                    ("index.mjs", "export { get as default } from './api.ts';"),
                    (
                        "api.ts",
                        "export const get = (): object => ({ status: 200 });",
                    ),
                ],
                "W code-not-checked:1",
            ),
            (
                &[
                    (
                        "index.js",
                        "require('./api').get = String;\nmodule.exports = require('./api').get;",
                    ),
                    ("api.js", "1"),
                ],
                "",
            ),
            (
                &[("index.js", "module.exports = require('../shared/api');")],
                "E import-not-found:1",
            ),
            (&[("index/index.js", HANDLER)], "E entry-point-file-missing"),
            (
                &[("index.js", HANDLER), ("unused.js", "not javascript")],
                "",
            ),
        ],
    );
}

#[test]
fn an_empty_entry_point_picks_the_file_that_the_server_would() {
    assert_archives(
        &target("node", ""),
        &[
            (
                &[
                    ("a.js", "1"),
                    ("b.js", HANDLER),
                    ("package.json", r#"{"main": "b.js"}"#),
                ],
                "",
            ),
            (
                &[
                    ("a.js", "1"),
                    ("b.js", HANDLER),
                    ("package.json", r#"{"main": "./b.js"}"#),
                ],
                "E entry-point-not-found:1",
            ),
            (
                &[
                    ("src/index.js", HANDLER),
                    ("package.json", r#"{"main": "src/index.js"}"#),
                ],
                "E entry-point-file-missing",
            ),
            (&[("my.function.js", HANDLER)], "E entry-point-file-missing"),
        ],
    );
}

#[test]
fn the_builder_installs_what_package_json_lists() {
    let code = "require('axios');\nmodule.exports = () => ({ status: 200 });";
    assert_archives(
        &target("node", "index").with_source(true),
        &[
            (
                &[
                    ("index.js", code),
                    ("package.json", r#"{"dependencies": {"axios": "1"}}"#),
                ],
                "",
            ),
            (
                &[
                    ("index.js", code),
                    ("package.json", r#"{"dependencies": {"other": "1"}}"#),
                ],
                "W import-not-found:1",
            ),
            (
                &[("index.js", code), ("package.json", "{}")],
                "E import-not-found:1",
            ),
            (&[("index.js", HANDLER)], "E build-fails"),
            (
                &[
                    ("index.ts", "1"),
                    ("package.json", r#"{"scripts": {"postinstall": "tsc"}}"#),
                ],
                "W entry-point-file-missing",
            ),
        ],
    );
}

#[test]
fn an_export_may_stand_above_its_declaration() {
    assert_files(
        &target("node", ""),
        &[
            (
                "module.exports = run;\nfunction run() { return { status: 200 }; }",
                "",
            ),
            (
                "export default run(STATUS);\nfunction run() { return () => ({ status: 200 }); }\nimport { STATUS_CODES as STATUS } from 'http';",
                "",
            ),
            (
                "export { run as default };\nconst run = () => ({ status: OK });\nconst OK = 200;",
                "",
            ),
        ],
    );
}

#[test]
fn roundabout_answers_are_told_from_none() {
    assert_files(
        &target("node", ""),
        &[
            (
                "module.exports = async (context) => { context.res = { status: 200 }; };",
                "E handler-result:1",
            ),
            (
                "module.exports = async (context) => { context.request.res.end(); };",
                "",
            ),
            (
                "module.exports = () => { try { throw 1; } finally { return { status: 200 }; } };",
                "",
            ),
            (
                "(function () { this.OK = 200; })();\nmodule.exports = () => ({ status: OK });",
                "",
            ),
        ],
    );
    assert_archives(
        &target("node", ""),
        &[(
            &[
                (
                    "index.js",
                    "const end = require('./end');\nmodule.exports = ({ request }) => { end(request); };",
                ),
                ("end.js", "module.exports = (request) => request.res.end();"),
            ],
            "W handler-result:2",
        )],
    );
}

#[test]
fn a_shipped_package_may_hook_into_require() {
    let with = |line: &str, manifest| {
        let index = format!("require('hook');\n{line}\n{HANDLER}");
        let code = archive(&[
            ("index.js", &index),
            ("node_modules/hook/index.js", "1"),
            ("view.jsx", "1"),
            ("package.json", manifest),
        ]);
        verdict(&code, &target("node", "index"))
    };
    assert_eq!(with("require('./view');", "{}"), "W import-not-found:2");
    assert_eq!(with("require('./absent');", "{}"), "E import-not-found:2");
    assert_eq!(with("require('@app/view');", "{}"), "W import-not-found:2");
    assert_eq!(
        with("require('axios');", r#"{"dependencies": {"axios": "1"}}"#),
        "E import-not-found:2"
    );
}

#[test]
fn a_handler_is_followed_into_the_module_that_defines_it() {
    let (script, module) = (
        ("api.js", "exports.get = () => 'ok';"),
        ("api.mjs", "export const get = () => 'ok';"),
    );
    assert_archives(
        &target("node", "index.get"),
        &[
            (
                &[
                    (
                        "index.js",
                        "const { get } = require('./api');\nmodule.exports = { get };",
                    ),
                    script,
                ],
                "E handler-hangs:1",
            ),
            (
                &[("index.mjs", "export { get } from './api.mjs';"), module],
                "E handler-hangs:1",
            ),
            (
                &[
                    ("index.mjs", "export { put as get } from './api.mjs';"),
                    module,
                ],
                "E import-name-not-found:1",
            ),
        ],
    );
}

#[test]
fn exports_that_other_code_can_change_are_not_judged() {
    assert_files(
        &target("node", "index.get"),
        &[
            (
                "exports.get = () => 'ok';\nexports.get = wrap(exports.get);",
                "",
            ),
            (
                "exports.get = () => 'ok';\nif (process.env.A) exports.get = String;",
                "",
            ),
            (
                "exports.get = () => 'ok';\n(() => { module.exports = { get: String }; })();",
                "",
            ),
            ("exports.get = String;\nreturn;\nexports.get = 1;", ""),
            ("exports\n  .get = String;", ""),
            (
                "exports = module.exports = { get: () => 'ok' };",
                "E handler-hangs:1",
            ),
            (
                "exports.get = () => ({ status: OK });",
                "E name-undefined:1",
            ),
        ],
    );
}

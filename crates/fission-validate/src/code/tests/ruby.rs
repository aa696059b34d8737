use super::*;

const HANDLER: &str = "def handler = 'ok'";

#[test]
fn the_handler_is_a_top_level_method() {
    assert_files(
        &target("ruby", "handler"),
        &[
            (
                "\u{FEFF}def handler(context)\r\n  [1].map { it + 1 }.to_s\r\nend\r\n",
                "",
            ),
            ("define_method(:handler) { 'ok' }", ""),
            (
                "%w[handler].each { |name| Object.send(:define_method, name) { 'ok' } }",
                "",
            ),
            ("class Object\n  def handler = 'ok'\nend", ""),
            ("def self.handler = 'ok'", "E entry-point-not-found:1"),
            (
                "=begin\ndef handler; end\n=end",
                "E entry-point-not-found:1",
            ),
            ("def handler\n  break\nend", "E syntax-error:2"),
        ],
    );
    assert_eq!(
        verdict(&lone(HANDLER), &target("ruby", "")),
        "E entry-point-empty:1"
    );
    assert_eq!(
        verdict(&lone(HANDLER), &target("ruby", "app.handler")),
        "E entry-point-not-found:1"
    );
    assert_eq!(
        verdict(&lone("def call(context) = 'ok'"), &target("ruby", "call")),
        "E entry-point-shadowed:1"
    );
}

#[test]
fn parameters_and_results_must_suit_the_server() {
    assert_files(
        &target("ruby", "handler"),
        &[
            ("def handler(*all, limit: 1) = 'ok'", ""),
            ("def handler(context, &block) = 'ok'", ""),
            (
                "def handler(context, limit = 1) = 'ok'",
                "E handler-signature:1",
            ),
            (
                "def handler(context, **options) = 'ok'",
                "E handler-signature:1",
            ),
            (
                "def handler(event:, context:) = 'ok'",
                "E handler-signature:1",
            ),
            ("def handler\n  return 200, 'ok'\nend", "E handler-result:2"),
            ("def handler = [200, 'ok']", "E handler-result:1"),
            (
                "def handler(context)\n  return [404] unless context\n  'ok'\nend",
                "W handler-result:2",
            ),
            ("def handler = { status: 200 }", "W handler-result:1"),
        ],
    );
}

#[test]
fn requires_must_resolve() {
    assert_files(
        &target("ruby", "handler"),
        &[
            (
                "require 'net/http'\nrequire 'csv'\nrequire 'rack/utils'\ndef handler = 'ok'",
                "",
            ),
            (
                "require 'net/ssh'\ndef handler = 'ok'",
                "E import-not-found:1",
            ),
            (
                "begin\n  require 'oj'\nrescue LoadError\nend\ndef handler = 'ok'",
                "",
            ),
            (
                "def unused = require('oj')\ndef handler = require('pg')",
                "E import-not-found:2",
            ),
            ("require 'pry' if __FILE__ == $0\ndef handler = 'ok'", ""),
        ],
    );
    assert_archives(
        &target("ruby", "handler"),
        &[
            (
                &[
                    ("app.rb", HANDLER),
                    ("lib/tool.rb", "require_relative '../absent'"),
                ],
                "E import-not-found:1",
            ),
            (
                &[
                    ("app.rb", HANDLER),
                    ("vendors.rb", "def ("),
                    (".hidden/tool.rb", "def ("),
                ],
                "",
            ),
            (
                &[
                    ("app.rb", "require_relative 'vendor/api'"),
                    ("vendor/api.rb", HANDLER),
                ],
                "",
            ),
            (&[("vendor.rb", HANDLER)], "E entry-point-not-found"),
            (
                &[
                    ("app.rb", HANDLER),
                    ("use.rb", "require 'oj'"),
                    ("vendor/bundle/ruby/3.4.0/gems/oj-3/lib/oj.rb", "1"),
                ],
                "",
            ),
            (
                &[
                    ("app.rb", HANDLER),
                    ("use.rb", "$:.unshift __dir__\nrequire 'app'"),
                ],
                "",
            ),
        ],
    );
    assert_archives(
        &target("ruby", "handler").with_source(true),
        &[
            (
                &[
                    ("app.rb", HANDLER),
                    ("use.rb", "require 'oj'"),
                    ("Gemfile", "gem 'oj'"),
                ],
                "E import-not-found:1",
            ),
            (
                &[
                    ("app.rb", HANDLER),
                    ("use.rb", "require 'oj'"),
                    ("Gemfile.lock", "    oj (3.0)"),
                ],
                "",
            ),
        ],
    );
}

#[test]
fn what_only_looks_fatal_is_no_error() {
    let target = target("ruby", "handler");
    assert_files(
        &target,
        &[
            ("def handler = fail('gone')", "E handler-aborts:1"),
            (
                "def fail(text) = [410, {}, [text]]\ndef handler = fail('gone')",
                "",
            ),
            ("def handler\n  raise 'no'\nensure\n  return 'ok'\nend", ""),
            ("as_json def handler = [1, 2]", ""),
            ("def handler = [1, 2]\nas_json :handler", ""),
            ("private def handler = [1, 2]", "E handler-result:1"),
        ],
    );
    assert_archives(
        &target,
        &[(
            &[
                (
                    "app.rb",
                    "require \"#{__dir__}/vendor/setup\"\nrequire 'tiny'\ndef handler = 'ok'",
                ),
                ("vendor/setup.rb", "$:.unshift __dir__"),
                ("vendor/tiny.rb", ""),
            ],
            "W import-not-found:2",
        )],
    );
}

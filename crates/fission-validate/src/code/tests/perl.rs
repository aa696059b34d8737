use super::*;

#[test]
fn the_last_value_is_the_handler() {
    assert_files(
        &target("perl", "").with_env_version(1),
        &[
            ("sub greet { 1 }\n\\&greet;\nsub later { 2 }", ""),
            ("sub { 'ok' };\n1;", "E entry-point-not-callable:2"),
            ("if (1) { return sub { 'ok' } } 1;", ""),
            ("return sub { 'ok' };\n1;", ""),
            (
                "use strict;\nsub handler { 'ok' }",
                "E entry-point-not-found:2",
            ),
        ],
    );
}

#[test]
fn quotations_hide_brackets_and_modules() {
    assert_files(
        &target("perl", "").with_env_version(1),
        &[
            (
                "sub { my %size = (s => 1, y => 2); $size{s} / $#{[1]} . q{{}} . '}' };",
                "",
            ),
            ("sub { $_ = shift; s{\\(}{[}g; tr/(/[/; split /\\(/ };", ""),
            (
                "my $text = <<~'END';\n  use DBI; {\n  END\nsub ($;$) { $text };",
                "",
            ),
            ("sub { my %seen; $seen{$$} . $$_[0] };", ""),
            ("sub { 'ok' );", "E syntax-error:1"),
            ("sub { \"ok };", "E syntax-error:1"),
            ("sub { use DBI; 'ok' };", "E import-not-found:1"),
            (
                "use lib '/mnt';\nuse DBI;\nsub { 'ok' };",
                "W import-not-found:2",
            ),
            ("use Dancer2;\nuse List::Util 'sum';\nsub { 'ok' };", ""),
        ],
    );
}

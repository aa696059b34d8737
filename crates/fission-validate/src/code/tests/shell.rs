use super::*;

#[test]
fn syntax_is_that_of_busybox() {
    assert_files(
        &target("binary", ""),
        &[
            (
                "function greet { echo \"$(printf '%s' \")\")\"; }\n[[ -n a && -n b ]] && greet",
                "",
            ),
            (
                "read -r line <<-'END'\n\tfi (\n\tEND\ncase $line in (a|b) ;; *) echo $((1 << 2)) ;; esac",
                "",
            ),
            ("names=(a b)", "E syntax-error:1"),
            ("read -r line <<< text", "E syntax-error:1"),
            ("if true; then\n  echo ok", "E syntax-error:2"),
            ("echo 'ok", "E syntax-error:1"),
            ("echo ok\nexit 0\n) payload", "W syntax-error:3"),
            ("\u{FEFF}#!/bin/sh\necho ok\n", ""),
            ("\u{FEFF}echo ok\n", "E source-encoding:1"),
            ("#!/bin/sh\recho ok\r", "E source-encoding:1"),
            ("#!/bin/sh\r\necho ok\r\n", "W source-encoding:1"),
            (
                "if true; then\r\n  echo ok\r\nfi\r\n",
                "W source-encoding:1, E syntax-error:3",
            ),
            (
                "echo ok\r\n\r\n",
                "W source-encoding:1, E command-not-found:2",
            ),
        ],
    );
}

#[test]
fn a_missing_command_is_an_error_where_it_decides_the_status() {
    assert_files(
        &target("binary", ""),
        &[
            ("echo ok | tr a-z A-Z", "E command-not-found:1"),
            ("echo \"$(date)\"", "W command-not-found:1"),
            ("date || echo unknown", "W command-not-found:1"),
            ("set -eu\nnow=$(date)\necho $now", "E command-not-found:2"),
            ("[ -z \"$1\" ] && exit 0\ndate", "W command-not-found:2"),
            ("PATH=/bin:/usr/bin\ndate", ""),
            ("/bin/date", ""),
            (
                "export PATH=/usr/bin\ncurl example.com",
                "E command-not-found:2",
            ),
            ("echo no\nexit 1", "E handler-aborts:2"),
            ("\x7FELF", "E artifact-not-runnable"),
        ],
    );
}

#[test]
fn a_shipped_program_needs_its_execute_bit() {
    let (code, target) = (
        archive(&[("run.sh", "exec tool"), ("tool", "echo ok")]),
        target("binary", "run.sh"),
    );
    assert_eq!(verdict(&code, &target), "E command-not-found:1");
    assert_eq!(verdict(&code.with_executable("tool"), &target), "");
}

#[test]
fn only_path_itself_finds_commands() {
    assert_files(
        &target("binary", ""),
        &[
            ("export \"PATH\"=/bin\ndate", ""),
            ("LOG_PATH=/tmp\ndate", "E command-not-found:2"),
            ("# PATH=/bin\ndate", "E command-not-found:2"),
        ],
    );
}

#[test]
fn a_script_does_not_start_beside_the_files_that_it_sources() {
    let library = ("library.sh", "name=world");
    assert_archives(
        &target("binary", "run.sh"),
        &[
            (
                &[("run.sh", ". ./library.sh\necho ok"), library],
                "E import-not-found:1",
            ),
            (&[("run.sh", "cd \"${0%/*}\"\n. ./library.sh"), library], ""),
            (&[("run.sh", ". \"${0%/*}/library.sh\""), library], ""),
        ],
    );
}

//! The short API examples, each on its throwaway sandbox.

use crate::built_examples::example;

#[test]
fn each_runs_to_its_end_and_has_help() {
    for (name, expected) in [
        ("crud", "its grace period is now 30 s"),
        ("watch", "build status none\nPackage default/sample: deleted\n"),
        ("upload", "downloaded 20000000 bytes"),
    ] {
        for (arguments, expected) in [(&[][..], expected), (&["--help"], "--kubeconfig")] {
            let Some(mut program) = example(name) else { return };
            let output = program.args(arguments).output().unwrap();
            let printed = String::from_utf8_lossy(&output.stdout);
            assert!(output.status.success() && printed.contains(expected), "{name}: {output:?}");
        }
    }
}

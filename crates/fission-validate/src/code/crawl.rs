//! Parses the files that a runtime would load: in parallel, once each, and on a large enough stack.

use std::collections::{HashMap, HashSet};
use std::mem::take;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use fission_package::Entry;

use super::finding::Finding;
use super::inspection::Inspection;
use super::nesting::{self, Census, Comments};
use super::source::Source;

const WORKER_STACK: usize = 64 << 20;
const ROOM_FOR_TREES: usize = 1 << 30;
const MOST_WORKERS: usize = 8;
const BYTES_FOR_A_WORKER: usize = 16 << 10;

/// Asking reads several files on Linux, and a project asks for each of its functions.
static CORES: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));

/// How one language reads a file and finds the files that it loads.
pub(super) trait Parser: Sync {
    /// The summary of a parsed file. It must hold no syntax tree, because dropping one needs a large stack.
    type Outline: Send;
    const COMMENTS: Comments;
    /// The most stack that one token can cost, to parse or to walk, in an unoptimised build.
    const STACK_PER_TOKEN: usize = 2 << 10;

    const ENDS_LINES_AT_CR: bool = true;

    fn parse(&self, source: Source) -> Self::Outline;

    fn dependencies(&self, _outline: &Self::Outline) -> Vec<String> {
        Vec::new()
    }
}

/// Parses `roots` and every file that they load, and returns the outlines by path.
///
/// A file that could not be parsed is absent, and has been reported as not checked.
pub(super) fn crawl<P: Parser>(
    inspection: &Inspection<'_>,
    parser: &P,
    roots: Vec<String>,
) -> HashMap<String, P::Outline> {
    let (mut seen, mut outlines) = (HashSet::new(), HashMap::new());
    let mut wave = roots;
    while !wave.is_empty() {
        wave.retain(|path| seen.insert(path.clone()));
        for (path, outline, dependencies) in parse_all(inspection, parser, &take(&mut wave)) {
            wave.extend(dependencies);
            outlines.insert(path, outline);
        }
    }
    outlines
}

/// Returns the path of each file that was parsed, its outline, and the files that it loads.
fn parse_all<P: Parser>(
    inspection: &Inspection<'_>,
    parser: &P,
    paths: &[String],
) -> Vec<(String, P::Outline, Vec<String>)> {
    let sizes = paths
        .iter()
        .filter_map(|path| inspection.contents.entry(path));
    let bytes = usize::try_from(sizes.map(Entry::size).sum::<u64>()).unwrap_or(usize::MAX);
    // Small code is checked sooner than large stacks or more threads are set up.
    let stack = (Census::at_most(bytes).stack_needed(P::STACK_PER_TOKEN)).min(WORKER_STACK);
    let threads = CORES.min(paths.len()).min(1 + bytes / BYTES_FOR_A_WORKER);
    let next = AtomicUsize::new(0);
    let remaining = || std::iter::from_fn(|| paths.get(next.fetch_add(1, Ordering::Relaxed)));
    let parse_one = |path: &String| {
        let outline = catch_unwind(AssertUnwindSafe(|| parse(inspection, parser, path, stack)))
            .map_err(|_| inspection.report(parser_failed(path)));
        let outline = outline.ok()??;
        let dependencies = parser.dependencies(&outline);
        Some((path.clone(), outline, dependencies))
    };
    let work = || Vec::from_iter(remaining().filter_map(parse_one));
    let parsed = thread::scope(|scope| {
        let spawn = |_| {
            thread::Builder::new()
                .stack_size(stack)
                .spawn_scoped(scope, work)
                .ok()
        };
        let workers: Vec<_> = (0..threads.min(MOST_WORKERS)).map_while(spawn).collect();
        workers
            .into_iter()
            .flat_map(|worker| worker.join().unwrap_or_default())
            .collect()
    });
    remaining().for_each(|path| inspection.report(out_of_memory(path)));
    parsed
}

fn parse<P: Parser>(
    inspection: &Inspection<'_>,
    parser: &P,
    path: &str,
    own_stack: usize,
) -> Option<P::Outline> {
    let source = inspection.read_code(path, P::ENDS_LINES_AT_CR)?;
    let census = Census::of(&source.bytes);
    let mut stack = census.stack_needed(P::STACK_PER_TOKEN);
    let limit = inspection.limits.max_nesting;
    if census.could_exceed(limit) && nesting::depth(&source.bytes, P::COMMENTS) > limit {
        let help = "split the expression, or raise `CodeLimits::max_nesting`";
        inspection
            .report(Finding::not_checked("the file", "it nests too deeply", help).in_file(path));
        return None;
    }
    if stack <= own_stack {
        return Some(parser.parse(source));
    }
    // The full stack is not available. A long file is seldom deeply nested, so size it by estimated depth.
    if Vec::<u8>::new()
        .try_reserve_exact(stack.saturating_add(ROOM_FOR_TREES))
        .is_err()
    {
        let depth = nesting::cautious_depth(&source.bytes, P::COMMENTS);
        stack = stack.min(
            depth
                .saturating_mul(P::STACK_PER_TOKEN)
                .saturating_add(4 * WORKER_STACK),
        );
    }
    thread::scope(|scope| {
        thread::Builder::new()
            .stack_size(stack)
            .spawn_scoped(scope, || parser.parse(source))
            .map_err(|_| out_of_memory(path))
            .and_then(|thread| thread.join().map_err(|_| parser_failed(path)))
            .map_err(|finding| inspection.report(finding))
            .ok()
    })
}

fn out_of_memory(path: &str) -> Finding {
    let reason = "no thread with a large enough stack could be started";
    Finding::not_checked(
        "the file",
        reason,
        "split the file, or allow the process more memory",
    )
    .in_file(path)
}

fn parser_failed(path: &str) -> Finding {
    Finding::not_checked(
        "the file",
        "the parser failed on it",
        "check it with the language's own tools",
    )
    .in_file(path)
}

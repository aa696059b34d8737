//! Parses the files that a runtime would load: in parallel, once each, and on a stack that is
//! large enough.

use std::collections::{HashMap, HashSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;

use super::finding::Finding;
use super::inspection::Inspection;
use super::nesting::{self, Census, Comments};
use super::source::Source;

const WORKER_STACK: usize = 64 << 20;
const MOST_WORKERS: usize = 8;

/// How one language reads a file and finds the files that it loads.
pub(super) trait Parser: Sync {
    /// What is kept of a file. It must hold no syntax tree, which only a large stack can drop.
    type Outline: Send;
    const COMMENTS: Comments;
    /// The most stack that one token can cost, to parse or to walk, in an unoptimised build.
    const STACK_PER_TOKEN: usize = 2 << 10;

    fn parse(&self, source: Source) -> Self::Outline;

    fn dependencies(&self, _outline: &Self::Outline) -> Vec<String> {
        Vec::new()
    }
}

/// The outlines of `roots` and of all that they load, by path.
///
/// A file that could not be parsed is absent, and has been reported as not checked.
pub(super) fn crawl<P: Parser>(
    inspection: &Inspection<'_>,
    parser: &P,
    roots: Vec<String>,
) -> HashMap<String, P::Outline> {
    let mut frontier = Frontier {
        waiting: Vec::new(),
        seen: HashSet::new(),
        active: 0,
        done: HashMap::new(),
    };
    frontier.extend(roots);
    let crawl = Crawl {
        inspection,
        parser,
        frontier: Mutex::new(frontier),
        changed: Condvar::new(),
    };
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism()
            .map_or(1, usize::from)
            .min(MOST_WORKERS)
        {
            if thread::Builder::new()
                .stack_size(WORKER_STACK)
                .spawn_scoped(scope, || crawl.work())
                .is_err()
            {
                break;
            }
        }
    });
    let frontier = crawl
        .frontier
        .into_inner()
        .unwrap_or_else(PoisonError::into_inner);
    for path in frontier.waiting {
        inspection.report(out_of_memory(&path));
    }
    frontier.done
}

struct Frontier<T> {
    waiting: Vec<String>,
    seen: HashSet<String>,
    active: usize,
    done: HashMap<String, T>,
}

impl<T> Frontier<T> {
    fn extend(&mut self, paths: Vec<String>) {
        self.waiting.extend(
            paths
                .into_iter()
                .filter(|path| self.seen.insert(path.clone())),
        );
    }
}

struct Crawl<'a, P: Parser> {
    inspection: &'a Inspection<'a>,
    parser: &'a P,
    frontier: Mutex<Frontier<P::Outline>>,
    changed: Condvar,
}

impl<P: Parser> Crawl<'_, P> {
    fn lock(&self) -> MutexGuard<'_, Frontier<P::Outline>> {
        self.frontier.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn work(&self) {
        while let Some(path) = self.take() {
            let visited = catch_unwind(AssertUnwindSafe(|| {
                self.parse(&path)
                    .map(|outline| (self.parser.dependencies(&outline), outline))
            }));
            let mut frontier = self.lock();
            match visited {
                Ok(Some((dependencies, outline))) => {
                    frontier.extend(dependencies);
                    frontier.done.insert(path, outline);
                }
                Ok(None) => {}
                Err(_) => self.inspection.report(parser_failed(&path)),
            }
            frontier.active -= 1;
            self.changed.notify_all();
        }
    }

    fn take(&self) -> Option<String> {
        let must_wait = |frontier: &mut Frontier<P::Outline>| {
            frontier.waiting.is_empty() && frontier.active > 0
        };
        let mut frontier = self
            .changed
            .wait_while(self.lock(), must_wait)
            .unwrap_or_else(PoisonError::into_inner);
        let path = frontier.waiting.pop()?;
        frontier.active += 1;
        Some(path)
    }

    fn parse(&self, path: &str) -> Option<P::Outline> {
        let source = self.inspection.read(path)?;
        let census = Census::of(&source.bytes);
        let stack = census.stack_needed(P::STACK_PER_TOKEN);
        let limit = self.inspection.limits.max_nesting;
        if census.could_exceed(limit) && nesting::depth(&source.bytes, P::COMMENTS) > limit {
            let help = "split the expression, or raise `CodeLimits::max_nesting`";
            self.inspection.report(
                Finding::not_checked("the file", "it nests too deeply", help).in_file(path),
            );
            return None;
        }
        if stack <= WORKER_STACK {
            return Some(self.parser.parse(source));
        }
        thread::scope(|scope| {
            thread::Builder::new()
                .stack_size(stack)
                .spawn_scoped(scope, || self.parser.parse(source))
                .map_err(|_| out_of_memory(path))
                .and_then(|thread| thread.join().map_err(|_| parser_failed(path)))
                .map_err(|finding| self.inspection.report(finding))
                .ok()
        })
    }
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

//! How Fission's releases differ for a deploy. The rest of the engine tests these fields, not release numbers.

use fission_types::Release;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Behaviour {
    pub(crate) release: Release,
    /// The router says in a trigger's status whether it serves the route.
    pub(crate) reports_admission: bool,
    /// The build manager sets a new package's first status. Otherwise the client must.
    pub(crate) initialises_build_status: bool,
    /// A build that is under way stores its result even if the package has changed since.
    pub(crate) finishes_outdated_builds: bool,
    /// An Environment's version cannot be changed.
    pub(crate) fixes_environment_version: bool,
    /// The router deletes the Ingress that has a trigger's name, even if another namespace's trigger created it.
    pub(crate) shares_ingress_names: bool,
    /// An update deletes a poolmgr function's pods. Otherwise they stay until their idle timeout.
    pub(crate) deletes_updated_pods: bool,
    /// The executor notices each pool pod that becomes ready. Otherwise it can lose track of them
    /// permanently while many are starting or stopping.
    pub(crate) tracks_pool_pods: bool,
    /// Matching routes are ranked: with a host before without, a path before a prefix, then older
    /// before newer. Otherwise their order changes at random.
    pub(crate) ranks_routes: bool,
    /// The router takes a poolmgr function's pods from a Service that selects one generation.
    pub(crate) selects_one_generation: bool,
    /// Unless the chart turns it off, the router keeps its connections to a Deployment's pods, and
    /// goes on using them after the pods were replaced.
    pub(crate) keeps_connections: bool,
    /// A package whose source changes is rebuilt, even if the same write supplied the built archive.
    pub(crate) rebuilds_in_place: bool,
    /// The grace period, in seconds, of an Environment that sets none.
    pub(crate) default_grace_period: i64,
}

impl Behaviour {
    pub(crate) fn of(release: Release) -> Self {
        let since = |first| release >= first;
        Self {
            release,
            reports_admission: since(Release::V1_24),
            initialises_build_status: since(Release::V1_25),
            finishes_outdated_builds: since(Release::V1_25),
            fixes_environment_version: since(Release::V1_25),
            shares_ingress_names: since(Release::V1_25),
            deletes_updated_pods: since(Release::V1_25),
            tracks_pool_pods: since(Release::V1_25),
            ranks_routes: since(Release::V1_26),
            selects_one_generation: since(Release::V1_26),
            keeps_connections: since(Release::V1_26),
            rebuilds_in_place: since(Release::Main),
            default_grace_period: if since(Release::Main) { 90 } else { 0 },
        }
    }
}

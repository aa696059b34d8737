//! A client for one Fission cluster: resources, storage, router and logs.

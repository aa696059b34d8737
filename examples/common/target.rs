//! The flags that choose a cluster.

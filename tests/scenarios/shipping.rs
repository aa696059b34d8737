//! What goes into an archive, and what stays out of it.

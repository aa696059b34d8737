//! Diagnostics on Fission resources, their references and function code.

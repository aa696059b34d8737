//! The fission.io/v1 custom resources and Fission's vocabulary.

//! End-to-end tests, interop checks and benchmarks.

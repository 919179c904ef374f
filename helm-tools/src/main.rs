//! The `helm-tools` command.

fn main() {}

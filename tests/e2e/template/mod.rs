//! Rendering: the `template` command, its limits, and its agreement with Helm.

mod command;
mod differential;
mod fuzz;
mod generator;
mod limits;

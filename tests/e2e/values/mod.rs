//! YAML, chart loading and values, compared with Helm and put under stress.

mod combining;
mod fuzz;
mod helm;
mod loading;
mod schema;
mod set;
mod yaml_read;
mod yaml_write;

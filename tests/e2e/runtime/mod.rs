//! The runtime: its protocol, transports, command line and shutdown.

mod clients;

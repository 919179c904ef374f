//! Go's text/template and fmt.

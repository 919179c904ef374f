//! Slash-separated paths. The `os` forms behave as they do on Unix.

use bstr::ByteSlice;
use go_template::{Functions, Str};

pub(super) fn register(table: &mut Functions) {
    let parts = [
        ("base", "osBase", base as fn(&[u8]) -> &[u8]),
        ("ext", "osExt", extension),
    ];
    for (name, os_name, part) in parts {
        let function = move |path: Str| path.share(part(&path));
        table.add(name, function).add(os_name, function);
    }
    for (name, os_name, build) in [
        ("dir", "osDir", dir as fn(&[u8]) -> _),
        ("clean", "osClean", clean),
    ] {
        let function = move |path: Str| build(&path);
        table.add(name, function).add(os_name, function);
    }
    let is_absolute = |path: Str| path.starts_with(b"/");
    table.add("isAbs", is_absolute).add("osIsAbs", is_absolute);
}

/// The last element, whatever slashes follow it.
fn base(path: &[u8]) -> &[u8] {
    let fallback = if path.is_empty() { b"." } else { b"/" };
    path.rsplit_str("/")
        .find(|element| !element.is_empty())
        .unwrap_or(fallback)
}

fn extension(path: &[u8]) -> &[u8] {
    path.rfind_byteset("./")
        .filter(|&at| path[at] == b'.')
        .map_or(b"", |at| &path[at..])
}

/// All before the last slash, cleaned.
fn dir(path: &[u8]) -> Vec<u8> {
    clean(&path[..path.rfind_byte(b'/').map_or(0, |at| at + 1)])
}

/// The shortest path that names the same file.
fn clean(path: &[u8]) -> Vec<u8> {
    let root = usize::from(path.starts_with(b"/"));
    let mut out = path[..root].to_vec();
    let mut removable = 0;
    for element in path.split_str("/") {
        match element {
            b"" | b"." => {}
            b".." if removable > 0 => {
                out.truncate(out.rfind_byte(b'/').unwrap_or(0).max(root));
                removable -= 1;
            }
            b".." if root > 0 => {}
            _ => {
                if out.len() > root {
                    out.push(b'/');
                }
                out.extend_from_slice(element);
                removable += usize::from(element != b"..");
            }
        }
    }
    if out.is_empty() { b".".to_vec() } else { out }
}

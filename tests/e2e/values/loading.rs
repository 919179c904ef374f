//! Loading charts from archives and directories, hostile ones included.

use std::fs;
use std::io::{self, Read, Write};
use std::os::unix::fs::symlink;
use std::path::Path;

use anyhow::Result;
use flate2::{Compression, write::GzEncoder};
use helm_render::chart::{Chart, File, LoadError};

use super::helm::chart_yaml;

const MIB: usize = 1 << 20;

/// A tar file whose entries have exactly these names, however illegal.
pub(super) fn tar(entries: &[(&str, &[u8])]) -> io::Result<Vec<u8>> {
    let mut builder = tar::Builder::new(Vec::new());
    for (name, data) in entries {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_size(data.len() as u64);
        header.set_cksum();
        builder.append(&header, *data)?;
    }
    builder.into_inner()
}

pub(super) fn gzip(mut data: impl Read) -> io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    io::copy(&mut data, &mut encoder)?;
    encoder.flush()?;
    encoder.finish()
}

/// The archive of a chart with these further entries.
pub(super) fn archive(entries: &[(&str, &[u8])]) -> io::Result<Vec<u8>> {
    let metadata = chart_yaml("c");
    gzip(&tar(&[&[("c/Chart.yaml", metadata.as_bytes())], entries].concat())?[..])
}

fn refusal(archive: &[u8]) -> String {
    Chart::from_archive(archive).map_or_else(|error| error.to_string(), |_| "loaded".to_owned())
}

fn names<'a>(files: impl IntoIterator<Item = &'a File>) -> Vec<&'a str> {
    files.into_iter().map(|file| file.name.as_str()).collect()
}

#[test]
fn an_archive_is_sorted_into_its_parts() -> Result<()> {
    let chart = Chart::from_archive(&archive(&[
        ("c/values.yaml", b"\xef\xbb\xbf{ not YAML"),
        ("c/templates/a.yaml", b""),
        ("c/crds/b.YML", b""),
        ("c/charts/packed-1.0.0.tgz", &archive(&[])?),
        ("c/charts/packed-1.0.0.tgz.prov", b""),
        (
            "c/charts/open/Chart.yaml",
            b"name: open\nversion: 1.0\nappVersion: 1.10",
        ),
        ("c/charts/_skipped/x", b""),
    ])?)?;
    assert_eq!(names(chart.templates()), ["templates/a.yaml"]);
    assert_eq!(
        names(chart.files()),
        ["crds/b.YML", "charts/packed-1.0.0.tgz.prov"]
    );
    assert_eq!(names(chart.crds()), ["crds/b.YML"]);
    let [open, packed] = chart.subcharts() else {
        panic!("{:?}", chart.subcharts())
    };
    let open = open.metadata();
    assert_eq!(
        [&open.api_version, &open.version, &open.app_version],
        ["v1", "1", "1.1"]
    );
    assert_eq!(packed.metadata().name, "c");
    // Values are parsed only on demand, so even faulty ones can be shown.
    assert_eq!(
        chart
            .file("values.yaml")
            .map(|file| file.data.text())
            .as_deref(),
        Some("{ not YAML")
    );
    assert!(chart.values().is_err());
    Ok(())
}

#[test]
fn faulty_metadata_is_refused_by_name() {
    for (metadata, problem) in [
        ("version: 1.0.0", "name is required"),
        ("{name: a/b, version: 1.0.0}", "name \"a/b\" is invalid"),
        ("{name: a, version: one}", "version \"one\" is invalid"),
        (
            "{name: a, version: 1.0.0, type: other}",
            "application or library",
        ),
        ("{name: a, version: 1.0.0, apiVersion: v9}", "v9"),
        ("{name: a, version: 1.0.0, keywords: word}", "keywords"),
        (
            "{name: a, version: 1.0.0, maintainers: [null]}",
            "maintainers",
        ),
        (
            "{name: a, version: 1.0.0, dependencies: [{name: b, alias: c.d}]}",
            "alias",
        ),
        (
            "{name: a, version: 1.0.0, dependencies: [{name: b}, {name: c, alias: b}]}",
            "more than one",
        ),
    ] {
        let error = Chart::from_files([File::new("Chart.yaml", metadata)]).unwrap_err();
        assert!(error.to_string().contains(problem), "{metadata}: {error}");
    }
}

#[test]
fn hostile_archives_are_refused() -> Result<()> {
    let zeroes = vec![0; 20 * MIB];
    assert_eq!(refusal(&archive(&[("c/big", &zeroes)])?), "loaded");
    assert!(refusal(&archive(&[("c/../../x", b"")])?).contains("outside"));
    assert!(refusal(b"<html>").contains("not a chart archive"));
    let whole = archive(&[("c/a", &zeroes[..MIB])])?;
    assert!(refusal(&whole[..whole.len() / 2]).contains("damaged"));

    // Each of these is within the limit on its own.
    let inner = archive(&[("c/a", &zeroes[..]); 6])?;
    let outer =
        ["c/charts/a.tgz", "c/charts/b.tgz", "c/charts/c.tgz"].map(|name| (name, &inner[..]));
    assert!(refusal(&archive(&outer)?).contains("limit of 300 MiB"));

    let nested = (0..40).try_fold(archive(&[])?, |inner, _| {
        archive(&[("c/charts/c.tgz", &inner)])
    })?;
    assert!(refusal(&nested).contains("limit of 30 levels"));

    let entry = &tar(&[("c/a", b"")])?[..512];
    assert!(refusal(&gzip(&entry.repeat(60_000)[..])?).contains("limit of 50000 files"));

    let mut long_name = tar::Header::new_gnu();
    long_name.set_entry_type(tar::EntryType::GNULongName);
    long_name.set_size(1 << 32);
    long_name.set_cksum();
    assert!(refusal(&gzip(long_name.as_bytes().chain(&zeroes[..]))?).contains("limit of 1 MiB"));
    Ok(())
}

fn write(path: &Path, text: &str) -> io::Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    fs::write(path, text)
}

#[test]
fn a_directory_obeys_helmignore_and_its_root() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let root = scratch.path().join("root");
    let folder = root.join("c");
    write(&folder.join("Chart.yaml"), &chart_yaml("c"))?;
    write(&folder.join(".helmignore"), "\u{feff}*.bak\r\nci/\r\n")?;
    for file in [
        "root/c/a.bak",
        "root/c/ci/a",
        "root/c/templates/.swap",
        "root/common/t.yaml",
        "secret",
    ] {
        write(&scratch.path().join(file), "text")?;
    }
    symlink(root.join("common"), folder.join("templates/common"))?;
    let chart = Chart::from_path(&folder, Some(&root))?;
    assert_eq!(
        names(chart.raw_files()),
        [".helmignore", "Chart.yaml", "templates/common/t.yaml"]
    );

    let outside = |path: &Path| {
        matches!(
            Chart::from_path(path, Some(&root)),
            Err(LoadError::OutsideRoot(_))
        )
    };
    assert!(outside(&root.join("../secret")) && outside(&root.join("../absent")));
    symlink(scratch.path().join("secret"), folder.join("leak"))?;
    assert!(outside(&folder));
    assert!(Chart::from_path(&folder, None)?.file("leak").is_some());

    symlink(&folder, folder.join("a-loop"))?;
    assert!(matches!(
        Chart::from_path(&folder, None),
        Err(LoadError::TooDeep(_))
    ));
    Ok(())
}

//! Properties of the functions whose results cannot be recorded.

use std::collections::BTreeSet;
use std::sync::Arc;

use helm_render::chart::{Chart, File};
use helm_render::render::{Options, render};
use rustls::RootCertStore;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::ServerCertVerifier;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, UnixTime};
use rustls::sign::CertifiedKey;
use workspace_tests::renderer::Renderer;

/// What `template` prints, cut at each `|`, and whether the render says that it used randomness.
fn rendered(template: &str, lenient: bool) -> (Vec<String>, bool) {
    let chart = Chart::from_files([
        File::new("Chart.yaml", "{apiVersion: v2, name: case, version: 1.0.0}"),
        File::new("templates/NOTES.txt", template),
    ]);
    let options = Options {
        lenient,
        ..Options::default()
    };
    let rendered = render(&Arc::new(chart.unwrap()), &Default::default(), &options).unwrap();
    assert_eq!(rendered.warnings, []);
    (
        rendered
            .notes
            .unwrap()
            .text()
            .split('|')
            .map(str::to_owned)
            .collect(),
        rendered.random,
    )
}

fn samples(call: &str, count: usize) -> Vec<String> {
    let mut all = rendered(
        &format!("{{{{ range until {count} }}}}{{{{ {call} }}}}|{{{{ end }}}}"),
        false,
    )
    .0;
    all.pop();
    all
}

#[test]
fn random_text_uses_its_whole_alphabet_and_no_more() {
    for (call, expected) in [
        ("randAlphaNum 9000", 62),
        ("randAlpha 9000", 52),
        ("randNumeric 9000", 10),
        (r#"randAscii 9000 | replace "|" "a""#, 94),
    ] {
        assert_eq!(
            samples(call, 1)[0].chars().collect::<BTreeSet<_>>().len(),
            expected,
            "{call}"
        );
    }
    assert_eq!(
        BTreeSet::from_iter(samples("randInt -1 2", 200)),
        ["-1", "0", "1"].map(String::from).into()
    );
    assert_eq!(
        BTreeSet::from_iter(samples(r#"shuffle "aéb""#, 300)).len(),
        6
    );
}

#[test]
fn uuids_are_distinct_and_of_version_4() {
    let shape =
        regex::Regex::new("^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$")
            .unwrap();
    let uuids = BTreeSet::from_iter(samples("uuidv4", 100));
    assert!(
        uuids.len() == 100 && uuids.iter().all(|uuid| shape.is_match(uuid)),
        "{uuids:?}"
    );
}

#[test]
fn a_bcrypt_hash_verifies_its_password_only() {
    let hash = samples(r#"bcrypt "pässword""#, 1).remove(0);
    assert!(
        bcrypt::verify("pässword", &hash).unwrap() && !bcrypt::verify("password", &hash).unwrap()
    );
}

#[test]
fn a_signed_certificate_serves_tls_for_its_names_until_it_expires() {
    for (ca, leaf) in [
        (
            r#"genCA "ca" 30"#,
            r#"genSignedCert "web" $ips $hosts 2 $ca"#,
        ),
        (
            r#"genPrivateKey "ecdsa" | genCAWithKey "ca" 30"#,
            r#"genPrivateKey "ed25519" | genSignedCertWithKey "web" $ips $hosts 2 $ca"#,
        ),
    ] {
        let names = r#"{{ $ips := list "10.0.0.1" }}{{ $hosts := list "*.web.example" }}"#;
        let template = format!(
            "{names}{{{{ $ca := {ca} }}}}{{{{ $leaf := {leaf} }}}}{{{{ $ca.Cert }}}}|{{{{ $leaf.Cert }}}}|{{{{ $leaf.Key }}}}"
        );
        let parts = rendered(&template, false).0;
        let [ca, leaf] =
            [0, 1].map(|index| CertificateDer::from_pem_slice(parts[index].as_bytes()).unwrap());
        let key = PrivateKeyDer::from_pem_slice(parts[2].as_bytes()).unwrap();
        CertifiedKey::from_der(vec![leaf.clone()], key, &default_provider())
            .unwrap()
            .keys_match()
            .unwrap();

        let mut roots = RootCertStore::empty();
        roots.add(ca).unwrap();
        let verifier =
            WebPkiServerVerifier::builder_with_provider(roots.into(), default_provider().into())
                .build()
                .unwrap();
        let accepts = |name: &'static str, days: u64| {
            let time = UnixTime::since_unix_epoch(std::time::Duration::from_secs(
                UnixTime::now().as_secs() + days * 86_400,
            ));
            verifier
                .verify_server_cert(&leaf, &[], &name.try_into().unwrap(), &[], time)
                .is_ok()
        };
        assert!(accepts("a.web.example", 0) && accepts("10.0.0.1", 1));
        assert!(!accepts("other.example", 0) && !accepts("10.0.0.1", 3));
    }
}

#[test]
fn no_two_certificates_share_a_key() {
    let leaf = r#"(genSignedCert "a" nil nil 1 $ca).Key"#;
    let template =
        format!(r#"{{{{ $ca := genCA "ca" 1 }}}}{{{{ list $ca.Key {leaf} {leaf} | join "|" }}}}"#);
    assert_eq!(BTreeSet::from_iter(rendered(&template, false).0).len(), 3);
}

#[test]
fn a_lenient_render_repeats_itself_whatever_came_before() {
    for call in [
        "randAlphaNum 20",
        "randBytes 20",
        "randInt 0 1000000000000",
        "uuidv4",
        "now",
        r#"date "05.000000000" nil"#,
        r#"encryptAES "a" "b""#,
        r#"htpasswd "a" "b""#,
        r#"genPrivateKey "ecdsa""#,
        r#"genPrivateKey "dsa""#,
        r#"genCA "a" 1 | genSignedCert "b" nil nil 1"#,
    ] {
        let twice = format!("{{{{ {call} }}}}|{{{{ randAlpha 3 }}}}|{{{{ {call} }}}}");
        let (repeatable, random) = rendered(&twice, true);
        assert!(random && repeatable[0] == repeatable[2], "{call}");
        assert_eq!(
            rendered(&format!("{{{{ {call} }}}}"), true),
            (vec![repeatable[0].clone()], true),
            "{call}"
        );
        let fresh = rendered(&twice, false).0;
        assert_ne!(fresh[0], fresh[2], "{call}");
    }
    assert!(!rendered(r#"{{ sha256sum "a" }}{{ date "2006" 0 }}"#, false).1);
}

#[test]
#[ignore = "needs helm"]
fn helm_and_we_read_each_others_keys_and_ciphertexts() {
    for (maker, reader) in [
        (Renderer::Ours, Renderer::Helm),
        (Renderer::Helm, Renderer::Ours),
    ] {
        let run = |renderer: Renderer, template: String| {
            String::from_utf8(renderer.templates(&[template]).remove(0).unwrap()).unwrap()
        };
        for ca in [
            r#"genCA "ca" 1"#,
            r#"genPrivateKey "ecdsa" | genCAWithKey "ca" 1"#,
            r#"genPrivateKey "ed25519" | genCAWithKey "ca" 1"#,
        ] {
            let encoded = run(
                maker,
                format!("{{{{ $ca := {ca} }}}}{{{{ quote (b64enc $ca.Cert) (b64enc $ca.Key) }}}}"),
            );
            let signs = r#"{{ eq $ca.Key (genSignedCertWithKey "a" nil nil 1 $ca $ca.Key).Key }}"#;
            assert_eq!(
                run(
                    reader,
                    format!("{{{{ $ca := buildCustomCert {encoded} }}}}{signs}")
                ),
                "true",
                "{maker:?}: {ca}"
            );
        }
        let encrypted = run(
            maker,
            r#"{{ encryptAES "key" "a text of more than one block" | quote }}"#.to_owned(),
        );
        assert_eq!(
            run(reader, format!("{{{{ decryptAES \"key\" {encrypted} }}}}")),
            "a text of more than one block"
        );
    }
}

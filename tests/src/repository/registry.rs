//! A real OCI registry: Debian's `docker-registry`, which must be on PATH.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use oci_client::client::{ClientConfig, ClientProtocol, Config, ImageLayer};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use super::Identity;

/// A running registry. It stops when dropped.
pub struct DockerRegistry {
    /// `127.0.0.1:PORT`.
    pub address: String,
    _process: Child,
}

impl DockerRegistry {
    /// Starts a registry over plain HTTP that keeps its data in `dir`. `auth` is that section of its
    /// configuration, or null. Registries with one `dir` hold the same charts.
    pub async fn start(dir: &Path, auth: Value) -> Self {
        let mut config = json!({
            "version": "0.1",
            "log": {"accesslog": {"disabled": true}},
            "storage": {"filesystem": {"rootdirectory": dir.join("data")}},
            "http": {"addr": "127.0.0.1:0"},
        });
        if !auth.is_null() {
            config["auth"] = auth;
        }
        let path = dir.join("registry.yml");
        std::fs::write(&path, config.to_string()).expect("a writable directory");
        let mut process = Command::new("docker-registry")
            .arg("serve")
            .arg(path)
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .expect("docker-registry is on PATH");
        let mut log = BufReader::new(process.stderr.take().expect("a pipe")).lines();
        let mut seen = String::new();
        let address = loop {
            let line = tokio::time::timeout(Duration::from_secs(60), log.next_line()).await;
            let Ok(Ok(Some(line))) = line else {
                panic!("docker-registry did not start: {seen}")
            };
            match line.split_once("listening on ") {
                Some((_, rest)) => {
                    break rest
                        .split(['"', ',', ' '])
                        .next()
                        .unwrap_or_default()
                        .to_owned();
                }
                None => seen += &line,
            }
        };
        tokio::spawn(async move { while let Ok(Some(_)) = log.next_line().await {} });
        Self {
            address,
            _process: process,
        }
    }

    /// Pushes a chart archive as `helm push` does, and returns its `oci://` URL.
    pub async fn push(
        &self,
        repository: &str,
        version: &str,
        config: Vec<u8>,
        archive: Vec<u8>,
    ) -> String {
        let client = Client::new(ClientConfig {
            protocol: ClientProtocol::Http,
            use_monolithic_push: true,
            ..Default::default()
        });
        let reference = Reference::with_tag(
            self.address.clone(),
            repository.into(),
            version.replace('+', "_"),
        );
        let layer = ImageLayer::new(
            archive,
            "application/vnd.cncf.helm.chart.content.v1.tar+gzip".into(),
            None,
        );
        let config = Config::new(
            config,
            "application/vnd.cncf.helm.config.v1+json".into(),
            None,
        );
        client
            .push(&reference, &[layer], config, &RegistryAuth::Anonymous, None)
            .await
            .expect("the push succeeds");
        format!("oci://{}/{repository}", self.address)
    }
}

/// Makes the tokens that a registry with token authentication accepts.
pub struct TokenSigner(pub Identity);

impl TokenSigner {
    /// The registry's `auth` section, for a token service at `realm`.
    pub fn auth_section(&self, realm: &str) -> Value {
        json!({"token": {"realm": realm, "service": "registry", "issuer": "tests", "rootcertbundle": self.0.cert_file}})
    }

    /// A token that can pull these repositories.
    pub fn token(&self, repositories: &[&str]) -> String {
        let now = jiff::Timestamp::now().as_second();
        let access: Vec<_> = repositories
            .iter()
            .map(|name| json!({"type": "repository", "name": name, "actions": ["pull"]}))
            .collect();
        let header = json!({"typ": "JWT", "alg": "ES256", "x5c": [BASE64_STANDARD.encode(self.0.certificate.der())]});
        let claims = json!({"iss": "tests", "aud": "registry", "nbf": now - 60, "iat": now, "exp": now + 600, "access": access});
        let signed = [header, claims]
            .map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()))
            .join(".");
        let key = EcdsaKeyPair::from_pkcs8(
            &ECDSA_P256_SHA256_FIXED_SIGNING,
            &self.0.key.serialize_der(),
        )
        .expect("a P-256 key");
        let signature = key
            .sign(&aws_lc_rs::rand::SystemRandom::new(), signed.as_bytes())
            .expect("a signature");
        format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature))
    }
}

//! The gRPC and HTTP clients under the exporters, with the target's certificates and timeout.

use reqwest::blocking::Client;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Identity};

use super::settings::{Target, Tls};

/// Connects on first use, on the tokio runtime that is current now.
pub(super) fn grpc(target: &Target) -> anyhow::Result<Channel> {
    let mut endpoint = Endpoint::from_shared(target.url.clone())?
        .connect_timeout(target.timeout)
        .timeout(target.timeout);
    if let Some(tls) = &target.tls {
        let mut config = match &tls.authority {
            Some(pem) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(pem)),
            None => ClientTlsConfig::new().with_native_roots(),
        };
        if let Some((chain, key)) = &tls.identity {
            config = config.identity(Identity::from_pem(chain, key));
        }
        endpoint = endpoint.tls_config(config.timeout(target.timeout))?;
    }
    Ok(endpoint.connect_lazy())
}

/// Must not be called from asynchronous code.
pub(super) fn http(target: &Target) -> anyhow::Result<Client> {
    // A redirect would carry the configured headers, which hold credentials, to another host.
    let mut client = Client::builder()
        .timeout(target.timeout)
        .redirect(reqwest::redirect::Policy::none());
    match &target.tls {
        // Loading the system's roots is most of the cost of a client.
        None => client = client.tls_certs_only([]),
        Some(Tls {
            authority,
            identity,
        }) => {
            if let Some(pem) = authority {
                client = client.tls_certs_only(reqwest::Certificate::from_pem_bundle(pem)?);
            }
            if let Some((chain, key)) = identity {
                let pem = [key.as_slice(), b"\n", chain].concat();
                client = client.identity(reqwest::Identity::from_pem(&pem)?);
            }
        }
    }
    Ok(client.build()?)
}

//! Serving certificates and proxies.

use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use super::*;

/// A self-signed certificate that says it is a CA, as `openssl req -x509` makes them.
fn its_own_authority(name: &str, years: [i32; 2]) -> Identity {
    let (mut params, key) =
        (CertificateParams::new([name.to_owned()]).unwrap(), KeyPair::generate().unwrap());
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    [params.not_before, params.not_after] = years.map(|year| rcgen::date_time_ymd(year, 1, 1));
    let certificate = params.self_signed(&key).unwrap().pem();
    Identity { authority: certificate.clone(), certificate, key: key.serialize_pem() }
}

/// Its bundle has another CA and the serving certificate, but not that one's issuer.
fn pinned(name: &str) -> Identity {
    let identity = Identity::new(&[name]);
    Identity { authority: Identity::new(&[name]).authority + &identity.certificate, ..identity }
}

#[test]
fn a_certificate_in_the_bundle_is_trusted_for_its_name_and_dates_alone() {
    let stranger = Identity { authority: pinned("127.0.0.1").authority, ..pinned("127.0.0.1") };
    for (identity, refusal) in [
        (pinned("127.0.0.1"), None),
        (its_own_authority("127.0.0.1", [2001, 2101]), None),
        (pinned("other.example.com"), Some("not valid for name")),
        (its_own_authority("other.example.com", [2001, 2101]), Some("not valid for name")),
        (its_own_authority("127.0.0.1", [2001, 2002]), Some("expired")),
        (its_own_authority("127.0.0.1", [2100, 2101]), Some("not valid yet")),
        (stranger, Some("invalid peer certificate")),
    ] {
        let site = Site::showing(identity);
        match refusal {
            None => drop(check(site.binary(json!({}), good())).expect(0)),
            Some(cause) => assert_refused(site.binary(json!({}), good()), &[cause]),
        }
    }
}

#[test]
fn the_systems_roots_are_needed_only_to_verify_with() {
    let site = Site::new();
    let bare = |cluster: Value| {
        let binary = site.binary(json!({"certificate-authority-data": null}).with(cluster), good());
        binary
            .env("SSL_CERT_FILE", site.folder.write("none.pem", ""))
            .env("SSL_CERT_DIR", site.folder.path().join("none"))
    };
    check(bare(json!({"insecure-skip-tls-verify": true}))).expect(0);
    assert_refused(bare(json!({})), &["no CA", "certificate-authority"]);
}

/// A SOCKS5 proxy for the user `me` with the password `p@ss`, which connects everything to `port`.
fn socks(port: u16) -> String {
    let listener = harness::runtime().block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("socks5://me:p%40ss@{}", listener.local_addr().unwrap());
    harness::runtime().spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            tokio::spawn(async move {
                let mut message = [0; 300];
                for answer in [&[5, 2][..], &[1, 0], &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]] {
                    let length = client.read(&mut message).await?;
                    assert!(answer != [1, 0] || message[..length] == *b"\x01\x02me\x04p@ss");
                    client.write_all(answer).await?;
                }
                tokio::io::copy_bidirectional(
                    &mut client,
                    &mut TcpStream::connect(("127.0.0.1", port)).await?,
                )
                .await
            });
        }
    });
    url
}

#[test]
fn proxies_are_chosen_as_kubectl_chooses_them() {
    let site = Site::new();
    let closed = format!("127.0.0.1:{}", harness::process::free_port());
    // Only the proxy knows the way, and NO_PROXY has no say over proxy-url.
    let behind =
        json!({"server": format!("https://{closed}"), "proxy-url": socks(site.server.port)});
    check(site.binary(behind, good()).env("NO_PROXY", "127.0.0.1")).expect(0);
    check(site.binary(json!({}), good()).env("HTTPS_PROXY", format!("http://{closed}"))).expect(0);

    let via = |url: String| site.binary(json!({"proxy-url": url}), good());
    assert_refused(via(format!("http://me:hunter2@{closed}")), &["refused", "through the proxy"]);
    assert_refused(via(format!("ftp://me:hunter2@{closed}")), &["socks5://", "proxy-url"]);
    assert_refused(site.binary(json!({"server": closed}), good()), &["must begin with https://"]);
}

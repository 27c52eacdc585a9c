//! The URL of an object, and what a problem says of the store that holds it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::secrets::without_secrets;

/// How to reach the problem's URLs. Keys never go here.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StoreSettings {
    /// The server, if it is not the cloud's own, such as `http://127.0.0.1:8333`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub endpoint: Option<String>,
    /// The region of an S3 bucket. Default: `AWS_REGION`, or us-east-1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub region: Option<String>,
    #[serde(default)]
    pub credentials: Credentials,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum Credentials {
    /// Keys from the usual variables. With none, requests go unsigned.
    #[default]
    Environment,
    /// Unsigned requests, whatever the variables say.
    Anonymous,
    /// The role of this virtual machine or container, from the cloud's metadata service.
    Instance,
}

impl StoreSettings {
    /// The error has the key of the field.
    pub fn check(&self) -> Result<(), (&'static str, &'static str)> {
        let is_server = |url: Url| url.is_web() && url.query.is_empty();
        if self.endpoint.as_deref().is_some_and(|text| !Url::parse(text).is_ok_and(|url| url.is_some_and(is_server))) {
            return Err(("endpoint", "this must start with https:// or http://, and have no password or query"));
        }
        if self.region.as_deref().is_some_and(|region| !is_name(region, "-_")) {
            return Err(("region", "this must be a name such as us-east-1"));
        }
        Ok(())
    }
}

const SCHEMES: [(&str, &str); 8] = [
    ("s3", "s3"),
    ("s3a", "s3"),
    ("gs", "gs"),
    ("gcs", "gs"),
    ("az", "az"),
    ("abfs", "az"),
    ("https", "https"),
    ("http", "http"),
];

#[derive(Debug, PartialEq)]
pub struct Url<'a> {
    /// `s3`, `gs`, `az`, `https` or `http`.
    pub scheme: &'static str,
    /// Or the host of a web server.
    pub bucket: &'a str,
    /// With no slash at either end.
    pub key: &'a str,
    /// Only a web server's URL has one. In a bucket, `?` is a part of the key or of a pattern.
    pub query: &'a str,
}

impl<'a> Url<'a> {
    /// `None` if the text is a path.
    pub fn parse(text: &'a str) -> Result<Option<Self>, String> {
        let Some((written, rest)) = text.split_once("://") else { return Ok(None) };
        let Some(&(_, scheme)) = SCHEMES.iter().find(|(name, _)| name.eq_ignore_ascii_case(written)) else {
            let unknown = format!("{written}:// is not supported; a URL starts with s3://, gs://, az:// or https://");
            return if is_name(written, "+") { Err(unknown) } else { Ok(None) };
        };
        let (rest, query) = match scheme {
            "https" | "http" => rest.split_once('?').unwrap_or((rest, "")),
            _ if without_secrets(text) != text => {
                return Err("a bucket's URL has no password or query: keys come from the environment".into());
            }
            _ => (rest, ""),
        };
        let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
        let url = Self { scheme, bucket, key: key.trim_end_matches('/'), query };
        if !is_name(bucket, if url.is_web() { "-_.:[]" } else { "-_." }) {
            return Err(format!("after {scheme}:// comes the name of a bucket or a host, with no user or password"));
        }
        if !url.key.is_empty() && url.key.split('/').any(|part| ["", ".", ".."].contains(&part)) {
            return Err("no part of a URL between slashes can be empty, `.` or `..`".into());
        }
        Ok(Some(url))
    }

    pub fn names_a_web_server(text: &str) -> bool {
        matches!(Url::parse(text), Ok(Some(url)) if url.is_web())
    }

    pub fn is_web(&self) -> bool {
        self.scheme.starts_with("http")
    }
}

fn is_name(text: &str, punctuation: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("S3://data/a b/c.zarr/", ["s3", "data", "a b/c.zarr", ""])]
    #[case("gcs://data/t?.nc", ["gs", "data", "t?.nc", ""])]
    #[case("az://data", ["az", "data", "", ""])]
    #[case("https://host:8/a.nc/t2m?sig=x/y", ["https", "host:8", "a.nc/t2m", "sig=x/y"])]
    fn a_url_is_cut_into_its_parts(#[case] text: &str, #[case] parts: [&str; 4]) {
        let url = Url::parse(text).unwrap().unwrap();
        assert_eq!([url.scheme, url.bucket, url.key, url.query], parts);
    }

    #[rstest]
    #[case("ftp://host/a", "ftp:// is not supported")]
    #[case("s3:///a", "the name of a bucket")]
    #[case("s3://key:secret@data/a", "no password or query")]
    #[case("az://data/a?sig=secret", "no password or query")]
    #[case("https://user:secret@host/a", "no user or password")]
    #[case("s3://data/a//b", "can be empty")]
    #[case("s3://data/../b", "can be empty")]
    fn a_bad_url_is_refused(#[case] text: &str, #[case] why: &str) {
        assert!(Url::parse(text).unwrap_err().contains(why));
    }

    #[test]
    fn a_path_is_no_url() {
        assert_eq!(["a.zarr", "s3:/a", "./odd://name"].map(Url::parse), [Ok(None), Ok(None), Ok(None)]);
    }
}

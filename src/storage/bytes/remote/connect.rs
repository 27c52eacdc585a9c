//! Makes each cloud's client.
//!
//! Left without credentials, `object_store` asks the cloud's metadata address for some, and for a put to Google it does
//! so even when told not to sign. So each client is given a source of credentials by name, or else blank ones. Only
//! [`Credentials::Instance`] leaves the choice to the library.

use std::{collections::BTreeMap, path::Path, str::FromStr, sync::Arc};

use object_store::{
    ObjectStore, RetryConfig, StaticCredentialProvider,
    aws::{AmazonS3Builder, AmazonS3ConfigKey as S3Key, AwsCredential},
    azure::{AzureConfigKey as AzureKey, AzureCredential, MicrosoftAzureBuilder},
    gcp::{GoogleCloudStorageBuilder, GoogleConfigKey as GoogleKey},
    http::HttpBuilder,
    list::PaginatedListStore,
    multipart::MultipartStore,
};

use super::transport::Transport;
use crate::{
    base::secrets::without_secrets,
    storage::{StoreSettings, Url, url::Credentials},
};

/// Where `gcloud auth application-default login` leaves its credentials, from the home folder.
const GCLOUD_LOGIN: &str = ".config/gcloud/application_default_credentials.json";

pub trait Cloud: ObjectStore + MultipartStore + PaginatedListStore {}

impl<T: ObjectStore + MultipartStore + PaginatedListStore> Cloud for T {}

#[derive(Clone, Debug)]
pub enum Server {
    Cloud(Arc<dyn Cloud>),
    /// It is only read, and cannot list.
    Web(Arc<dyn ObjectStore>),
}

/// The variables that are not empty.
pub struct Environment(BTreeMap<String, String>);

impl Environment {
    pub fn of_process() -> Self {
        let text =
            std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
        Self(text.filter(|(_, value)| !value.is_empty()).collect())
    }

    /// Those that start with a cloud's prefix, and that the library knows.
    fn settings<K: FromStr>(&self, prefix: &str) -> impl Iterator<Item = (K, &str)> {
        let own = self.0.iter().filter(move |(name, _)| name.starts_with(prefix));
        own.filter_map(|(name, value)| Some((name.to_ascii_lowercase().parse().ok()?, value.as_str())))
    }
}

pub fn server(
    url: &Url,
    settings: &StoreSettings,
    environment: &Environment,
    transport: &Transport,
) -> Result<Server, String> {
    fn cloud(client: impl Cloud) -> Server {
        Server::Cloud(Arc::new(client))
    }
    // The session retries, so that all kinds of failure follow one rule.
    let (once, transport) = (RetryConfig { max_retries: 0, ..RetryConfig::default() }, transport.clone());
    let built = match url.scheme {
        "s3" => s3(settings, environment)
            .with_bucket_name(url.bucket)
            .with_retry(once)
            .with_http_connector(transport)
            .build()
            .map(cloud),
        "gs" => google(settings, environment)
            .with_bucket_name(url.bucket)
            .with_retry(once)
            .with_http_connector(transport)
            .build()
            .map(cloud),
        "az" => azure(settings, environment)?
            .with_container_name(url.bucket)
            .with_retry(once)
            .with_http_connector(transport)
            .build()
            .map(cloud),
        web => {
            let root = format!("{web}://{}/?{}", url.bucket, url.query);
            let builder = HttpBuilder::new().with_url(root.trim_end_matches('?')).with_retry(once);
            builder.with_http_connector(transport).build().map(|client| Server::Web(Arc::new(client)))
        }
    };
    built.map_err(|cause| without_secrets(&cause.to_string()))
}

/// The variables' keys count only under [`Credentials::Environment`].
fn uses_keys(settings: &StoreSettings) -> bool {
    settings.credentials == Credentials::Environment
}

fn s3(settings: &StoreSettings, environment: &Environment) -> AmazonS3Builder {
    let is_key = |key: &S3Key| {
        matches!(key, S3Key::AccessKeyId | S3Key::SecretAccessKey | S3Key::Token | S3Key::WebIdentityTokenFile)
    };
    let mut builder = AmazonS3Builder::new();
    for (key, value) in environment.settings("AWS_").filter(|(key, _)| uses_keys(settings) || !is_key(key)) {
        builder = builder.with_config(key, value);
    }
    for (key, value) in [(S3Key::S3Endpoint, &settings.endpoint), (S3Key::Region, &settings.region)] {
        if let Some(value) = value {
            builder = builder.with_config(key, value);
        }
    }
    let has = |key| builder.get_config_value(&key).is_some();
    let has_keys = has(S3Key::AccessKeyId) || has(S3Key::SecretAccessKey);
    let has_role = has(S3Key::WebIdentityTokenFile) && has(S3Key::RoleArn);
    if has_keys || has_role || settings.credentials == Credentials::Instance {
        return builder;
    }
    let blank = AwsCredential { key_id: String::new(), secret_key: String::new(), token: None };
    builder.with_skip_signature(true).with_credentials(Arc::new(StaticCredentialProvider::new(blank)))
}

fn google(settings: &StoreSettings, environment: &Environment) -> GoogleCloudStorageBuilder {
    let keys = [
        GoogleKey::ServiceAccount,
        GoogleKey::ServiceAccountKey,
        GoogleKey::ApplicationCredentials,
        GoogleKey::BearerToken,
    ];
    let mut builder = GoogleCloudStorageBuilder::new();
    let login = environment.0.get("HOME").map(|home| Path::new(home).join(GCLOUD_LOGIN));
    if let Some(login) = login.filter(|login| uses_keys(settings) && login.is_file()) {
        builder = builder.with_application_credentials(login.to_string_lossy());
    }
    for (key, value) in environment.settings("GOOGLE_").filter(|(key, _)| uses_keys(settings) || !keys.contains(key)) {
        builder = builder.with_config(key, value);
    }
    if let Some(endpoint) = &settings.endpoint {
        builder = builder.with_base_url(endpoint.trim_end_matches('/'));
    }
    if keys.iter().any(|key| builder.get_config_value(key).is_some()) || settings.credentials == Credentials::Instance {
        return builder;
    }
    builder.with_skip_signature(true).with_bearer_token("")
}

fn azure(settings: &StoreSettings, environment: &Environment) -> Result<MicrosoftAzureBuilder, String> {
    let sources: [(&str, &[AzureKey]); 5] = [
        ("bearer_token", &[AzureKey::Token]),
        ("access_key", &[AzureKey::AccessKey]),
        ("workload_identity", &[AzureKey::ClientId, AzureKey::AuthorityId, AzureKey::FederatedTokenFile]),
        ("client_secret", &[AzureKey::ClientId, AzureKey::AuthorityId, AzureKey::ClientSecret]),
        ("sas_token", &[AzureKey::SasKey]),
    ];
    let mut builder = MicrosoftAzureBuilder::new();
    // The first two are the names that Azure's own command line reads.
    let aliases = [("AZURE_STORAGE_ACCOUNT", AzureKey::AccountName), ("AZURE_STORAGE_KEY", AzureKey::AccessKey)];
    let aliased = aliases.into_iter().filter_map(|(name, key)| Some((key, environment.0.get(name)?.as_str())));
    for (key, value) in aliased.chain(environment.settings("AZURE_")) {
        builder = builder.with_config(key, value);
    }
    if let Some(endpoint) = &settings.endpoint {
        builder = builder.with_endpoint(endpoint.clone());
    }
    let has = |key| builder.get_config_value(key).is_some();
    if !has(&AzureKey::AccountName) {
        return Err("az:// needs the account's name in AZURE_STORAGE_ACCOUNT_NAME".into());
    }
    let source = sources.iter().find(|(_, keys)| keys.iter().all(has)).map(|(name, _)| *name);
    Ok(match (settings.credentials, source) {
        (Credentials::Instance, _) => builder.with_credential_type("managed_identity"),
        (Credentials::Environment, Some(source)) => builder.with_credential_type(source),
        _ => {
            let blank = StaticCredentialProvider::new(AzureCredential::BearerToken(String::new()));
            builder.with_skip_signature(true).with_credentials(Arc::new(blank))
        }
    })
}

/// These look at how a client is configured. None makes a request.
#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::{super::transport::READ_TIMEOUT, *};

    /// The library's types that ask a metadata address for the credentials of a request.
    const ASKERS: [&str; 4] = [
        "InstanceCredentialProvider",
        "TaskCredentialProvider",
        "EKSPodCredentialProvider",
        "ImdsManagedIdentityProvider",
    ];

    fn environment(variables: &str) -> Environment {
        let pairs = variables.split(' ').chain(["AZURE_STORAGE_ACCOUNT=a"]).filter_map(|pair| pair.split_once('='));
        Environment(pairs.map(|(name, value)| (name.into(), value.into())).collect())
    }

    fn settings(credentials: Credentials) -> StoreSettings {
        StoreSettings { endpoint: Some("http://127.0.0.1:9".into()), region: None, credentials }
    }

    fn client(scheme: &'static str, credentials: Credentials, variables: &str) -> String {
        let (url, transport) = (Url { scheme, bucket: "b", key: "", query: "" }, Transport::new(READ_TIMEOUT).unwrap());
        format!("{:?}", server(&url, &settings(credentials), &environment(variables), &transport).unwrap())
    }

    fn would_ask(client: &str) -> bool {
        ASKERS.iter().any(|asker| client.contains(asker))
    }

    #[rstest]
    #[case("s3", "")]
    #[case("s3", "AWS_SKIP_SIGNATURE=false AWS_ROLE_ARN=r AWS_SESSION_TOKEN=t")]
    #[case("s3", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI=/x AWS_WEB_IDENTITY_TOKEN_FILE=f")]
    #[case("gs", "")]
    #[case("gs", "GOOGLE_SKIP_SIGNATURE=false")]
    #[case("az", "")]
    #[case("az", "AZURE_CLIENT_ID=c AZURE_TENANT_ID=t AZURE_CREDENTIAL_TYPE=managed_identity")]
    fn with_no_keys_requests_go_unsigned(#[case] scheme: &'static str, #[case] variables: &str) {
        let client = client(scheme, Credentials::Environment, variables);
        assert!(client.contains("skip_signature: true") && !would_ask(&client), "{client}");
    }

    #[rstest]
    #[case("s3", "AWS_ACCESS_KEY_ID=a AWS_SECRET_ACCESS_KEY=b")]
    #[case("s3", "AWS_ROLE_ARN=r AWS_WEB_IDENTITY_TOKEN_FILE=f")]
    #[case("gs", "GOOGLE_BEARER_TOKEN=t")]
    #[case("az", "AZURE_STORAGE_KEY=YQ==")]
    #[case("az", "AZURE_STORAGE_SAS_TOKEN=sig=s AZURE_CREDENTIAL_TYPE=managed_identity")]
    #[case("az", "AZURE_CLIENT_ID=c AZURE_TENANT_ID=t AZURE_CLIENT_SECRET=s")]
    fn keys_sign_unless_anonymous(#[case] scheme: &'static str, #[case] variables: &str) {
        for (credentials, is_unsigned) in [(Credentials::Environment, false), (Credentials::Anonymous, true)] {
            let client = client(scheme, credentials, variables);
            assert!(client.contains(&format!("skip_signature: {is_unsigned}")) && !would_ask(&client), "{client}");
        }
    }

    #[test]
    fn instance_is_configured_to_ask_whatever_keys_there_are() {
        let keys = "AWS_ACCESS_KEY_ID=a AWS_SECRET_ACCESS_KEY=b GOOGLE_BEARER_TOKEN=t AZURE_STORAGE_KEY=YQ==";
        assert!(["s3", "az"].iter().all(|scheme| would_ask(&client(scheme, Credentials::Instance, keys))));
        // Building Google's would read this user's own login, if there is one.
        let builder = google(&settings(Credentials::Instance), &environment(keys));
        assert_eq!(builder.get_config_value(&GoogleKey::BearerToken), None);
        assert_eq!(builder.get_config_value(&GoogleKey::SkipSignature).unwrap(), "false");
    }
}

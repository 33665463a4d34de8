//! Reaching Temporal: the flags, over the variables and profiles that its own tools read.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, anyhow};
use clap::Args;
use temporalio_client::{Client, ClientOptions, Connection, ConnectionOptions};
use temporalio_common::data_converters::DataConverter;
use temporalio_common::envconfig::{
    ClientConfigProfile, DataSource, LoadClientConfigProfileOptions, load_client_config_profile,
};

const TEMPORAL: &str = "Temporal";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Args, Clone)]
pub(crate) struct ServerFlags {
    /// The server [default: TEMPORAL_ADDRESS, or localhost:7233]
    #[arg(long, value_name = "HOST:PORT", help_heading = TEMPORAL)]
    address: Option<String>,
    /// The namespace [default: TEMPORAL_NAMESPACE, or default]
    #[arg(long, value_name = "NAME", help_heading = TEMPORAL)]
    namespace: Option<String>,
    /// The queue that the workers serve [default: the run's own, or windlass]
    #[arg(long, value_name = "NAME", env = "WINDLASS_TASK_QUEUE", help_heading = TEMPORAL)]
    pub(crate) task_queue: Option<String>,
    /// A profile in temporal.toml [default: TEMPORAL_PROFILE, or default]
    #[arg(long, value_name = "NAME", help_heading = TEMPORAL)]
    profile: Option<String>,
    /// An API key, which turns TLS on; TEMPORAL_API_KEY keeps it off the command line
    #[arg(long, value_name = "KEY", help_heading = TEMPORAL)]
    api_key: Option<String>,
    /// Use TLS; the options below turn it on too
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL", hide_possible_values = true, help_heading = TEMPORAL)]
    tls: Option<bool>,
    /// The server's certificate authority
    #[arg(long, value_name = "FILE", help_heading = TEMPORAL)]
    tls_ca_path: Option<String>,
    /// This client's certificate
    #[arg(long, value_name = "FILE", help_heading = TEMPORAL)]
    tls_cert_path: Option<String>,
    /// That certificate's key
    #[arg(long, value_name = "FILE", help_heading = TEMPORAL)]
    tls_key_path: Option<String>,
    /// The name in the server's certificate, if it is not the address
    #[arg(long, value_name = "NAME", help_heading = TEMPORAL)]
    tls_server_name: Option<String>,
}

impl ServerFlags {
    pub(crate) fn queue(&self) -> &str {
        self.task_queue.as_deref().unwrap_or("windlass")
    }

    pub(crate) async fn connect(&self, converter: DataConverter) -> Result<Client> {
        let profile = self.profile()?;
        let namespace = profile.namespace.clone().unwrap_or("default".into());
        let mut options = ConnectionOptions::try_from(profile).map_err(bad_setting)?;
        options.connect_timeout = Some(CONNECT_TIMEOUT);
        let address = options.target.authority().to_owned();
        let connection = Connection::connect(options).await.map_err(|error| {
            anyhow!("could not reach Temporal at {address} ({}); start it, or name another with --address", plainly(error))
        })?;
        Ok(Client::new(
            connection,
            ClientOptions::new(namespace).data_converter(converter).build(),
        )?)
    }

    /// The files and the values that let one in to Temporal, which a run must not get.
    pub(crate) fn credentials(&self) -> Result<(Vec<PathBuf>, Vec<String>)> {
        let profile = self.profile()?;
        let mut values: Vec<String> = profile.api_key.into_iter().collect();
        values.extend(profile.grpc_meta.into_values());
        let variable = |name| std::env::var_os(name).map(PathBuf::from);
        let configs =
            variable("XDG_CONFIG_HOME").or(variable("HOME").map(|home| home.join(".config")));
        let files = [variable("TEMPORAL_CONFIG_FILE"), configs.map(|dir| dir.join("temporalio"))];
        let mut files: Vec<PathBuf> = files.into_iter().flatten().collect();
        match profile.tls.and_then(|tls| tls.client_key) {
            Some(DataSource::Path(path)) => files.push(path.into()),
            Some(DataSource::Data(key)) => values.push(String::from_utf8_lossy(&key).into()),
            _ => {}
        }
        Ok((files.iter().flat_map(|file| file.canonicalize()).collect(), values))
    }

    fn profile(&self) -> Result<ClientConfigProfile> {
        let mut wanted = LoadClientConfigProfileOptions::default();
        wanted.config_file_profile.clone_from(&self.profile);
        let mut profile = load_client_config_profile(wanted, None).map_err(bad_setting)?;
        let flags = self.clone();
        profile.address = flags.address.or(profile.address);
        profile.namespace = flags.namespace.or(profile.namespace);
        profile.api_key = flags.api_key.or(profile.api_key);
        let files = [flags.tls_ca_path, flags.tls_cert_path, flags.tls_key_path];
        let [ca, cert, key] = files.map(|path| path.map(DataSource::Path));
        if flags.tls.is_some()
            || ca.is_some()
            || cert.is_some()
            || key.is_some()
            || flags.tls_server_name.is_some()
        {
            let tls = profile.tls.get_or_insert_default();
            tls.disabled = Some(flags.tls == Some(false));
            tls.server_ca_cert = ca.or(tls.server_ca_cert.take());
            tls.client_cert = cert.or(tls.client_cert.take());
            tls.client_key = key.or(tls.client_key.take());
            tls.server_name = flags.tls_server_name.or(tls.server_name.take());
        }
        Ok(profile)
    }
}

fn bad_setting(why: impl ToString) -> windlass_host::Error {
    windlass_host::Error::Setting { name: TEMPORAL.into(), why: why.to_string() }
}

/// The last cause of an error of the SDK's, whose own text repeats each cause with its internals.
pub(crate) fn plainly(error: impl Into<anyhow::Error>) -> String {
    let error = error.into();
    let cause = error.root_cause();
    let status = cause.downcast_ref::<temporalio_client::tonic::Status>();
    status.map_or_else(|| cause.to_string(), |status| status.message().to_owned())
}

//! Opens connections to one server.

use std::fmt::Display;
use std::io;

use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Cmd, RedisConnectionInfo, RedisError, cmd};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use super::config::{Address, Config, Login};
use crate::transport::TransportError;

pub(super) trait Socket: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Socket for T {}

pub(super) async fn socket(config: &Config, address: &Address) -> io::Result<Box<dyn Socket>> {
    let open = async {
        let stream = TcpStream::connect((&*address.host, address.port)).await?;
        stream.set_nodelay(true)?;
        #[cfg(feature = "redis-tls")]
        if let Some(tls) = &config.tls {
            let name = address.host.clone().try_into().map_err(io::Error::other)?;
            return Ok(Box::new(tls.connect(name, stream).await?) as _);
        }
        Ok(Box::new(stream) as _)
    };
    tokio::time::timeout(config.timeout, open).await?
}

/// What a new connection sends first. Each is answered with a status.
pub(super) fn greeting(login: &Login) -> Vec<Cmd> {
    let auth = (login.user.is_some() || login.password.is_some())
        .then(|| cmd("AUTH").arg(&login.user).arg(login.password.as_deref().unwrap_or("")).take());
    let select = (login.database != 0).then(|| cmd("SELECT").arg(login.database).take());
    // PING finds a missing password, and a server that is still loading.
    auth.into_iter().chain(select).chain([cmd("PING")]).collect()
}

/// A connection for everything but blocking reads.
pub(super) async fn connection(
    config: &Config,
    address: &Address,
    login: &Login,
) -> Result<MultiplexedConnection, TransportError> {
    let socket = socket(config, address).await.map_err(|error| unreachable(address, error))?;
    let settings = AsyncConnectionConfig::new().set_response_timeout(Some(config.timeout));
    let info = RedisConnectionInfo::default().set_skip_set_lib_name();
    let (mut connection, driver) = MultiplexedConnection::new_with_config(&info, socket, settings)
        .await
        .map_err(|error| unreachable(address, error))?;
    tokio::spawn(driver);
    for command in greeting(login) {
        command.exec_async(&mut connection).await.map_err(|error| failed(address, &error))?;
    }
    Ok(connection)
}

pub(super) fn unreachable(address: &Address, error: impl Display) -> TransportError {
    TransportError::transient(format!("cannot reach Redis at {address}: {error}"))
}

pub(super) fn failed(address: &Address, error: &RedisError) -> TransportError {
    match error.code() {
        Some(code) => refused(address, code, error.detail().unwrap_or_default()),
        None => unreachable(address, error),
    }
}

pub(super) fn refused(address: &Address, code: &str, detail: &str) -> TransportError {
    // An unknown command is answered with its arguments, which may be a password or a payload.
    let detail = detail.split(", with args").next().unwrap_or_default();
    let cure = match code {
        "NOAUTH" | "WRONGPASS" => " (check the user and password in the URL)",
        "OOM" => " (raise maxmemory, or set `retention` in the URL)",
        _ => "",
    };
    let text = format!("Redis at {address} answered {code} {detail}{cure}");
    match code {
        "ERR" if detail.starts_with("max number of clients") => TransportError::transient(text),
        "NOAUTH" | "WRONGPASS" | "NOPERM" | "WRONGTYPE" | "ERR" => TransportError::permanent(text),
        _ => TransportError::transient(text),
    }
}

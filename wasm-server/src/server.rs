//! Takes connections, and gives each a thread.

use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use shim_target::Description;
use shim_target::text::printable;
use wasm_backend::{PreparedFacts, Prototype, Settings};
use wasm_harness::{Harness, Options};
use wasm_module::Engine;
use wasm_runtime::with_large_stack;

use crate::channel::{Channel, HungUp};
use crate::listener::Listener;
use crate::messages::{Hello, MAGIC, Reply, VERSION, Welcome};
use crate::session::ClientSession;
use crate::stream::Stream;

const HELLO_PATIENCE: Duration = Duration::from_secs(5);
const MAX_HELLO_BYTES: usize = 64;
/// Beyond the clients: connections that have yet to say hello, or are being refused.
const MAX_STRANGERS: usize = 64;
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub clients: usize,
    /// A client that is silent for longer loses its connection.
    pub idle: Duration,
}

pub struct Server {
    original: Prototype,
    welcome: Welcome,
    description: Description,
    limits: Limits,
    connections: Seats,
    clients: Seats,
}

impl Server {
    /// Compiles the module and runs its set-up.
    pub fn new(settings: &Settings, limits: Limits) -> Result<Self> {
        let Settings { harness, options, .. } = settings;
        let (original, facts) = Prototype::prepare(settings)?;
        let PreparedFacts { description, has_goal, map_size, input_shape, seed, checks, adds_checks, blind_spots } =
            facts;
        let file = |(name, bytes): &(OsString, Vec<u8>)| (name.as_bytes().to_vec(), bytes.len());
        Ok(Self {
            welcome: Welcome {
                module_name: description.name.clone(),
                harness: Harness { module: PathBuf::new(), ..harness.clone() }.to_toml()?,
                fingerprint: fingerprint(&description, options)?,
                seed,
                map_size,
                input_shape,
                timeout_ms: options.timeout_ms,
                has_goal,
                checks,
                adds_checks,
                blind_spots,
                settings: description.settings.to_string(),
                origin: description.origin.to_string(),
                files: description.files.iter().map(file).collect(),
            },
            description,
            original,
            limits,
            connections: Seats::new(limits.clients.saturating_add(MAX_STRANGERS)),
            clients: Seats::new(limits.clients),
        })
    }

    pub fn serve(&self, listener: &Listener) -> ! {
        thread::scope(|scope| {
            loop {
                let started = listener.accept().map_err(Into::into).and_then(|stream| self.start(scope, stream));
                if let Err(error) = started {
                    tracing::warn!("cannot take a connection: {error:#}");
                    thread::sleep(PAUSE_AFTER_FAILED_ACCEPT);
                }
            }
        })
    }

    fn start<'a>(&'a self, scope: &'a thread::Scope<'a, '_>, stream: Stream) -> Result<()> {
        let mut channel = Channel::new(stream, HELLO_PATIENCE)?;
        let Some(seat) = self.connections.take() else {
            // So short a frame cannot block, and if it fails the peer has gone.
            let _ = channel.send(&Reply::<()>::Err("there are too many connections".into()), &[]);
            return Ok(());
        };
        thread::Builder::new().name("client".into()).spawn_scoped(scope, move || {
            let _seat = seat;
            match with_large_stack(|| self.converse(&mut channel)) {
                Err(error) if !error.is::<HungUp>() => {
                    let cause = format!("{error:#}");
                    tracing::warn!("closing a connection: {}", printable(&cause));
                    let _ = channel.close_with(&Reply::<()>::Err(cause));
                }
                _ => tracing::debug!("a client has left"),
            }
        })?;
        Ok(())
    }

    fn converse(&self, channel: &mut Channel) -> Result<()> {
        const STRANGER: &str = "this is wasm-server, which only afl-shim can use";
        let (hello, _) = channel.receive::<Hello>(MAX_HELLO_BYTES).context(STRANGER)?;
        ensure!(hello.magic == MAGIC, STRANGER);
        ensure!(
            hello.version == VERSION,
            "the server speaks version {VERSION} of the protocol and the client version {}: use one release for both",
            hello.version
        );
        let _seat = self
            .clients
            .take()
            .ok_or_else(|| anyhow!("the server has its limit of {} clients (--max-clients)", self.limits.clients))?;
        channel.send(&Reply::Ok(&self.welcome), &[])?;
        tracing::debug!("a client has come");
        channel.set_patience(self.limits.idle)?;
        ClientSession::serve(channel, &self.description, &self.original, Duration::from_millis(self.welcome.timeout_ms))
    }
}

/// Leaves out the engine and the module's place, which may change in a restart.
fn fingerprint(target: &Description, options: &Options) -> Result<u64> {
    let options = serde_json::to_string(&Options { engine: Engine::default(), ..options.clone() })?;
    let mut hasher = DefaultHasher::new();
    (env!("CARGO_PKG_VERSION"), &target.files, options).hash(&mut hasher);
    Ok(hasher.finish())
}

struct Seats(AtomicUsize);

/// Is given back when dropped.
struct Seat<'a>(&'a Seats);

impl Seats {
    fn new(count: usize) -> Self {
        Self(AtomicUsize::new(count))
    }

    fn take(&self) -> Option<Seat<'_>> {
        let taken = self.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |free| free.checked_sub(1));
        taken.ok().map(|_| Seat(self))
    }
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        self.0.0.fetch_add(1, Ordering::Relaxed);
    }
}

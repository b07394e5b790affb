//! A WebAssembly module that a `wasm-server` runs for us.

use std::cell::Cell;
use std::ffi::OsString;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use campaign::afl::Plan;
use campaign::{Description, Folder};
use serde_json::json;
use shim_target::InputShape;
use wasm_server::serve::{Address, Remote, Welcome};
use wasm_server::settings::{TargetArgs, Variables};

use super::{Backend, Runner};

#[derive(clap::Args, Clone, Debug)]
pub struct ServerArgs {
    /// In place of TARGET: use the wasm-server at this socket path or loopback HOST:PORT [env: SHIM_SERVER]
    #[arg(long, value_name = "ADDRESS")]
    server: Option<Option<Address>>,
}

impl ServerArgs {
    /// Gives `None` if no server is asked for.
    pub fn connect(&self, target: &TargetArgs, variables: &Variables) -> Result<Option<Served>> {
        let address = match &self.server {
            Some(Some(address)) => address.clone(),
            None if target.target.is_some() || variables.get(&["SHIM_SERVER"]).is_none() => return Ok(None),
            _ => Address::by_default(variables)?.context("--server needs an ADDRESS")?,
        };
        ensure!(
            *target == TargetArgs::default(),
            "the server at {address} has its own target and options: give them to wasm-server"
        );
        let remote = Remote::connect(&address)?;
        Ok(Some(Served { address, welcome: remote.welcome().clone(), unused: Cell::new(Some(remote)) }))
    }
}

pub struct Served {
    address: Address,
    welcome: Welcome,
    /// The connection that brought the welcome.
    unused: Cell<Option<Remote>>,
}

impl Backend for Served {
    fn name(&self) -> String {
        self.welcome.module_name.clone()
    }

    fn open(&self) -> Result<Box<dyn Runner>> {
        let remote = self.unused.take().map_or_else(|| Remote::connect(&self.address), Ok)?;
        Ok(Box::new(if afl_bridge::under_afl() { remote } else { remote.describing_runs() }))
    }

    fn timeout(&self) -> Duration {
        Duration::from_millis(self.welcome.timeout_ms)
    }

    fn seed(&self, _: &InputShape) -> Result<Option<Vec<u8>>> {
        Ok(self.welcome.seed.clone())
    }

    fn words(&self) -> Vec<OsString> {
        vec!["--server".into(), self.address.to_string().into()]
    }

    fn variables(&self) -> Result<Vec<(String, OsString)>> {
        Ok(vec![("SHIM_SERVER".into(), self.address.absolute()?.to_string().into())])
    }

    fn describe(&self) -> Result<Description> {
        let version = format!("{:016x}\n", self.welcome.fingerprint);
        Ok(Description {
            name: self.name(),
            identity: json!({"served": self.name(), "harness": self.welcome.harness}),
            settings: json!({}),
            files: vec![("fingerprint".into(), version.into())],
        })
    }

    fn adapt(&self, plan: &mut Plan, _: &Folder) -> Result<()> {
        plan.shim_arguments.extend(["--server".into(), self.address.absolute()?.to_string().into()]);
        Ok(())
    }

    fn compares(&self) -> bool {
        true
    }
}

impl Runner for Remote {
    fn results(&self) -> Vec<String> {
        Remote::results(self)
    }

    fn output(&self) -> &[u8] {
        Remote::output(self)
    }

    fn edges_hit(&self, map: &[u8]) -> usize {
        wasm_server::edges_hit(map)
    }
}

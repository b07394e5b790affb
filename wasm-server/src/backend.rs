//! A WebAssembly module that a `wasm-server` runs for us.

use std::cell::Cell;
use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::json;
use shim_target::{Backend, Description, FarTarget, InputShape, Runner, ShimSetup, Target, Traits};

use crate::address::Address;
use crate::client::Remote;
use crate::messages::Welcome;

pub struct Served {
    address: Address,
    welcome: Welcome,
    /// The connection that brought the welcome.
    unused: Cell<Option<Remote>>,
}

impl Served {
    pub fn connect(address: Address) -> Result<Self> {
        let remote = Remote::connect(&address)?;
        Ok(Self { address, welcome: remote.welcome().clone(), unused: Cell::new(Some(remote)) })
    }

    fn connection(&self) -> Result<Remote> {
        self.unused.take().map_or_else(|| Remote::connect(&self.address), Ok)
    }
}

impl Backend for Served {
    fn name(&self) -> String {
        self.welcome.module_name.clone()
    }

    fn open(&self) -> Result<Box<dyn Target>> {
        Ok(Box::new(self.connection()?))
    }

    fn open_far(&self) -> Result<Option<Box<dyn FarTarget>>> {
        Ok(Some(Box::new(self.connection()?)))
    }

    fn runner(&self) -> Result<Box<dyn Runner>> {
        Ok(Box::new(self.connection()?))
    }

    fn traits(&self) -> Traits {
        Traits { has_goal: self.welcome.has_goal, compares: true, is_screened: true, parses: true, ..Traits::default() }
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

    /// The folder gets its own copy of the module, so that `triage` and `cov` need no server.
    fn describe(&self) -> Result<Description> {
        Ok(Description {
            name: self.name(),
            identity: json!({"served": self.name(), "harness": self.welcome.harness}),
            settings: serde_json::from_str(&self.welcome.settings)?,
            files: self.connection()?.files().context("cannot get the module from the server")?,
            origin: serde_json::from_str(&self.welcome.origin)?,
        })
    }

    fn shim_setup(&self, _: &Path) -> Result<ShimSetup> {
        let arguments = vec!["--server".into(), self.address.absolute()?.to_string().into()];
        Ok(ShimSetup { arguments, ..ShimSetup::default() })
    }
}

//! A module behind a server as a kind of target.

use anyhow::{Context, Result, ensure};
use clap::{Args, Command};
use findings::Folder;
use shim_cli::{BackendKind, Request};
use shim_settings::{Declaration, Variables};
use shim_target::Backend;

use crate::address::{ADDRESS_VARIABLE, Address, HOST_VARIABLE, PORT_VARIABLE};
use crate::backend::Served;
use crate::limits::LimitFlags;

#[derive(Args)]
struct ServerFlag {
    /// In place of TARGET: use the wasm-server at this socket path or loopback HOST:PORT [env: SHIM_SERVER]
    #[arg(long, value_name = "ADDRESS")]
    server: Option<Option<Address>>,
}

pub struct Servers;

impl BackendKind for Servers {
    fn add_flags(&self, command: Command) -> Command {
        ServerFlag::augment_args(command)
    }

    fn declarations(&self) -> Vec<Declaration> {
        let address = Declaration { variable: ADDRESS_VARIABLE.into(), flag: Some("--server".into()) };
        let parts = Declaration::without_flags(&[HOST_VARIABLE, PORT_VARIABLE]);
        [vec![address], parts, Declaration::all_of::<LimitFlags>()].concat()
    }

    fn claims(&self, request: &Request<'_>) -> bool {
        let has_variable = request.variables.get(ADDRESS_VARIABLE).is_some();
        request.matches.contains_id("server") || (has_variable && !request.is_target_typed)
    }

    fn select(&self, request: &Request<'_>) -> Result<Box<dyn Backend>> {
        let address = address(request)?;
        ensure!(!request.is_target_typed, refusal(&address));
        Ok(Box::new(Served::connect(address)?))
    }

    /// Its one flag makes it claim the target.
    fn stray_flags(&self, _: &Request<'_>) -> Result<Option<String>> {
        Ok(None)
    }

    fn refusal_of_other_flags(&self, request: &Request<'_>) -> Result<Option<String>> {
        Ok(Some(refusal(&address(request)?)))
    }

    /// The folder has its own copy of the module, which opens as any other does.
    fn reopen(&self, _: &Folder, _: &Variables) -> Result<Option<Box<dyn Backend>>> {
        Ok(None)
    }
}

fn address(request: &Request<'_>) -> Result<Address> {
    match request.matches.get_one::<Address>("server") {
        Some(address) => Ok(address.clone()),
        None => Address::by_default(request.variables)?.context("--server needs an ADDRESS"),
    }
}

fn refusal(address: &Address) -> String {
    format!("the server at {address} has its own target and options: give them to wasm-server")
}

//! A board as a kind of target.

use anyhow::Result;
use clap::{Args, Command, FromArgMatches, Subcommand};
use findings::Folder;
use pi_client::Place;
use shim_cli::{BackendKind, OwnCommand, Request};
use shim_settings::{Declaration, Variables};
use shim_target::Backend;

use crate::options::BoardFlags;
use crate::{commands, stored};

pub struct Boards;

impl BackendKind for Boards {
    fn add_flags(&self, command: Command) -> Command {
        BoardFlags::augment_args(command)
    }

    fn declarations(&self) -> Vec<Declaration> {
        BoardFlags::declarations()
    }

    fn claims(&self, request: &Request<'_>) -> bool {
        name(request).starts_with(Place::PREFIX)
    }

    fn select(&self, request: &Request<'_>) -> Result<Box<dyn Backend>> {
        let flags = BoardFlags::from_arg_matches(request.matches)?;
        Ok(Box::new(flags.resolve(Place::parse(name(request))?, request.variables)?))
    }

    fn stray_flags(&self, request: &Request<'_>) -> Result<Option<String>> {
        let are_given = BoardFlags::from_arg_matches(request.matches)?.are_given();
        Ok(are_given.then(|| "board options need a board as the target, such as pi:qemu".into()))
    }

    fn refusal_of_other_flags(&self, request: &Request<'_>) -> Result<Option<String>> {
        Ok(Some(format!("{} is a board, which takes no function, seed CSV or WebAssembly options", name(request))))
    }

    fn reopen(&self, folder: &Folder, variables: &Variables) -> Result<Option<Box<dyn Backend>>> {
        Ok(stored::reopen(folder, variables)?.map(|board| Box::new(board) as _))
    }

    fn commands(&self) -> Vec<OwnCommand> {
        let definition = commands::Command::augment_subcommands(Command::new("pi"));
        vec![OwnCommand {
            definition: definition
                .about("Tools for a Raspberry Pi 4")
                .subcommand_required(true)
                .arg_required_else_help(true),
            run: |matches, variables| commands::Command::from_arg_matches(matches)?.run(variables),
        }]
    }
}

fn name<'a>(request: &'a Request<'_>) -> &'a str {
    request.target.as_deref().and_then(|word| word.to_str()).unwrap_or_default()
}

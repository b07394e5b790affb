//! How an output folder remembers a board, and how to reach that board again.

use anyhow::{Context, Result, ensure};
use findings::Folder;
use pi_client::{Guidance, Place};
use pi_protocol::RunSettings;
use serde::{Deserialize, Serialize};
use serde_json::json;
use shim_settings::Variables;
use shim_target::Description;

use crate::options::{BoardSettings, Core, FeedbackName, Length, LinkFlags, ObserverName, OnFaultName, StartName};

/// The settings that decide what an input does and which inputs are kept. No variable changes them in a replay.
#[derive(Serialize, Deserialize)]
struct StoredSettings {
    observer: ObserverName,
    feedback: FeedbackName,
    input_length: Option<usize>,
    start: StartName,
    on_fault: OnFaultName,
    core: u8,
}

/// How the last run reached its board. Paths are absolute.
#[derive(Serialize, Deserialize)]
struct Origin {
    board: String,
    link: LinkFlags,
}

pub fn describe(board: &BoardSettings) -> Result<Description> {
    let BoardSettings { connection, run, guidance, .. } = board;
    let settings = StoredSettings {
        observer: ObserverName(guidance.observer),
        feedback: FeedbackName(guidance.feedback),
        input_length: guidance.input_length,
        start: StartName(run.start),
        on_fault: OnFaultName(run.on_fault),
        core: run.core,
    };
    let origin = Origin { board: board.absolute_place().to_string(), link: LinkFlags::of(connection)? };
    Ok(Description {
        name: connection.place.to_string(),
        // A port's name can change from one day to the next.
        identity: json!({"board": if connection.place == Place::Qemu { "qemu" } else { "device" }}),
        settings: serde_json::to_value(settings)?,
        files: Vec::new(),
        origin: serde_json::to_value(origin)?,
    })
}

/// `None` if the campaign is not a board's. Variables win over what the folder remembers of the link.
pub fn reopen(folder: &Folder, variables: &Variables) -> Result<Option<BoardSettings>> {
    if folder.identity().get("board").is_none() {
        return Ok(None);
    }
    let damaged = || format!("what {} keeps of its board's settings is damaged", folder.path().display());
    let (run, guidance) = read_settings(folder).with_context(damaged)?;
    // Earlier releases kept only the board's name.
    let origin = Option::<Origin>::deserialize(folder.origin()).with_context(damaged)?;
    let Origin { board, link } =
        origin.unwrap_or_else(|| Origin { board: folder.target_name().to_owned(), link: LinkFlags::default() });
    let place = match Place::parse(&board).with_context(damaged)? {
        Place::Qemu => Place::Qemu,
        remembered => available_device(folder, remembered, variables)?,
    };
    let connection = link.for_replay(variables)?.connection(place);
    Ok(Some(BoardSettings { connection, run, guidance, seed: None }))
}

fn read_settings(folder: &Folder) -> Result<(RunSettings, Guidance)> {
    let stored: StoredSettings = serde_json::from_value(folder.settings()?)?;
    // Numbers get the same checks as a flag's.
    let core = stored.core.to_string().parse::<Core>()?.0;
    let length = stored.input_length.map(|length| length.to_string().parse::<Length>()).transpose()?;
    let input_length = length.map(|length| length.0);
    Ok((
        RunSettings { start: stored.start.0, on_fault: stored.on_fault.0, core, log: false },
        Guidance { observer: stored.observer.0, feedback: stored.feedback.0, input_length },
    ))
}

fn available_device(folder: &Folder, remembered: Place, variables: &Variables) -> Result<Place> {
    // A module or an emulator in SHIM_TARGET is meant for other commands, and could not show a device's findings.
    let named = variables.get("SHIM_TARGET").and_then(|setting| Place::parse(&setting.value).ok());
    let place = named.filter(|place| *place != Place::Qemu).unwrap_or(remembered);
    let out = folder.path().display();
    // A folder that cannot be locked cannot be written either, so no campaign runs in it.
    let is_running = matches!(folder.try_lock("campaign"), Ok(None));
    ensure!(!is_running, "{place} is in use by the campaign in {out}: stop that first");
    ensure!(
        matches!(&place, Place::Device(port) if port.exists()),
        "the inputs in {out} need their board, and there is no {place}. \
         Plug it in, or name its port with SHIM_TARGET=pi:DEVICE"
    );
    Ok(place)
}

//! Checks `env.example` and the manual against the settings that the code declares.

use std::collections::BTreeSet;

use clap::CommandFactory;
use shim_cli::TargetWord;
use shim_settings::{Declaration, Keys, logging};

use crate::backends::{BACKENDS, ENV_EXAMPLE};
use crate::commands::fuzz::args::{AFL_FOLDER_VARIABLE, CampaignFlags};

fn declared() -> Vec<Declaration> {
    let mut all = Declaration::all_of::<TargetWord>();
    all.extend(Declaration::all_of::<CampaignFlags>());
    all.extend(Declaration::without_flags(&[AFL_FOLDER_VARIABLE, logging::LEVEL_VARIABLE]));
    all.extend(BACKENDS.iter().flat_map(|kind| kind.declarations()));
    all
}

#[test]
fn the_example_lists_each_declared_variable_once() {
    let mut listed: Vec<_> = Keys::listed_in(ENV_EXAMPLE).first_names().collect();
    let mut declared: Vec<_> = declared().into_iter().map(|setting| setting.variable).collect();
    listed.sort_unstable();
    declared.sort_unstable();
    assert_eq!(listed, declared);
}

#[test]
fn the_manual_has_a_row_for_each_setting_with_its_flag_and_second_name() {
    let keys = Keys::listed_in(ENV_EXAMPLE);
    let row = |setting: Declaration| {
        let second_name = keys.names_of(&setting.variable).get(1).map(|name| name.to_string());
        vec![setting.variable, setting.flag.unwrap_or_default(), second_name.unwrap_or_default()]
    };
    let rows = include_str!("../../docs/settings.md").lines().filter(|line| line.starts_with("| `"));
    let cells = |line: &str| line.split('|').skip(1).take(3).map(|cell| cell.trim().replace('`', "")).collect();
    let (rows, declared): (BTreeSet<Vec<_>>, _) =
        (rows.map(cells).collect(), declared().into_iter().map(row).collect());
    assert_eq!(Vec::from_iter(rows.symmetric_difference(&declared)), Vec::<&Vec<String>>::new());
}

#[test]
fn no_two_back_ends_declare_the_same_flag() {
    let mut command = crate::Cli::command();
    command.build();
    for command in command.get_subcommands().chain([&command]) {
        let flags: Vec<_> = command.get_arguments().map(|argument| argument.get_id().as_str()).collect();
        assert_eq!(BTreeSet::from_iter(&flags).len(), flags.len(), "{flags:?}");
    }
}

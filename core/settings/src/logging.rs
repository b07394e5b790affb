//! Messages on standard error, as many as `SHIM_LOG_LEVEL` allows.

use std::fmt::{self, Debug};

use anyhow::{Result, bail};
use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::registry::LookupSpan;

use crate::variables::Variables;

pub const LEVEL_VARIABLE: &str = "SHIM_LOG_LEVEL";

/// `escape` makes a message safe for a terminal, since it may quote a target.
pub fn start_logging(variables: &Variables, escape: fn(&str) -> String) -> Result<()> {
    let level = variables.get(LEVEL_VARIABLE).map(|setting| setting.convert(parse_level)).transpose()?;
    let subscriber = tracing_subscriber::fmt()
        .log_internal_errors(false)
        .with_max_level(level.unwrap_or(Level::INFO))
        .with_writer(std::io::stderr)
        .event_format(Plain { escape });
    Ok(tracing::subscriber::set_global_default(subscriber.finish())?)
}

fn parse_level(name: &str) -> Result<Level> {
    Ok(match name.to_lowercase().as_str() {
        "error" => Level::ERROR,
        "warning" | "warn" => Level::WARN,
        "info" => Level::INFO,
        "debug" | "trace" => Level::DEBUG,
        _ => bail!("expected ERROR, WARNING, INFO or DEBUG"),
    })
}

/// The message alone.
struct Plain {
    escape: fn(&str) -> String,
}

impl<S, N> FormatEvent<S, N> for Plain
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(&self, _: &FmtContext<'_, S, N>, mut writer: Writer<'_>, event: &Event<'_>) -> fmt::Result {
        let mut line = String::from(match *event.metadata().level() {
            Level::ERROR => "error: ",
            Level::WARN => "warning: ",
            Level::INFO => "",
            _ => "debug: ",
        });
        event.record(&mut |field: &Field, value: &dyn Debug| {
            line += &match field.name() {
                "message" => format!("{value:?}"),
                name => format!(" {name}={value:?}"),
            };
        });
        writeln!(writer, "{}", (self.escape)(&line))
    }
}

//! Logs to stderr from a thread of its own, so that a slow reader of the log
//! costs lines and never answers.

use std::fmt;
use std::io::{self, Write};
use std::sync::atomic::Ordering;

use prometheus_client::metrics::counter::Counter;
use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing_appender::non_blocking::{NonBlocking, NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::field::MakeExt;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::MakeWriter;
use tracing_subscriber::fmt::format::{Writer, debug_fn};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use crate::config::{LogFormat, LogLevel};
use crate::metrics::Metrics;
use crate::server::QUERY_LOG_TARGET;

/// The log of a server. Lines that are still queued are written when it is dropped.
pub struct RunningLog {
    pub level_switch: LevelSwitch,
    _queue: WorkerGuard,
}

/// Changes the level of a running log.
pub type LevelSwitch = Box<dyn Fn(LogLevel) + Send>;

/// Starts the log of a server. A process can start only one log.
pub fn start(level: LogLevel, format: LogFormat, metrics: &Metrics) -> RunningLog {
    let lost_lines = metrics.lost_log_lines.clone();
    let (queue, guard) = NonBlockingBuilder::default()
        .buffered_lines_limit(QUEUED_LINES)
        .thread_name("log")
        .finish(io::stderr());
    let sink = Sink { queue, lost_lines };
    RunningLog {
        level_switch: install(level, format, move || sink.clone()),
        _queue: guard,
    }
}

/// For commands that answer no queries, and so may wait for stderr.
pub fn start_plain(level: LogLevel) {
    drop(install(level, LogFormat::Text, io::stderr));
}

fn filter(level: LogLevel) -> Targets {
    let own = match level {
        LogLevel::Error => LevelFilter::ERROR,
        LogLevel::Warn => LevelFilter::WARN,
        LogLevel::Info => LevelFilter::INFO,
        LogLevel::Debug => LevelFilter::DEBUG,
    };
    // rollcall reports the libraries' errors itself, with their fixes.
    let libraries = match level {
        LogLevel::Debug => LevelFilter::DEBUG,
        _ => LevelFilter::OFF,
    };
    Targets::new()
        .with_default(libraries)
        .with_target(env!("CARGO_CRATE_NAME"), own)
        .with_target(QUERY_LOG_TARGET, LevelFilter::INFO)
}

fn install<W>(level: LogLevel, format: LogFormat, writer: W) -> LevelSwitch
where
    W: for<'w> MakeWriter<'w> + Send + Sync + 'static,
{
    let (targets, switch) = tracing_subscriber::reload::Layer::new(filter(level));
    let layer = tracing_subscriber::fmt::layer()
        .with_target(false)
        .with_writer(writer);
    let subscriber = tracing_subscriber::registry().with(targets);
    match format {
        LogFormat::Json => subscriber.with(layer.json().flatten_event(true)).init(),
        LogFormat::Text => {
            let fields = debug_fn(write_field).delimited(" ");
            subscriber.with(layer.fmt_fields(fields)).init();
        }
    }
    Box::new(move |level| _ = switch.reload(filter(level)))
}

/// Writes straight to stderr, for when the log has not started or has ended.
pub fn write_last_words(text: &str) {
    let _ = writeln!(io::stderr(), "{}", one_line(text));
}

fn write_field(writer: &mut Writer<'_>, field: &Field, value: &dyn fmt::Debug) -> fmt::Result {
    let value = one_line(&format!("{value:?}"));
    match field.name() {
        "message" => writer.write_str(&value),
        name => write!(writer, "{name}={value}"),
    }
}

/// Escapes control characters, so that text from users can neither
/// forge a line nor steer a terminal.
pub fn one_line(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() {
            line.extend(character.escape_default());
        } else {
            line.push(character);
        }
    }
    line
}

/// The way into the queue of lines, which also counts those that did not fit.
#[derive(Clone)]
struct Sink {
    queue: NonBlocking,
    lost_lines: Counter,
}

impl Write for Sink {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let written = self.queue.write(line);
        let lost = self.queue.error_counter().dropped_lines() as u64;
        self.lost_lines.inner().fetch_max(lost, Ordering::Relaxed);
        written
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

const QUEUED_LINES: usize = 4096;

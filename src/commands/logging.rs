//! Logs to stderr from a thread of its own, so that a slow reader of the log
//! costs lines and never answers.

use std::fmt;
use std::io::{self, Write};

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

use crate::config::{Config, LogFormat, LogLevel};
use crate::metrics::Metrics;
use crate::server::QUERY_LOG_TARGET;

/// Lines that are still queued are written when the guard drops.
pub fn start(config: &Config, metrics: &Metrics) -> WorkerGuard {
    let (lost_lines, panics) = (metrics.lost_log_lines.clone(), metrics.panics.clone());
    let print_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        panics.inc();
        print_panic(panic);
    }));
    let (queue, guard) = NonBlockingBuilder::default()
        .buffered_lines_limit(QUEUED_LINES)
        .thread_name("log")
        .finish(io::stderr());
    let sink = Sink { queue, lost_lines };
    let level = match config.log_level {
        LogLevel::Error => LevelFilter::ERROR,
        LogLevel::Warn => LevelFilter::WARN,
        LogLevel::Info => LevelFilter::INFO,
        LogLevel::Debug => LevelFilter::DEBUG,
    };
    install(level, config.log_format, move || sink.clone());
    guard
}

/// For commands that answer no queries, and so may wait for stderr.
pub fn start_plain(is_debugging: bool) {
    let level = if is_debugging {
        LevelFilter::DEBUG
    } else {
        LevelFilter::INFO
    };
    install(level, LogFormat::Text, io::stderr);
}

fn install<W>(level: LevelFilter, format: LogFormat, writer: W)
where
    W: for<'w> MakeWriter<'w> + Send + Sync + 'static,
{
    // Libraries' own chatter is for debugging only.
    let library_level = match level {
        LevelFilter::DEBUG => level,
        _ => LevelFilter::OFF,
    };
    let filter = (Targets::new().with_default(library_level))
        .with_target(env!("CARGO_CRATE_NAME"), level)
        .with_target(QUERY_LOG_TARGET, LevelFilter::INFO);
    let layer = tracing_subscriber::fmt::layer()
        .with_target(false)
        .with_writer(writer);
    let subscriber = tracing_subscriber::registry().with(filter);
    match format {
        LogFormat::Json => subscriber.with(layer.json().flatten_event(true)).init(),
        LogFormat::Text => {
            let fields = debug_fn(write_field).delimited(" ");
            subscriber.with(layer.fmt_fields(fields)).init();
        }
    }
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

/// Text from users can neither forge a line nor steer a terminal.
fn one_line(text: &str) -> String {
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

#[derive(Clone)]
struct Sink {
    queue: NonBlocking,
    lost_lines: Counter,
}

impl Write for Sink {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let written = self.queue.write(line);
        let lost = self.queue.error_counter().dropped_lines() as u64;
        (self.lost_lines.inner()).fetch_max(lost, std::sync::atomic::Ordering::Relaxed);
        written
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

const QUEUED_LINES: usize = 4096;

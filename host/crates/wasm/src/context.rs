//! The `context` interface.

use jiff::{Timestamp, ZonedDateTime};
use model::{Code, Failure};
use runtime::{LogLevel, Notice};
use wasmtime::Result;

use crate::bindings::{ImportResult, context};
use crate::state::State;

impl context::Host for State {
    async fn tenant_id(&mut self) -> Result<String> {
        Ok(self.outside.imports.context.tenant_id())
    }

    async fn request_id(&mut self) -> Result<String> {
        Ok(self.outside.imports.context.request_id())
    }

    async fn client_capabilities(&mut self) -> Result<String> {
        Ok(self.outside.imports.context.client_capabilities())
    }

    async fn result_budget(&mut self) -> Result<Option<u64>> {
        Ok(self.outside.imports.context.result_budget())
    }

    async fn user(&mut self) -> ImportResult<String> {
        self.give(self.outside.imports.context.user())
    }

    async fn settings(&mut self) -> ImportResult<String> {
        self.give(self.outside.imports.context.settings())
    }

    async fn workspace(&mut self) -> ImportResult<String> {
        self.give(self.outside.imports.context.workspace().map(|path| path.display().to_string()))
    }

    async fn today(&mut self, zone: String) -> ImportResult<context::Day> {
        let day = Timestamp::now().in_tz(&zone).and_then(|now| day_of(&now));
        let unknown =
            |_| Failure::new(Code::UnknownZone, format!("{zone:?} is no IANA time zone, such as Europe/Berlin."));
        self.give(day.map_err(unknown))
    }

    async fn log(&mut self, level: context::Level, message: String) -> Result<()> {
        self.output.charge(message.len())?;
        let level = match level {
            context::Level::Debug => LogLevel::Debug,
            context::Level::Info => LogLevel::Info,
            context::Level::Notice => LogLevel::Notice,
            context::Level::Warning => LogLevel::Warning,
            context::Level::Error => LogLevel::Error,
            context::Level::Critical => LogLevel::Critical,
            context::Level::Alert => LogLevel::Alert,
            context::Level::Emergency => LogLevel::Emergency,
        };
        if level > LogLevel::Debug || tracing::enabled!(tracing::Level::DEBUG) {
            self.output.log(&message);
        }
        self.outside.imports.context.log(level, message);
        Ok(())
    }

    async fn progress(&mut self, done: f64, total: Option<f64>, message: Option<String>) -> Result<()> {
        self.outside.imports.context.progress(done, total, message);
        Ok(())
    }

    async fn answer(&mut self, id: String) -> Result<Option<String>> {
        Ok(self.outside.imports.context.answer(&id))
    }

    async fn approval(&mut self, id: String) -> Result<Option<String>> {
        Ok(self.outside.imports.context.approval(&id))
    }

    async fn state(&mut self) -> Result<Option<String>> {
        Ok(self.outside.imports.context.state())
    }

    async fn changed(&mut self, what: context::Change) -> Result<()> {
        let (change, size) = match what {
            context::Change::ToolList => (Notice::Tools, 0),
            context::Change::PromptList => (Notice::Prompts, 0),
            context::Change::ResourceList => (Notice::Resources, 0),
            context::Change::Contents(uri) => (Notice::Contents(uri.clone()), uri.len()),
        };
        self.output.charge(size)?;
        self.outside.imports.context.changed(change).await;
        Ok(())
    }
}

fn day_of(now: &ZonedDateTime) -> std::result::Result<context::Day, jiff::Error> {
    let end = now.date().tomorrow()?.to_zoned_datetime(now.time_zone().clone())?;
    Ok(context::Day { date: now.date().to_string(), ends_at: end.timestamp().to_string() })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_day_ends_at_the_zones_midnight_even_when_clocks_change() {
        let day = super::day_of(&"2026-03-29T00:30[Europe/Berlin]".parse().unwrap()).unwrap();
        assert_eq!((&*day.date, &*day.ends_at), ("2026-03-29", "2026-03-29T22:00:00Z"));
    }
}
